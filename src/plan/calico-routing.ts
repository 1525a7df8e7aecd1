import { externalPeers, isExternalPeer, nodeNames, peerText } from '../components/calico/peers.js';
import { needsBgp, runsBgp } from '../components/calico/release.js';
import { isReflector, isUp } from '../components/calico/sessions.js';
import { textDiff } from '../components/reconcile.js';
import type { CalicoRecord, Peer } from '../observe/calico.js';
import { configureBgp, setExternalPeers } from '../procedures/calico-routing.js';
import { hasPeering, planReflectors, standingNodes } from './calico-reflectors.js';
import { speaksForCluster } from './calico.js';
import type { After } from './draft.js';
import { nameList } from './skew.js';
import type { World } from './world.js';

function listing(peers: Peer[]): string {
  return peers
    .map((peer) => `${peerText(peer)}\n`)
    .sort()
    .join('');
}

function planAsNumber({ settings, observed, draft }: World, after: After): string | undefined {
  const asNumber = settings.network.calico?.asNumber;
  const state = observed.cluster?.calico;
  if (asNumber === undefined || asNumber === state?.asNumber) return undefined;
  if (state && runsBgp(state.record))
    draft.warnings.push({ code: 'calico-disruption', message: 'A new AS number restarts every BGP session at once.' });
  return draft.add(null, {
    name: 'bgp-as-number',
    title: `Set the AS number to ${asNumber}`,
    reason: state ? `it is ${state.asNumber}` : 'the file names one',
    phase: 'network',
    after,
    run: (context) => configureBgp(context, { asNumber }),
  });
}

function planPeers({ settings, observed, draft }: World, usesBgp: boolean, after: After): string | undefined {
  if (usesBgp && settings.network.calico?.peers === undefined) return undefined;
  const wanted = externalPeers(settings);
  const before = listing(observed.cluster?.calico?.peers.filter(isExternalPeer) ?? []);
  if (before === listing(wanted)) return undefined;
  return draft.add(null, {
    name: 'bgp-peers',
    title: 'Set the external BGP peers',
    reason: 'they differ from the file',
    phase: 'network',
    diff: textDiff('calico/peers', before, listing(wanted)),
    after,
    run: (context) => setExternalPeers(context, wanted),
  });
}

/** Goes back to a mesh before the last working reflector leaves. Gives the step that the removal must wait for. */
export function planRoutingWithout(world: World, leaving: ReadonlySet<string>, after: After = []): After {
  const state = world.observed.cluster?.calico;
  const marked = standingNodes(world).filter((node) => isReflector(node) || node.calico?.unconfirmed);
  const remains = marked.some((node) => isReflector(node) && isUp(node) && !leaving.has(node.name));
  if (!state || remains || !marked.some(({ name }) => leaving.has(name))) return [];
  world.draft.warnings.push({
    code: 'calico-last-reflector',
    message: 'No working route reflector would remain, so the cluster goes back to a BGP mesh first.',
    next: 'To keep reflectors, name another in network.calico.routeReflectors and apply that first.',
  });
  return planReflectors(world, { reflectors: [], usesBgp: runsBgp(state.record), leaving }, after);
}

function planRoles(world: World, usesBgp: boolean, leaving: ReadonlySet<string>, after: After): After {
  const { settings, draft } = world;
  const named = settings.network.calico?.routeReflectors ?? (!usesBgp && hasPeering(world) ? [] : undefined);
  if (named) return planReflectors(world, { reflectors: nodeNames(settings, named), usesBgp, leaving }, after);
  const kept = standingNodes(world).filter((node) => isReflector(node) && !leaving.has(node.name));
  // A change that was cut short is finished, so that no node is released without its sessions.
  if (standingNodes(world).some(({ calico }) => calico?.unconfirmed))
    return planReflectors(world, { reflectors: kept.map(({ name }) => name), usesBgp, leaving }, after);
  if (kept.length > 0) {
    draft.warnings.push({
      code: 'calico-reflectors-kept',
      message: `The file does not mention route reflectors, so ${nameList(kept)} ${kept.length > 1 ? 'keep' : 'keeps'} that role.`,
      next: 'List them in network.calico.routeReflectors, or set it to [] for a mesh.',
    });
  }
  return planRoutingWithout(world, leaving, after);
}

/** The AS number, external peers and reflectors, for the Calico that runs by then. Gives the steps that end it. */
export function planRouting(
  world: World,
  calico: CalicoRecord | undefined,
  leaving: ReadonlySet<string>,
  first: After,
): After {
  if (!calico) return [];
  const usesBgp = runsBgp(calico);
  if (!usesBgp && needsBgp(world.settings.network.calico)) {
    world.draft.warnings.push({
      code: 'calico-deferred',
      message: 'Reflectors and peers must wait until Calico runs BGP, which this run may not change.',
      next: 'Run apply without a limit.',
    });
    return [];
  }
  const speaks = speaksForCluster(world);
  const numbered = speaks ? planAsNumber(world, first) : undefined;
  const peered = speaks ? planPeers(world, usesBgp, [...first, numbered]) : undefined;
  return [numbered, peered, ...planRoles(world, usesBgp, leaving, [...first, numbered])];
}
