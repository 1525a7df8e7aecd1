import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { NODES, type ConfigMap, type KubeObject } from '../../src/kube/objects.js';
import { lastRevision } from '../../src/kube/releases.js';
import { recordPath } from '../../src/features/addons/observe.js';
import { startBench, type Bench } from '../support/addon-bench.js';
import { fixture, folderOf } from '../unit/formats/files.js';

const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const PASSWORD = 'correct-horse';
const chart = fixture('charts/widgets');

let bench: Bench;
beforeAll(async () => {
  bench = await startBench();
  const taints = [{ key: 'reserved', value: 'db', effect: 'NoSchedule' }];
  await bench.kube.create(NODES, { metadata: { name: 'w1', labels: { disk: 'hdd' } } });
  await bench.kube.create(NODES, { metadata: { name: 'w2', labels: { disk: 'nvme' } }, spec: { taints } });
});
afterEach(() => void (bench.knobs.fault = undefined));
afterAll(() => bench.stop());

const exists = async (path: string) => {
  const object = await bench.kube.get<KubeObject>(path);
  return object !== undefined && object.metadata.deletionTimestamp === undefined;
};
const succeed = async (addons: object, prune?: boolean) => {
  const result = await bench.apply({ addons }, prune);
  expect(result.error).toBeNull();
  return result;
};
const planned = async (addons: object) =>
  (await bench.plan({ addons })).steps.map(({ id, reason }) => `${id}: ${reason}`);
const manifests = (...objects: object[]) => [
  join(folderOf({ 'all.yaml': objects.map((each) => JSON.stringify(each)).join('\n---\n') }), 'all.yaml'),
];
const configMap = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { a: 'b' } });
const status = (code: number, message: string) => ({
  status: code,
  body: JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message }),
});

function timeOutOnce(method: string) {
  bench.knobs.fault = (incoming) => {
    if (incoming.method !== method || !incoming.url?.startsWith(CRDS)) return undefined;
    bench.knobs.fault = undefined;
    return status(500, 'etcdserver: request timed out');
  };
}

describe('a chart', () => {
  const shop = { chart, values: { password: PASSWORD } };
  const password = async (namespace: string) =>
    atob((await bench.kube.get<ConfigMap>(`/api/v1/namespaces/${namespace}/secrets/login`))?.data?.password ?? '');

  it("installs although Helm's CRD creation times out once, and then plans nothing", async () => {
    timeOutOnce('POST');
    const { inState, shown } = await succeed({ shop });
    expect(inState('retrying')).toEqual(['addon-shop']);
    expect(await password('shop')).toBe(PASSWORD);
    expect(shown).not.toContain(PASSWORD);
    expect(await planned({ shop })).toEqual([]);
    const row = { name: 'shop', namespace: 'shop', chart: 'widgets', version: '1.0.0', state: 'Ready' };
    expect(await bench.status({ addons: { shop } })).toEqual({ addons: [row], problems: [] });
  });

  it('upgrades for new values, and keeps a claim that the chart drops', async () => {
    const valuesFiles = [join(folderOf({ 'v.yaml': 'password: from-file\nclaim: true' }), 'v.yaml')];
    const changed = { shop: { chart, valuesFiles, values: { claim: false } } };
    expect(await planned(changed)).toEqual(['addon-shop: its values differ']);
    await succeed(changed);
    expect(await password('shop')).toBe('from-file');
    expect(await exists('/api/v1/namespaces/shop/persistentvolumeclaims/data')).toBe(true);
  });

  it("fails only itself and those after it, and hides the values in Helm's error", async () => {
    const { error, inState, shown } = await bench.apply({
      addons: {
        shop: { chart, values: { password: PASSWORD, refuse: true } },
        later: { manifests: manifests(configMap('later')), after: ['shop'] },
        beside: { manifests: manifests(configMap('beside')) },
      },
    });
    expect(error).toMatchObject({ code: 'helm-failed', message: expect.stringContaining('[hidden] is too weak') });
    expect([inState('done'), inState('skipped')]).toEqual([['addon-beside'], ['addon-later']]);
    expect(shown).not.toContain(PASSWORD);
  });

  it.each([
    ['pending-install', 'first'],
    ['pending-upgrade', 'second'],
  ])('carries on from a Helm that was killed in %s', async (state, value) => {
    const addons = { cut: { chart, values: { password: value } } };
    bench.knobs.fault = ({ method, url = '' }) => {
      if (method === 'GET' || !/persistentvolumeclaims\?|secrets\/login/.test(url)) return undefined;
      bench.knobs.fault = undefined;
      process.kill(-bench.knobs.helmPid!, 'SIGKILL');
      return 'hang';
    };
    expect((await bench.apply({ addons })).ok).toBe(false);
    expect((await lastRevision(bench.kube, 'cut', 'cut'))?.status).toBe(state);
    await succeed(addons);
    expect(await password('cut')).toBe(value);
    expect(await planned(addons)).toEqual([]);
  });

  it("leaves alone someone else's release in flight", async () => {
    const revision = (await lastRevision(bench.kube, 'cut', 'cut'))!;
    await bench.kube.patch(revision.path, { metadata: { labels: { status: 'pending-upgrade' } } });
    expect((await bench.apply({ addons: { cut: { chart } } })).error?.code).toBe('addon-conflict');
    await bench.kube.patch(revision.path, { metadata: { labels: { status: 'deployed' } } });
  });

  it('is only reported when missing from the file, and is pruned without its data', async () => {
    const { steps, warnings } = await bench.plan({});
    expect(steps).toEqual([]);
    expect(warnings.map(({ message }) => message)).toContain('The add-on cut is in the cluster and not in the file.');
    const claim = '/api/v1/namespaces/cut/persistentvolumeclaims/data';
    const owner = { apiVersion: 'v1', kind: 'Secret', name: 'login', uid: 'its-uid' };
    await bench.kube.patch(claim, { metadata: { ownerReferences: [owner] } });
    expect((await bench.apply({}, true)).error).toMatchObject({ code: 'addon-holds-data' });
    await bench.kube.patch(claim, { metadata: { ownerReferences: null } });
    await succeed({}, true);
    const paths = ['', '/persistentvolumeclaims/data', '/secrets/login'].map((rest) => `/api/v1/namespaces/cut${rest}`);
    const left = await Promise.all([`${CRDS}/gears.cut.example.test`, ...paths, recordPath('cut')].map(exists));
    expect(left).toEqual([true, true, true, false, false]);
    expect(await lastRevision(bench.kube, 'cut', 'cut')).toBeUndefined();
    await succeed({ cut: { chart } });
  });

  it('brings back any object that is deleted, and lists them all before a removal', async () => {
    await bench.kube.delete('/api/v1/namespaces/cut/secrets/login');
    expect(await planned({ cut: { chart } })).toEqual(['addon-cut: Secret cut/login is gone']);
    await succeed({ cut: { chart } });
    const { losses } = await bench.plan({ addons: { cut: { enabled: false } } });
    expect(losses.map(({ name }) => name)).toEqual(['Secret cut/login']);
  });

  it('keeps its Secrets and claims under a new name', async () => {
    const uid = async () => (await bench.kube.get<KubeObject>('/api/v1/namespaces/cut/secrets/login'))?.metadata.uid;
    const [before, addons] = [await uid(), { cut: { enabled: false }, renamed: { chart, namespace: 'cut' } }];
    expect((await bench.plan({ addons })).losses).toEqual([]);
    await succeed(addons);
    expect(await uid()).toBe(before);
  });

  it('keeps an object that an upgrade drops, if it owns a claim', async () => {
    const owner = { apiVersion: 'v1', kind: 'Secret', name: 'login', uid: 'its-uid' };
    const claim = '/api/v1/namespaces/cut/persistentvolumeclaims/data';
    await bench.kube.patch(claim, { metadata: { ownerReferences: [owner] } });
    const emptied = folderOf({ 'Chart.yaml': 'apiVersion: v2\nname: widgets\nversion: 2.0.0' });
    await succeed({ renamed: { chart: emptied, namespace: 'cut' } });
    expect(await exists('/api/v1/namespaces/cut/secrets/login')).toBe(true);
  });
});

describe('manifests', () => {
  const maps = '/api/v1/namespaces/default/configmaps';

  it('wait for a CRD whose creation times out once before they make its objects', async () => {
    const version = { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } };
    const names = { kind: 'Bundle', plural: 'bundles' };
    const crd = {
      ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
      metadata: { name: 'bundles.broker.test' },
      spec: { group: 'broker.test', scope: 'Namespaced', names, versions: [version] },
    };
    const bundle = { apiVersion: 'broker.test/v1', kind: 'Bundle', metadata: { name: 'one' } };
    timeOutOnce('PATCH');
    const { inState } = await succeed({ broker: { namespace: 'broker', manifests: manifests(bundle, crd) } });
    expect(inState('retrying')).toEqual(['addon-broker']);
    expect(await exists('/apis/broker.test/v1/namespaces/broker/bundles/one')).toBe(true);
    await succeed({ broker: { enabled: false } });
    expect(await exists('/apis/broker.test/v1/namespaces/broker/bundles/one')).toBe(false);
    expect(await exists(`${CRDS}/bundles.broker.test`)).toBe(true);
  });

  it('bring back what is deleted, and delete what they drop unless it was there before', async () => {
    await bench.kube.create(maps, configMap('theirs'));
    const addons = { maps: { manifests: manifests(...['one', 'two', 'theirs'].map(configMap)) } };
    await succeed(addons);
    await bench.kube.delete(`${maps}/one`);
    expect(await planned(addons)).toEqual(['addon-maps: ConfigMap default/one is gone']);
    await succeed({ maps: { manifests: manifests(configMap('one')) } });
    expect(await Promise.all(['one', 'two', 'theirs'].map((name) => exists(`${maps}/${name}`)))).toEqual([
      true,
      false,
      true,
    ]);
  });

  it('keep their objects when the add-on is renamed', async () => {
    const uid = async () => (await bench.kube.get<KubeObject>(`${maps}/moved`))?.metadata.uid;
    await succeed({ first: { manifests: manifests(configMap('moved'), configMap('dropped')) } });
    const [before, addons] = [
      await uid(),
      { first: { enabled: false }, second: { manifests: manifests(configMap('moved')) } },
    ];
    expect((await bench.plan({ addons })).losses.map(({ name }) => name)).toEqual(['ConfigMap default/dropped']);
    await succeed(addons);
    expect([await uid(), await exists(`${maps}/dropped`)]).toEqual([before, false]);
  });

  it('name an object that is refused, at once and without its content', async () => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'bad' }, stringData: { pin: 918273 } };
    const { error, inState, shown } = await bench.apply({ addons: { bad: { manifests: manifests(secret) } } });
    expect(error).toMatchObject({ code: 'addon-rejected', message: expect.stringContaining('Secret default/bad') });
    expect(inState('retrying')).toEqual([]);
    expect(shown).not.toContain('918273');
  });
});

describe('a rollout', () => {
  const agents = (name: string, nodeSelector = {}) => {
    const [labels, containers] = [{ app: name }, [{ name: 'main', image: 'example.test/agent:1' }]];
    const spec = {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { nodeSelector, containers } },
    };
    return { [name]: { manifests: manifests({ apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name }, spec }) } };
  };
  /** Plays the controller and the kubelet, once the DaemonSet is there. */
  async function report(name: string, container: object, generation = '1') {
    const set = `/apis/apps/v1/namespaces/default/daemonsets/${name}`;
    await expect.poll(() => exists(set), { timeout: 20_000 }).toBe(true);
    const pods = '/api/v1/namespaces/default/pods';
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name, uid: name, controller: true }];
    const main = { name: 'main', image: 'example.test/agent:1' };
    const metadata = { name, ownerReferences, labels: { app: name, 'pod-template-generation': generation } };
    await bench.kube.create(pods, { metadata, spec: { containers: [main] } });
    const containerStatuses = [{ ...main, imageID: '', ready: false, restartCount: 0, ...container }];
    await bench.kube.patch(`${pods}/${name}/status`, { status: { containerStatuses } });
    await bench.kube.patch(`${set}/status`, { status: { observedGeneration: 1, desiredNumberScheduled: 1 } });
  }
  const rollOut = (name: string) =>
    bench.kube.patch(`/apis/apps/v1/namespaces/default/daemonsets/${name}/status`, {
      status: { observedGeneration: 1, desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1 },
    });
  const noImage = { state: { waiting: { reason: 'ErrImagePull', message: 'example.test/agent:1: not found' } } };

  it('names the selector that no node matches, and then only waits', async () => {
    const addons = agents('picky', { disk: 'ssd' });
    expect((await bench.apply({ addons })).error).toMatchObject({
      code: 'workload-unschedulable',
      message: 'DaemonSet default/picky cannot run: no node matches its selector disk=ssd.',
      evidence: ['nodes have disk: hdd, nvme'],
    });
    expect(await planned(addons)).toEqual(['addon-picky: it is applied, and has not rolled out']);
    await bench.kube.patch(`${NODES}/w1`, { metadata: { labels: { disk: 'ssd' } } });
    await rollOut('picky');
    await succeed(addons);
    expect(await planned(addons)).toEqual([]);
  });

  it('names the taint', async () => {
    const { error } = await bench.apply({ addons: agents('shy', { disk: 'nvme' }) });
    expect(error?.message).toContain('has the taint reserved=db:NoSchedule');
  });

  it('names a missing image early, and replaces the stuck pod on the next run', async () => {
    const [addons, started] = [agents('lost'), Date.now()];
    const [{ error }] = await Promise.all([bench.apply({ addons }), report('lost', noImage)]);
    expect(error).toMatchObject({
      code: 'image-pull-failed',
      message: expect.stringContaining('example.test/agent:1'),
    });
    expect(Date.now() - started).toBeLessThan(20_000);
    await rollOut('lost');
    await succeed(addons);
    expect(await exists('/api/v1/namespaces/default/pods/lost')).toBe(false);
  });

  it('does not fail early for a pod of an older template', async () => {
    const [spec, started] = [{ addons: agents('old'), timeouts: { ready: '3s' } }, Date.now()];
    const [{ ok }] = await Promise.all([bench.apply(spec), report('old', noImage, '0')]);
    expect([ok, Date.now() - started >= 3000]).toEqual([false, true]);
  });

  it("shows a crashing container's last lines", async () => {
    bench.knobs.fault = ({ url }) => (url?.includes('/log?') ? { status: 200, body: 'panic: no disk\n' } : undefined);
    const crashing = {
      restartCount: 3,
      state: { waiting: { reason: 'CrashLoopBackOff' } },
      lastState: { terminated: { exitCode: 2 } },
    };
    const [{ error }] = await Promise.all([bench.apply({ addons: agents('frail') }), report('frail', crashing)]);
    expect(error).toMatchObject({
      message: 'DaemonSet default/frail is not ready: its container main keeps stopping, with status 2: no disk.',
      evidence: ['pod default/frail', 'panic: no disk'],
    });
  });
});

it('refuses to plan over a record of a newer format', async () => {
  await bench.kube.patch(recordPath('maps'), { data: { record: btoa('{"format":2}') } });
  expect((await bench.plan({})).problems.map(({ code }) => code)).toEqual(['addon-record']);
});
