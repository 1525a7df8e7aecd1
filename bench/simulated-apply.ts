// An install on hosts that do not exist: simulated-apply.js FILE. Reading, planning, the runner, the live view and the
// run log are the product's. Each probe gives a made-up report, and each step only reports work. Nothing is contacted.
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { Refusal } from '../dist/base/errors.js';
import { conduct, type Operation } from '../dist/cli/conduct.js';
import { clusterFrom } from '../dist/cli/options.js';
import { settingsOf, type Host } from '../dist/cluster/settings.js';
import type { HostObservation, Observed } from '../dist/observe/observed.js';
import { parseProbe } from '../dist/observe/probe.js';
import { plan } from '../dist/flows/planner.js';
import { now } from '../dist/runner/events.js';
import { runSteps } from '../dist/runner/run.js';
import { describeStep, type Reporter } from '../dist/runner/step.js';

const STEP_MS = 5;
const CONCURRENCY = 64;

function blankHost(host: Host): HostObservation {
  const report = [
    ['os', 'ID=debian\nVERSION_ID=12'],
    ['arch', 'x86_64'],
    ['cpus', '4'],
    ['memory', 'MemTotal: 8000000 kB'],
    ['free', 'Avail\n50000000\n50000000'],
    ['machine-id', randomUUID()],
    ['addresses', `2: eth0 inet ${host.address}/16 scope global eth0`],
    ['routes', 'default via 198.18.0.1 dev eth0'],
    ['resolver', 'nameserver 198.18.0.1'],
    ['systemd', '1'],
    ['time', String(Date.now() / 1000)],
    ...['ip', 'ss', 'apt-get'].map((name) => ['command', name]),
  ];
  return { host, facts: parseProbe(report.flat().join('\0'), Date.now()) };
}

async function work(reporter: Reporter): Promise<void> {
  reporter.activity('working');
  await delay(STEP_MS);
  reporter.log('a line of output\n'.repeat(10));
}

const cluster = await clusterFrom({ file: process.argv[2] });
const intent = { action: 'apply' } as const;

const operation: Operation = async ({ confirm, onEvent, signal }) => {
  if (!onEvent || !signal) throw new Error('The command line gave no reporter');
  const observed: Observed = {
    hosts: new Map(settingsOf(cluster).hosts.map((host) => [host.name, blankHost(host)])),
    etcd: { health: 'unknown', members: [], routes: [] },
    freshId: randomUUID(),
    time: Date.now(),
  };
  const request = { intent, localFiles: { externalEtcd: {}, registries: {} } };
  const { steps: shown, problems, warnings, losses } = plan(cluster, observed, request);
  if (problems.length > 0) throw new Refusal(problems);
  await confirm({ steps: shown.map(describeStep), problems, warnings, losses });
  // apply plans again once it holds the locks.
  const { steps } = plan(cluster, observed, request);
  onEvent({ type: 'plan', time: now(), steps: steps.map(describeStep) });
  const result = await runSteps(
    steps.map((step) => ({ ...step, run: work })),
    { contextFor: (reporter) => reporter, emit: onEvent, signal, concurrency: CONCURRENCY, retryDeadlineMs: 0 },
  );
  return { ...result, warnings };
};

// The live view is drawn only on a terminal.
if (!process.stdout.isTTY) Object.assign(process.stdout, { isTTY: true, columns: 100, rows: 24 });
process.env.TERM = 'xterm';
process.exitCode = await conduct({ name: cluster.spec.name, intent, flags: { yes: true } }, operation);
