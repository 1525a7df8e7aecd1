import { describe, expect, it } from 'vitest';
import type { Arch } from '../../../src/artifacts/catalog.js';
import { keyOf } from '../../../src/bundle/format.js';
import type { Cluster } from '../../../src/cluster/cluster.js';
import type { ClusterSpec } from '../../../src/cluster/schema.js';
import { contentsOf } from '../../../src/features/images/bundle/contents.js';
import { before, codes, ids, stepOf } from '../planning/reading.js';
import { at, EXTERNAL, fileOf, Site } from '../planning/site.js';

const HOSTS = 'cp1 cp2 cp3 w1';
const MIRRORED = { preflight: { waive: ['bundle-packages'] } };

const clusterOf = (spec: ClusterSpec): Cluster => ({
  spec,
  defaults: {},
  groups: {},
  locate: () => ({ file: 'cluster.yaml' }),
});

/** Gives the site the index that `bundle create` would write. */
function bundled(site: Site, spec: ClusterSpec, from?: string, arch: Arch = 'amd64'): Site {
  const { kubernetes, artifacts, images } = contentsOf(clusterOf(spec), [arch], from);
  const index = {
    kubernetes,
    artifacts: Object.fromEntries(artifacts.map((each) => [keyOf(each), []])),
    images: images.map((name) => ({ name, arch })),
    addons: {},
  };
  return Object.assign(site, { localFiles: { ...site.localFiles, bundle: { index } } });
}

describe('an install from a bundle', () => {
  it('imports images after containerd is there and before kubeadm runs', () => {
    const file = fileOf(HOSTS, MIRRORED, { artifacts: { images: ['busybox:1'] } });
    const plan = bundled(new Site(), file).plan(file);
    expect(stepOf(plan, 'w1/images')).toMatchObject({
      title: 'Import images from the bundle',
      after: ['w1/containerd'],
    });
    expect(stepOf(plan, 'w1/images').reason).toMatch(/busybox:1/);
    expect(stepOf(plan, 'w1/images').reason).not.toMatch(/kube-apiserver/);
    expect(before(plan, 'cp1/init')).toContain('cp1/images');
    expect(before(plan, 'cp1/init')).not.toContain('w1/images');
    expect(before(plan, 'w1/join')).toContain('w1/images');
    for (const id of ids(plan)) expect(before(plan, id)).not.toContain(id);
  });

  it("puts Calico's images on every node before Calico, and needs its manifest", () => {
    const file = fileOf(HOSTS, MIRRORED, { network: { plugin: 'calico' } });
    const plan = bundled(new Site(), file).plan(file);
    expect(stepOf(plan, 'w1/images').reason).toMatch(/node:v3\.31/);
    expect(before(plan, 'calico-install')).toContain('cp1/images');
    const [problem] = bundled(new Site(), fileOf(HOSTS)).plan(file).problems;
    expect(problem).toMatchObject({ code: 'bundle-incomplete', message: expect.stringContaining('calico 3.31') });
  });

  it('serves a rebuild from a backup too', () => {
    const file = fileOf('cp1 w1', MIRRORED);
    const site = bundled(new Site(), file);
    const record = Site.converged(file).facts('cp1').controlPlane;
    site.localFiles.backup = {
      path: '/backup',
      id: 'sum',
      clusterId: 'one',
      record,
      authority: '',
      keys: {},
      nodes: [],
    };
    expect(before(site.plan(file, { action: 'restore' }), 'cp1/init')).toContain('cp1/images');
  });

  it('names the packages that each host lacks', () => {
    const file = fileOf('cp1 w1');
    const site = bundled(new Site(), file);
    site.facts('cp1').commands.push('iptables', 'haproxy');
    const message = expect.stringContaining('iptables, haproxy');
    expect(site.plan(file)).toMatchObject({ steps: [], problems: [{ code: 'bundle-packages', host: 'w1', message }] });
  });

  it('is refused for another architecture', () => {
    const file = fileOf('cp1', MIRRORED);
    const next = expect.stringContaining('--arch amd64');
    const plan = bundled(new Site(), file, undefined, 'arm64').plan(file);
    expect(plan).toMatchObject({ steps: [], problems: [{ code: 'bundle-incomplete', next }] });
  });
});

describe('a running cluster with a bundle', () => {
  const file = fileOf(HOSTS);
  const target = fileOf(HOSTS, at('1.34.3'));

  it('has nothing to do, until a node loses an image', () => {
    const site = bundled(Site.converged(file), file);
    expect(site.plan(file)).toMatchObject({ steps: [], problems: [] });
    site.facts('w1').images.pop();
    expect(ids(site.plan(file))).toEqual(['w1/images']);
  });

  it.each([HOSTS, 'cp1 e1 e2 e3 w1'])('finds all of a long upgrade of %s in a bundle made with --from', (hosts) => {
    const [old, far] = [fileOf(hosts, at('1.31.2')), fileOf(hosts, at('1.37.3'))];
    const plan = bundled(Site.converged(old), far, '1.31.2').plan(far);
    expect(plan.problems).toEqual([]);
    expect(before(plan, 'snapshot')).toContain('w1/images');
    const next = expect.stringContaining('--from 1.31.2');
    expect(bundled(Site.converged(old), far).plan(far).problems).toMatchObject([{ code: 'bundle-incomplete', next }]);
  });

  it('does not move kube-proxy while a node is out of reach of the images', () => {
    const site = bundled(Site.converged(file), target);
    expect(codes(site.plan(target, { limit: ['cp1', 'cp2', 'cp3'] }))).toEqual(['bundle-unreached']);
  });

  it('does not upgrade a node whose containerd is down', () => {
    const site = bundled(Site.converged(file), target);
    site.alter('w1', { images: [] }).facts('w1').installed.units['containerd.service'].active = false;
    expect(codes(site.plan(target))).toEqual(['bundle-runtime-down']);
  });
});

describe('a plan with a bundle has each step after those that it waits for', () => {
  const expectOrdered = ({ steps, problems }) => {
    expect(problems).toEqual([]);
    expect(ids({ steps }).join()).toContain('/images');
    const seen = new Set();
    for (const { id, after } of steps) {
      expect(
        after.filter((other) => !seen.has(other)),
        id,
      ).toEqual([]);
      seen.add(id);
    }
  };

  it('when an external etcd is wiped', () => {
    const file = fileOf(HOSTS, MIRRORED, EXTERNAL);
    const site = bundled(new Site(), file);
    site.etcd = { ...Site.converged(file).etcd, data: { count: 9, nested: [], users: [] } };
    expectOrdered(site.plan(file, { wipeEtcd: true }));
  });

  it('with a leftover token and a new host', () => {
    const file = fileOf(`${HOSTS} w2`, MIRRORED);
    const site = bundled(Site.converged(fileOf(HOSTS)), file);
    site.cluster.tokens = ['bootstrap-token-abcdef'];
    expectOrdered(site.plan(file));
  });

  it('when several control planes are repaired', () => {
    const file = fileOf(HOSTS, MIRRORED);
    const site = bundled(Site.converged(file), file);
    for (const name of ['cp1', 'cp2', 'cp3'])
      site.alter(name, { listening: {}, images: [] }).facts(name).installed.units['containerd.service'].active = false;
    expectOrdered(site.plan(file));
  });
});

it('bundles each Calico release on the way', () => {
  const spec = fileOf('cp1', at('1.34.3'), { network: { plugin: 'calico' } });
  const { artifacts, images } = contentsOf(clusterOf(spec), ['amd64'], '1.31.2');
  const releases = artifacts.filter(({ name }) => name === 'calico').map(({ version }) => version);
  expect(releases).toEqual(['3.30.7', '3.31.7', '3.32.1']);
  expect(images).toEqual(expect.arrayContaining(['docker.io/calico/node:v3.30.7', 'quay.io/calico/cni:v3.31.7']));
});

describe("a node's registry login", () => {
  it('is filed under the mirror as it is written, in a file that only root reads', () => {
    const registries = { 'docker.io': { mirrors: ['https://hub.example.test:443/v2/hub'], username: 'ops' } };
    const site = Site.converged(fileOf('cp1', { artifacts: { registries } }));
    const { mode, digest } = site.facts('cp1').installed.files['/etc/containerd/config.toml'];
    registries['docker.io'].mirrors = ['https://hub.example.test/v2/hub'];
    const other = Site.converged(fileOf('cp1', { artifacts: { registries } }));
    expect(mode).toBe(0o600);
    expect(other.facts('cp1').installed.files['/etc/containerd/config.toml'].digest).not.toBe(digest);
  });

  it('comes with the table that containerd 1.7 insists on, also without mirrors', () => {
    const registries = { 'images.example.test': { insecure: true } };
    const { files } = Site.converged(fileOf('cp1', { artifacts: { registries } })).facts('cp1').installed;
    const { content } = files['/etc/containerd/certs.d/images.example.test/hosts.toml'];
    expect(content).toMatch(/^skip_verify = true\n+\[host\]$/m);
  });

  it("is refused in a mirror's URL", () => {
    const registries = { 'docker.io': { mirrors: ['https://ops:sesame@hub.example.test'] } };
    expect(() => fileOf('cp1', { artifacts: { registries } })).toThrow('must hold no login');
  });
});

describe('a bundle with the defaults of an earlier Kubewright', () => {
  const versions = { containerd: '2.1.9', runc: '1.3.6' };
  const then = (version, etcd, ...more) =>
    fileOf(HOSTS, MIRRORED, at(version), { versions: { ...versions, etcd } }, ...more);
  const now = (version) => fileOf(HOSTS, MIRRORED, at(version));

  it('installs what it holds', () => {
    const plan = bundled(new Site(), then('1.34.3', '3.6.12')).plan(now('1.34.3'));
    expect(plan.problems).toEqual([]);
    expect(plan.settings.versions).toMatchObject({ ...versions, etcd: '3.6.12' });
  });

  it('upgrades through the intermediate versions that it holds', () => {
    const site = bundled(Site.converged(then('1.31.2', '3.5.31')), then('1.34.3', '3.6.12'), '1.31.2');
    const { bundle } = site.localFiles;
    bundle.index = JSON.parse(JSON.stringify(bundle.index).replaceAll('3.5.32', '3.5.31'));
    expect(site.plan(now('1.34.3')).problems).toEqual([]);
  });

  it('gives way to a new one, which carries the containerd in between', () => {
    const plan = bundled(Site.converged(then('1.34.3', '3.6.12')), now('1.37.3'), '1.34.3').plan(now('1.37.3'));
    expect(plan.problems).toEqual([]);
    expect(stepOf(plan, 'w1/stage').reason).toContain('containerd 2.2.7');
  });

  it('is made again with the versions that the cluster has kept or must pass through', () => {
    const adviceFor = (site, file) => bundled(site, file).plan(file).problems[0].next;
    const site = () => Site.converged(then('1.34.3', '3.6.12'));
    expect(adviceFor(site(), now('1.35.1'))).toContain(
      '--from 1.34.3 --from-containerd 2.1.9 --set versions.etcd=3.6.12',
    );
    expect(contentsOf(clusterOf(now('1.35.1')), ['amd64'], undefined, ['2.0.4']).artifacts.map(keyOf)).toEqual(
      expect.arrayContaining(['containerd 2.1.9 amd64', 'containerd 2.2.7 amd64']),
    );
  });
});
