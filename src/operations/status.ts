import type { Problem } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import { isNode } from '../cluster/settings.js';
import type { HostObservation } from '../observe/observed.js';
import { calicoAilments } from '../plan/calico-status.js';
import { installedVersion } from '../plan/node-update.js';
import { foreignHosts } from '../plan/ownership.js';
import { controlPlaneAilment } from '../plan/repair.js';
import { etcdUnavailable } from '../plan/wipe.js';
import { controlPlanesOf, worldOf, type World } from '../plan/world.js';
import { isWorking } from '../procedures/health.js';
import { addonStatus } from './addon-status.js';
import { recoveryStatus } from './recovery-status.js';
import { withSession } from './session.js';
import type { ConnectOptions, Status } from './types.js';

const APPLY = 'Run kubewright apply.';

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

function hostProblems(
  world: World,
  { host: { name: host, roles }, facts, problem, stray }: HostObservation,
): Problem[] {
  const node = world.observed.cluster?.nodes.get(host);
  if (problem) return [problem];
  if (stray || !facts || facts.superseded || !world.running) return [];
  if (!facts.record || (isNode({ roles }) && facts.membership !== 'joined'))
    return [{ code: 'not-installed', host, message: `${host} is in the file and not in the cluster.`, next: APPLY }];
  const { components, units } = facts.installed;
  const stopped = Object.values(components)
    .flatMap((component) => component.units)
    .filter((unit) => !units[unit]?.active);
  if (stopped.length > 0)
    return [
      {
        code: 'service-unhealthy',
        host,
        message: `${stopped.join(' and ')} ${stopped.length > 1 ? 'are' : 'is'} not running.`,
        next: APPLY,
      },
    ];
  if (!world.observed.cluster || !isNode({ roles }) || (node && isWorking(node, world.settings.network.plugin)))
    return [];
  return [
    {
      code: 'node-not-ready',
      host,
      message: `The node is not Ready: ${node?.reason ?? 'it is not registered'}`,
      next: APPLY,
    },
  ];
}

function clusterProblems(world: World): Problem[] {
  const { observed, running, settings } = world;
  if (!running) return [];
  const ailing = controlPlanesOf(world).flatMap((machine) => {
    const ailment = controlPlaneAilment(world, machine);
    return ailment === undefined
      ? []
      : [
          {
            code: 'control-plane-unhealthy',
            host: machine.name,
            message: `On ${machine.name}, ${ailment}.`,
            next: APPLY,
          },
        ];
  });
  const members = observed.etcd.members.filter(
    ({ health }) => health !== 'healthy' && settings.etcd.mode !== 'external',
  );
  const etcd =
    observed.etcd.health === 'healthy'
      ? members.map(({ name, address }) => ({
          code: 'etcd-unavailable',
          host: name || address,
          message: `The etcd member ${name || address} is down.`,
          next: `Bring the host back and run kubewright apply, or run kubewright remove --force ${name || address}.`,
        }))
      : [etcdUnavailable(world)];
  const dnsDown =
    observed.cluster && settings.network.plugin !== 'none' && (observed.cluster.dns?.available ?? 0) === 0;
  return [
    ...etcd,
    ...ailing,
    ...calicoAilments(world),
    ...(observed.apiProblem ? [observed.apiProblem] : []),
    ...(dnsDown ? [{ code: 'workload-not-ready', message: 'No CoreDNS pod is ready.', next: APPLY }] : []),
  ];
}

/** Health at a glance. It works with the API down. */
export function status(cluster: Cluster, options: ConnectOptions = {}): Promise<Status> {
  return withSession(cluster, options, async (session) => {
    const observed = await session.observe({ action: 'apply' });
    const world = worldOf(cluster, observed, session.materials, undefined);
    const installed = world.machines.some(({ facts }) => facts.record?.clusterId === world.clusterId);
    const unfinished =
      installed && !world.running
        ? [
            {
              code: 'no-cluster',
              message: 'Hosts belong to a cluster, and no control plane that answers has it.',
              next: world.machines.some(({ facts }) => facts.membership === 'joined')
                ? 'Bring a control plane back, or run kubewright etcd restore FILE.'
                : APPLY,
            },
          ]
        : [];
    const foreign = foreignHosts(world);
    const { addons, problems: addonProblems } = addonStatus(world);
    const { causes, problems: recoveryProblems, ...recovery } = recoveryStatus(world);
    const problems = [
      ...foreign,
      ...(causes.length > 0 ? causes : [...unfinished, ...clusterProblems(world)]),
      ...recoveryProblems,
      ...world.hosts.flatMap((observation) => hostProblems(world, observation)),
      ...addonProblems,
    ];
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
