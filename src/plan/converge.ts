import type { ClusterState } from '../observe/observed.js';
import { awaitDns } from '../procedures/core-addons.js';
import { revokeTokens } from '../procedures/tokens.js';
import { planRouting } from './calico-routing.js';
import type { After } from './draft.js';
import { planFinish } from './finish.js';
import { planHosts } from './install.js';
import type { ApplyIntent } from './intent.js';
import { planEtcdJoins, planJoins, planReplacements } from './joins.js';
import { planDueRenewals } from './recovery/certificates.js';
import { checkRemoval, departingMember, leavingNodes, planDepartures, planProxyUpdates } from './remove.js';
import { removalOf } from './prune.js';
import { checkRollout, recordForNewcomers, rolloutOf } from './rollout-target.js';
import { planRollout, speakerOf, type Rollout } from './rollout.js';
import { controlPlanesOf, newcomersOf, type World } from './world.js';

/** What is left once hosts and settings match: DNS and the Secrets' key. */
function planLast(rollout: Rollout, cluster: ClusterState, after: After): void {
  const { world, wide } = rollout;
  const speaker = speakerOf(rollout);
  if (!speaker) return;
  const dns = wide.dnsStep(speaker, after);
  if (dns === undefined && cluster.dns?.available === 0 && world.settings.network.plugin !== 'none') {
    world.draft.add(null, {
      name: 'dns-ready',
      title: 'Wait until DNS answers',
      reason: 'no CoreDNS pod is ready',
      phase: 'ready',
      after,
      run: (context) => awaitDns(context, speaker.machine.name),
    });
  }
  wide.secretsStep(speaker.record, after);
}

/** Makes a running cluster match the file: replaces, upgrades, reconfigures, grows and shrinks, in that order. */
export function planConvergence(world: World, intent: ApplyIntent, cluster: ClusterState): void {
  const { draft, observed } = world;
  const removal = removalOf(world, intent);
  const rollout = rolloutOf(world, new Set(removal.departures.map(({ observation }) => observation.host.name)));
  if (removal.departures.length > 0) checkRemoval(world, removal);
  checkRollout(rollout, intent);
  if (draft.problems.length > 0) return;

  const { tokens } = cluster;
  const revoked =
    tokens.length === 0
      ? undefined
      : draft.add(null, {
          name: 'revoke-tokens',
          title: 'Revoke join tokens',
          reason: 'an earlier run left them',
          phase: 'cluster',
          run: (context) => revokeTokens(context, tokens),
        });
  const record = recordForNewcomers(rollout, cluster);
  const prepared = planHosts(world, record);
  // Members that are down stand in the way of new ones, so they leave first.
  const early = removal.departures.filter(
    ({ observation }) => (departingMember(world, observation)?.health ?? 'healthy') !== 'healthy',
  );
  const cleared = planReplacements(
    world,
    early.flatMap(({ observation }) => departingMember(world, observation) ?? []),
    planDepartures(world, early, []),
  );
  const etcd = planEtcdJoins(world, prepared, cleared);
  const network = rollout.wide.networkStep([]);
  const rolled = planRollout(rollout, planDueRenewals(world, [...etcd.after, network, revoked]));

  const machines = newcomersOf(world);
  const source =
    controlPlanesOf(world).find(({ name }) => observed.hosts.get(name)?.api?.health === 'healthy')?.name ?? '';
  planJoins(world, { machines, source, record, etcd, after: rolled });
  const routed = [...rolled, ...planRouting(world, rollout.wide.calico.planned, leavingNodes(removal), rolled)];
  const ready = planFinish(world, routed);
  const settled = [...routed, ...ready.values()];
  rollout.wide.calico.controllersStep(settled);
  planLast(rollout, cluster, settled);
  const proxied = removal.departures.length > 0 ? removal.informed.flatMap(({ name }) => draft.tail(name)) : [];
  const speaking = draft.steps.filter(({ host }) => host === null).map(({ id }) => id);
  planProxyUpdates(
    world,
    removal,
    planDepartures(
      world,
      removal.departures.filter((departure) => !early.includes(departure)),
      [...settled, ...proxied, ...speaking],
    ),
  );
}
