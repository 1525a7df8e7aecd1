import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, vi } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import type { KubeObject } from '../../src/kube/objects.js';
import { Resources } from '../../src/kube/resources.js';
import { CLUSTERS, OPERATIONS, pathIn } from '../../src/operator/resources/names.js';
import type { Operation, OperationStatus } from '../../src/operator/resources/schema.js';
import { startApiServer, type ApiServer } from './api-server.js';
import { NAMESPACE } from './kubean.js';
import { MAIN } from './rig.js';

export const IMAGE = 'registry.example.test/kubewright:1';

const PATIENCE = { timeout: 60_000, interval: 50 };

export const soon = <T>(read: () => Promise<T> | T) => expect.poll(read, PATIENCE);

type Manifest = KubeObject & { apiVersion: string; kind: string } & Record<string, unknown>;

/** The built command, as the operator's own service account, against a real API server. */
export class OperatorProcess {
  readonly child;
  output = '';

  constructor(kubeconfig: string, flags: string[]) {
    const args = ['operator', 'run', '--image', IMAGE, '--kubeconfig', kubeconfig, '--listen', '127.0.0.1:0', ...flags];
    this.child = execa(process.execPath, [MAIN, ...args], { reject: false, all: true });
    this.child.all.on('data', (chunk) => (this.output += chunk));
  }

  async says(text: string) {
    await vi.waitFor(() => expect(this.output).toContain(text), PATIENCE);
    return this;
  }

  fetch(path: string) {
    return fetch(`http://127.0.0.1:${/on port (\d+)/.exec(this.output)![1]}${path}`);
  }

  /** The number of API requests so far, by resource. */
  async requests() {
    const counts: Record<string, number> = {};
    const metrics = await (await this.fetch('/metrics')).text();
    for (const [, resource, count] of metrics.matchAll(/^kubewright_api_requests_total\{.*resource="(\w+)"\} (\d+)/gm))
      counts[resource!] = (counts[resource!] ?? 0) + Number(count);
    return counts;
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM') {
    this.child.kill(signal);
    return this.child;
  }
}

/** A real API server with the output of `operator manifests` applied. Nothing runs its Deployment or its Jobs. */
export class Bench {
  server!: ApiServer;
  readonly operators: OperatorProcess[] = [];
  private resources!: Resources;

  get kube() {
    return this.server.kube;
  }

  async up() {
    const printed = execa(process.execPath, [MAIN, 'operator', 'manifests', '--image', IMAGE]);
    this.server = await startApiServer();
    this.resources = new Resources(this.kube);
    await this.apply(...parseAllDocuments((await printed).stdout).map((document) => document.toJS()));
    for (const path of [OPERATIONS, CLUSTERS]) await vi.waitFor(() => this.kube.call({ path }), PATIENCE);
  }

  async down() {
    await Promise.all(this.operators.map((operator) => operator.stop('SIGKILL')));
    await this.server?.stop();
  }

  /** With strict validation of fields. */
  async apply(...objects: object[]) {
    for (const object of objects as Manifest[]) await this.kube.apply(await this.collectionOf(object), object);
  }

  async collectionOf(object: Manifest) {
    return (await vi.waitUntil(() => this.resources.locate(object, 'default'), PATIENCE)).collection;
  }

  /** The path of a kubeconfig with a real token, so that RBAC applies. */
  async kubeconfigOf(account: string) {
    const path = `${pathIn(NAMESPACE, 'serviceaccounts', account)}/token`;
    const reply = await this.kube.call<{ status: { token: string } }>({ method: 'POST', path, body: { spec: {} } });
    const config = parse(readFileSync(this.server.kubeconfig, 'utf8'));
    config.users[0].user = { token: reply!.status.token };
    const file = join(dirname(this.server.kubeconfig), `${account}.kubeconfig`);
    writeFileSync(file, stringify(config));
    return file;
  }

  async startOperator(...flags: string[]) {
    const operator = new OperatorProcess(await this.kubeconfigOf('kubewright-operator'), flags);
    this.operators.push(operator);
    return operator;
  }

  async status(name: string): Promise<OperationStatus> {
    return (await this.kube.get<Operation>(`${OPERATIONS}/${name}`))?.status ?? {};
  }

  async reaches(name: string, expected: string) {
    await soon(async () => (await this.status(name)).status).toMatch(new RegExp(`${expected}|Succeeded|Failed`));
    const status = await this.status(name);
    expect(status.status, stringify(status)).toBe(expected);
    return status;
  }
}
