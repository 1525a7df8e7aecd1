import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { renderIgnored } from '../../../src/cli/ignored-view.js';
import { stdout } from '../../../src/cli/output.js';
import { clusterFileOf } from '../../../src/formats/write.js';
import { loadFiles, loadVars, SEED, settingsIn, TWO_HOSTS } from './files.js';

const codesOf = ({ problems }) => problems.map(({ code }) => code);
const namesOf = (entries) => entries.map(({ name }) => name);
const waiving = (...names) => ({ set: [`preflight.waive=[${names.join()}]`] });
const waiversIn = ({ problems }) => problems.map(({ next }) => /add (\S+) to preflight\.waive/.exec(next)?.[1]);
const THREE_HOSTS = `${TWO_HOSTS}w2\n`;

const volume = { name: 'a', hostPath: '/a', mountPath: '/a', writable: true };
const INPUTS = {
  Kubespray: {
    hosts: TWO_HOSTS,
    vars: {
      apiserver_extra_volumes: [volume],
      scheduler_extra_volumes: [{ ...volume, readOnly: true }],
      additional_sysctl: [{ name: 'vm.swappiness', value: 1 }],
      loadbalancer_apiserver: { address: '198.51.100.9', port: 6443 },
      peer_with_router: true,
      peers: [{ router_id: '198.51.100.1', as: 65000, scope: 'global' }],
      containerd_registries_mirrors: [
        { prefix: 'docker.io', mirrors: [{ host: 'https://m.test' }, { host: 'n.test' }] },
      ],
      containerd_registry_auth: [{ registry: 'ghcr.io', username: 'u', password: 'p' }],
      node_labels: { tier: 'web' },
      eviction_hard: { 'memory.available': '1Gi' },
      kubelet_config_extra_args: { authentication: { webhook: { enabled: true } } },
      kube_kubeadm_apiserver_extra_args: { v: 2 },
      kubewright: { etcd: { backup: { schedule: 'daily' } } },
    },
  },
  kubeasz: { hosts: '[kube_master]\n198.51.100.1\n', vars: { MAX_PODS: 9, kubewright: { os: { swap: 'keep' } } } },
  openshift: {
    hosts: '[masters]\nm1\n[nodes]\nm1\nn1 openshift_node_group_name=edge\n',
    vars: {
      openshift_node_groups: [
        { name: 'edge', labels: ['a=b'] },
        { name: 'idle', labels: [] },
      ],
      openshift_node_labels: { zone: 'east' },
    },
  },
};

function mappingsIn(value) {
  if (typeof value !== 'object') return [];
  return [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(mappingsIn)];
}

describe('every key', () => {
  it.each(Object.entries(INPUTS))('of a clean %s inventory is consumed', async (_name, { hosts, vars }) => {
    const loaded = await loadFiles({ hosts, 'group_vars/all.yml': stringify(vars) });
    expect([loaded.problems, loaded.ignored]).toEqual([[], []]);
  });

  it('is used, listed or refused, wherever it is added and however it is written', async () => {
    const addition = fc.tuple(fc.nat(), fc.constantFrom('x', 0, false, ['x'], { inner: 'x' }));
    const additions = fc.array(addition, { minLength: 1, maxLength: 4 });
    const form = fc.constantFrom('file', 'json', 'template');
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(...Object.values(INPUTS)), additions, form, async (input, added, how) => {
        const vars = structuredClone(input.vars);
        const places = mappingsIn(vars);
        added.forEach(([place, value], index) => (places[place % places.length][`stray${index}`] = value));
        const indirect = Object.entries(vars).flatMap(([name, value]) =>
          name.startsWith('stray')
            ? [[name, value]]
            : [
                [name, `{{ my_${name} | default(0) }}`],
                [`my_${name}`, value],
              ],
        );
        const text = how === 'json' ? '' : stringify(how === 'file' ? vars : Object.fromEntries(indirect));
        const extraVars = how === 'json' ? [JSON.stringify(vars)] : [];
        const { cluster, ignored, problems } = await loadFiles(
          { hosts: input.hosts, 'group_vars/all.yml': text },
          { extraVars },
        );
        const report = JSON.stringify([cluster?.spec, ignored, problems]);
        for (const index of added.keys()) expect(report).toContain(`stray${index}`);
      }),
      { seed: SEED, numRuns: 200 },
    );
  }, 120_000);

  it('is listed by its path, also from a quoted INI value or a group without hosts', async () => {
    const vars = `additional_sysctl="[{'name': 'a.b', 'value': 1, 'reload': True}]"`;
    const loaded = await loadFiles({ hosts: `${TWO_HOSTS}[gpu]\n[gpu:vars]\nkubelet_max_pods=9\n[all:vars]\n${vars}` });
    expect(namesOf(loaded.ignored).sort()).toEqual(['additional_sysctl[0].reload', 'kubelet_max_pods (of gpu)']);
  });

  it('is not named if it may be the rest of a password', async () => {
    const { ignored } = await loadVars(
      'containerd_registry_auth: [{registry: a.test, username: u, password: a,hunter2}]',
    );
    expect(ignored).toHaveLength(1);
    expect(JSON.stringify(ignored)).not.toContain('hunter2');
  });
});

const mirror = (keys) =>
  `containerd_registries_mirrors: [{prefix: docker.io, mirrors: [{host: "https://m.test/hub", ${keys}}]}]`;

describe('a loss that matters', () => {
  it.each([
    ['etcd_data_dir: /data/etcd', 'etcd_data_dir'],
    ['kube_pod_security_use_default: true', 'kube_pod_security_use_default'],
    ['kube_apiserver_admission_event_rate_limits: {a: {type: Server}}', 'kube_apiserver_admission_event_rate_limits'],
    ['kube_encryption_resources: [secrets, configmaps]', 'kube_encryption_resources'],
    ['kube_vip_enabled: true', 'kube_vip_enabled'],
    ['kube_oidc_auth: true\nkube_oidc_ca_file: /srv/ca.pem', 'kube_oidc_ca_file'],
    [
      'kube_kubeadm_apiserver_extra_args: {client-ca-file: /etc/kubernetes/ssl/ca.crt}',
      'kube_kubeadm_apiserver_extra_args',
    ],
    ['kube_cert_dir: /pki\nkubelet_custom_flags: ["--tls-cert-file={{ kube_cert_dir }}/a"]', 'kubelet_custom_flags'],
    [
      'containerd_registries_mirrors: [{prefix: docker.io, server: "https://c.test"}]',
      'containerd_registries_mirrors.server',
    ],
    [mirror('capabilities: [pull]'), 'containerd_registries_mirrors.mirrors.capabilities'],
    [mirror('override_path: true'), 'containerd_registries_mirrors.mirrors.override_path'],
    [mirror('header: {Authorization: x}'), 'containerd_registries_mirrors.mirrors.header'],
    [mirror('skip_verify: true}, {host: other.test'), 'containerd_registries_mirrors.mirrors.skip_verify'],
  ])('is a problem until it is waived by name: %s', async (vars, name) => {
    const loaded = await loadVars(vars);
    expect(waiversIn(loaded)).toEqual([name]);
    expect(loaded.problems[0]).toMatchObject({ file: expect.stringContaining('all.yml'), line: expect.any(Number) });
    expect(codesOf(await loadVars(vars, waiving('other')))).toHaveLength(1);
    expect(settingsIn(await loadVars(vars, waiving(name))).artifacts?.registries['docker.io'].insecure).toBeUndefined();
  });

  it.each([
    'etcd_data_dir: /var/lib/etcd\nkube_pod_security_use_default: false\nkubeadm_patches: []\ndns_etchosts: ""',
    mirror('capabilities: [pull, resolve], override_path: false, skip_verify: false'),
  ])('is none where nothing is asked for: %s', async (vars) => {
    expect(await loadVars(vars)).toMatchObject({ problems: [], ignored: [] });
  });

  it("is still one when a template uses the variable, while the user's own variables are not listed", async () => {
    const loaded = await loadVars(
      'bin_dir: /b\netcd_data_dir: /e\nmine: x\nansible_user: "{{ mine }}{{ (bin_dir ~ etcd_data_dir) | length }}"',
    );
    expect([namesOf(loaded.ignored), waiversIn(loaded)]).toEqual([['bin_dir', 'etcd_data_dir'], ['etcd_data_dir']]);
  });

  it('cannot be waived where the API server would not start', async () => {
    const vars =
      'kube_apiserver_enable_admission_plugins: [EventRateLimit]\nkube_apiserver_admission_control_config_file: true';
    const { problems } = await loadVars(vars, waiving('kube_apiserver_admission_control_config_file'));
    expect(problems).toMatchObject([{ line: 1, message: expect.stringContaining('EventRateLimit') }]);
  });
});

describe("Kubespray's hardening", () => {
  it('reaches every component', async () => {
    const { kubernetes, os } = settingsIn(
      await loadVars(`tls_min_version: VersionTLS13\ntls_cipher_suites: [A, B]\nkubelet_seccomp_default: true
kubelet_protect_kernel_defaults: true\nkube_oidc_auth: true\nkube_oidc_ca_file: /etc/ssl/certs/idp.pem`),
    );
    const args = { profiling: 'false', 'tls-min-version': 'VersionTLS13', 'tls-cipher-suites': 'A,B' };
    expect(kubernetes).toMatchObject({
      apiServer: { args: { ...args, 'oidc-ca-file': '/etc/ssl/certs/idp.pem' } },
      controllerManager: { args },
      scheduler: { args },
      kubelet: { config: { tlsMinVersion: 'VersionTLS13', seccompDefault: true, protectKernelDefaults: true } },
    });
    expect(os.sysctls).toMatchObject({ 'kernel.panic': '10' });
  });

  it('sets nothing for a value that holds anyway', async () => {
    const vars =
      'event_ttl_duration: 1h0m0s\nauthorization_modes: [Node, RBAC]\nkube_read_only_port: 0\nkubelet_rotate_certificates: true';
    expect((await loadVars(vars)).cluster?.spec.kubernetes).toBeUndefined();
  });
});

describe('a setting that the hosts do not share', () => {
  it.each([
    [{ 'host_vars/w2.yml': 'calico_mtu: 1300' }, 'calico_mtu'],
    [{ 'host_vars/w2.yml': 'containerd_version: 2.2.7' }, 'containerd_version'],
    [{ 'host_vars/cp1.yml': 'upstream_dns_servers: [203.0.113.53]' }, 'upstream_dns_servers'],
    [{ 'group_vars/kube_node.yml': 'kubernetes_audit: true' }, 'kubernetes_audit'],
    [
      { 'group_vars/all.yml': 'kubelet_max_pods: 200', 'host_vars/cp1.yml': 'kubelet_max_pods: 20' },
      'kubelet_max_pods',
    ],
    [{ 'group_vars/all.yml': 'eviction_hard: {a: "{{ inventory_hostname }}"}' }, 'eviction_hard'],
    [{ 'host_vars/w1.yml': 'kubewright: {os: {swap: keep}}' }, 'kubewright'],
  ])('is a problem: %j', async (files, name) => {
    expect(waiversIn(await loadFiles({ hosts: THREE_HOSTS, ...files }))).toEqual([name]);
    expect((await loadFiles({ hosts: THREE_HOSTS, ...files }, waiving(name))).problems).toEqual([]);
  });

  it("is found behind a template, in the last host's variables", async () => {
    const hosts = `${TWO_HOSTS}n[1:99]\nlast pods=9\n[all:vars]\nkubelet_max_pods={{ pods | default(50) }}`;
    expect(waiversIn(await loadFiles({ hosts }))).toEqual(['kubelet_max_pods']);
  });

  it.each([
    { 'group_vars/kube_control_plane.yml': 'kubernetes_audit: true\nkube_service_addresses: 10.9.0.0/16' },
    { 'group_vars/k8s_cluster.yml': 'kubelet_max_pods: 9' },
    { 'group_vars/etcd.yml': 'etcd_deployment_type: host\netcd_version: 3.6.6\ncontainer_manager: containerd' },
    { 'host_vars/w1.yml': 'kubelet_max_pods: 110' },
  ])('is none where the others have no use for it, or the same by default: %j', async (files) => {
    const hosts = '[kube_control_plane]\ncp1\n[etcd]\ne1\n[kube_node]\nw1\n';
    expect((await loadFiles({ hosts, ...files })).problems).toEqual([]);
  });
});

describe('the variable kubewright', () => {
  const [backup, swap] = [
    'kubewright: {etcd: {backup: {schedule: daily}}, os: {swap: disable}}',
    'kubewright: {os: {swap: keep}}',
  ];

  it.each([
    [{ 'group_vars/all/a.yml': backup, 'group_vars/all/b.yml': swap }, []],
    [{ 'host_vars/cp1/a.yml': backup, 'host_vars/cp1/b.yml': `b: {os: {swap: keep}}\nkubewright: "{{ b }}"` }, []],
    [{}, [`{${backup}}`, `{${swap}}`]],
    [
      {
        hosts: `${TWO_HOSTS}[all:vars]\nkubewright={'etcd': {'backup': {'schedule': 'daily'}}}\nkubewright={'os': {'swap': 'keep'}}`,
      },
      [],
    ],
  ])('is merged from places of equal strength: %j %j', async (files, extraVars) => {
    expect(settingsIn(await loadFiles({ hosts: TWO_HOSTS, ...files }, { extraVars }))).toMatchObject({
      etcd: { backup: { schedule: 'daily' } },
      os: { swap: 'keep' },
    });
  });

  it.each([`${backup}\n${swap}`, 'kubewright:\n  os: {swap: keep}\n  os: {}'])('repeats no key: %j', async (vars) => {
    expect(codesOf(await loadVars(vars))).toEqual(['duplicate-key']);
  });
});

it('keeps apart what is ignored, what is used with a difference, and what the user never wrote', async () => {
  const { cluster, ignored } = await loadVars('ntp_enabled: true\ningress_nginx_enabled: true\nkube_cpu_reserved: 1');
  expect(namesOf(cluster.unstated)).toEqual(
    expect.arrayContaining(['enable_nodelocaldns', 'system_cpu_reserved', 'resolvconf_mode']),
  );
  expect(namesOf(cluster.unstated)).not.toContain('kube_cpu_reserved');
  expect(renderIgnored(cluster, stdout).join('\n')).toMatch(
    /^Ignored 1 setting:\n {2}ntp_enabled\n[^]*difference:\n {2}ingress_nginx_enabled\n/,
  );
  expect(clusterFileOf(cluster, 'here', ignored)).toMatch(/# Not carried over.*\n# {3}ntp_enabled\n/);
});
