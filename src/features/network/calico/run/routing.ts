import { Failure } from '../../../../base/errors.js';
import { until, type Context } from '../../../../procedures/context.js';
import { readNode } from '../../../../procedures/health.js';
import { editNode } from '../../../../procedures/nodes.js';
import * as calico from '../observe.js';
import { isExternalPeer, REFLECTOR_PEER } from '../peers.js';
import { isReflector, isUp } from '../sessions.js';
import { readNodes } from './health.js';
import { awaitAllSessions, awaitSessions } from './sessions.js';

const { CALICO_API, BGP_CONFIGURATIONS, PEERS } = calico;

/** A patch, so that whatever else an administrator has set there stays. */
export async function configureBgp({ kube }: Context, spec: Record<string, unknown>): Promise<void> {
  const metadata = { name: 'default' };
  await kube.create(BGP_CONFIGURATIONS, { apiVersion: CALICO_API, kind: 'BGPConfiguration', metadata, spec });
  await kube.patch(`${BGP_CONFIGURATIONS}/default`, { spec });
}

function applyPeer({ kube }: Context, peer: calico.Peer): Promise<void> {
  return kube.apply(PEERS, { apiVersion: CALICO_API, kind: 'BGPPeer', ...peer });
}

export async function setExternalPeers(context: Context, wanted: calico.Peer[]): Promise<void> {
  for (const peer of wanted) await applyPeer(context, peer);
  const names = new Set(wanted.map(({ metadata }) => metadata.name));
  for (const { metadata } of (await context.kube.list<calico.Peer>(PEERS)).filter(isExternalPeer))
    if (!names.has(metadata.name)) await context.kube.delete(`${PEERS}/${metadata.name}`);
}

export function addPeering(context: Context): Promise<void> {
  return applyPeer(context, REFLECTOR_PEER);
}

export function removePeering({ kube }: Context): Promise<void> {
  return kube.delete(`${PEERS}/${calico.REFLECTOR_PEERING}`);
}

/** One write, so that a node never leaves the mesh without the label that gives it other peers. */
function mark(context: Context, name: string, clusterId: string | undefined, confirmed: boolean): Promise<boolean> {
  const metadata = {
    labels: { [calico.REFLECTOR_LABEL]: clusterId === undefined ? null : 'true' },
    annotations: { [calico.CLUSTER_ID]: clusterId ?? null, [calico.UNCONFIRMED]: confirmed ? null : 'true' },
  };
  return editNode(context, name, () => ({ metadata, spec: {} }));
}

/** If its sessions stay down, a drained node stays cordoned: pods there could not be reached. */
export async function promote(context: Context, name: string, clusterId: string): Promise<void> {
  await until(context, {
    what: 'the node',
    check: () => mark(context, name, clusterId, false),
    explain: () =>
      new Failure({
        code: 'node-not-ready',
        host: name,
        message: 'The kubelet has not registered its node.',
        next: `Look at journalctl -u kubelet on ${name}.`,
      }),
  });
  await awaitSessions(context, [name]);
  await mark(context, name, clusterId, true);
}

export async function demote(context: Context, name: string, usesBgp: boolean): Promise<void> {
  const node = await readNode(context, name);
  if (node && isUp(node) && usesBgp) {
    await mark(context, name, undefined, false);
    await awaitSessions(context, [name]);
  }
  await mark(context, name, undefined, true);
}

/** A reflector's own table shows every client, so no other node needs to be asked. */
export async function turnMeshOff(context: Context): Promise<void> {
  const reflectors = (await readNodes(context)).filter((node) => isReflector(node) && isUp(node));
  if (reflectors.length === 0) {
    throw new Failure({
      code: 'bgp-sessions-down',
      message: 'No route reflector is up, so the mesh stays on.',
      next: 'Bring one back or name another, then run the same command.',
    });
  }
  await awaitSessions(
    context,
    reflectors.map(({ name }) => name),
  );
  await configureBgp(context, { nodeToNodeMeshEnabled: false });
}

export async function turnMeshOn(context: Context, usesBgp: boolean): Promise<void> {
  await configureBgp(context, { nodeToNodeMeshEnabled: true });
  if (usesBgp) await awaitAllSessions(context);
}
