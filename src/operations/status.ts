import type { Problem } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import { isNode } from '../cluster/settings.js';
import { APPLY } from '../diagnosis/rule.js';
import { addonStatus } from '../features/addons/status.js';
import { planInputs } from '../flows/plan-inputs.js';
import type { HostObservation } from '../observe/observed.js';
import type { PlanInputs } from '../planning/inputs.js';
import { installedVersion } from '../planning/installed.js';
import { foreignHosts } from '../planning/safety/ownership.js';
import { recoveryStatus } from './recovery-status.js';
import { withSession } from './session.js';
import { clusterSymptoms, foundCauses, hostsSymptoms } from './status-problems.js';
import type { ConnectOptions, Status } from './types.js';

function stateOf({ observed }: PlanInputs, { host, facts, problem, unlisted }: HostObservation): string {
  const node = observed.cluster?.nodes.get(host.name);
  if (unlisted) return 'not in the file';
  if (problem) return 'unreachable';
  if (!facts?.record) return 'not installed';
  if (facts.superseded) return 'superseded';
  if (!isNode(host))
    return observed.etcd.members.some(({ name, health }) => name === host.name && health === 'healthy')
      ? 'Ready'
      : 'NotReady';
  if (facts.membership !== 'joined') return 'half installed';
  return node ? (node.ready ? 'Ready' : 'NotReady') : 'unknown';
}

/** What keeps the cluster from working, the causes before their symptoms. */
export function healthProblemsOf(inputs: PlanInputs): Problem[] {
  const installed = inputs.machines.some(({ facts }) => facts.record?.clusterId === inputs.clusterId);
  const unfinished = {
    code: 'no-cluster',
    message: 'Hosts belong to a cluster, and no control plane that answers has it.',
    next: inputs.machines.some(({ facts }) => facts.membership === 'joined')
      ? 'Bring a control plane back, or run kubewright etcd restore FILE.'
      : APPLY,
  };
  const { causes, expired } = recoveryStatus(inputs);
  return [
    ...foreignHosts(inputs),
    ...expired,
    ...(causes.length > 0
      ? causes
      : [...foundCauses(inputs), ...(installed && !inputs.running ? [unfinished] : []), ...clusterSymptoms(inputs)]),
    ...hostsSymptoms(inputs).filter(({ host }) => !expired.some((problem) => problem.host === host)),
  ];
}

/** Health at a glance. It works with the API down. */
export function status(cluster: Cluster, options: ConnectOptions = {}): Promise<Status> {
  return withSession(cluster, options, async (session) => {
    const observed = await session.observe({ action: 'apply' });
    const inputs = planInputs(cluster, observed, session.localFiles, undefined);
    const installed = inputs.machines.some(({ facts }) => facts.record?.clusterId === inputs.clusterId);
    const { addons, problems: addonProblems } = addonStatus(inputs);
    const { causes, expired, problems: recoveryProblems, ...recovery } = recoveryStatus(inputs);
    const problems = [...healthProblemsOf(inputs), ...recoveryProblems, ...addonProblems];
    return {
      name: inputs.settings.name,
      clusterId: installed ? inputs.clusterId : null,
      installed,
      health: problems.length > 0 ? 'unhealthy' : installed ? 'healthy' : 'unknown',
      api: observed.cluster ? 'healthy' : inputs.running ? 'unhealthy' : 'unknown',
      hosts: inputs.hosts.map((observation) => {
        const { name, address, roles } = observation.host;
        const node = observed.cluster?.nodes.get(name);
        const version =
          node?.version ?? (observation.facts && installedVersion(observation.facts.installed, 'kubelet')) ?? null;
        return {
          name,
          address,
          roles,
          state: stateOf(inputs, observation),
          version,
          cordoned: node?.cordoned ?? false,
        };
      }),
      etcd: {
        mode: inputs.settings.etcd.mode,
        members: observed.etcd.members.map(({ name, address, health, leader, version = null, sizeBytes = null }) => ({
          name: name || address,
          health,
          leader,
          version,
          sizeBytes,
        })),
      },
      addons,
      ...recovery,
      problems,
    };
  });
}
