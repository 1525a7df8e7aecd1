import assert from 'node:assert/strict';
import type { Round, Side, Suite } from './cases.js';
import { assertBlank, assertDnsAnswers, assertWorking, withoutLogins } from './end-state.js';
import { measure } from './measure.js';
import { KUBEWRIGHT } from './paths.js';
import { onFreshHosts, type Site } from './site.js';

const [VERSION, NEXT_VERSION] = ['1.33.4', '1.34.3'];
const THREE = ['cp1', 'w1', 'w2'];
const FIVE = ['cp1', 'cp2', 'cp3', 'w1', 'w2'];

function kubewright({ lab }: Site, ...args: string[]): string[] {
  return [...KUBEWRIGHT, ...args, '-f', lab.clusterFile, '--yes', '-o', 'json'];
}

async function install(site: Site, side: Side, nodes: string[]): ReturnType<typeof measure> {
  const installed = await measure(side === 'baseline' ? site.script('install') : kubewright(site, 'apply'));
  await assertWorking(site, nodes, VERSION);
  return installed;
}

async function addWorker(site: Site, side: Side): ReturnType<typeof measure> {
  await site.addWorkerToFile('spare1');
  const command =
    side === 'baseline' ? site.script('add_worker', 'spare1') : kubewright(site, 'apply', '--limit', 'spare1');
  const added = await withoutLogins(site, ['w1', 'w2'], () => measure(command));
  await assertWorking(site, [...THREE, 'spare1'], VERSION);
  await assertDnsAnswers(site, 'spare1');
  return added;
}

async function onThree(site: Site, side: Side, { wants, record }: Round): Promise<void> {
  const installed = await install(site, side, THREE);
  record('install-3', side, installed);
  if (side === 'baseline') {
    record('noop-3', side, installed);
    record('reset-3', side, installed);
  } else if (wants('noop-3')) {
    const again = await measure(kubewright(site, 'apply'));
    assert.doesNotMatch(again.output, /"type":"step"/, 'The second apply found work');
    record('noop-3', side, again);
  }
  if (wants('add-worker')) record('add-worker', side, await addWorker(site, side));
  if (side === 'baseline' || !wants('reset-3')) return;
  if (wants('add-worker')) await measure(kubewright(site, 'remove', 'spare1'));
  const reset = await measure(kubewright(site, 'reset'));
  await assertBlank(site, [...THREE, 'spare1']);
  record('reset-3', side, reset);
}

async function onFive(site: Site, side: Side, { wants, record }: Round): Promise<void> {
  record('install-5', side, await install(site, side, FIVE));
  if (!wants('upgrade-5')) return;
  const upgraded = await measure(
    side === 'baseline'
      ? site.script('upgrade', NEXT_VERSION)
      : kubewright(site, 'apply', '--set', `kubernetes.version=${NEXT_VERSION}`),
  );
  await assertWorking(site, FIVE, NEXT_VERSION);
  record('upgrade-5', side, upgraded);
}

export const threeHosts: Suite = {
  cases: ['install-3', 'noop-3', 'add-worker', 'reset-3'],
  async run(round) {
    const shape = { controlPlanes: 1, workers: 2, spare: 1, kubernetes: [VERSION] };
    for (const side of round.sides) await onFreshHosts(shape, (site) => onThree(site, side, round));
  },
};

export const fiveHosts: Suite = {
  cases: ['install-5', 'upgrade-5'],
  async run(round) {
    const shape = { controlPlanes: 3, workers: 2, kubernetes: [VERSION, NEXT_VERSION] };
    for (const side of round.sides) await onFreshHosts(shape, (site) => onFive(site, side, round));
  },
};
