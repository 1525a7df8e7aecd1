import { attempt, Failure } from '../base/errors.js';
import { lastLines, sh } from '../base/shell.js';
import type { StaticPod } from '../cluster/layout.js';
import { isNotMirrored } from '../components/mirrors.js';
import { causeIn, crashIn } from '../diagnosis/causes.js';
import { conditionOf, isReady, NODES, podPath, qualifiedName, SYSTEM, type Node, type Pod } from '../kube/objects.js';
import type { NodeEndpoint } from '../observe/access.js';
import { nodeState } from '../observe/api.js';
import type { NodeState } from '../observe/observed.js';
import { inspect, readyTimeoutMs, until, type Context } from './context.js';

export async function readNode(context: Context, name: string): Promise<NodeState | undefined> {
  const node = await context.kube.get<Node>(`${NODES}/${name}`);
  return node && nodeState(node);
}

/** Without a pod network of ours, a node is as ready as we can make it when it lacks only that. */
export function isWorking(node: NodeState, plugin: string): boolean {
  return node.ready || (plugin === 'none' && node.awaitsNetwork);
}

async function journalOf(context: Context, host: string, units: string[]): Promise<string[]> {
  const log = await attempt(
    inspect(
      context,
      host,
      sh`journalctl -q -o cat -n 200 ${units.flatMap((unit) => ['-u', unit])} | grep -Ei '^E[0-9]|error' | tail -n 3 || true`,
    ),
  );
  return log instanceof Failure ? [log.message] : lastLines(log);
}

export async function awaitNode(
  context: Context,
  name: string,
  options: { version?: string; wasReady?: boolean; finish?: boolean } = {},
): Promise<void> {
  const { pods, unit = 'kubelet' } = context.networkAgent;
  let node: NodeState | undefined;
  await until(context, {
    what: 'the node to be Ready',
    finish: options.finish,
    async check() {
      node = await readNode(context, name);
      return (
        node !== undefined &&
        (options.wasReady ? node.ready : isWorking(node, context.settings.network.plugin)) &&
        node.version === (options.version ?? node.version)
      );
    },
    explain: async () =>
      node?.awaitsNetwork && pods
        ? podFailure(context, `${pods.title} on ${name}`, await systemPods(context, pods.app, name))
        : new Failure({
            code: 'node-not-ready',
            host: name,
            message: node
              ? `The node is not Ready: ${node.reason ?? 'its kubelet has not reported'}`
              : 'The kubelet has not registered its node.',
            evidence: await journalOf(context, name, [node?.awaitsNetwork ? unit : 'kubelet']),
            next: `Look at journalctl -u kubelet on ${name}, then run the same command.`,
          }),
  });
}

/** A Go program that crashes gives its reason first, and then pages of stack. */
function lastWords(log: string): string[] {
  const lines = log.split('\n');
  const panic = lines.findLastIndex((line) => /^(panic|fatal error): /.test(line));
  return lastLines((panic < 0 ? lines.slice(-5) : lines.slice(Math.max(panic - 2, 0), panic + 1)).join('\n'));
}

/** Why a pod is not ready: what the scheduler said, the image that is missing, or the container's last lines. */
export async function podFailure(context: Context, what: string, pods: Pod[]): Promise<Failure> {
  const pod = pods.find((candidate) => !isReady(candidate)) ?? pods[0];
  const next = 'Fix the cause, then run the same command.';
  if (!pod)
    return new Failure({
      code: 'workload-not-ready',
      message: `${what} has no pod.`,
      next: 'Check the controller manager and any admission webhooks, then run the same command.',
    });
  const failure = (code: string, cause: string, evidence: string[] = []): Failure =>
    new Failure({
      code,
      host: pod.spec.nodeName,
      message: `${what} is not ready: ${cause}`,
      evidence: [`pod ${qualifiedName(pod)}`, ...evidence],
      next,
    });
  const scheduling = conditionOf(pod, 'PodScheduled');
  if (scheduling?.status === 'False')
    return failure('workload-not-ready', scheduling.message ?? 'no node fits its pod.');
  const containers = [...(pod.status.initContainerStatuses ?? []), ...(pod.status.containerStatuses ?? [])];
  const container = containers.find(({ ready }) => !ready) ?? containers.at(-1);
  const { reason = '', message = '' } = container?.state?.waiting ?? {};
  if (/Image/.test(reason))
    return failure(
      'image-pull-failed',
      `the image ${container?.image ?? ''} cannot be pulled${isNotMirrored(context.settings, message) ? ": its registry's mirrors do not have it" : ''}.`,
      lastLines(message),
    );
  if (container && (reason === '' || container.restartCount > 0)) {
    const log = await context.kube.send({
      path: `${podPath(pod)}/log?container=${container.name}&tailLines=200`,
      accept: '*/*',
    });
    const { exitCode, reason: how } = container.state?.terminated ?? container.lastState?.terminated ?? {};
    const ending = exitCode === undefined ? '' : how === 'OOMKilled' ? ', out of memory' : `, with status ${exitCode}`;
    const behaviour = container.restartCount > 0 ? 'keeps stopping' : ending ? 'stopped' : 'fails its readiness check';
    const crash = exitCode === undefined ? undefined : crashIn(log.body, pod.spec.nodeName);
    const cause = `its container ${container.name} ${behaviour}${ending}${crash ? `: ${crash.message}` : '.'}`;
    return failure('workload-not-ready', cause, lastWords(log.body));
  }
  const events = await context.kube.list<{ message: string }>(
    `/api/v1/namespaces/${pod.metadata.namespace ?? ''}/events`,
    { fieldSelector: `involvedObject.name=${pod.metadata.name},type=Warning` },
  );
  const said = events.at(-1)?.message ?? (message || reason);
  const cause = causeIn(said, pod.spec.nodeName);
  return failure('workload-not-ready', `its pod does not start${cause ? `: ${cause.message}` : '.'}`, lastLines(said));
}

export function systemPods(context: Context, app: string, node?: string): Promise<Pod[]> {
  return context.kube.list<Pod>(`${SYSTEM}/pods`, {
    labelSelector: `k8s-app=${app}`,
    fieldSelector: node && `spec.nodeName=${node}`,
  });
}

export async function awaitKubeProxyOn(context: Context, node: string): Promise<void> {
  let pods: Pod[] = [];
  await until(context, {
    what: 'kube-proxy',
    check: async () => (pods = await systemPods(context, 'kube-proxy', node)).some(isReady),
    explain: () => podFailure(context, 'kube-proxy', pods),
  });
  // kube-proxy has no readiness check, so its pod is ready before it has written any rule, and between crashes.
  if (context.settings.kubernetes.kubeProxy.config?.healthzBindAddress !== undefined) return;
  const synced = await inspect(context, node, 'if kw_await kw_proxy_synced; then echo synced; fi', context.signal);
  if (synced === '') throw await podFailure(context, 'kube-proxy', await systemPods(context, 'kube-proxy', node));
}

const CRASH_LOOK_MS = 2000;

/** An API server that crashes at once has its port open for a moment. The call throws once it has started three times. */
function crashWatch(context: Context, host: string): () => Promise<void> {
  const starts = new Set<string>();
  let looked = Date.now();
  return async () => {
    if (Date.now() - looked < CRASH_LOOK_MS) return;
    const logs = await inspect(context, host, 'kw_logs_of kube-apiserver');
    looked = Date.now();
    for (const [path] of logs.matchAll(/\/\S+/g)) starts.add(path);
    if (starts.size >= 3)
      throw new Failure({ code: 'control-plane-unhealthy', message: 'The API server keeps stopping.' });
  };
}

/** The kubelet probes without credentials, and minutes later kills an API server that turns it away. */
async function checkProbes({ access }: Context, place: NodeEndpoint): Promise<void> {
  for (const path of ['/livez', '/readyz']) {
    const { status } = await access.apiServer(place, 'anonymous').send({ path, timeoutMs: 10_000 });
    if (status !== 401 && status !== 403) continue;
    throw new Failure({
      code: 'control-plane-unhealthy',
      host: place.name,
      message: `The API server answers the kubelet's probe of ${path} with ${status}, so the kubelet would kill it.`,
      next: 'Let anonymous requests reach /livez and /readyz.',
    });
  }
}

/** Waits until a control plane's own static pods serve. */
export async function awaitControlPlane(
  context: Context,
  place: NodeEndpoint,
  pods: StaticPod[],
  wasUp = false,
): Promise<void> {
  context.activity('waiting for the static pods');
  await inspect(context, place.name, sh`for pod in ${pods}; do kw_await_pod "$pod"; done`);
  const server = context.access.apiServer(place);
  // After a repair it may stop a few times while it waits for the other members of etcd.
  const watch = wasUp ? crashWatch(context, place.name) : undefined;
  const ready = await attempt(
    until(context, {
      what: 'the API server',
      finish: true,
      async check() {
        await watch?.();
        return (await server.send({ path: '/readyz', timeoutMs: 5000 })).status === 200;
      },
      explain: () =>
        new Failure({
          code: 'control-plane-unhealthy',
          message: `The API server was not ready after ${readyTimeoutMs(context) / 1000} s.`,
        }),
    }),
  );
  if (!(ready instanceof Failure)) return wasUp ? checkProbes(context, place) : undefined;
  context.log(ready.message);
  // Always fails, with the pod's last lines as the cause.
  await inspect(
    context,
    place.name,
    `${pods.includes('etcd') ? 'kw_etcd_healthy || kw_pod_failed etcd; ' : ''}kw_pod_failed kube-apiserver`,
  );
}
