import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { afterAll, beforeAll, expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { merge } from '../../src/base/merge.js';
import { labDown, labUp, type Lab, type LabOptions } from '../../src/lab/index.js';

export const MAIN = fileURLToPath(new URL('../../dist/bin/kubewright.js', import.meta.url));

export interface Line {
  type: string;
  id?: string;
  host?: string | null;
  state?: string;
  text?: string;
  ok?: boolean;
  error?: { code: string; message: string; host?: string; step?: string; evidence?: string[]; next?: string };
}

export interface PlanJson {
  steps: { id: string; host: string | null; title: string; reason: string; diff?: string; restarts?: string[] }[];
  problems: { code: string; message: string; host?: string; next?: string; evidence?: string[] }[];
  warnings: { code: string; message: string }[];
}

const linesOf = (text: string): Line[] =>
  text
    .split('\n')
    .filter((line) => line.endsWith('}'))
    .map((line) => JSON.parse(line));

/** A lab, its cluster file, and the built command, driven as a user would. */
export class Rig {
  lab!: Lab;
  root = '';
  /** The cluster file as data. `edit` and `setHosts` save it. */
  spec: Record<string, unknown> = {};
  env: Record<string, string> = {};
  /** The control plane on which `kubectl` runs. */
  admin = 'cp1';

  get file() {
    return this.lab.clusterFile;
  }

  async up(options: Omit<LabOptions, 'directory'>) {
    this.root = mkdtempSync(join(tmpdir(), 'kubewright-test-'));
    this.env = { KUBEWRIGHT_STATE_DIR: this.path('state') };
    this.lab = await labUp({ ...options, directory: this.path('lab') });
    this.spec = parse(readFileSync(this.file, 'utf8'));
  }

  async down() {
    await labDown(this.path('lab'));
    rmSync(this.root, { recursive: true, force: true });
  }

  path(name: string) {
    return join(this.root, name);
  }

  address(host: string) {
    return this.lab.hosts.find(({ name }) => name === host)!.address;
  }

  /** Merges mappings into the file; lists are replaced. */
  edit(changes: Record<string, unknown>) {
    this.spec = merge(this.spec, changes);
    writeFileSync(this.file, stringify(this.spec));
  }

  /** Lists lab hosts in the file, each with its roles or with all of its fields. */
  setHosts(hosts: Record<string, string[] | Record<string, unknown>>) {
    const entries = Object.entries(hosts).map(([name, rest]) => ({
      name,
      address: this.address(name),
      ...(Array.isArray(rest) ? { roles: rest } : rest),
    }));
    this.edit({ hosts: entries });
  }

  /** Runs the command in the lab's folder. */
  kubewright(args: string[], env: Record<string, string> = {}) {
    return execa(process.execPath, [MAIN, ...args], {
      cwd: this.lab.directory,
      env: { ...this.env, ...env },
      reject: false,
      stdin: 'ignore',
      all: true,
    });
  }

  /** Runs a command that changes things. */
  async change(args: string[], env?: Record<string, string>) {
    const { exitCode, stdout, all } = await this.kubewright([...args, '--yes', '-o', 'json'], env);
    const lines = linesOf(stdout);
    const inState = (state: string) => lines.filter((line) => line.state === state).map(({ id }) => id!);
    const notices = lines.flatMap(({ type, text }) => (type === 'notice' ? text! : []));
    return {
      exitCode,
      all,
      lines,
      notices,
      error: lines.at(-1)?.error,
      started: inState('started'),
      done: inState('done'),
      retried: inState('retrying'),
    };
  }

  async succeed(args: string[], env?: Record<string, string>) {
    const result = await this.change(args, env);
    expect(result.exitCode, result.error ? JSON.stringify(result.error, null, 2) : result.all).toBe(0);
    return result;
  }

  async plan(...args: string[]): Promise<PlanJson> {
    return JSON.parse((await this.kubewright(['plan', '-o', 'json', ...args])).stdout);
  }

  async expectConverged(...args: string[]) {
    const { exitCode, all } = await this.kubewright(['plan', '--exit-code', ...args]);
    expect(exitCode, all).toBe(0);
  }

  /** Starts a command that changes things, and gives a way to wait for its events. */
  start(args: string[]) {
    const child = this.kubewright([...args, '--yes', '-o', 'json']);
    let output = '';
    let ended = false;
    child.stdout.on('data', (chunk) => (output += chunk));
    void child.then(() => (ended = true));
    const lines = () => linesOf(output);
    /** The first event that fits, or undefined if the command ends without one. */
    const seen = async (fits: (line: Line) => boolean) => {
      await expect.poll(() => ended || lines().some(fits), { timeout: 1_800_000, interval: 20 }).toBe(true);
      return lines().find(fits);
    };
    const reaches = async (step: RegExp, state = 'started') => {
      expect(await seen((line) => line.state === state && step.test(line.id!)), output).toBeDefined();
    };
    /** SIGKILL. Gives the steps that were done by then. */
    const kill = async () => {
      child.kill('SIGKILL');
      await child;
      return lines().flatMap(({ state, id }) => (state === 'done' ? id! : []));
    };
    return { child, lines, seen, reaches, kill };
  }

  /** Kills a command with SIGKILL while a step's command runs on a host. Gives the steps that were done by then. */
  async killDuring(args: string[], step: RegExp, host: string) {
    const run = this.start(args);
    await run.reaches(step);
    await this.on(
      host,
      'timeout 5 sh -c "until ls -d /run/kubewright/job.*/script; do sleep 0.02; done" 2>/dev/null || true',
    );
    return run.kill();
  }

  ssh(host: string, script: string, input = '') {
    return execa('ssh', ['-F', this.lab.sshConfig, '-o', 'ConnectTimeout=5', host, script], { reject: false, input });
  }

  /** Runs a script on a lab host, which must succeed. */
  async on(host: string, script: string, input?: string) {
    const { exitCode, stdout, stderr } = await this.ssh(host, script, input);
    expect(exitCode, `${host}: ${script}\n${stderr}`).toBe(0);
    return stdout;
  }

  kubectl(args: string, input?: string) {
    return this.on(this.admin, `kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`, input);
  }

  create(...objects: unknown[]) {
    return this.kubectl('apply -f -', JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
  }

  /** Each node's state and version, as kubectl shows them. */
  async nodes() {
    const rows = (await this.kubectl('get nodes --no-headers')).split('\n').map((row) => row.split(/\s+/));
    return Object.fromEntries(rows.map(([name, state, , , version]) => [name, `${state} ${version}`]));
  }

  /** The ids of the cluster's long-lived processes on a host. The kubelet takes a moment to stop a check's pod. */
  async processes(host: string) {
    const checks = `ctr -n k8s.io containers ls -q 'labels."io.kubernetes.pod.name"~=kubewright-check' 2>/dev/null`;
    await eventually(() => this.on(host, `ps -eo args= | grep -Ff <(${checks}) || true`), 60_000).toBe('');
    return this.on(host, "ps -eo pid=,comm= | grep -E 'kube|containerd|etcd|haproxy|coredns|pause' | sort");
  }
}

/** One lab for a file of scenarios that build on each other. */
export function useRig(options: Omit<LabOptions, 'directory'>) {
  const rig = new Rig();
  beforeAll(() => rig.up(options));
  afterAll(() => rig.down());
  return rig;
}

export const eventually = <T>(read: () => Promise<T>, timeout = 120_000) =>
  expect.poll(read, { timeout, interval: 500 });
