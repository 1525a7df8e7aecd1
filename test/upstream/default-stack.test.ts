import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { componentVersionsFor, releaseOf } from '../../src/cluster/versions.js';
import { differences, hostState } from '../support/host-state.js';
import { deployServers, expectConnected, fetchFrom, keepCalling, type Server } from '../support/pod-traffic.js';
import { eventually, useRig } from '../support/rig.js';

const [VERSION, EARLIER] = ['1.34.3', '1.33.4'];
const HOSTS = ['cp1', 'w1', 'w2'];
const artifacts = process.env.KUBEWRIGHT_TEST_ARTIFACTS;

const rig = useRig({
  ...{ controlPlanes: 1, workers: 2, kubernetes: [VERSION, EARLIER] },
  ...(artifacts ? { artifacts } : { source: 'upstream' }),
});
let blank: Awaited<ReturnType<typeof hostState>>[];
let servers: Server[];

beforeAll(async () => {
  // What is left says only where the hosts and the mirror are, and that the hosts are containers.
  for (const key of ['versions', 'network', 'upgrade']) delete rig.spec[key];
  rig.edit({ preflight: { waive: ['SystemVerification'] } });
  blank = await Promise.all(HOSTS.map((host) => hostState(rig, host)));
});

const systemImages = async () =>
  new Set((await rig.kubectl("-n kube-system get pods -o 'jsonpath={..containers[*].image}'")).split(' '));
const calicoPods = () => rig.kubectl('-n kube-system get pods -l k8s-app=calico-node -o name');
const etcdVersion = async () =>
  JSON.parse((await rig.kubewright(['status', '-o', 'json'])).stdout).etcd.members[0].version;

async function expectHealthy(...args: string[]) {
  await rig.expectConverged(...args);
  const { exitCode, all } = await rig.kubewright(['status', ...args]);
  expect(exitCode, all).toBe(0);
}

async function expectCleanReset(...args: string[]) {
  await rig.succeed(['reset', ...args]);
  for (const [index, host] of HOSTS.entries())
    expect(differences(blank[index]!, await hostState(rig, host), true), host).toEqual([]);
}

describe('a file with no versions and no network', () => {
  it('installs the default components, with Calico', async () => {
    await rig.succeed(['apply']);
    const { containerd, runc, etcd, coredns } = componentVersionsFor(VERSION);
    expect([...(await systemImages())]).toEqual(
      expect.arrayContaining([
        `registry.k8s.io/etcd:${etcd}-0`,
        `registry.k8s.io/coredns/coredns:v${coredns}`,
        `quay.io/calico/node:v${releaseOf(34).calico}`,
      ]),
    );
    expect(await etcdVersion()).toBe(etcd);
    expect(await rig.kubectl('get node w1 -o jsonpath={..containerRuntimeVersion}')).toBe(`containerd://${containerd}`);
    expect(await rig.on('w1', 'runc --version')).toContain(`runc version ${runc}`);
    await expectHealthy();
  });

  it('has pods that reach each other across nodes, and DNS', async () => {
    servers = await deployServers(rig);
    await expectConnected(rig, servers);
    expect(await rig.on('w1', `ip route get ${servers[2]!.address}`)).toContain('vxlan.calico');
  });

  it('enforces a NetworkPolicy', async () => {
    const [allowed, stranger, guarded] = servers as [Server, Server, Server];
    await rig.kubectl(`label pod ${guarded.pod} role=guarded`);
    await rig.kubectl(`label pod ${allowed.pod} role=allowed`);
    await rig.create({
      ...{ apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'guard' } },
      spec: {
        podSelector: { matchLabels: { role: 'guarded' } },
        ingress: [{ from: [{ podSelector: { matchLabels: { role: 'allowed' } } }] }],
      },
    });
    await eventually(() => fetchFrom(rig, stranger, guarded.address), 30_000).toBe('');
    expect(await fetchFrom(rig, allowed, guarded.address)).toBe(guarded.node);
    expect(await fetchFrom(rig, stranger, allowed.address)).toBe(allowed.node);
    await rig.kubectl('delete networkpolicy guard');
    await eventually(() => fetchFrom(rig, stranger, guarded.address), 30_000).toBe(guarded.node);
  });

  it('gives Felix an option and takes it out again, and restarts no pod', async () => {
    const before = await calicoPods();
    const metrics = () => rig.on('w1', "ss -Hltn 'sport = :9091'");
    const felix = '{prometheusMetricsEnabled: true, featureDetectOverride: ChecksumOffloadBroken=true}';
    await rig.succeed(['apply', '--set', `network.calico.felix=${felix}`]);
    await eventually(metrics).not.toBe('');
    await rig.expectConverged();
    await rig.succeed(['apply', '--set', 'network.calico.felix={}']);
    await eventually(metrics).toBe('');
    expect(await calicoPods()).toBe(before);
  });

  it('moves to Typha, which wants a client certificate', async () => {
    await rig.succeed(['apply', '--set', 'network.calico.typhaReplicas=2']);
    for (const host of HOSTS)
      expect(await rig.on(host, "ss -Htnp state established 'dport = :5473'")).toContain('calico-node');
    const typha = await rig.kubectl('-n kube-system get pods -l k8s-app=calico-typha -o jsonpath={..podIP}');
    const greeting = `openssl s_client -ign_eof -connect ${typha.split(' ')[0]}:5473 2>&1 || true`;
    expect(await rig.on('cp1', greeting)).toMatch(/certificate required|bad certificate/);
    await expectConnected(rig, servers);
    await expectHealthy();
  });

  it('moves from VXLAN to BGP, and away from Typha', async () => {
    await rig.succeed(['apply', '--set', 'network.calico={encapsulation: none, typhaReplicas: 0}']);
    await eventually(() => rig.on('w1', `ip route get ${servers[2]!.address}`)).toContain(`via ${rig.address('w2')}`);
    await expectConnected(rig, servers);
    expect(await rig.kubectl('-n kube-system get deploy,svc,pdb,secret -o name')).not.toContain('typha');
    await expectHealthy();
  });

  it('leaves nothing of Calico after a reset', () => expectCleanReset());
});

describe('a kubeasz folder whose hosts are listed by address', () => {
  const FOLDER = ['-f', 'k8s-01'];
  const save = (config: Record<string, unknown>) => {
    const folder = join(rig.lab.directory, 'k8s-01');
    const [master, ...workers] = ['master-01', 'worker-01', 'worker-02'].map(
      (name, index) => `${rig.address(HOSTS[index]!)} k8s_nodename='${name}'`,
    );
    const { artifacts, preflight, kubernetes } = rig.spec as Record<string, Record<string, unknown>>;
    const kubewright = {
      ...{ artifacts, preflight, ssh: { configFile: rig.lab.sshConfig } },
      kubernetes: { kubeProxy: kubernetes!.kubeProxy },
    };
    mkdirSync(folder, { recursive: true });
    writeFileSync(
      join(folder, 'hosts'),
      `[etcd]\n${rig.address('cp1')}\n[kube_master]\n${master}\n[kube_node]\n${workers.join('\n')}\n`,
    );
    // Container hosts have IP-in-IP only where this machine's kernel does, so the routes are direct.
    const base = { K8S_VER: VERSION, CALICO_ENABLE_OVERLAY: 'Never', metricsserver_install: 'no', kubewright };
    writeFileSync(join(folder, 'config.yml'), stringify({ ...base, ...config }));
  };
  /** The addresses with which a node has an established BGP session. */
  const peersOf = async (host: string) => {
    const sockets = await rig.on(host, "ss -Htn state established '( sport = :179 or dport = :179 )'");
    return [...sockets.matchAll(/([\d.]+):\d+\s*$/gm)].map(([, address]) => address).sort();
  };

  it('installs on the hosts that were reset, with a BGP mesh', async () => {
    save({});
    await rig.succeed(['apply', ...FOLDER]);
    servers = await deployServers(rig);
    await expectConnected(rig, servers);
    expect(await peersOf('w1')).toEqual([rig.address('cp1'), rig.address('w2')]);
  });

  it('makes the host at an address the route reflector, while pods stay connected', async () => {
    save({ CALICO_RR_ENABLED: true, CALICO_RR_NODES: [rig.address('cp1')] });
    const stop = keepCalling(rig, servers[1]!, servers[2]!);
    await rig.succeed(['apply', ...FOLDER]);
    expect(await rig.kubectl('get nodes -l route-reflector=true -o name')).toBe('node/master-01');
    await eventually(() => peersOf('w1')).toEqual([rig.address('cp1')]);
    expect(await peersOf('cp1')).toEqual([rig.address('w1'), rig.address('w2')]);
    await expectConnected(rig, servers);
    expect(await stop()).toMatchObject({ failures: 0 });
    await expectHealthy(...FOLDER);
  });

  it('leaves no route of BGP after a reset', () => expectCleanReset(...FOLDER));
});

describe(`an upgrade from ${EARLIER}`, () => {
  it('starts with etcd 3.5 and the Calico of its time', async () => {
    await rig.succeed(['apply', '--set', `kubernetes.version=${EARLIER}`, '--set', 'network.calico.typhaReplicas=1']);
    expect(await etcdVersion()).toMatch(/^3\.5\./);
    await rig.kubectl('create secret generic kept --from-literal=word=before');
    servers = await deployServers(rig);
    await expectConnected(rig, servers);
  });

  it('is refused while an admin network policy would stop being enforced', async () => {
    await rig.create({
      ...{ apiVersion: 'policy.networking.k8s.io/v1alpha1', kind: 'AdminNetworkPolicy', metadata: { name: 'old' } },
      spec: { priority: 1, subject: { namespaces: {} } },
    });
    const { exitCode, error } = await rig.change(['apply']);
    expect([exitCode, error]).toMatchObject([2, { code: 'calico-policies-dropped' }]);
    await rig.kubectl('delete adminnetworkpolicy old');
  });

  it('takes etcd to 3.6 with its data, and Calico along', async () => {
    const secret = () => rig.kubectl("get secret kept -o 'jsonpath={.metadata.uid} {.data.word}'");
    const before = await secret();
    await rig.succeed(['apply']);
    expect(Object.values(await rig.nodes())).toEqual(HOSTS.map(() => `Ready v${VERSION}`));
    expect(await etcdVersion()).toMatch(/^3\.6\./);
    expect(await secret()).toBe(before);
    expect(await systemImages()).toContain(`quay.io/calico/node:v${releaseOf(34).calico}`);
    await expectConnected(rig, await deployServers(rig));
    await expectHealthy();
  });
});
