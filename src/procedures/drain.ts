import { Failure } from '../base/errors.js';
import { waitFor } from '../base/wait.js';
import { milliseconds } from '../cluster/fields.js';
import { ApiFailure } from '../kube/client.js';
import {
  controllerOf,
  isEvictable,
  isReady,
  isRunning,
  podPath,
  PODS,
  qualifiedName,
  toleratesCordon,
  type Pod,
} from '../kube/objects.js';
import { until, type Context } from './context.js';
import { systemPods } from './health.js';
import { cordon, releasingOnFailure } from './nodes.js';

/** How long the last DNS pod may wait for another to come up elsewhere. */
const DNS_PATIENCE_MS = 30_000;
const CONTROLLER_LEASE = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager';

const isDns = ({ metadata }: Pod): boolean =>
  metadata.namespace === 'kube-system' && metadata.labels?.['k8s-app'] === 'kube-dns';

async function podsOn(context: Context, node: string): Promise<Pod[]> {
  return (await context.kube.list<Pod>(PODS, { fieldSelector: `spec.nodeName=${node}` })).filter(
    (pod) => isEvictable(pod) && isRunning(pod),
  );
}

function deleteOptions({ settings }: Context, pod: Pod): unknown {
  const { gracePeriod } = settings.upgrade.drain;
  return {
    preconditions: { uid: pod.metadata.uid },
    gracePeriodSeconds: gracePeriod && milliseconds(gracePeriod) / 1000,
  };
}

/** Gives the budget that stands in the way, if one does. */
async function evict(context: Context, pod: Pod): Promise<string | undefined> {
  const { name, namespace } = pod.metadata;
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: deleteOptions(context, pod),
  };
  const request = { method: 'POST', path: `${podPath(pod)}/eviction`, body };
  const reply = await context.kube.send(request);
  if (reply.status < 300 || reply.status === 404 || reply.status === 409) return undefined;
  if (!/disruption ?budget/i.test(reply.body)) throw new ApiFailure(request, reply);
  return `${namespace ?? ''}/${/The disruption budget (\S+)/.exec(reply.body)?.[1] ?? '(more than one)'}`;
}

async function hasDnsBesides(context: Context, pod: Pod): Promise<boolean> {
  const others = (await systemPods(context, 'kube-dns')).filter(
    ({ metadata }) => metadata.uid !== pod.metadata.uid && !metadata.deletionTimestamp,
  );
  return others.length === 0 || others.some(isReady);
}

function stuck(node: string, pods: Pod[], budgets: Set<string>): Failure {
  const evidence = pods
    .slice(0, 5)
    .map((pod) => `pod ${qualifiedName(pod)}${pod.metadata.deletionTimestamp ? ' is still stopping' : ''}`);
  if (budgets.size === 0) {
    return new Failure({
      code: 'drain-timeout',
      host: node,
      evidence,
      message: 'Pods did not stop in time.',
      next: 'Raise upgrade.drain.timeout, or set upgrade.drain.gracePeriod.',
    });
  }
  return new Failure({
    code: 'drain-blocked',
    host: node,
    evidence,
    message: `The PodDisruptionBudget ${[...budgets].join(', ')} allows no eviction.`,
    next: 'Give its pods room elsewhere or relax the budget. To bypass it, set upgrade.drain.whenBlocked to delete.',
  });
}

/** Without an active controller manager, evicted pods stay in their Services and nothing replaces them. */
async function awaitControllers(context: Context): Promise<void> {
  const renewal = async (): Promise<string | undefined> =>
    (await context.kube.get<{ spec: { renewTime?: string } }>(CONTROLLER_LEASE))?.spec.renewTime;
  const first = await renewal();
  if (first === undefined) return;
  await until(context, {
    what: 'the controller manager',
    check: async () => (await renewal()) !== first,
    explain: () =>
      new Failure({
        code: 'control-plane-unhealthy',
        message: 'No controller manager is active, so evicted pods would not be replaced.',
        next: 'Run kubewright status.',
      }),
  });
}

async function evictAll(context: Context, node: string): Promise<void> {
  const first = new Set((await podsOn(context, node)).map(({ metadata }) => metadata.uid));
  // A pod that tolerates the cordon may come back as often as it is evicted, so it is moved only once.
  const mustMove = (pod: Pod): boolean => first.has(pod.metadata.uid) || !toleratesCordon(pod);
  if (first.size > 0) await awaitControllers(context);
  const started = Date.now();
  const budgets = new Set<string>();
  let pods: Pod[] = [];
  const pass = (move: (pod: Pod) => Promise<string | undefined>) => async (): Promise<boolean> => {
    budgets.clear();
    pods = (await podsOn(context, node)).filter(mustMove);
    for (const pod of pods.filter(({ metadata }) => !metadata.deletionTimestamp)) {
      if (isDns(pod) && Date.now() - started < DNS_PATIENCE_MS && !(await hasDnsBesides(context, pod))) continue;
      const budget = await move(pod);
      if (budget) budgets.add(budget);
    }
    context.activity(budgets.size > 0 ? `held by the budget ${[...budgets].join(', ')}` : `${pods.length} pods left`);
    return pods.length === 0;
  };
  const { timeout, whenBlocked } = context.settings.upgrade.drain;
  const options = {
    timeoutMs: milliseconds(timeout),
    signal: context.signal,
    explain: () => stuck(node, pods, budgets),
  };
  try {
    await waitFor(
      pass((pod) => evict(context, pod)),
      options,
    );
  } catch (error) {
    if (!(error instanceof Failure && error.problem.code === 'drain-blocked' && whenBlocked === 'delete')) throw error;
    context.notice(`${node}: ${error.message} Its pods are deleted, as upgrade.drain.whenBlocked asks.`);
    await waitFor(
      pass((pod) => context.kube.delete(podPath(pod), deleteOptions(context, pod)).then(() => undefined)),
      options,
    );
  }
}

/** Cordons a node and moves its pods away through the eviction API. */
export async function drain(context: Context, node: string, mayLoseData: boolean): Promise<void> {
  await cordon(context, node);
  await releasingOnFailure(context, node, async () => {
    const unmanaged = (await podsOn(context, node))
      .filter((pod) => controllerOf(pod) === undefined && !pod.metadata.deletionTimestamp)
      .map(qualifiedName);
    if (unmanaged.length > 0) {
      const message = `Nothing will re-create these pods of ${node}: ${unmanaged.join(', ')}.`;
      if (!mayLoseData && context.settings.upgrade.drain.unmanagedPods === 'fail') {
        throw new Failure({
          code: 'drain-blocked',
          host: node,
          message,
          next: 'Move or delete them yourself, or add --allow-data-loss.',
        });
      }
      context.notice(message);
    }
    await evictAll(context, node);
  });
}
