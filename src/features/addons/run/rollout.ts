import { Failure } from '../../../base/errors.js';
import { isNotMirrored } from '../../../components/mirrors.js';
import { conditionOf, controllerOf, isReady, NODES, podPath, type Node, type Pod } from '../../../kube/objects.js';
import { pathOf, titleOf, type Reference } from '../../../kube/resources.js';
import { countsOf, isObserved, isRolledOut, podsOf, type Controller } from '../../../kube/workloads.js';
import { nodeState } from '../../../observe/api.js';
import { until, type Context } from '../../../procedures/context.js';
import { podFailure } from '../../../procedures/health.js';
import { isForWindows, obstacleFor } from './placement.js';

interface Live {
  title: string;
  controller: Controller;
}

const NO_SUCH_IMAGE =
  /not found|NotFound|manifest unknown|denied|unauthorized|authorization failed|no match for platform/i;
/** A container may stop once or twice while what it needs comes up. */
const CRASHES = 3;

function containersOf({ status }: Pod): NonNullable<Pod['status']['containerStatuses']> {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
}

/** A registry that does not answer may yet; one that says no will not change its mind. */
function lacksImage({ settings }: Context, pod: Pod): boolean {
  return containersOf(pod).some(({ state }) => {
    const { reason = '', message = '' } = state?.waiting ?? {};
    const isAbsent = NO_SUCH_IMAGE.test(message) || isNotMirrored(settings, message);
    return /^(InvalidImageName|ErrImageNeverPull)$/.test(reason) || (/Image/.test(reason) && isAbsent);
  });
}

function keepsCrashing(pod: Pod): boolean {
  return containersOf(pod).some(
    ({ state, restartCount }) => restartCount >= CRASHES && state?.waiting?.reason === 'CrashLoopBackOff',
  );
}

async function liveOf({ kube }: Context, workloads: Reference[]): Promise<Live[]> {
  const found = workloads.map(async (reference): Promise<Live[]> => {
    const controller = await kube.get<Controller>(pathOf(reference));
    if (controller) return [{ title: titleOf(reference), controller }];
    if (reference.kind === 'Job') return [];
    const message = `${titleOf(reference)} was deleted during its rollout.`;
    throw new Failure({ code: 'workload-not-ready', message, next: 'Run the same command.' });
  });
  return (await Promise.all(found)).flat();
}

/** Asked before the wait: a DaemonSet that no node matches counts as rolled out. */
async function checkPlacement({ kube }: Context, live: Live[]): Promise<void> {
  const nodes = (await kube.list<Node>(NODES)).map(nodeState);
  for (const { title, controller } of live) {
    const { replicas, suspend, template } = controller.spec;
    const obstacle =
      replicas === 0 || suspend || isForWindows(template.spec) ? undefined : obstacleFor(template.spec, nodes);
    if (!obstacle) continue;
    const { cause, ...rest } = obstacle;
    throw new Failure({ code: 'workload-unschedulable', message: `${title} cannot run: ${cause}.`, ...rest });
  }
}

/** Pods that an earlier run left stuck would repeat their old error for minutes, and hold a StatefulSet up for ever. */
async function restartStuck(context: Context, live: Live[]): Promise<void> {
  const { kube } = context;
  for (const { controller } of live.filter((each) => each.controller.kind !== 'Job')) {
    const { all, current } = await podsOf(kube, controller);
    const neverStarted = (pod: Pod): boolean => pod.status.phase === 'Pending' && !current.includes(pod);
    for (const pod of all.filter((each) => lacksImage(context, each) || keepsCrashing(each) || neverStarted(each)))
      await kube.delete(podPath(pod));
  }
}

async function failIfCertain(context: Context, behind: Live[]): Promise<void> {
  const crashing: [string, Pod[]][] = [];
  for (const { title, controller } of behind.filter((each) => isObserved(each.controller))) {
    const { current } = await podsOf(context.kube, controller);
    const imageless = current.filter((pod) => lacksImage(context, pod));
    if (imageless.length > 0) throw await podFailure(context, title, imageless);
    if (conditionOf(controller, 'Failed')?.status === 'True') throw await reasonFor(context, { title, controller });
    if (current.some(keepsCrashing)) crashing.push([title, current.filter(keepsCrashing)]);
  }
  // While another of its workloads is still starting, that may be what the crashing one lacks.
  if (crashing[0] && crashing.length === behind.length) throw await podFailure(context, ...crashing[0]);
}

async function reasonFor(context: Context, { title, controller }: Live): Promise<Failure> {
  const { all, current } = await podsOf(context.kube, controller);
  const unready = [...current, ...all].filter((pod) => !isReady(pod) && pod.status.phase !== 'Succeeded');
  if (unready.length > 0) return podFailure(context, title, unready);
  // A pod that admission or a quota refuses never exists; only its controller tells.
  const { namespace = '', name } = controller.metadata;
  const events = await context.kube.list<{ message: string }>(`/api/v1/namespaces/${namespace}/events`, {
    fieldSelector: `involvedObject.name=${name},type=Warning`,
  });
  const refusal = (conditionOf(controller, 'ReplicaFailure') ?? events.at(-1))?.message;
  const { wanted, ready } = countsOf(controller);
  return new Failure({
    code: 'workload-not-ready',
    message: `${title} is not ready: ${refusal ?? `its rollout stands at ${ready} of ${wanted} pods.`}`,
    next: 'Fix the cause, then run the same command.',
  });
}

/** A node that is down cannot take part in a DaemonSet's rollout, and does not hold it up. */
async function lacksOnlyDeadNodes({ kube }: Context, controller: Controller): Promise<boolean> {
  if (controller.kind !== 'DaemonSet' || !isObserved(controller)) return false;
  const nodes = await kube.list<Node>(NODES);
  const dead = nodes
    .filter((node) => conditionOf(node, 'Ready')?.status === 'Unknown')
    .map(({ metadata }) => metadata.name);
  if (dead.length === 0) return false;
  const { all, current } = await podsOf(kube, controller);
  const live = all.filter(({ spec }) => !dead.includes(spec.nodeName ?? ''));
  const serving = live.filter((pod) => current.includes(pod) && isReady(pod));
  return (
    serving.length > 0 && serving.length === live.length && serving.length + dead.length >= countsOf(controller).wanted
  );
}

/** Waits until workloads have rolled out, and stops as soon as it is certain that they will not. */
export async function awaitRollout(context: Context, workloads: Reference[], resumed: boolean): Promise<void> {
  if (workloads.length === 0) return;
  let behind = await liveOf(context, workloads);
  await checkPlacement(context, behind);
  if (resumed) await restartStuck(context, behind);
  await until(context, {
    what: workloads.length > 2 ? `${workloads.length} workloads` : workloads.map(titleOf).join(' and '),
    async check() {
      behind = [];
      for (const live of await liveOf(context, workloads))
        if (!isRolledOut(live.controller) && !(await lacksOnlyDeadNodes(context, live.controller))) behind.push(live);
      await failIfCertain(context, behind);
      return behind.length === 0;
    },
    explain: () => (behind[0] ? reasonFor(context, behind[0]) : new Error('The wait ended with no workload behind')),
  });
}

/** Helm says only that a hook's Job failed; its pod says why. */
export async function hookFailure(context: Context, namespace: string, failure: Failure): Promise<Failure> {
  const pods = await context.kube.list<Pod>(`/api/v1/namespaces/${namespace}/pods`);
  const stuck = pods.filter((pod) => controllerOf(pod) === 'Job' && pod.status.phase !== 'Succeeded');
  if (stuck.length === 0) return failure;
  const { problem } = await podFailure(context, "A hook's Job", stuck);
  return new Failure({
    ...problem,
    code: failure.problem.code,
    evidence: [...(problem.evidence ?? []), failure.message],
  });
}
