import { attempt, Failure } from '../base/errors.js';
import { sh } from '../base/shell.js';
import { CHECK_LABEL } from '../cluster/layout.js';
import type { Settings } from '../cluster/settings.js';
import type { Finding } from '../diagnosis/rule.js';
import type { Kube } from '../kube/client.js';
import { isStatic, podPath, qualifiedName, SYSTEM, type KubeObject, type Pod } from '../kube/objects.js';
import type { Access, NodeEndpoint } from './access.js';
import { observeCoreAddons } from './core-addons.js';
import type { FailingPod, NodeState, Vitals } from './observed.js';
import { observeApiServices, observeWebhooks } from './webhooks.js';

export interface SigningRequest extends KubeObject {
  spec: { username: string; request: string };
  status: { conditions?: unknown[] };
}

export const SIGNING_REQUESTS = '/apis/certificates.k8s.io/v1/certificatesigningrequests';
/** More than this of one trouble have one cause. */
const MOST_FAILING_PODS = 5;
const RECENT_MS = 300_000;

async function leasesOf(kube: Kube): Promise<Vitals['leases']> {
  type Lease = KubeObject & { spec: { renewTime?: string; leaseDurationSeconds?: number } };
  const leases: Vitals['leases'] = new Map();
  for (const namespace of ['kube-node-lease', 'kube-system']) {
    for (const { metadata, spec } of await kube.list<Lease>(
      `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`,
    )) {
      const ageMs = Date.now() - Date.parse(spec.renewTime ?? '');
      leases.set(`${namespace}/${metadata.name}`, { ageMs, durationMs: (spec.leaseDurationSeconds ?? 0) * 1000 });
    }
  }
  return leases;
}

/** Each node's newest request for a serving certificate, unless it has had an answer. */
export async function pendingServingRequests(kube: Kube): Promise<Map<string, SigningRequest>> {
  const requests = await kube.list<SigningRequest>(SIGNING_REQUESTS, {
    fieldSelector: 'spec.signerName=kubernetes.io/kubelet-serving',
  });
  const time = ({ metadata }: KubeObject): number => Date.parse(metadata.creationTimestamp ?? '');
  const newest = new Map(
    requests
      .filter(({ spec }) => spec.username.startsWith('system:node:'))
      .sort((left, right) => time(left) - time(right))
      .map((request) => [request.spec.username.slice('system:node:'.length), request]),
  );
  return new Map([...newest].filter(([, { status }]) => !status.conditions?.length));
}

async function failingSystemPods(kube: Kube): Promise<FailingPod[]> {
  const failing: [Pod, string, string, string][] = [];
  for await (const page of kube.pages<Pod>(`${SYSTEM}/pods`)) {
    // The host itself says more of a static pod.
    for (const pod of page.filter((each) => !isStatic(each) && !each.metadata.labels?.[CHECK_LABEL])) {
      const containers = [...(pod.status.initContainerStatuses ?? []), ...(pod.status.containerStatuses ?? [])];
      const { name = '', state } =
        containers.find(
          ({ state: each, restartCount }) =>
            /BackOff|ErrImage/.test(each?.waiting?.reason ?? '') || (restartCount > 0 && each?.terminated?.exitCode),
        ) ?? {};
      if (state && !pod.metadata.deletionTimestamp)
        failing.push([pod, name, state.waiting?.reason ?? '', state.waiting?.message ?? '']);
    }
  }
  return Promise.all(
    failing.slice(0, MOST_FAILING_PODS).map(async ([pod, container, reason, message]): Promise<FailingPod> => {
      const about = { pod: qualifiedName(pod), node: pod.spec.nodeName ?? '' };
      if (reason.includes('Image')) return { ...about, trouble: 'image', text: message };
      const path = `${podPath(pod)}/log?container=${container}&tailLines=100`;
      const log = await attempt(kube.send({ path, accept: '*/*', timeoutMs: 3000 }));
      return { ...about, trouble: 'crash', text: log instanceof Failure ? log.message : log.body };
    }),
  );
}

async function failingSandboxes(kube: Kube): Promise<FailingPod[]> {
  interface Event {
    involvedObject: { name: string; namespace: string };
    source: { host?: string };
    message: string;
    lastTimestamp: string;
  }
  const events = await kube.list<Event>('/api/v1/events', { fieldSelector: 'reason=FailedCreatePodSandBox' });
  const recent = events
    .filter(({ lastTimestamp }) => Date.now() - Date.parse(lastTimestamp) < RECENT_MS)
    .sort((left, right) => Date.parse(left.lastTimestamp) - Date.parse(right.lastTimestamp));
  const newest = [...new Map(recent.map((event) => [event.source.host ?? '', event]))].slice(0, MOST_FAILING_PODS);
  const failingPods = newest.map(async ([node, { involvedObject: metadata, message }]): Promise<FailingPod[]> => {
    const pod = await kube.get<Pod>(podPath({ metadata }));
    // A pod that asks for a runtime or a network of its own may be the only one that fails.
    const isSpecial = pod?.spec.runtimeClassName ?? pod?.metadata.annotations?.['k8s.v1.cni.cncf.io/networks'];
    const waits = pod?.status.phase === 'Pending' && !pod.status.podIPs && isSpecial === undefined;
    return waits ? [{ pod: qualifiedName(pod), node, trouble: 'sandbox', text: message }] : [];
  });
  return (await Promise.all(failingPods)).flat();
}

export function kubeletPort({ kubernetes }: Settings): number {
  const { port } = kubernetes.kubelet?.config ?? {};
  return typeof port === 'number' ? port : 10250;
}

/** Tried from a control plane, as its API server would. */
async function unreachableKubelets(access: Access, from: string, nodes: NodeState[], port: number): Promise<Finding[]> {
  const script = sh`printf '%s\n' ${nodes.flatMap(({ addresses }) => addresses.slice(0, 1))} |
    xargs -P 64 -n 1 bash -c 'timeout 2 bash -c "exec 3<>/dev/tcp/$1/$0" 2>/dev/null || echo "$1"' ${port}`;
  const closed = (await access.connections.shell(from).exec(script)).stdout.split('\n');
  return nodes
    .filter(({ addresses: [address] }) => address !== undefined && closed.includes(address))
    .map(({ name }) => ({ kind: 'kubelet-unreachable', host: name, details: [from, String(port)] }));
}

export async function observeVitals(
  access: Access,
  servers: NodeEndpoint[],
  nodes: Map<string, NodeState>,
  settings: Settings,
): Promise<Vitals> {
  const kube = access.kube(servers);
  const { kubeProxy, kubelet } = settings.kubernetes;
  const from = servers[0]?.name ?? '';
  const ready = [...nodes.values()].filter((node) => node.ready);
  const [leases, requests, crashes, sandboxes, core, ...findings] = await Promise.all([
    leasesOf(kube),
    kubelet?.config?.serverTLSBootstrap === true ? pendingServingRequests(kube) : [],
    failingSystemPods(kube),
    failingSandboxes(kube),
    observeCoreAddons(kube, ready.length, kubeProxy.mode !== 'none'),
    observeWebhooks(kube),
    observeApiServices(kube),
    unreachableKubelets(access, from, ready, kubeletPort(settings)),
  ]);
  return {
    leases,
    failingPods: [...crashes, ...sandboxes],
    findings: [
      ...core.map((finding) =>
        ['role-missing', 'right-missing'].includes(finding.kind) ? { ...finding, host: from } : finding,
      ),
      ...findings.flat(),
      ...[...requests]
        .filter(([host]) => nodes.has(host))
        .map(([host, { metadata }]) => ({ kind: 'serving-request', host, details: [metadata.name] })),
    ],
  };
}
