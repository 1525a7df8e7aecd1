import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { checkSettings } from '../../../src/cluster/checks.js';
import type { Cluster, PartialSpec } from '../../../src/cluster/cluster.js';
import type { HostSpec } from '../../../src/cluster/schema.js';
import { settingsOf } from '../../../src/cluster/settings.js';

const CP: HostSpec = { name: 'cp', address: '198.51.100.1', roles: ['control-plane'] };
const worker = (host: Partial<HostSpec>): PartialSpec => ({ hosts: [CP, { name: 'w', roles: ['worker'], ...host }] });

/** Each problem as its code and the path of its setting. */
function check(spec: PartialSpec, running?: PartialSpec): string[] {
  const locate: Cluster['locate'] = (path) => ({ file: path.join('.') });
  const cluster = { spec: { name: 'a', hosts: [CP], ...spec }, defaults: {}, groups: {}, locate };
  return checkSettings(settingsOf(cluster, running), locate).map(({ code, file }) => `${code} ${file}`);
}

describe('checkSettings', () => {
  it.each<[string, PartialSpec, string]>([
    ['an old version', { kubernetes: { version: '1.30.9' } }, 'unsupported-version kubernetes.version'],
    ['an old stop', { upgrade: { via: ['1.32.1', '1.2.0'] } }, 'unsupported-version upgrade.via.1'],
    ['a repeated name', worker({ name: 'cp' }), 'duplicate-name hosts.1.name'],
    ['an alias that is a name', worker({ aliases: ['CP'] }), 'duplicate-name hosts.1.aliases.0'],
    ['a repeated address', worker({ address: CP.address }), 'duplicate-address hosts.1.address'],
    ['a repeated node address', worker({ nodeAddress: CP.address }), 'duplicate-address hosts.1.nodeAddress'],
    ['a loopback node address', worker({ nodeAddress: '127.0.0.1' }), 'invalid-value hosts.1.nodeAddress'],
    ['a loopback IPv6 address', worker({ nodeAddress6: '0::1' }), 'invalid-value hosts.1.nodeAddress6'],
    ['no control plane', { hosts: [{ name: 'w', roles: ['worker'] }] }, 'no-control-plane hosts'],
    ['dedicated etcd without hosts', { etcd: { mode: 'dedicated' } }, 'etcd-settings etcd.mode'],
    [
      'stacked etcd with hosts',
      { ...worker({ roles: ['etcd'] }), etcd: { mode: 'stacked' } },
      'etcd-settings etcd.mode',
    ],
    ['external etcd without endpoints', { etcd: { mode: 'external' } }, 'etcd-settings etcd.mode'],
    ['a CA for stacked etcd', { etcd: { caFile: '/ca' } }, 'etcd-settings etcd.caFile'],
    ['pod and service ranges that overlap', { network: { pods: ['10.100.0.0/16'] } }, 'range-overlap network.pods'],
    ["a range that overlaps the hosts' network", worker({ address: '10.244.3.4' }), 'range-overlap hosts.1.address'],
    ["a pod range smaller than a node's", { network: { pods: ['10.1.0.0/25'] } }, 'range-size network.pods'],
    ['a pod range too wide for kubeadm', { network: { pods: ['16.0.0.0/7'] } }, 'range-size network.pods'],
    ['a service range too wide for kubeadm', { network: { services: ['10.0.0.0/11'] } }, 'range-size network.services'],
    ['an endpoint among Services', { kubernetes: { endpoint: '10.100.0.5' } }, 'range-overlap kubernetes.endpoint'],
    ['a tiny service range', { network: { services: ['10.0.0.0/29'] } }, 'range-size network.services'],
    ['falling node ports', { network: { nodePorts: '9-1' } }, 'range-size network.nodePorts'],
    ['families that differ', { network: { pods: ['10.1.0.0/16', 'fd00::/56'] } }, 'address-family network.pods'],
    [
      'a removed kubelet flag',
      { kubernetes: { version: '1.35.0', kubelet: { args: { 'pod-infra-container-image': 'a' } } } },
      'removed-flag kubernetes.kubelet.args.pod-infra-container-image',
    ],
    [
      'a flag that Kubewright owns',
      { kubernetes: { apiServer: { args: { 'secure-port': '1' } } } },
      'reserved-flag kubernetes.apiServer.args.secure-port',
    ],
    [
      'an unknown reflector',
      { network: { calico: { routeReflectors: ['198.51.100.1', 'x'] } } },
      'unknown-host network.calico.routeReflectors.1',
    ],
    [
      'reflectors with VXLAN',
      { network: { calico: { routeReflectors: ['CP'], encapsulation: 'vxlan' } } },
      'calico-settings network.calico.encapsulation',
    ],
  ])('refuses %s', (_, spec, expected) => {
    expect(check(spec)).toEqual([expected]);
  });

  it.each<[string, PartialSpec]>([
    ['one address behind two ports', worker({ address: CP.address, ssh: { port: 2222 } })],
    ['one address behind two bastions', worker({ address: CP.address, ssh: { bastion: 'jump' } })],
    [
      'two etcd members',
      {
        hosts: [
          { ...CP, roles: ['control-plane', 'etcd'] },
          { name: 'e', roles: ['etcd'] },
        ],
      },
    ],
    ['dual stack', { network: { pods: ['10.1.0.0/16', 'fd00::/56'], services: ['10.2.0.0/16', 'fd01::/112'] } }],
  ])('accepts %s', (_, spec) => {
    expect(check(spec)).toEqual([]);
  });

  it('checks the file against the values of a running cluster', () => {
    const running = { network: { services: ['10.1.0.0/16'] } };
    expect(check({ network: { pods: ['10.1.0.0/16'] } }, running)).toEqual(['range-overlap network.pods']);
  });

  it('accepts a pod range exactly when every node gets a part of it', () => {
    const property = fc.property(fc.integer({ min: 18, max: 26 }), fc.nat(70), (prefix, workers) => {
      const hosts = [
        CP,
        ...Array.from({ length: workers }, (_, n): HostSpec => ({ name: `w${n}`, roles: ['worker'] })),
      ];
      const fits = hosts.length * 256 <= 2 ** (32 - prefix);
      const pods = [`10.1.0.0/${prefix}`];
      expect(check({ hosts, network: { plugin: 'bridge', pods } })).toEqual(fits ? [] : ['range-size network.pods']);
      const blocksFit = prefix <= 24 && hosts.length * 64 <= 2 ** (32 - prefix);
      expect(new Set(check({ hosts, network: { pods } }))).toEqual(
        new Set(blocksFit ? [] : ['range-size network.pods']),
      );
    });
    fc.assert(property, { seed: 1 });
  });
});
