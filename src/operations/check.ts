import { attempt, Failure, Refusal, type Problem } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import { isNode } from '../cluster/settings.js';
import { podNetworkOf } from '../features/network/index.js';
import { planInputs } from '../flows/plan-inputs.js';
import type { PlanInputs } from '../planning/inputs.js';
import { controlPlanesOf, endpointOf, isJoined } from '../planning/members.js';
import { prove } from '../procedures/check/prove.js';
import { retrying } from '../runner/retry.js';
import { withSession, type Session } from './session.js';
import { healthProblemsOf } from './status.js';
import type { CheckOptions, CheckReport } from './types.js';

const PATIENCE_MS = 45_000;
/** A busy API server may turn a request away. */
const HICCUP_MS = 10_000;

async function proofProblems({ access, options }: Session, inputs: PlanInputs, subjects: string[]): Promise<Problem[]> {
  const { observed, settings, machines } = inputs;
  const { signal = new AbortController().signal, onEvent } = options;
  const servers = controlPlanesOf(inputs).filter(({ name }) => observed.hosts.get(name)?.api?.health === 'healthy');
  const witness = servers.find(
    ({ name }) => !subjects.includes(name) && observed.cluster?.nodes.get(name)?.ready,
  )?.name;
  const checker = {
    ...{ settings, access, signal, kube: access.kube(servers.map(endpointOf)) },
    networkAgent: podNetworkOf(settings).agent,
    log: (text: string): void => onEvent?.({ type: 'notice', time: new Date().toISOString(), text: text.trim() }),
    activity: (): void => undefined,
  };
  const proof = { subjects, witness, machines, patienceMs: PATIENCE_MS, doubtMs: 0 };
  const found = await attempt(retrying(() => prove(checker, proof), { deadlineMs: HICCUP_MS, signal }));
  return found instanceof Failure ? [found.problem] : found;
}

/** A node that waits for the user's own pod network is no fault to `status`, but nothing is proved of it. */
function untriedProblem({ observed }: PlanInputs, host: string): Problem {
  const reason = observed.cluster?.nodes.get(host)?.reason ?? 'its state is unknown';
  return {
    code: 'node-not-ready',
    host,
    message: `No pod can be tried on ${host}, which is not Ready: ${reason}`,
    next: 'Install a pod network if network.plugin is none, or run kubewright apply.',
  };
}

/** Proves that the nodes work, with short-lived pods. It changes no host, and takes no lock. */
export function check(cluster: Cluster, options: CheckOptions = {}): Promise<CheckReport> {
  return withSession(cluster, options, async (session) => {
    const intent = { action: 'apply', limit: options.limit } as const;
    const limit = session.limitOf(intent);
    const observed = await session.observe(intent, limit);
    const inputs = planInputs(cluster, observed, session.localFiles, limit);
    const seen = healthProblemsOf(inputs).filter(({ host }) => host === undefined || (limit?.has(host) ?? true));
    if (!inputs.running && seen.length === 0)
      throw new Refusal([
        { code: 'no-cluster', message: 'There is no cluster to check.', next: 'Run kubewright apply.' },
      ]);
    const subjects = inputs.machines
      .filter((machine) => inputs.inLimit(machine.name) && isNode(machine) && isJoined(inputs, machine))
      .map(({ name }) => name)
      .filter(
        (name) =>
          observed.cluster?.nodes.get(name)?.ready &&
          !seen.some(({ host, code }) => host === name && code === 'service-unhealthy'),
      );
    const proved = subjects.length > 0 ? await proofProblems(session, inputs, subjects) : [];
    const isRepeat = ({ host, code }: Problem): boolean =>
      proved.some((each) => each.host === host && each.code === code);
    const isUnknown = ({ code }: Problem): boolean => code === 'check-failed';
    const found = [
      ...proved.filter((each) => !isUnknown(each)),
      ...seen.filter((each) => !isRepeat(each)),
      ...proved.filter(isUnknown),
    ];
    const nodes = inputs.settings.hosts.filter((host) => isNode(host) && inputs.inLimit(host.name));
    const untried = nodes.filter(({ name }) => !subjects.includes(name));
    const problems = found.length > 0 ? found : untried.map(({ name }) => untriedProblem(inputs, name));
    return {
      name: inputs.settings.name,
      ok: problems.length === 0,
      nodes: nodes.map(({ name }) => ({ name, tried: subjects.includes(name) })),
      problems,
    };
  });
}
