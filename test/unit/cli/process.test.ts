import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { packageFile } from '../../../src/base/paths.js';
import type { ChangeFlags } from '../../../src/cli/options.js';
import { findRun } from '../../../src/runs/read.js';

// These run the built program, so `npm run build` comes first.
vi.setConfig({ testTimeout: 60_000 });

let state: string;
beforeEach(() => {
  state = mkdtempSync(join(tmpdir(), 'kubewright-cli-'));
  return () => rmSync(state, { recursive: true });
});

const node = (script: string, args: string[]) =>
  execa('node', [packageFile(script), ...args], { reject: false, cwd: state, env: { KUBEWRIGHT_STATE_DIR: state } });
const kubewright = (...args: string[]) => node('dist/bin/kubewright.js', args);
const change = (scenario: string, flags: ChangeFlags) =>
  node('test/unit/cli/driver.mjs', [scenario, JSON.stringify(flags)]);
const jsonLines = (text: string): { type: string }[] => text.split('\n').map((line) => JSON.parse(line));
const lastRun = () => findRun(undefined, join(state, 'runs'));

function says(child: ReturnType<typeof node>, words: string): Promise<void> {
  let text = '';
  return new Promise((resolve) => {
    child.stdout.on('data', (chunk) => {
      if ((text += String(chunk)).includes(words)) resolve();
    });
  });
}

describe('the program', () => {
  test('--help loads no library but commander', async () => {
    const hook = `export function load(url, context, next) { process._rawDebug(url); return next(url, context); }`;
    writeFileSync(join(state, 'hook.mjs'), hook);
    const { stdout, stderr } = await execa('node', [
      '--no-warnings',
      '--loader',
      join(state, 'hook.mjs'),
      packageFile('dist/cli/main.js'),
      '--help',
    ]);
    expect(stdout).toContain('apply');
    expect(new Set(stderr.match(/(?<=node_modules\/)[^/]+/g))).toEqual(new Set(['commander']));
  });

  test.each([[['hosts.ini']], [['-i', 'hosts.ini']]])('validate %j points to -f', async (args) => {
    const { stderr } = await kubewright('validate', ...args);
    expect(stderr).toContain('A file is given with -f; see `kubewright validate --help`.');
  });

  test.each([[[]], [['aply']], [['remove']], [['apply', '--concurrency', '0']]])(
    '%j is a usage error',
    async (args) => {
      expect(await kubewright(...args)).toMatchObject({
        exitCode: 2,
        stdout: '',
        stderr: expect.stringContaining('usage'),
      });
    },
  );

  test('refusals are JSON with -o json, and a plan keeps its shape', async () => {
    const usage = await kubewright('apply', '--nonsense', '-o', 'json');
    expect(JSON.parse(usage.stdout)).toMatchObject({ type: 'result', ok: false, error: { code: 'usage', host: null } });
    const plan = await kubewright('plan', '-f', 'missing.yaml', '-o', 'json');
    expect(JSON.parse(plan.stdout)).toMatchObject({
      steps: [],
      problems: [{ code: expect.any(String) }],
      warnings: [],
    });
    expect([usage.exitCode, plan.exitCode]).toEqual([2, 2]);
  });
});

describe('a change', () => {
  test('shows the plan, the steps and how to use the cluster, and logs no option values', async () => {
    const { exitCode, stdout } = await change('install', { yes: true, file: 'my hosts.ini', set: ['a=s3cret'] });
    expect(exitCode).toBe(0);
    expect(stdout).toMatch(/Join {2}w1, w2[^]*✓ w2: Join[^]*Done: 2 steps[^]*kubeconfig -f 'my hosts.ini'/);
    expect(stdout + readFileSync((await lastRun()).path, 'utf8')).not.toContain('s3cret');
    expect((await kubewright('runs', 'show')).stdout).toMatch(/Only for the log[^]*An early notice/);
  });

  test('says how to use the cluster only after an install', async () => {
    expect((await change('ok', { yes: true })).stdout).not.toContain('To use the cluster');
  });

  test('is refused without a terminal or --yes, unless there is nothing to do', async () => {
    const { exitCode, stdout } = await change('ok', { output: 'json' });
    expect(exitCode).toBe(2);
    expect(jsonLines(stdout)).toMatchObject([{ type: 'notice' }, { problems: [{ code: 'confirmation-needed' }] }]);
    expect(await change('empty', {})).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('Nothing to do') });
  });

  test('that fails says where things stand', async () => {
    const { exitCode, stderr } = await change('fail', { yes: true });
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(
      /^✗ w2: Join failed +kubelet-unhealthy\n.*\n {2}Next: Turn it off; 1 of 2 steps are done.\nLog: /,
    );
  });

  test('that crashes still ends in one result line', async () => {
    const { exitCode, stdout } = await change('crash', { yes: true, output: 'json' });
    expect(exitCode).toBe(1);
    expect(jsonLines(stdout).map((line) => line.type)).toEqual(['notice', 'step', 'step', 'step', 'result']);
    expect((await lastRun()).result?.error?.code).toBe('internal-error');
  });

  test('starts nothing new after an interrupt', async () => {
    const child = change('graceful', { yes: true });
    await says(child, 'Waiting.');
    child.kill('SIGINT');
    expect(await child).toMatchObject({ exitCode: 130, stderr: expect.stringContaining('1 of 2 steps are done') });
  });

  test('exits at once after a second interrupt', async () => {
    const child = change('wait', { yes: true, output: 'json' });
    await says(child, 'Waiting.');
    child.kill('SIGINT');
    await says(child, 'Interrupted');
    child.kill('SIGINT');
    const { exitCode, stdout } = await child;
    expect(exitCode).toBe(130);
    expect(jsonLines(stdout).at(-1)).toMatchObject({ type: 'result', interrupted: true, done: 0 });
  });

  test('outlives a hang-up and a closed pipe', async () => {
    const child = change('wait', { yes: true });
    await says(child, 'Waiting.');
    child.kill('SIGHUP');
    await says(child, 'the run goes on');
    child.stdout.destroy();
    child.stdin.end();
    expect((await child).exitCode).toBe(0);
    expect((await lastRun()).outcome).toBe('done');
  });

  test('goes on when its log cannot be written', async () => {
    writeFileSync(join(state, 'runs'), '');
    expect(await change('ok', { yes: true })).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('cannot be written'),
    });
  });
});
