import { stringify } from 'yaml';
import type { ComponentVersions } from '../cluster/versions.js';
import { VERSIONS } from './build/versions.js';
import { ENTRIES, type LabHost, type LabRecord } from './record.js';
import { registryMirrors, serviceUrl } from './services/services.js';

// kubeadm's Corefile, less the two `disable` lines that CoreDNS 1.8.4 rejects.
const COREFILE = `.:53 {
    errors
    health {
       lameduck 5s
    }
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
       pods insecure
       fallthrough in-addr.arpa ip6.arpa
       ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf {
       max_concurrent 1000
    }
    cache 30
    loop
    reload
    loadbalance
}
`;

/** kubeadm looks for the kernel's configuration in /boot, which a container lacks, unless the kernel shows it in /proc. */
const KERNEL_WAIVERS = ['SystemVerification'];
/** The packaged etcd and CoreDNS are older than kubeadm expects. */
const VERSION_WAIVERS = ['ExternalEtcdVersion', 'CoreDNSUnsupportedPlugins', 'CoreDNSMigration'];

function pinnedVersions({ source, containerd }: LabRecord): Partial<ComponentVersions> | undefined {
  if (source === 'packages') return { ...VERSIONS, containerd: containerd ?? VERSIONS.containerd };
  return containerd === undefined ? undefined : { containerd };
}

/** The cluster file for a lab whose supplied images are of these registries. It uses only settings that any cluster may use. */
export function clusterFile(lab: LabRecord, registries: string[] = []): string {
  const packaged = lab.source === 'packages';
  const has = (kind: LabHost['kind']): boolean => lab.hosts.some((host) => host.kind === kind);
  const rolesOf = ({ kind }: LabHost): string[] =>
    kind === 'control-plane' && !has('worker') ? [kind, 'worker'] : [kind];
  return stringify({
    apiVersion: 'kubewright/v1',
    kind: 'Cluster',
    name: 'lab',
    kubernetes: {
      version: lab.kubernetes[0],
      // For containers, the size of the connection table belongs to this machine.
      kubeProxy: { mode: 'iptables', config: lab.vm ? undefined : { conntrack: { maxPerCore: 0 } } },
    },
    versions: pinnedVersions(lab),
    ssh: { user: 'root', configFile: `./${ENTRIES.sshConfig}` },
    hosts: lab.hosts
      .filter((host) => host.kind !== 'spare')
      .map((host) => ({ name: host.name, address: host.address, roles: rolesOf(host) })),
    etcd: { mode: has('etcd') ? 'dedicated' : 'stacked' },
    network: { plugin: 'bridge', dns: packaged ? { corefile: COREFILE } : undefined },
    artifacts: {
      mirror: serviceUrl(lab, 'mirror'),
      registries: registryMirrors(lab, registries),
    },
    preflight: { waive: [...(lab.vm ? [] : KERNEL_WAIVERS), ...(packaged ? VERSION_WAIVERS : [])] },
    upgrade: lab.kubernetes.length > 1 ? { via: lab.kubernetes } : undefined,
  });
}
