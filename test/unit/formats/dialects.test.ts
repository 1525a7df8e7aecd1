import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { load, type Loaded } from '../../../src/formats/load.js';
import { withoutSecrets } from '../../../src/formats/redact.js';
import { clusterFileOf } from '../../../src/formats/write.js';
import {
  fixture,
  folderOf,
  hasPublicInventories,
  loadFiles,
  loadVars,
  PUBLIC_INVENTORIES,
  settingsIn,
  TWO_HOSTS,
} from './files.js';

const ignoredIn = ({ ignored }: Loaded): string[] => ignored.map(({ name }) => name).sort();

describe('Kubespray', () => {
  it('gives hosts, logins and the variables of the derived group k8s_cluster', async () => {
    const loaded = await load(fixture('kubespray/inventory.ini'));
    expect(loaded.cluster?.spec).toEqual({
      name: 'shop.test',
      addons: { metrics: { enabled: true } },
      kubernetes: { version: '1.34.3' },
      network: { pods: ['10.200.0.0/16'], dns: { domain: 'shop.test' } },
      ssh: {
        user: 'ops',
        sudoPassword: 'not-for-printing',
        bastion: { address: '198.51.100.1', user: 'jump' },
      },
      hosts: [
        { name: 'master1', address: '198.51.100.11', nodeAddress: '203.0.113.11', roles: ['control-plane', 'etcd'] },
        {
          name: 'worker1',
          address: '198.51.100.21',
          nodeAddress: '203.0.113.21',
          roles: ['worker'],
          labels: { tier: 'web', release: '1.10' },
          taints: ['dedicated=web:NoSchedule'],
          ssh: { port: 2222 },
        },
        { name: 'rack01', address: 'rack01.example.test', roles: ['worker'] },
        { name: 'rack02', address: 'rack02.example.test', roles: ['worker'] },
      ],
    });
    expect(loaded.cluster?.groups.rack).toEqual(['rack01', 'rack02']);
    expect(ignoredIn(loaded)).toEqual(['ntp_enabled']);
  });

  it("keeps Kubespray's defaults apart from what was set", async () => {
    const loaded = await loadVars('');
    expect(Object.keys(loaded.cluster?.spec ?? {}).sort()).toEqual(['hosts', 'name']);
    expect(settingsIn(loaded)).toMatchObject({
      kubernetes: { version: '1.36.4', kubeProxy: { mode: 'ipvs' } },
      etcd: { mode: 'dedicated' },
      network: { plugin: 'calico', pods: ['10.233.64.0/18'], nodeAddressFrom: 'default-route' },
    });
  });

  it.each<[string, object]>([
    ['etcd_deployment_type: kubeadm', { etcd: { mode: 'stacked' } }],
    [
      'kube_override_hostname: "k-{{ inventory_hostname }}"\nansible_host: "{{ inventory_hostname }}.test"',
      { hosts: [{ name: 'k-cp1', aliases: ['cp1'] }, {}] },
    ],
    ['ipv6_stack: true', { network: { services: ['10.233.0.0/18', expect.stringMatching(/\/116$/)] } }],
    ['loadbalancer_apiserver: {address: 198.51.100.9, port: 8443}', { kubernetes: { endpoint: '198.51.100.9:8443' } }],
    ['calico_ipip_mode: CrossSubnet', { network: { calico: { encapsulation: 'ipip', crossSubnet: true } } }],
    [
      'peer_with_router: true\npeers: [{router_id: 198.51.100.1, as: "65000"}]',
      { network: { calico: { peers: [{ address: '198.51.100.1', asNumber: 65000 }] } } },
    ],
    ['kube_feature_gates: [A=true, B=False]', { kubernetes: { featureGates: { A: true, B: false } } }],
    ['kubelet_custom_flags: ["--a=b=c", "--d"]', { kubernetes: { kubelet: { args: { a: 'b=c', d: 'true' } } } }],
    ['kubelet_max_pods: "50"', { kubernetes: { kubelet: { config: { maxPods: 50 } } } }],
    ['kube_encrypt_secret_data: yes', { kubernetes: { encryption: { provider: 'secretbox' } } }],
    [
      'kubernetes_audit: true\naudit_policy_custom_rules: |\n  - level: None',
      { kubernetes: { audit: { enabled: true, rules: [{ level: 'None' }] } } },
    ],
    ['serial: 1\ndrain_timeout: 60', { upgrade: { batch: 1, drain: { timeout: '60s' } } }],
    ['http_proxy: p.test:3128\nno_proxy: a, .b', { proxy: { http: 'http://p.test:3128', noProxy: ['a', '.b'] } }],
    [
      'base: http://f.test\nrunc_download_url: "{{ base }}/runc/v{{ runc_version }}/runc.{{ image_arch }}"',
      {
        artifacts: { rewrites: { 'https://github.com/opencontainers/runc/releases/download/': 'http://f.test/runc/' } },
      },
    ],
    [
      'containerd_registries_mirrors: [{prefix: docker.io, mirrors: [{host: "http://m.test", skip_verify: true}]}]',
      { artifacts: { registries: { 'docker.io': { mirrors: ['http://m.test'], insecure: true } } } },
    ],
  ])('maps %j', async (vars, expected) => {
    expect(settingsIn(await loadVars(vars))).toMatchObject(expected);
  });

  it('makes route reflectors nodes', async () => {
    const settings = settingsIn(await loadFiles({ hosts: `${TWO_HOSTS}[calico-rr]\nrr1 cluster_id=1.0.0.1` }));
    expect(settings.hosts[2]).toMatchObject({ name: 'rr1', roles: ['worker'] });
    expect(settings.network.calico).toEqual({ encapsulation: 'ipip', routeReflectors: ['rr1'], clusterId: '1.0.0.1' });
  });

  it.each([
    'container_manager: crio',
    'kube_network_plugin: cilium',
    'kube_version: v1.29.2',
    'cloud_provider: external',
  ])('refuses %j, and names an override that gets past it', async (vars) => {
    const { problems } = await loadVars(vars);
    expect(problems).toMatchObject([{ code: expect.stringMatching(/^unsupported-/), line: 1 }]);
    const [, option, value = ''] = /(--set|-e) (\S+?)[.,]?(?: |$)/.exec(problems[0]?.next ?? '') ?? [];
    expect((await loadVars(vars, option === '-e' ? { extraVars: [value] } : { set: [value] })).problems).toEqual([]);
  });

  it('drops nothing silently', async () => {
    const loaded = await loadFiles({
      hosts: `${TWO_HOSTS}w2 kubelet_max_pods=9 access_ip=198.51.100.7 mine=1 kubewright={}\n[nfs]\nfiler`,
      'group_vars/k8s-cluster.yml': 'kube_version: 1.33.0',
      'group_vars/all.yml': 'bin_dir: /opt/bin\nndots: 2\nenable_nodelocaldns: false',
    });
    expect(ignoredIn(loaded)).toEqual([
      'access_ip',
      'bin_dir',
      'filer (host)',
      'group_vars/k8s-cluster.yml',
      'kubelet_max_pods',
      'kubewright',
      'mine',
    ]);
    expect(loaded.problems.map(({ code }) => code).sort()).toEqual(['conflicting-values', 'dropped-setting']);
  });
});

describe('kubeasz', () => {
  it("takes a host's own name when the default is in another letter case", async () => {
    const hosts = "[kube_master]\n198.51.100.1 k8s_nodename=m1\n[all:vars]\nK8S_NODENAME=''";
    expect(settingsIn(await loadFiles({ hosts })).hosts[0]?.name).toBe('m1');
  });

  it('names nodes as kubeasz does, lets config.yml win, and takes reflectors by address', async () => {
    const loaded = await load(fixture('kubeasz'));
    expect(settingsIn(loaded)).toMatchObject({
      name: 'east',
      kubernetes: { certificateNames: ['198.51.100.250'], kubelet: { config: { maxPods: 200 } } },
      hosts: [
        { name: 'master-01', address: '198.51.100.11', roles: ['control-plane', 'etcd'] },
        { name: 'worker-01', nodeAddress: '198.51.100.21' },
        { name: 'k8s-198-51-100-22' },
      ],
      network: {
        pods: ['172.21.0.0/16'],
        services: ['10.68.0.0/16'],
        dns: { domain: 'cluster.local' },
        calico: { encapsulation: 'ipip', routeReflectors: ['198.51.100.11'] },
      },
    });
    expect(ignoredIn(loaded)).toEqual(expect.arrayContaining(['198.51.100.5 (host)', 'prom_install']));
    expect(ignoredIn(loaded)).not.toContain('argocd_install');
  });
});

describe('openshift-ansible', () => {
  it('makes infra and storage nodes labelled workers, and masters none', async () => {
    const { hosts, network } = settingsIn(await load(fixture('openshift/hosts')));
    expect(hosts.map(({ roles, labels }) => [roles.join(), labels])).toEqual([
      ...Array(3).fill(['control-plane,etcd', undefined]),
      ['worker', { 'node-role.kubernetes.io/infra': 'true' }],
      ['worker', { zone: 'east' }],
      ['worker', { 'node-role.kubernetes.io/storage': 'true', glusterfs: 'storage-host' }],
    ]);
    expect(network).toMatchObject({ pods: ['10.128.0.0/14'], nodePrefix: 24 });
  });

  it('refuses a release of OpenShift until a Kubernetes version is given', async () => {
    const extraVars = ['openshift_release=3.11'];
    expect((await load(fixture('openshift'), { extraVars })).problems).toMatchObject([{ code: 'unsupported-setting' }]);
    expect((await load(fixture('openshift'), { extraVars, set: ['kubernetes.version=1.34.3'] })).problems).toEqual([]);
  });
});

async function convertsFaithfully(loaded: Loaded): Promise<string> {
  const before = settingsIn(loaded);
  const text = loaded.cluster ? clusterFileOf(loaded.cluster, 'an inventory', loaded.ignored) : '';
  const after = settingsIn(await loadFiles({ 'cluster.yaml': text }));
  const comparable = (settings: unknown): unknown =>
    JSON.parse(JSON.stringify(withoutSecrets(settings), (key, value) => (/password/i.test(key) ? undefined : value)));
  expect(comparable(after)).toEqual(comparable(before));
  return text;
}

describe('init --from', () => {
  it.each(['kubespray', 'kubeasz', 'openshift'])('writes a file with the settings of %s', async (name) => {
    await convertsFaithfully(await load(fixture(name)));
  });

  it('refers to the environment in place of passwords', async () => {
    const text = await convertsFaithfully(
      await loadVars('ansible_password: hunter2\nhttp_proxy: http://a:hunter2@p.test'),
    );
    expect(text).toContain('password: { env: CLUSTER_PASSWORD }');
    expect(text).not.toContain('hunter2');
  });
});

it('reads each public inventory, or says where it is at fault', async ({ skip }) => {
  skip(!hasPublicInventories, 'the public inventories are not in ../shared/data');
  const faulty = ['kubespray-ini-11', 'kubespray-ini-13', 'kubespray-ini-17', 'kubespray-yaml-11'];
  const set = ['kubernetes.version=1.34.3', 'network.plugin=calico'];
  const extraVars = ['container_manager=containerd CONTAINER_RUNTIME=containerd dns_mode=coredns'];
  for (const name of readdirSync(PUBLIC_INVENTORIES).filter((entry) => !entry.includes('.'))) {
    // This one has the loopback address for its only node.
    const address = name === 'kubespray-ini-06' ? ['ip=198.51.100.1'] : [];
    const loaded = await load(join(PUBLIC_INVENTORIES, name), { set, extraVars: [...extraVars, ...address] });
    if (faulty.includes(name)) expect(loaded.problems[0], name).toMatchObject({ line: expect.any(Number) });
    else await convertsFaithfully(loaded);
  }
}, 120_000);

describe('slips', () => {
  const reasonsIn = ({ ignored }: Loaded): object =>
    Object.fromEntries(ignored.map(({ name, reason }) => [name, reason]));

  it('names the variable or group that was probably meant', async () => {
    const hosts = `${TWO_HOSTS}[kube_nodes]\nw2\n[nfs]\ns1\n[all:vars]\nkube_verison=1.33.1\nansible_usr=ops\nshop_owner=me`;
    expect(reasonsIn(await loadFiles({ hosts }))).toMatchObject({
      kube_verison: expect.stringContaining('Did you mean kube_version?'),
      ansible_usr: expect.stringContaining('Did you mean ansible_user?'),
      shop_owner: 'Kubewright has no equal for it.',
      'w2 (host)': expect.stringContaining('Did you mean the group kube_node?'),
      's1 (host)': 'Kubewright installs nothing for nfs.',
    });
  });

  it.each(['-o', '-o BatchMode', '-C -J'])('names the variable whose ssh arguments are only %s', async (words) => {
    const { problems } = await loadVars(`ansible_ssh_common_args: '${words}'`);
    expect(problems).toMatchObject([
      { line: 1, message: expect.stringMatching(/^ansible_ssh_common_args.*incomplete/) },
    ]);
  });
});

describe('finding the inventory', () => {
  it.each(['hosts', 'hosts.ini'])('reads a file of group variables beside %s', async (name) => {
    const folder = folderOf({ [name]: TWO_HOSTS, 'vars.yml': 'all:\n  # Pinned\n  vars:\n    kube_version: 1.32.1\n' });
    const { kubernetes, hosts } = settingsIn(await load(folder));
    expect([kubernetes.version, hosts.length]).toEqual(['1.32.1', 2]);
  });

  it('lists what may hold hosts and is not read', async () => {
    const files = { hosts: TWO_HOSTS, 'more/workers': '[kube_node]\nw2', 'new-hosts': 'w3', 'credentials/key': 'x' };
    expect(ignoredIn(await load(folderOf(files)))).toEqual(['more/', 'new-hosts']);
  });

  it('takes a group called kubernetes for no cluster file', async () => {
    const text = 'kubernetes:\n  children:\n    kube_control_plane:\n      hosts:\n        cp1:\n';
    expect(settingsIn(await loadFiles({ 'hosts.yml': text })).hosts).toMatchObject([{ name: 'cp1' }]);
  });
});
