import { textDiff } from '../../../../components/reconcile.js';
import type { After, Planning, StepRef } from '../../../../planning/builder.js';
import { reachesControlPlane } from '../../../../planning/members.js';
import { nameList } from '../../../../planning/name-list.js';
import type { CalicoRecord, Peer } from '../observe.js';
import { externalPeers, isExternalPeer, nodeNames, peerText } from '../peers.js';
import { needsBgp, runsBgp } from '../release.js';
import { configureBgp, setExternalPeers } from '../run/routing.js';
import { isReflector, isUnconfirmed, isUp } from '../sessions.js';
import { hasPeering, planReflectors, standingNodes } from './reflectors.js';

function listing(peers: Peer[]): string {
  return peers
    .map((peer) => `${peerText(peer)}\n`)
    .sort()
    .join('');
}

function planAsNumber({ settings, observed, builder }: Planning, after: After): StepRef | undefined {
  const asNumber = settings.network.calico?.asNumber;
  const state = observed.cluster?.calico;
  if (asNumber === undefined || asNumber === state?.asNumber) return undefined;
  if (state && runsBgp(state.record))
    builder.warnings.push({
      code: 'calico-disruption',
      message: 'A new AS number restarts every BGP session at once.',
    });
  return builder.add(null, {
    name: 'bgp-as-number',
    title: `Set the AS number to ${asNumber}`,
    reason: state ? `it is ${state.asNumber}` : 'the file names one',
    phase: 'network',
    after,
    run: (context) => configureBgp(context, { asNumber }),
  });
}

function planPeers({ settings, observed, builder }: Planning, usesBgp: boolean, after: After): StepRef | undefined {
  if (usesBgp && settings.network.calico?.peers === undefined) return undefined;
  const wanted = externalPeers(settings);
  const before = listing(observed.cluster?.calico?.peers.filter(isExternalPeer) ?? []);
  if (before === listing(wanted)) return undefined;
  return builder.add(null, {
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
export function planRoutingWithout(planning: Planning, leaving: ReadonlySet<string>, after: After = []): After {
  const state = planning.observed.cluster?.calico;
  const marked = standingNodes(planning).filter((node) => isReflector(node) || isUnconfirmed(node));
  const remains = marked.some((node) => isReflector(node) && isUp(node) && !leaving.has(node.name));
  if (!state || remains || !marked.some(({ name }) => leaving.has(name))) return [];
  planning.builder.warnings.push({
    code: 'calico-last-reflector',
    message: 'No working route reflector would remain, so the cluster goes back to a BGP mesh first.',
    next: 'To keep reflectors, name another in network.calico.routeReflectors and apply that first.',
  });
  return planReflectors(planning, { reflectors: [], usesBgp: runsBgp(state.record), leaving }, after);
}

function planRoles(planning: Planning, usesBgp: boolean, leaving: ReadonlySet<string>, after: After): After {
  const { settings, builder } = planning;
  const named = settings.network.calico?.routeReflectors ?? (!usesBgp && hasPeering(planning) ? [] : undefined);
  if (named) return planReflectors(planning, { reflectors: nodeNames(settings, named), usesBgp, leaving }, after);
  const kept = standingNodes(planning).filter((node) => isReflector(node) && !leaving.has(node.name));
  // A change that was cut short is finished, so that no node is released without its sessions.
  if (standingNodes(planning).some(isUnconfirmed))
    return planReflectors(planning, { reflectors: kept.map(({ name }) => name), usesBgp, leaving }, after);
  if (kept.length > 0) {
    builder.warnings.push({
      code: 'calico-reflectors-kept',
      message: `The file does not mention route reflectors, so ${nameList(kept)} ${kept.length > 1 ? 'keep' : 'keeps'} that role.`,
      next: 'List them in network.calico.routeReflectors, or set it to [] for a mesh.',
    });
  }
  return planRoutingWithout(planning, leaving, after);
}

/** The AS number, external peers and reflectors, for the Calico that runs by then. Gives the steps that end it. */
export function planRouting(
  planning: Planning,
  calico: CalicoRecord | undefined,
  leaving: ReadonlySet<string>,
  first: After,
): After {
  if (!calico) return [];
  const usesBgp = runsBgp(calico);
  if (!usesBgp && needsBgp(planning.settings.network.calico)) {
    planning.builder.warnings.push({
      code: 'calico-deferred',
      message: 'Reflectors and peers must wait until Calico runs BGP, which this run may not change.',
      next: 'Run apply without a limit.',
    });
    return [];
  }
  const isClusterWide = reachesControlPlane(planning);
  const numbered = isClusterWide ? planAsNumber(planning, first) : undefined;
  const peered = isClusterWide ? planPeers(planning, usesBgp, [...first, numbered]) : undefined;
  return [numbered, peered, ...planRoles(planning, usesBgp, leaving, [...first, numbered])];
}
