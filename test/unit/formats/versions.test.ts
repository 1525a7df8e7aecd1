import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { NEWEST_MINOR, OLDEST_MINOR, releaseOf } from '../../../src/cluster/versions.js';
import { FEATURE_GATES } from '../../../src/cluster/versions/feature-gates.js';
import { namesIn } from '../../../src/cluster/versions/history.js';
import { objectionOf, optionsIn, withoutOptions } from '../../../src/cluster/versions/options.js';
import { imagesFor } from '../../../src/components/images.js';
import { loadFiles, settingsIn } from './files.js';

/** `kubernetes` is on line 5, and `rest` on line 6. */
const read = (version, kubernetes = '', rest = '') =>
  loadFiles({
    'cluster.yaml': `name: a
hosts: [{ name: cp1, address: 198.51.100.1, roles: [control-plane] }]
kubernetes:
  version: ${version}
  ${kubernetes}
${rest}
`,
  });
const HOSTS =
  '[kube_control_plane]\nn1 ansible_host=198.51.100.1\n[etcd]\nn1\n[kube_node]\nn2 ansible_host=198.51.100.2\n';
const inventory = (variables) => loadFiles({ 'inventory.ini': HOSTS, 'group_vars/all.yml': variables });
const arg = (component, flag, value = '1') => `${component}: { args: { ${flag}: "${value}" } }`;
const CADVISOR = `application-metrics-count-limit container-hints enable-load-reader event-storage-age-limit
  event-storage-event-limit global-housekeeping-interval log-cadvisor-usage storage-driver-db`.split(/\s+/);

describe('validate', () => {
  it('accepts the defaults of every version', async () => {
    for (let minor = OLDEST_MINOR; minor <= NEWEST_MINOR; minor += 1)
      expect((await read(releaseOf(minor).patch)).problems).toEqual([]);
  });

  it.each([
    ['1.34.3', 'featureGates: { CSIMigration: true }', 'removed-feature-gate', 'Remove it.'],
    ['1.38.0', 'featureGates: { CSIMigration: true }', 'removed-feature-gate', 'Remove it.'],
    ['1.38.0', 'featureGates: { DynamicResourceAllocation: true }', 'removed-feature-gate', 'stay at Kubernetes 1.37'],
    ['1.33.4', 'featureGates: { EnvFiles: true }', 'unknown-feature-gate', 'use Kubernetes 1.34'],
    ['1.34.3', 'featureGates: { Nonsense: true }', 'unknown-feature-gate', 'preflight.waive'],
    ['1.38.0', 'featureGates: { envfiles: true }', 'unknown-feature-gate', 'Did you mean EnvFiles?'],
    ['1.34.3', 'featureGates: { NodeSwap: false }', 'locked-feature-gate', 'stay at Kubernetes 1.33'],
    ['1.36.4', 'featureGates: { GitRepoVolumeDriver: true }', 'locked-feature-gate', '1.35'],
    ['1.34.3', 'kubelet: { config: { featureGates: { AppArmor: true } } }', 'removed-feature-gate', '1.32'],
    ['1.34.3', 'kubelet: { config: { featureGates: { EnvFiles: "true" } } }', 'invalid-value', 'EnvFiles: true'],
    ['1.34.3', 'kubeProxy: { config: { featureGates: { NFTablesProxyMode: false } } }', 'locked-feature-gate', '1.32'],
    ['1.34.3', arg('scheduler', 'feature-gates', 'EnvFiles=1, kube:NodeSwap=F'), 'locked-feature-gate', '1.33'],
    ['1.34.3', arg('kubelet', 'feature-gates', 'EnvFiles'), 'invalid-value', 'EnvFiles=true'],
    [
      '1.34.3',
      arg('apiServer', 'enable-admission-plugins', 'NodeRestriction,PodSecurityPolicy'),
      'removed-admission-plugin',
      'PodSecurity has',
    ],
    ['1.32.3', arg('apiServer', 'disable-admission-plugins', 'PodTopologyLabels'), 'unknown-admission-plugin', '1.33'],
    [
      '1.34.3',
      'apiServer: { args: { enable-admission-plugins: Priority, disable-admission-plugins: Priority } }',
      'invalid-value',
      'one list',
    ],
    ['1.33.4', arg('apiServer', 'cloud-provider'), 'removed-flag', '1.32'],
    ['1.36.4', arg('apiServer', 'insecure-port'), 'removed-flag', 'Remove it.'],
    ['1.36.4', arg('apiServer', 'audit-log-maxag'), 'unknown-flag', 'audit-log-maxage'],
    ['1.34.3', arg('controllerManager', 'pod-eviction-timeout'), 'removed-flag', 'Remove it.'],
    ['1.31.4', arg('controllerManager', 'concurrent-daemonset-syncs'), 'unknown-flag', '1.32'],
    ['1.34.3', arg('scheduler', 'constructor'), 'unknown-flag', 'Remove it.'],
    ...CADVISOR.map((flag) => ['1.37.3', arg('kubelet', flag), 'removed-flag', '1.36']),
  ])('refuses in %s: %s', async (version, setting, code, next) => {
    expect((await read(version, setting)).problems).toMatchObject([
      { code, line: 5, next: expect.stringContaining(next) },
    ]);
  });

  it.each([
    ['1.36.4', 'versions: { etcd: 3.5.32 }', 'etcd-version', /3\.6\.11.*Kubernetes 1\.35/],
    ['1.33.4', 'versions: { etcd: 3.7.0 }', 'etcd-version', /3\.5\.32.*Kubernetes 1\.34/],
    ['1.34.3', 'versions: { etcd: 3.4.37 }', 'etcd-version', /3\.6\.11/],
    ['1.36.4', 'versions: { containerd: 2.1.9 }', 'containerd-version', /2\.3\.4/],
    ['1.38.0', 'versions: { containerd: 1.7.34 }', 'containerd-version', /2\.3\.4/],
    ['1.34.3', 'versions: { containerd: 1.8.0 }', 'containerd-version', /2\.3\.4/],
    ['1.34.3', 'versions: { coredns: 1.8.0 }', 'coredns-version', /1\.12\.1/],
    ['1.34.3', 'versions: { coredns: 1.9.3 }', 'coredns-version', /network\.dns\.corefile/],
    ['1.34.3', 'network: { dns: { corefile: ". {\\n proxy . x\\n}" } }', 'corefile', /forward/],
  ])('refuses in %s: %s', async (version, setting, code, next) => {
    expect((await read(version, '', setting)).problems).toMatchObject([
      { code, line: 6, next: expect.stringMatching(next) },
    ]);
  });

  it.each([
    ['1.34.3', 'featureGates: { NodeSwap: true, AllBeta: false }', ''],
    ['1.38.0', 'featureGates: { SomethingThatCameLate: true }', ''],
    ['1.36.4', arg('apiServer', 'min-compatibility-version'), ''],
    ['1.37.3', arg('kubelet', 'housekeeping-interval'), ''],
    ['1.34.3', 'apiServer: { args: { emulated-version: "1.33", feature-gates: NodeSwap=false } }', ''],
    ['1.34.3', 'featureGates: { Backported: true }', 'preflight: { waive: [unknown-feature-gate] }'],
    ['1.34.3', '', 'versions: { etcd: 3.5.16, containerd: 1.7.24, runc: 1.1.5, coredns: 1.14.7 }'],
    ['1.36.4', '', 'versions: { etcd: 3.5.32 }\netcd: { mode: external, endpoints: ["http://198.51.100.9:2379"] }'],
  ])('accepts in %s: %s %s', async (version, setting, rest) => {
    expect((await read(version, setting, rest)).problems).toEqual([]);
  });

  it("names the line of an inventory's variable", async () => {
    const { problems } = await inventory('kube_version: 1.34.3\nkube_feature_gates: [CSIMigration=true]\n');
    expect(problems).toMatchObject([
      { code: 'removed-feature-gate', file: expect.stringMatching(/all\.yml$/), line: 2 },
    ]);
  });

  it('refuses in an inventory without a version only what no version accepts', async () => {
    expect((await inventory('kube_feature_gates: [NodeSwap=false]\n')).problems).toEqual([]);
    expect((await inventory('kube_feature_gates: [CSIMigration=true]\n')).problems).toHaveLength(1);
  });
});

it('takes out of the settings exactly the gates that a version refuses', () => {
  const gates = fc.dictionary(
    fc.constantFrom(...namesIn(FEATURE_GATES, 31), ...namesIn(FEATURE_GATES, 38)),
    fc.boolean(),
  );
  fc.assert(
    fc.property(gates, gates, fc.integer({ min: 31, max: 38 }), (featureGates, listed, minor) => {
      const flag = Object.entries(listed).map(([name, value]) => `${name}=${String(value)}`);
      const options = {
        featureGates: { ...featureGates },
        kubelet: { args: { v: '2', 'feature-gates': flag.join(',') } },
      };
      const refused = (option) => objectionOf(option, `1.${minor}.0`) !== undefined;
      const named = (list) => list.filter(({ name }) => name !== 'feature-gates').map(({ path, name }) => [path, name]);
      const expected = named(optionsIn(options).filter((option) => !refused(option)));
      expect(named(optionsIn(withoutOptions(options, refused)))).toEqual(expected);
      expect(options.featureGates).toEqual(featureGates);
    }),
    { seed: 1 },
  );
});

describe("a mirror's CoreDNS", () => {
  const imageOf = (loaded) => imagesFor(settingsIn(loaded).hosts[0], settingsIn(loaded)).at(-1);
  const REPO = 'imageRepository: mirror.test/k8s';

  it('is at either of its two usual names', async () => {
    expect(imageOf(await read('1.34.3', REPO))).toBe('mirror.test/k8s/coredns/coredns:v1.12.1');
    expect(imageOf(await read('1.34.3', REPO, `network: { dns: { ${REPO} } }`))).toBe(
      'mirror.test/k8s/coredns:v1.12.1',
    );
  });

  it("is where Kubespray's variables put it", async () => {
    const base = 'kube_version: 1.34.3\nkube_image_repo: mirror.test/k8s\n';
    expect(imageOf(await inventory(base))).toBe('mirror.test/k8s/coredns/coredns:v1.12.1');
    const flat = await inventory(`${base}coredns_image_repo: "{{ kube_image_repo }}/coredns"\n`);
    expect(imageOf(flat)).toBe('mirror.test/k8s/coredns:v1.12.1');
    const renamed = await inventory(`${base}coredns_image_repo: mirror.test/dns\n`);
    expect(renamed.problems).toMatchObject([{ code: 'unsupported-setting', line: 3 }]);
  });
});
