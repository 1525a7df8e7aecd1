import fc from 'fast-check';
import { parse } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { merge } from '../../../src/base/merge.js';
import { checkSettings } from '../../../src/cluster/checks.js';
import { CRI, CRI_IMAGES, CRI_RUNTIME } from '../../../src/cluster/containerd-config.js';
import { settingsOf } from '../../../src/cluster/settings.js';
import { storePath } from '../../../src/components/component.js';
import { containerdComponent } from '../../../src/components/containerd.js';
import { blankFacts, fileOf, hostNamed } from '../planning/site.js';

const VERSIONS = ['1.7.24', '2.0.7', '2.1.9', '2.2.7', '2.3.4'];
const settingsWith = (containerd, config, edit = {}) =>
  settingsOf({
    spec: fileOf('cp1', { versions: { containerd }, ...(config && { containerd: { config } }) }, edit),
    defaults: {},
  });
const componentOf = (settings, facts = {}) =>
  containerdComponent({ ...hostNamed('cp1'), facts: { ...blankFacts('cp1'), ...facts } }, settings, { registries: {} });
const textOf = (version, config, facts) => componentOf(settingsWith(version, config), facts).files[0].content;
const under = (plugin, table) => ({ plugins: { [plugin]: table } });
const runtime = (plugin, name, table) => under(plugin, { containerd: { runtimes: { [name]: table } } });
const problemsOf = (version, config, edit) =>
  checkSettings(settingsWith(version, config, edit), (path) => ({ file: path.join(' ') })).filter(
    ({ code }) => code === 'containerd-config',
  );

/** What containerd takes from a file that is in one version only. */
function meaning(text) {
  const { version, plugins } = parse(text);
  if (version === 2) expect(Object.keys(plugins).filter((name) => name.includes('.cri.v1.'))).toEqual([]);
  const [running, images] = version === 2 ? [plugins[CRI], plugins[CRI]] : [plugins[CRI_RUNTIME], plugins[CRI_IMAGES]];
  return {
    ...running.containerd,
    cni: running.cni,
    selinux: running.enable_selinux,
    sandbox: version === 2 ? images.sandbox_image : images.pinned_images.sandbox,
    snapshotter: (version === 2 ? images.containerd : images).snapshotter,
    registry: images.registry,
  };
}

describe('config.toml', () => {
  it.each(VERSIONS)('is as the first release wrote it, on %s', (version) => {
    expect(textOf(version, under(CRI, { max_concurrent_downloads: 9 }))).toBe(`version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:3.10"
restrict_oom_score_adj = false
enable_selinux = false
max_concurrent_downloads = 9

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/cni/bin"
conf_dir = "/etc/cni/net.d"

[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"
`);
  });

  it('means the same under either name of each setting, and keeps all of ours', () => {
    const either = (make) => fc.constantFrom(CRI, CRI_RUNTIME).map(make);
    const parts = fc.tuple(
      either((plugin) => runtime(plugin, 'runsc', { runtime_type: 'io.containerd.runsc.v1' })),
      either((plugin) =>
        runtime(plugin, 'nvidia', { runtime_type: 'io.containerd.runc.v2', options: { BinaryName: 'n' } }),
      ),
      either((plugin) => under(plugin, { containerd: { default_runtime_name: 'nvidia' } })),
      fc.constantFrom(under(CRI, { containerd: { snapshotter: 'zfs' } }), under(CRI_IMAGES, { snapshotter: 'zfs' })),
      fc.constantFrom(CRI, CRI_IMAGES).map((plugin) => under(plugin, { registry: { headers: { a: ['b'] } } })),
      fc.constantFrom({}, { version: 2 }, { version: 3 }, { version: 4 }),
    );
    fc.assert(
      fc.property(fc.constantFrom(...VERSIONS), parts, (version, layers) => {
        const config = merge({}, ...layers);
        expect(problemsOf(version, config)).toEqual([]);
        expect(parse(textOf(version, config)).version).toBeLessThanOrEqual(version < '2' ? 2 : version < '2.3' ? 3 : 4);
        expect(meaning(textOf(version, config))).toMatchObject({
          default_runtime_name: 'nvidia',
          runtimes: {
            runc: { options: { SystemdCgroup: true } },
            nvidia: { options: { BinaryName: 'n', SystemdCgroup: true } },
            runsc: { runtime_type: 'io.containerd.runsc.v1' },
          },
          sandbox: 'registry.k8s.io/pause:3.10',
          snapshotter: 'zfs',
          registry: { config_path: '/etc/containerd/certs.d', headers: { a: ['b'] } },
        });
      }),
      { seed: 1 },
    );
  });

  it.each(VERSIONS)('takes the user’s sandbox image and CNI directory on %s', (version) => {
    const config = merge(
      under(CRI_IMAGES, { pinned_images: { sandbox: 'own' } }),
      under(CRI_RUNTIME, { cni: { bin_dir: '', bin_dirs: ['/own'] } }),
    );
    const { sandbox, cni } = meaning(textOf(version, config));
    expect(sandbox).toBe('own');
    expect(cni).toEqual({
      conf_dir: '/etc/cni/net.d',
      ...(version < '2.1' ? { bin_dir: '/own' } : { bin_dirs: ['/own'] }),
    });
  });

  it('leaves running pods their cgroup driver', () => {
    const config = runtime(CRI_RUNTIME, 'runsc', { runtime_type: 'io.containerd.runsc.v1' });
    const { runtimes } = meaning(textOf('2.1.9', config, { membership: 'joined', cgroupfsPods: true }));
    expect(runtimes.runc.options.SystemdCgroup).toBe(false);
  });

  it('confines pods with SELinux only when asked to', () => {
    const selinuxOf = (config) =>
      meaning(
        componentOf(settingsWith('2.1.9', config, { os: { selinux: 'keep' } }), { selinuxEnforcing: true }).files[0]
          .content,
      ).selinux;
    expect([selinuxOf(undefined), selinuxOf(under(CRI, { enable_selinux: true }))]).toEqual([false, true]);
  });
});

describe('containerd.config', () => {
  it.each([
    ['2.1.9', { version: 1 }, /version must be 2, 3 or 4/],
    ['2.1.9', under('cri', { sandbox_image: 'a' }), /no containerd plugin/],
    ['2.1.9', under(CRI_RUNTIME, { containerd: { runtimes: null } }), /must be a mapping/],
    ['2.1.9', runtime(CRI, 'runc', { options: 'none' }), /must be a mapping/],
    ['1.7.24', under(CRI_IMAGES, { pinned_images: { base: 'a' } }), /needs containerd 2.0/],
    ['2.0.7', under(CRI_RUNTIME, { cni: { bin_dirs: ['/a', '/b'] } }), /needs containerd 2.1/],
    ['2.2.7', under('io.containerd.server.v1.metrics', { address: ':1' }), /needs containerd 2.3/],
    ['2.1.9', under(CRI, { registry: { configs: { 'a.test': { tls: { ca_file: '/a' } } } } }), /would be ignored/],
    ['1.7.24', under(CRI, { registry: { mirrors: { 'a.test': { endpoint: ['b'] } } } }), /beside a config_path/],
    [
      '2.1.9',
      merge(under(CRI, { sandbox_image: 'a' }), under(CRI_IMAGES, { pinned_images: { sandbox: 'b' } })),
      /other name/,
    ],
  ])('is refused on %s with %j', (version, config, message) => {
    expect(problemsOf(version, config)).toMatchObject([
      { message: expect.stringMatching(message), file: expect.stringMatching(/^containerd config /) },
    ]);
  });

  it('may not hide the registries of the cluster file', () => {
    const edit = { artifacts: { registries: { 'docker.io': { mirrors: ['https://mirror.example.test'] } } } };
    const withPath = (path) => problemsOf('2.1.9', under(CRI_IMAGES, { registry: { config_path: path } }), edit);
    expect([withPath('/own').length, withPath('/etc/containerd/certs.d:/own').length]).toEqual([1, 0]);
  });

  it('may list what is not set, as a dump does', () => {
    const config = under(CRI, {
      systemd_cgroup: false,
      registry: { mirrors: {} },
      containerd: { default_runtime: { runtime_type: '' } },
    });
    expect(problemsOf('2.3.4', config)).toEqual([]);
  });
});

describe('the build of containerd', () => {
  const programOf = (version, glibc) => componentOf(settingsWith(version), { glibc }).programs[0];

  it.each([
    ['2.3.4', '2.28', 'containerd-static-2.3.4'],
    ['2.1.0', '2.31', 'containerd-static-2.1.0'],
    ['2.1.9', '2.34', 'containerd-2.1.9'],
    ['2.0.7', '2.28', 'containerd-2.0.7'],
    ['2.3.4', undefined, 'containerd-2.3.4'],
  ])('%s on glibc %s is %s', (version, glibc, name) => {
    const url = `https://github.com/containerd/containerd/releases/download/v${version}/${name}-linux-amd64.tar.gz`;
    expect(programOf(version, glibc).artifact).toMatchObject({ url, checksumUrl: `${url}.sha256sum` });
  });

  it('has one place on the host, so that a new glibc replaces nothing', () => {
    expect(storePath(programOf('2.3.4', '2.31'))).toBe(storePath(programOf('2.3.4', '2.36')));
  });
});
