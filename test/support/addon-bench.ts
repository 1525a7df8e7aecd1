import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request, type IncomingMessage } from 'node:http';
import { connect, type AddressInfo, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { ArtifactStore } from '../../src/artifacts/store.js';
import { ADMIN_KUBECONFIG } from '../../src/cluster/layout.js';
import { settingsOf } from '../../src/cluster/settings.js';
import { helmProgram as storedHelm, helmVersionFor } from '../../src/features/addons/artifacts.js';
import { storePath } from '../../src/components/component.js';
import { Kube } from '../../src/kube/client.js';
import { HttpConnection } from '../../src/kube/connection.js';
import { helmProgram } from '../../src/lab/build/addons.js';
import { BuildCache } from '../../src/lab/build/cache.js';
import { observeAddons } from '../../src/features/addons/observe.js';
import { addonStatus } from '../../src/features/addons/status.js';
import type { Context } from '../../src/procedures/context.js';
import { runSteps } from '../../src/runner/run.js';
import type { ExecOptions } from '../../src/ssh/shell.js';
import { addonPlan, addonInputs, clusterWith } from './addon-plan.js';
import { startApiServer } from './api-server.js';

/** Answers a request in the API server's place; `hang` never answers. */
export type Fault = (incoming: IncomingMessage) => { status: number; body: string } | 'hang' | undefined;

/** The plan's Helm counts as sent, and the lab's runs in its place. */
const HELM = storePath(storedHelm('amd64', helmVersionFor(settingsOf(clusterWith({})).kubernetes.version)));

/** Plans and runs add-ons with a real Helm and a real API server, behind a proxy that can fail requests. */
export async function startBench() {
  const [api, helm] = await Promise.all([startApiServer(), helmProgram(new BuildCache(console.log))]);
  const folder = mkdtempSync(join(tmpdir(), 'kubewright-addons-'));
  const knobs: { fault?: Fault; helmPid?: number } = {};
  const proxy = createServer((incoming, response) => {
    const answer = knobs.fault?.(incoming);
    if (answer === 'hang') return;
    if (answer) return void response.writeHead(answer.status, { 'content-type': 'application/json' }).end(answer.body);
    void api.open().then((socket) => {
      const { method, url: path, headers } = incoming;
      const outgoing = request({ method, path, headers, createConnection: () => socket as Socket }, (reply) => {
        reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers));
      });
      response.on('close', () => socket.destroy());
      incoming.pipe(outgoing).on('error', (error) => response.destroy(error));
    });
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const { port } = proxy.address() as AddressInfo;
  const kubeconfig = join(folder, 'kubeconfig');
  const clusters = [{ name: 'test', cluster: { server: `http://127.0.0.1:${port}` } }];
  const contexts = [{ name: 'test', context: { cluster: 'test' } }];
  writeFileSync(kubeconfig, JSON.stringify({ clusters, contexts, 'current-context': 'test' }));
  const connection = new HttpConnection(async () => connect(port, '127.0.0.1'));

  // Helm's scripts run here, with this folder and this server in place of the control plane's.
  const shell = async (script: string, options?: ExecOptions) => {
    const file = join(mkdtempSync(join(folder, 'job-')), 'script');
    const local = script.replaceAll(HELM, helm).replaceAll(ADMIN_KUBECONFIG, kubeconfig);
    writeFileSync(file, local.replaceAll('/run/kubewright', folder));
    const child = execa('bash', [file], { input: options?.input ?? '', reject: false, detached: true });
    knobs.helmPid = child.pid;
    const { exitCode = 137, stdout, stderr } = await child;
    return { status: exitCode, stdout, stderr };
  };

  const situation = async (prune?: boolean) => ({
    states: await observeAddons(api.kube),
    storedPrograms: [HELM],
    prune,
  });
  type Spec = Record<string, unknown>;
  const plan = async (spec: Spec, prune?: boolean) => addonPlan(clusterWith(spec), await situation(prune));
  const apply = async (spec: Spec, prune?: boolean) => {
    const { steps, problems } = await plan(spec, prune);
    if (problems.length > 0) throw new Error(JSON.stringify(problems));
    const settings = settingsOf(clusterWith({ timeouts: { ready: '30s' }, ...spec }));
    const store = new ArtifactStore(settings, { directory: join(folder, 'cache') });
    const tools = {
      settings,
      store,
      networkAgent: {},
      kube: new Kube([connection]),
      writer: () => ({ exec: shell, job: shell }),
    };
    const events: { id?: string; state?: string }[] = [];
    const result = await runSteps(steps, {
      contextFor: (reporter) => ({ ...tools, ...reporter }) as unknown as Context,
      emit: (event) => void events.push(event as object),
      ...{ signal: new AbortController().signal, concurrency: 8, retryDeadlineMs: 10_000 },
    });
    await store.close();
    const inState = (state: string) => events.filter((event) => event.state === state).map(({ id }) => id);
    return { ...result, inState, shown: JSON.stringify([steps, events]) };
  };
  const status = async (spec: Spec) => addonStatus(addonInputs(clusterWith(spec), await situation()));
  const stop = async () => {
    connection.close();
    proxy.close().closeAllConnections();
    await api.stop();
    rmSync(folder, { recursive: true, force: true });
  };
  return { kube: api.kube, knobs, plan, apply, status, stop };
}

export type Bench = Awaited<ReturnType<typeof startBench>>;
