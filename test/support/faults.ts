import { Writable } from 'node:stream';
import { expect } from 'vitest';
import { Output } from '../../src/cli/output.js';
import { renderProblem } from '../../src/cli/problems.js';
import { eventually, type Rig } from './rig.js';

export interface Fault {
  name: string;
  /** Where its scripts run. `kubectl` works in them on a control plane. */
  host: string;
  inject: string;
  /** What the first problem must say. Without it, the cluster must repair itself. */
  cause?: RegExp;
  /** What a person does where the advice is in words, such as "Free space". */
  byHand?: string;
  /** Takes away what does no more harm. */
  tidy?: string;
}

export const runAsAdmin = (rig: Rig, host: string, script: string) =>
  rig.on(host, 'bash -s', `set -e; export KUBECONFIG=/etc/kubernetes/admin.conf\n${script}`);

export async function checked(rig: Rig, ...args: string[]) {
  const { stdout, exitCode } = await rig.kubewright(['check', '-o', 'json', ...args]);
  const { problems } = JSON.parse(stdout);
  expect(exitCode).toBe(problems.length > 0 ? 1 : 0);
  return problems;
}

export function expectToName(problem, cause: RegExp) {
  const lines = renderProblem(problem, new Output(new Writable()));
  const text = lines.join('\n');
  expect(`${problem.host}: ${problem.message}`, text).toMatch(cause);
  expect(lines.length, text).toBeLessThanOrEqual(12);
  expect(Math.max(...lines.map((line) => line.length)), text).toBeLessThanOrEqual(100);
}

/** Does what a problem's "Next" line says, and nothing more. */
export async function follow(rig: Rig, { next }, { host, byHand }: Fault) {
  if (byHand) await runAsAdmin(rig, host, byHand);
  for (const [, command, where = rig.admin] of next.matchAll(/[Rr]un `([^`]+)`(?: on (\w+))?/g))
    await runAsAdmin(rig, where, command);
  const [, own] = /kubewright (apply|certs renew|etcd recover [\w.]*\w)/.exec(next) ?? [];
  if (own) await rig.succeed(own.split(' '));
}

/** Some faults take seconds to show, and some remedies to work. */
export async function tryFault(rig: Rig, fault: Fault) {
  await runAsAdmin(rig, fault.host, fault.inject);
  let problem;
  try {
    if (!fault.cause) return await eventually(() => checked(rig), 60_000).toEqual([]);
    await eventually(async () => ([problem] = await checked(rig)).length, 90_000).toBeGreaterThan(0);
    expectToName(problem, fault.cause);
    await follow(rig, problem, fault);
    await eventually(() => checked(rig), 120_000).toEqual([]);
  } finally {
    if (fault.tidy) await runAsAdmin(rig, fault.host, `set +e\n${fault.tidy}\ntrue`);
  }
}
