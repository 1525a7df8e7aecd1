import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ArtifactStore } from '../../src/artifacts/store.js';
import { problemOf, type Problem } from '../../src/base/errors.js';
import { waitFor } from '../../src/base/wait.js';
import type { Cluster } from '../../src/cluster/cluster.js';
import { observeFeatures } from '../../src/features/index.js';
import { FELIX_CONFIGURATIONS, NODE_STATUSES, observeBgp } from '../../src/features/network/calico/observe.js';
import { podNetworkOf } from '../../src/features/network/index.js';
import { load } from '../../src/formats/load.js';
import { NODES, SYSTEM } from '../../src/kube/objects.js';
import { observeCluster } from '../../src/observe/api.js';
import type { Plan } from '../../src/planning/plan.js';
import type { Context } from '../../src/procedures/context.js';
import { awaitNode } from '../../src/procedures/health.js';
import { startApiServer, type ApiServer } from '../support/api-server.js';
import { calicoSteps, observedFor, planOf } from '../support/calico-plan.js';
import { CalicoPods, registerNode } from '../support/calico-pods.js';
import { sha256 } from '../unit/artifacts/servers.js';

const UPSTREAM = fileURLToPath(new URL('../../../shared/data/calico/calico-v3.32.1.yaml', import.meta.url));
const OWN = fileURLToPath(new URL('../fixtures/calico/manifest.yaml', import.meta.url));
const ADDRESSES = { 'master-01': '10.129.16.46', 'master-02': '10.129.16.85', 'worker-01': '10.129.18.129' };
const HOSTS = `[etcd]
10.129.16.46
10.129.16.85
[kube_master]
10.129.16.46 k8s_nodename='master-01'
10.129.16.85 k8s_nodename='master-02'
[kube_node]
10.129.18.129 k8s_nodename='worker-01'
[all:vars]
CLUSTER_NETWORK="calico"
`;
const reflectors = (...addresses: string[]): string =>
  `CALICO_RR_ENABLED: true\nCALICO_RR_NODES: ${JSON.stringify(addresses)}\n`;

if (!existsSync(UPSTREAM)) console.warn(`Calico's own manifest is not tested: ${UPSTREAM} is absent.`);
const MANIFESTS = [
  { name: 'a small manifest', path: OWN },
  { name: "Calico's own manifest", path: UPSTREAM },
].filter(({ path }) => existsSync(path));

describe.each(MANIFESTS)('a kubeasz cluster whose hosts are listed by IP address, with $name', ({ path }) => {
  const manifest = readFileSync(path, 'utf8');
  let server: ApiServer;
  let mirror: Server;
  let pods: CalicoPods;
  let folder: string;

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'kubewright-calico-'));
    mirror = createServer((_request, response) => response.end(manifest)).listen(0, '127.0.0.1');
    await once(mirror, 'listening');
    server = await startApiServer();
    pods = new CalicoPods(server.kube);
    for (const [name, address] of Object.entries(ADDRESSES)) await registerNode(server.kube, name, address);
  });

  afterAll(async () => {
    mirror.close();
    rmSync(folder, { recursive: true });
    await server.stop();
  });

  async function read(config: string, ...set: string[]): Promise<Cluster> {
    writeFileSync(join(folder, 'hosts'), HOSTS);
    writeFileSync(join(folder, 'config.yml'), `K8S_VER: "1.34.3"\n${config}`);
    const source = `artifacts.mirror=http://127.0.0.1:${(mirror.address() as AddressInfo).port}`;
    const pinned = ['versions.calico=3.32.1', `network.calico.manifestChecksum=${sha256(manifest)}`];
    const { cluster, problems } = await load(join(folder, 'hosts'), {
      set: [source, ...pinned, 'timeouts.ready=20s', ...set],
    });
    if (!cluster || problems.length > 0) throw new Error(JSON.stringify(problems));
    return cluster;
  }

  async function planNow(cluster: Cluster): Promise<Plan> {
    const plan = planOf(cluster, observedFor(cluster, { state: await observeCluster(server.kube, observeFeatures) }));
    expect(plan.problems).toEqual([]);
    return plan;
  }

  /** Without `access` and `writer`, a step that tried to reach a host would fail. */
  function contextOf({ settings }: Plan): Context {
    const store = new ArtifactStore(settings, { directory: join(folder, 'cache') });
    const quiet = (): void => undefined;
    const reporter = {
      signal: new AbortController().signal,
      log: quiet,
      activity: quiet,
      progress: quiet,
      notice: quiet,
    };
    const networkAgent = podNetworkOf(settings).agent;
    const context: Partial<Context> = { settings, store, networkAgent, kube: server.kube, ...reporter };
    return context as Context;
  }

  /** Runs Calico's steps, each twice as after a kill. Gives their ids, and the problem that stopped them. */
  async function apply(cluster: Cluster): Promise<{ done: string[]; problem?: Problem }> {
    const plan = await planNow(cluster);
    const context = contextOf(plan);
    const done: string[] = [];
    let ended = false;
    const playing = waitFor(() => pods.play().then(() => ended), {
      timeoutMs: 120_000,
      explain: () => new Error('The run did not end.'),
    });
    try {
      for (const step of calicoSteps(plan)) {
        await step.run(context);
        if (step.id !== 'calico') await step.run(context);
        done.push(step.id);
      }
      return { done };
    } catch (error) {
      return { done, problem: problemOf(error) };
    } finally {
      ended = true;
      await Promise.all([playing, context.store.close()]);
    }
  }

  async function converge(cluster: Cluster): Promise<string[]> {
    const { done, problem } = await apply(cluster);
    expect(problem).toBeUndefined();
    expect(calicoSteps(await planNow(cluster))).toEqual([]);
    expect(await server.kube.list(NODE_STATUSES)).toEqual([]);
    return done;
  }

  async function topology(): Promise<Record<string, unknown>> {
    const { nodes, calico } = await observeCluster(server.kube, observeFeatures);
    const all = [...nodes.values()];
    return {
      mesh: calico?.mesh,
      labelled: all.filter(({ labels }) => labels['route-reflector'] === 'true').map(({ name }) => name),
      cordoned: all.filter(({ cordoned }) => cordoned).map(({ name }) => name),
      peers: calico?.peers.map(({ spec }) => spec),
    };
  }
  const PEERING = { nodeSelector: 'all()', peerSelector: "route-reflector == 'true'" };

  test('the whole patched manifest passes strict validation', async () => {
    const done = await converge(await read('', 'network.calico.encapsulation=vxlan'));
    expect(done).toEqual(['fetch-calico-3.32.1', 'calico-install', 'calico-ready']);
    const { calico } = await observeCluster(server.kube, observeFeatures);
    expect(calico?.pools.map(({ spec }) => spec)).toMatchObject([{ cidr: '172.20.0.0/16', vxlanMode: 'Always' }]);
  });

  test('the reflector is found by its address, and the mesh stays on while a session is down', async () => {
    expect(await converge(await read('', 'network.calico.encapsulation=ipip'))).toContain('calico');
    expect(pods.rollouts).toEqual(['vxlan Always, no probe', 'vxlan Always, no probe', 'vxlan Never, probe']);
    pods.cutOff.add('worker-01');
    const { done, problem } = await apply(await read(reflectors('10.129.16.46'), 'timeouts.ready=3s'));
    expect(done).toEqual(['bgp-peering', 'master-01/drain-reflector']);
    expect(problem).toMatchObject({
      code: 'bgp-sessions-down',
      host: 'master-01',
      evidence: ['worker-01 (10.129.18.129): Connect'],
    });
    expect(await topology()).toEqual({
      mesh: true,
      labelled: ['master-01'],
      cordoned: ['master-01'],
      peers: [PEERING],
    });
  });

  test('the step that turns the mesh off looks at the sessions itself', async () => {
    const plan = await planNow(await read(reflectors('10.129.16.46'), 'timeouts.ready=1s'));
    const step = plan.steps.find(({ id }) => id === 'bgp-mesh-off');
    await expect(step?.run(contextOf(plan))).rejects.toMatchObject({ problem: { code: 'bgp-sessions-down' } });
    expect(await observeBgp(server.kube)).toMatchObject({ mesh: true });
  });

  test('the same command finishes once the sessions are up', async () => {
    pods.cutOff.clear();
    await converge(await read(reflectors('10.129.16.46')));
    expect(await topology()).toEqual({ mesh: false, labelled: ['master-01'], cordoned: [], peers: [PEERING] });
  });

  test('the set changes, and a router is added', async () => {
    const peers = 'network.calico.peers=[{address: 10.129.0.1, asNumber: 65001, hosts: [10.129.16.85]}]';
    await converge(await read(reflectors('10.129.16.85'), peers, 'network.calico.asNumber=65000'));
    const router = { peerIP: '10.129.0.1', asNumber: 65001, node: 'master-02' };
    expect(await topology()).toEqual({ mesh: false, labelled: ['master-02'], cordoned: [], peers: [router, PEERING] });
  });

  test('the cluster goes back to a mesh', async () => {
    await converge(await read('CALICO_RR_ENABLED: false\n', 'network.calico.peers=[]'));
    expect(await topology()).toEqual({ mesh: true, labelled: [], cordoned: [], peers: [] });
    expect(await observeBgp(server.kube)).toMatchObject({ asNumber: 65000 });
  });

  test('Felix gets and loses an option, and keeps those of others', async () => {
    const felix = `${FELIX_CONFIGURATIONS}/default`;
    await server.kube.patch(felix, { spec: { logSeverityScreen: 'Info' } });
    const others = { logSeverityScreen: 'Info', usageReportingEnabled: false };
    await converge(await read('', 'network.calico.felix.xdpEnabled=false'));
    expect(await server.kube.get(felix)).toMatchObject({ spec: { ...others, xdpEnabled: false } });
    await converge(await read('', 'network.calico.felix={}'));
    const after = await server.kube.get(felix);
    expect(after).toMatchObject({ spec: others });
    expect(after).not.toHaveProperty('spec.xdpEnabled');
  });

  test('a node that is not Ready for lack of Calico says why', async () => {
    const conditions = [{ type: 'Ready', status: 'False', message: 'container runtime network not ready' }];
    await server.kube.patch(`${NODES}/worker-01/status`, { status: { conditions } });
    const image = 'quay.io/calico/cni:v3.32.1';
    const state = { waiting: { reason: 'ImagePullBackOff', message: 'no route to host' } };
    const initContainerStatuses = [{ name: 'upgrade-ipam', image, imageID: '', ready: false, restartCount: 0, state }];
    await server.kube.patch(`${SYSTEM}/pods/calico-node-worker-01/status`, {
      status: { conditions: [{ type: 'Ready', status: 'False' }], initContainerStatuses },
    });
    const context = contextOf(await planNow(await read('', 'timeouts.ready=0s')));
    await expect(awaitNode(context, 'worker-01')).rejects.toMatchObject({
      problem: {
        code: 'image-pull-failed',
        message: `Calico on worker-01 is not ready: the image ${image} cannot be pulled.`,
      },
    });
  });
});
