import { hasRole } from '../cluster/settings.js';
import { holdsEtcd } from '../components/os.js';
import type { EtcdMember } from '../observe/observed.js';
import type { ApplyIntent } from './intent.js';
import { type Departure, type Removal } from './remove.js';
import { plannedApiServers } from './topology.js';
import { etcdNewcomersOf, newcomersOf, type World } from './world.js';

/** What the cluster has and the file does not. Without --prune it is only reported. */
export function removalOf(world: World, { prune }: ApplyIntent): Removal {
  const lostRole = world.hosts.filter(
    ({ host, stray, facts }) =>
      !stray && world.inLimit(host.name) && !hasRole(host, 'etcd') && facts?.installed.components.etcd,
  );
  const surplus: Departure[] = [
    ...world.hosts.filter(({ stray }) => stray).map((observation) => ({ observation })),
    ...lostRole.map((observation) => ({ observation, etcdOnly: true })),
  ];
  // A limit names hosts of the file, so a limited run takes out no host that is missing from it.
  const departures = prune ? surplus.filter(({ etcdOnly }) => etcdOnly ?? !world.limited) : [];
  const leaving = new Set(departures);
  for (const {
    observation: { host },
    etcdOnly,
  } of surplus.filter((each) => !leaving.has(each))) {
    const message = etcdOnly
      ? `${host.name} is an etcd member, and the file no longer gives it that role.`
      : `${host.name} is in the cluster and not in the file.`;
    world.draft.warnings.push({
      code: 'not-in-file',
      host: host.name,
      message,
      next: 'To take it out, run apply --prune without a limit.',
    });
  }
  const joiners = [...new Set([...newcomersOf(world), ...etcdNewcomersOf(world)])].filter((machine) =>
    holdsEtcd(machine, world.settings),
  );
  const joining = joiners.map(({ name, nodeAddresses: [address] }): EtcdMember => ({
    id: `new ${name}`,
    name,
    address,
    learner: false,
    health: 'healthy',
    leader: false,
  }));
  return {
    departures,
    force: false,
    apiServers: plannedApiServers(world),
    joining,
    informed: world.machines.filter(({ name }) => world.inLimit(name)),
  };
}
