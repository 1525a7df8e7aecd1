import { randomUUID } from 'node:crypto';
import { fingerprint, stableJson } from '../base/digest.js';
import { Failure } from '../base/errors.js';
import { sh } from '../base/shell.js';
import { ANNOTATIONS } from '../cluster/layout.js';
import { installsPodNetwork } from '../cluster/settings.js';
import { compareVersions } from '../cluster/versions.js';
import { storePath } from '../components/component.js';
import { dnsImage, dnsImageName, type Source } from '../components/images.js';
import { kubeProxyConfiguration } from '../components/kubeadm-config.js';
import { kubeadmProgram } from '../components/kubelet.js';
import { isReady, NODES, SYSTEM, type Node, type Pod, type Workload } from '../kube/objects.js';
import { COREDNS, COREFILE, KUBE_PROXY, nodeState } from '../observe/api.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { kubeadmPhases, type KubeadmHost } from './cluster-config.js';
import { inspect, until, type Context } from './context.js';
import { dnsQuestion } from './dns-message.js';
import { podFailure, systemPods } from './health.js';
import { upload } from './upload.js';

export function kubeProxyInputs(record: ControlPlaneRecord): string {
  return fingerprint([record.kubernetes.version, record.kubernetes.imageRepository, kubeProxyConfiguration(record)]);
}

export function dnsInputs(record: Source): string {
  return fingerprint([dnsImage(record), record.network.dns.corefile]);
}

const markInputs = (inputs: string): unknown => ({ metadata: { annotations: { [ANNOTATIONS.inputs]: inputs } } });

/** Stands in place of CoreDNS's digest from the first change of a node's resolver until its pods have restarted. */
export const OLD_RESOLVER = 'old-resolver';

/** Once the nodes have changed, nothing else would tell a later run that CoreDNS has not. */
export function markOldResolver({ kube }: Context): Promise<void> {
  return kube.patch(COREDNS, markInputs(OLD_RESOLVER));
}

/** A change to a ConfigMap alone starts no rollout. */
async function ensureRollout(
  context: Context,
  path: string,
  before: Workload | undefined,
  inputs: string,
): Promise<void> {
  const after = await context.kube.get<Workload>(path);
  if (before && stableJson(before.spec.template) === stableJson(after?.spec.template))
    await context.kube.patch(path, { spec: { template: markInputs(inputs) } });
}

/** Nodes that are down cannot take part, and do not hold the run up. */
async function awaitKubeProxyRollout(context: Context): Promise<void> {
  let behind: Pod[] = [];
  await until(context, {
    what: 'kube-proxy to roll out',
    async check() {
      const [set, pods, nodes] = await Promise.all([
        context.kube.get<Workload>(KUBE_PROXY),
        systemPods(context, 'kube-proxy'),
        context.kube.list<Node>(NODES),
      ]);
      const generation = set?.metadata.annotations?.['deprecated.daemonset.template.generation'];
      const isCurrent = (pod: Pod): boolean =>
        pod.metadata.labels?.['pod-template-generation'] === generation && isReady(pod);
      const served = new Set(pods.filter(isCurrent).map(({ spec }) => spec.nodeName));
      const waiting = new Set(
        nodes
          .map(nodeState)
          .filter(({ name, ready, awaitsNetwork }) => (ready || awaitsNetwork) && !served.has(name))
          .map(({ name }) => name),
      );
      behind = pods.filter(({ spec }) => waiting.has(spec.nodeName ?? ''));
      return waiting.size === 0;
    },
    explain: () => podFailure(context, 'kube-proxy', behind),
  });
}

/** `broken` says that objects of it are gone or spoilt. Its pods then hold tokens and settings that are of no use. */
export async function deployKubeProxy(context: Context, kubeadmHost: KubeadmHost, broken = false): Promise<void> {
  const inputs = kubeProxyInputs(kubeadmHost.record);
  const before = await context.kube.get<Workload>(KUBE_PROXY);
  await kubeadmPhases(context, kubeadmHost, [['addon', 'kube-proxy']]);
  await ensureRollout(context, KUBE_PROXY, before, broken ? randomUUID() : inputs);
  if (before) await awaitKubeProxyRollout(context);
  await context.kube.patch(KUBE_PROXY, markInputs(inputs));
}

/** Returns when CoreDNS has rolled out and answers at its Service address, which also proves kube-proxy and the routes. */
export async function awaitDns(context: Context, from: string): Promise<void> {
  await until(context, {
    what: 'CoreDNS',
    async check() {
      const deployment = await context.kube.get<Workload>(COREDNS);
      if (!deployment) return false;
      const { observedGeneration, replicas, updatedReplicas, availableReplicas = 0 } = deployment.status;
      return (
        observedGeneration === deployment.metadata.generation && updatedReplicas === replicas && availableReplicas > 0
      );
    },
    explain: async () => podFailure(context, 'CoreDNS', await systemPods(context, 'kube-dns')),
  });
  const service = await context.kube.get<{ spec: { clusterIP: string } }>(`${SYSTEM}/services/kube-dns`);
  const address = service?.spec.clusterIP ?? '';
  const query = dnsQuestion(`kubernetes.default.svc.${context.settings.network.dns.domain}`).toString('base64');
  context.activity('waiting for a DNS answer');
  const script = sh`answers() ( exec 3<>/dev/udp/${address}/53 && printf %s ${query} | base64 -d >&3 && read -r -t 0.3 -N 1 _ <&3 ) 2>/dev/null
    if kw_await answers; then echo answered; fi`;
  if ((await inspect(context, from, script, context.signal)) !== '') return;
  throw new Failure({
    code: 'dns-unreachable',
    host: from,
    message: `CoreDNS runs, but ${from} gets no answer from it at ${address}, so Services or the pod network do not work.`,
    next: 'Check that the network between the nodes passes pod addresses (the bridge network needs one flat segment), then run the same command.',
  });
}

const dnsVersionIn = (text: string): string | undefined => /\/coredns:v(\d+\.\d+\.\d+)$/m.exec(text)?.[1];

/** kubeadm migrates the Corefile from the running release to its own, and gives up if that is no way forward. */
async function kubeadmCanUpdate(
  context: Context,
  { machine, record }: KubeadmHost,
  present: Workload,
): Promise<boolean> {
  const running = dnsVersionIn(present.spec.template.spec.containers[0]?.image ?? '');
  if (running === undefined) return false;
  const { version } = record.kubernetes;
  const program = kubeadmProgram(machine, version);
  await upload(context, machine.name, [program]);
  const script = sh`${storePath(program)} config images list --kubernetes-version ${version}`;
  const own = dnsVersionIn(await inspect(context, machine.name, script));
  return own !== undefined && compareVersions(running, own) <= 0;
}

async function setDnsImage({ kube }: Context, present: Workload, image: string): Promise<void> {
  const containers = present.spec.template.spec.containers.map((container) =>
    container.name === 'coredns' ? { ...container, image } : container,
  );
  await kube.patch(COREDNS, { spec: { template: { spec: { containers } } } });
}

export async function deployDns(context: Context, kubeadmHost: KubeadmHost, broken = false): Promise<void> {
  const { corefile } = kubeadmHost.record.network.dns;
  const inputs = dnsInputs(kubeadmHost.record);
  const before = await context.kube.get<Workload>(COREDNS);
  const setCorefile = async (): Promise<void> => {
    if (corefile === undefined) return;
    await context.kube.create(`${SYSTEM}/configmaps`, { metadata: { name: 'coredns' }, data: { Corefile: corefile } });
    await context.kube.patch(COREFILE, { data: { Corefile: corefile } });
  };
  // kubeadm keeps a Corefile that is not its own, but replaces one that looks like an older default.
  await setCorefile();
  // Without a Corefile there is nothing to migrate, and kubeadm makes one.
  if (before && (await context.kube.get(COREFILE)) && !(await kubeadmCanUpdate(context, kubeadmHost, before)))
    await setDnsImage(context, before, dnsImageName(kubeadmHost.record));
  else await kubeadmPhases(context, kubeadmHost, [['addon', 'coredns']]);
  await setCorefile();
  // kubeadm keeps the number of replicas.
  if (before?.spec.replicas === 0) await context.kube.patch(COREDNS, { spec: { replicas: 2 } });
  await ensureRollout(context, COREDNS, before, broken ? randomUUID() : inputs);
  if (installsPodNetwork(context.settings)) await awaitDns(context, kubeadmHost.machine.name);
  await context.kube.patch(COREDNS, markInputs(inputs));
}
