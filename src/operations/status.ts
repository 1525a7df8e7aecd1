import type { Problem } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import { isNode } from '../cluster/settings.js';
import { APPLY } from '../diagnosis/rule.js';
import type { HostObservation } from '../observe/observed.js';
import { installedVersion } from '../plan/node-update.js';
import { foreignHosts } from '../plan/ownership.js';
import { worldOf, type World } from '../plan/world.js';
import { addonStatus } from './addon-status.js';
import { recoveryStatus } from './recovery-status.js';
import { withSession } from './session.js';
import { clusterSymptoms, foundCauses, hostsSymptoms } from './status-problems.js';
import type { ConnectOptions, Status } from './types.js';

function stateOf({ observed }: World, { host, facts, problem, stray }: HostObservation): string {
  const node = observed.cluster?.nodes.get(host.name);
  if (stray) return 'not in the file';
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
export function ailmentsOf(world: World): Problem[] {
  const installed = world.machines.some(({ facts }) => facts.record?.clusterId === world.clusterId);
  const unfinished = {
    code: 'no-cluster',
    message: 'Hosts belong to a cluster, and no control plane that answers has it.',
    next: world.machines.some(({ facts }) => facts.membership === 'joined')
      ? 'Bring a control plane back, or run kubewright etcd restore FILE.'
      : APPLY,
  };
  const { causes } = recoveryStatus(world);
  return [
    ...foreignHosts(world),
    ...(causes.length > 0
      ? causes
      : [...foundCauses(world), ...(installed && !world.running ? [unfinished] : []), ...clusterSymptoms(world)]),
    ...hostsSymptoms(world),
  ];
}

/** Health at a glance. It works with the API down. */
export function status(cluster: Cluster, options: ConnectOptions = {}): Promise<Status> {
  return withSession(cluster, options, async (session) => {
    const observed = await session.observe({ action: 'apply' });
    const world = worldOf(cluster, observed, session.materials, undefined);
    const installed = world.machines.some(({ facts }) => facts.record?.clusterId === world.clusterId);
    const { addons, problems: addonProblems } = addonStatus(world);
    const { causes, problems: recoveryProblems, ...recovery } = recoveryStatus(world);
    const problems = [...ailmentsOf(world), ...recoveryProblems, ...addonProblems];
    return {
      name: world.settings.name,
      clusterId: installed ? world.clusterId : null,
      installed,
      health: problems.length > 0 ? 'unhealthy' : installed ? 'healthy' : 'unknown',
      api: observed.cluster ? 'healthy' : world.running ? 'unhealthy' : 'unknown',
      hosts: world.hosts.map((observation) => {
        const { name, address, roles } = observation.host;
        const node = observed.cluster?.nodes.get(name);
        const version =
          node?.version ?? (observation.facts && installedVersion(observation.facts.installed, 'kubelet')) ?? null;
        return { name, address, roles, state: stateOf(world, observation), version, cordoned: node?.cordoned ?? false };
      }),
      etcd: {
        mode: world.settings.etcd.mode,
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
