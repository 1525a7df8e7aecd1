import { isNode } from '../cluster/settings.js';
import { isHarmful, isMendable } from '../diagnosis/causes.js';
import { proveNodes } from '../procedures/check/step.js';
import type { Context } from '../procedures/context.js';
import { isWorking } from '../procedures/health.js';
import type { After } from './draft.js';
import { nameList } from './skew.js';
import { isJoined, type World } from './world.js';

/** `preflight.waive` takes this name to go without the checks of a run. */
const WAIVER = 'check';

const isWaived = ({ settings }: World): boolean => settings.preflight?.waive?.includes(WAIVER) ?? false;

/** Nodes that an earlier run did not get to prove, or that show signs of trouble. */
function doubtedNodes({ machines, findings, observed }: World): Map<string, string> {
  const signs = [
    ...findings
      .filter((finding) => isHarmful(finding) && (!isMendable(finding) || finding.kind === 'serving-request'))
      .map(({ host }) => host),
    ...(observed.vitals?.casualties ?? []).filter(({ trouble }) => trouble === 'sandbox').map(({ node }) => node),
  ];
  // Trouble of the whole cluster shows on any node.
  const any = machines.find(({ facts }) => facts.controlPlane)?.name ?? '';
  return new Map([
    ...signs.map((host) => [host ?? any, 'there are signs that pods do not work'] as const),
    ...machines
      .filter(({ facts }) => facts.unproven)
      .map(({ name }) => [name, 'an earlier run did not get to it'] as const),
  ]);
}

function proofOf(world: World, subjects: string[]): (context: Context) => Promise<void> {
  const { machines, observed, settings, draft } = world;
  const [doubted, own] = [doubtedNodes(world), new Set(subjects)];
  const witness = machines.find((machine) => {
    const { name } = machine;
    const node = observed.cluster?.nodes.get(name);
    const stays = !observed.hosts.get(name)?.stray && draft.vacated.get(name) !== 'removed';
    return (
      node &&
      isWorking(node, settings.network.plugin) &&
      stays &&
      !own.has(name) &&
      !doubted.has(name) &&
      isJoined(world, machine)
    );
  })?.name;
  for (const name of subjects) {
    draft.touched.delete(name);
    draft.proved.add(name);
  }
  return (context) => proveNodes(context, { subjects, witness, machines });
}

/** The proof of nodes in the middle of a rollout. There is none while it needs what only a later step brings. */
export function rolloutProof(world: World, subjects: string[]): ((context: Context) => Promise<void>) | undefined {
  const { cluster } = world.observed;
  const isBroken = world.findings.some(({ kind }) => kind === 'dns-broken' || kind === 'kube-proxy-broken');
  return isWaived(world) || isBroken || !cluster?.dns?.available ? undefined : proofOf(world, subjects);
}

/** Proves one node before the next one's turn. */
export function nodeCheckStep(world: World, host: string, suffix: string, after: After): string | undefined {
  const run = rolloutProof(world, [host]);
  const step = {
    name: `check${suffix}`,
    title: 'Check that pods work',
    reason: 'the next node waits for it',
    phase: 'check',
  };
  return run && world.draft.chain(host, { ...step, after, run });
}

/** Proves each node that the plan has touched since its last check, or that is in doubt. */
export function planCheck(world: World, after: After = world.draft.steps.map(({ id }) => id)): void {
  const { draft, machines } = world;
  if (isWaived(world) || draft.continues) return;
  const doubted = doubtedNodes(world);
  const subjects = machines.filter(
    (machine) =>
      world.inLimit(machine.name) &&
      isNode(machine) &&
      (draft.touched.has(machine.name) ||
        (isJoined(world, machine) && doubted.has(machine.name) && !draft.proved.has(machine.name))),
  );
  const [first] = subjects;
  if (!first) return;
  const isTouched = subjects.some(({ name }) => draft.touched.has(name));
  draft.add(null, {
    name: 'check',
    title: `Check that pods work on ${nameList(subjects)}`,
    reason: isTouched ? 'a Ready node is no proof' : (doubted.get(first.name) ?? ''),
    phase: 'check',
    after,
    run: proofOf(
      world,
      subjects.map(({ name }) => name),
    ),
  });
}
