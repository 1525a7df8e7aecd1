import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { ArtifactStore } from '../../../src/artifacts/store.js';
import type { Settings } from '../../../src/cluster/settings.js';
import { CALICO_MANIFESTS, NEWEST_MINOR, OLDEST_MINOR, releaseOf } from '../../../src/cluster/versions.js';
import { contentsOf } from '../../../src/features/images/bundle/contents.js';
import { calicoNeeds } from '../../../src/features/network/calico/host.js';
import { parseManifest, patchManifest } from '../../../src/features/network/calico/manifest.js';
import { calicoImages, calicoRecordOf, manifestOf } from '../../../src/features/network/calico/release.js';
import { scratch, serve, sha256 } from '../artifacts/servers.js';
import { loadFiles, settingsIn } from '../formats/files.js';

const FILE = 'name: test\nkubernetes: { version: 1.34.3 }\nhosts: [{ name: a, roles: [control-plane, worker] }]\n';
const workload = (kind: string, name: string, spec: unknown): unknown => ({
  ...{ apiVersion: 'apps/v1', kind, metadata: { name } },
  spec: { template: { spec } },
});
const MANIFEST = [
  {
    ...{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'calico-config' } },
    data: { cni_network_config: '{"ipam": {"type": "calico-ipam"}}' },
  },
  workload('DaemonSet', 'calico-node', {
    initContainers: [{ name: 'install-cni', image: 'example.test/cni:v0' }],
    containers: [
      {
        ...{ name: 'calico-node', image: 'example.test/node:v0', env: [{ name: 'IP', value: 'old' }] },
        readinessProbe: { exec: { command: ['check', '-bird-ready'] } },
      },
    ],
  }),
  workload('Deployment', 'calico-kube-controllers', {
    containers: [{ name: 'c', image: 'example.test/kube-controllers:v0' }],
  }),
]
  .map((object) => `---\n${stringify(object)}`)
  .join('');

const settingsWith = async (...set: string[]): Promise<Settings> =>
  settingsIn(await loadFiles({ 'cluster.yaml': FILE }, { set }));

async function patched(...set: string[]) {
  const settings = await settingsWith(...set);
  const objects = patchManifest(parseManifest(MANIFEST), calicoRecordOf(settings));
  const template = objects[1]?.spec?.template;
  const node = template?.spec.containers[0];
  return {
    ...{ settings, template, config: objects[0]?.data, probe: node?.readinessProbe?.exec?.command },
    env: Object.fromEntries(node?.env?.map(({ name, value }) => [name, value]) ?? []),
    images: JSON.stringify(objects).match(/(?<="image":")[^"]+/g),
  };
}

describe('the manifest', () => {
  test('defaults to VXLAN, without BGP or its probe', async () => {
    const { config, env, probe, template } = await patched();
    expect(config).toMatchObject({ calico_backend: 'vxlan', veth_mtu: '0' });
    expect(env).toMatchObject({
      CALICO_IPV4POOL_CIDR: '10.244.0.0/16',
      CALICO_IPV4POOL_VXLAN: 'Always',
      CALICO_IPV4POOL_IPIP: 'Never',
      IP_AUTODETECTION_METHOD: 'kubernetes-internal-ip',
    });
    expect(probe).toEqual(['check']);
    expect(template?.spec.initContainers?.[0]?.env).toEqual([
      { name: 'SKIP_CNI_BINARIES', value: 'bandwidth,host-local,loopback,portmap' },
    ]);
  });

  test.each([
    ['{routeReflectors: [a]}', 'Always'],
    ['{encapsulation: ipip, crossSubnet: true}', 'CrossSubnet'],
    ['{encapsulation: none}', 'Never'],
  ])('runs BGP with %s', async (calico, ipip) => {
    const { config, env, probe } = await patched(`network.calico=${calico}`);
    expect([config?.calico_backend, env.CALICO_IPV4POOL_IPIP, env.CALICO_IPV4POOL_VXLAN]).toEqual([
      'bird',
      ipip,
      'Never',
    ]);
    expect(probe).toEqual(['check', '-bird-ready']);
  });

  test('assigns only IPv6 addresses where there is no IPv4 range', async () => {
    const { config, env, probe } = await patched(
      'network={pods: "fd00:1::/56", services: "fd00:2::/112", calico: {encapsulation: none}}',
    );
    expect(JSON.parse(config?.cni_network_config ?? '')).toMatchObject({
      ipam: { assign_ipv4: 'false', assign_ipv6: 'true' },
    });
    expect(env).toMatchObject({ IP: 'none', IP6: 'autodetect', CALICO_IPV6POOL_CIDR: 'fd00:1::/56' });
    expect(env.CALICO_IPV4POOL_CIDR).toBe('none');
    expect(probe).toEqual(['check', '-bird6-ready']);
  });

  test('restarts the pods for an MTU, which only the ConfigMap holds', async () => {
    const [before, after] = [await patched(), await patched('network.calico.mtu=1400')];
    expect(after.config?.veth_mtu).toBe('1400');
    expect(after.template?.metadata).not.toEqual(before.template?.metadata);
  });

  test('runs exactly the images that are listed for it', async () => {
    const { images, settings } = await patched('network.calico.imageRepository=images.example.test:5000/net');
    expect(images).toEqual(calicoImages(settings));
    expect(images).toContain('images.example.test:5000/net/node:v3.32.1');
    const bridged = await settingsWith('network.plugin=bridge');
    const { images: bundled, artifacts } = contentsOf({ spec: bridged, defaults: {} }, ['amd64']);
    expect(JSON.stringify([bundled, artifacts])).not.toContain('calico');
  });

  test.each([
    ['{encapsulation: vxlan}', {}, ['calico', 'health']],
    ['{encapsulation: none}', {}, ['calico', 'health', '--bird-live']],
    [
      '{encapsulation: none}',
      { pods: ['fd00:1::/56'], services: ['fd00:2::/112'] },
      ['calico', 'health', '--bird6-live'],
    ],
  ])('of 3.33 has other images and probes: %s %j', async (calico, network, expected) => {
    const next = MANIFEST.replace(/\/(cni|kube-controllers):/g, '/calico:')
      .replace('- check', '- calico\n                - health')
      .replace('-bird-ready', '--bird-live');
    const settings = await settingsWith(
      `network=${JSON.stringify(network)}`,
      `network.calico=${calico}`,
      ...['versions.calico=3.33.0', `network.calico.manifestChecksum=${sha256(next)}`],
      'network.calico.typhaReplicas=1',
    );
    const objects = patchManifest(parseManifest(next), calicoRecordOf(settings));
    expect(objects[1]?.spec?.template?.spec.containers[0]?.readinessProbe?.exec?.command).toEqual(expected);
    expect([...new Set(JSON.stringify(objects).match(/(?<="image":")[^"]+/g))]).toEqual(calicoImages(settings));
    expect(objects.at(-1)?.spec?.template?.spec.containers[0]?.args).toEqual(['component', 'typha']);
  });

  test('with Typha, gives each end only its own key, and lists its image', async () => {
    const { env, images, settings, template } = await patched('network.calico.typhaReplicas=1');
    expect(env).toMatchObject({ FELIX_TYPHAK8SSERVICENAME: 'calico-typha', FELIX_TYPHACN: 'typha-server' });
    expect(JSON.stringify(template?.spec.volumes).match(/\w+\.key/g)).toEqual(['node.key', 'node.key']);
    expect(images).toEqual(calicoImages(settings));
    expect(calicoNeeds(settings).openings).toContain('5473/tcp');
  });

  test('lets a Felix option win over its own variable, and the firewall follows the options', async () => {
    const felix = '{defaultEndpointToHostAction: Drop, vxlanPort: 8472, wireguardEnabled: true}';
    const { env, settings } = await patched(`network.calico.felix=${felix}`);
    expect(env.FELIX_DEFAULTENDPOINTTOHOSTACTION).toBe('Drop');
    expect(calicoNeeds(settings).openings).toEqual(['179/tcp', '8472/udp', '4', '51820/udp']);
  });

  test('is refused when it lacks a part to patch', async () => {
    const record = calicoRecordOf(await settingsWith());
    expect(() => patchManifest(parseManifest(MANIFEST).slice(1), record)).toThrow('it has no ConfigMap calico-config');
  });

  test('is pinned for every Kubernetes version', () => {
    for (let minor = OLDEST_MINOR; minor <= NEWEST_MINOR; minor += 1)
      expect(CALICO_MANIFESTS[releaseOf(minor).calico]).toMatch(/^[0-9a-f]{64}$/);
  });

  test('comes from the mirror once, and only with the pinned checksum', async () => {
    const { url, requests } = await serve({
      '/github.com/projectcalico/calico/raw/v3.32.1/manifests/calico.yaml': MANIFEST,
    });
    const directory = scratch();
    const fetched = async (...set: string[]): Promise<string> => {
      const settings = await settingsWith(`artifacts.mirror=${url}`, 'versions.calico=3.32.1', ...set);
      const store = new ArtifactStore(settings, { directory });
      const options = { signal: new AbortController().signal, onProgress: (): void => undefined };
      return store.text(manifestOf(calicoRecordOf(settings)), options).finally(() => store.close());
    };
    const own = `network.calico.manifestChecksum=${sha256(MANIFEST)}`;
    expect([await fetched(own), await fetched(own), requests.length]).toEqual([MANIFEST, MANIFEST, 1]);
    await expect(fetched()).rejects.toMatchObject({ problem: { code: 'checksum-mismatch' } });
  });
});

test.each([
  ['versions.calico=3.29.0', 'calico-version'],
  ['network.calico.routeReflectors=[10.0.0.9]', 'unknown-host'],
  ['network.calico={routeReflectors: [a], encapsulation: vxlan}', 'calico-settings'],
  ['network.calico.typhaReplicas=2', 'calico-settings'],
  ['network.calico.felix.featureDetectOveride=A=b', 'calico-settings'],
  ['network.calico.felix.featureDetectOverride=ChecksumOffloadBroken', 'calico-settings'],
  ['network.calico.felix.iptablesBackend=nftables', 'calico-settings'],
  ['network.calico.felix.prometheusMetricsPort=high', 'calico-settings'],
  ['network.calico.felix.vxlanMTU=1400', 'calico-settings'],
  ['network.calico.felix.iptablesLockTimeout=5s', 'calico-settings'],
  ['network.calico.clusterId=fd00::1', 'calico-settings'],
  ['network.calico.addressDetection=eth0', 'calico-settings'],
  ['network={pods: 10.244.0.0/22, calico: {blockSize: 20}}', 'calico-settings'],
  ['network.calico.peers=[{address: 10.0.0.1, asNumber: 1}, {address: 10.0.0.1, asNumber: 2}]', 'calico-settings'],
])('%s is refused', async (setting, code) => {
  const { problems } = await loadFiles({ 'cluster.yaml': FILE }, { set: [setting] });
  expect(problems.map((problem) => problem.code)).toEqual([code]);
});
