import { isNode } from '../../cluster/settings.js';
import { isHarmful, isRepairable } from '../../diagnosis/causes.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { isJoined } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';
import { proveNodes } from '../../procedures/check/step.js';
import type { Context } from '../../procedures/context.js';
import { isWorking } from '../../procedures/health.js';

/** `preflight.waive` takes this name to go without the checks of a run. */
const WAIVER = 'check';

const isWaived = ({ settings }: Planning): boolean => settings.preflight?.waive?.includes(WAIVER) ?? false;

/** Nodes that an earlier run did not get to prove, or that show signs of trouble. */
function doubtedNodes({ machines, findings, observed }: PlanInputs): Map<string, string> {
  const signs = [
    ...findings
      .filter((finding) => isHarmful(finding) && (!isRepairable(finding) || finding.kind === 'serving-request'))
      .map(({ host }) => host),
    ...(observed.vitals?.failingPods ?? []).filter(({ trouble }) => trouble === 'sandbox').map(({ node }) => node),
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

function proofOf(planning: Planning, subjects: string[]): (context: Context) => Promise<void> {
  const { machines, observed, settings, builder } = planning;
  const [doubted, own] = [doubtedNodes(planning), new Set(subjects)];
  const witness = machines.find((machine) => {
    const { name } = machine;
    const node = observed.cluster?.nodes.get(name);
    const stays = !observed.hosts.get(name)?.unlisted && builder.vacated.get(name) !== 'removed';
    return (
      node &&
      isWorking(node, settings.network.plugin) &&
      stays &&
      !own.has(name) &&
      !doubted.has(name) &&
      isJoined(planning, machine)
    );
  })?.name;
  for (const name of subjects) {
    builder.touched.delete(name);
    builder.proved.add(name);
  }
  return (context) => proveNodes(context, { subjects, witness, machines });
}

/** The proof of nodes in the middle of a rollout. There is none while it needs what only a later step brings. */
export function rolloutProof(
  planning: Planning,
  subjects: string[],
): ((context: Context) => Promise<void>) | undefined {
  const { cluster } = planning.observed;
  const isBroken = planning.findings.some(({ kind }) => kind === 'dns-broken' || kind === 'kube-proxy-broken');
  return isWaived(planning) || isBroken || !cluster?.dns?.available ? undefined : proofOf(planning, subjects);
}

/** Proves one node before the next one's turn. */
export function nodeCheckStep(planning: Planning, host: string, suffix: string, after: After): StepRef | undefined {
  const run = rolloutProof(planning, [host]);
  const step = {
    name: `check${suffix}`,
    title: 'Check that pods work',
    reason: 'the next node waits for it',
    phase: 'check',
  };
  return run && planning.builder.chain(host, { ...step, after, run });
}

/** Proves each node that the plan has touched since its last check, or that is in doubt. */
export function planCheck(planning: Planning, after: After = planning.builder.planned()): void {
  const { builder, machines } = planning;
  if (isWaived(planning) || builder.continues) return;
  const doubted = doubtedNodes(planning);
  const subjects = machines.filter(
    (machine) =>
      planning.inLimit(machine.name) &&
      isNode(machine) &&
      (builder.touched.has(machine.name) ||
        (isJoined(planning, machine) && doubted.has(machine.name) && !builder.proved.has(machine.name))),
  );
  const [first] = subjects;
  if (!first) return;
  const isTouched = subjects.some(({ name }) => builder.touched.has(name));
  builder.add(null, {
    name: 'check',
    title: `Check that pods work on ${nameList(subjects)}`,
    reason: isTouched ? 'a Ready node is no proof' : (doubted.get(first.name) ?? ''),
    phase: 'check',
    after,
    run: proofOf(
      planning,
      subjects.map(({ name }) => name),
    ),
  });
}
