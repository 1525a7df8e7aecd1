// Made-up hosts and clusters for the planner. Nothing here connects to anything.
import { merge } from '../../../src/base/merge.js';
import { clusterSchema } from '../../../src/cluster/schema.js';
import { hasRole, isNode, settingsOf } from '../../../src/cluster/settings.js';
import { storePath } from '../../../src/components/component.js';
import { containerdComponent } from '../../../src/components/containerd.js';
import { controlPlaneComponent, controlPlaneRecord, staticPodInputs } from '../../../src/components/control-plane.js';
import { etcdComponent } from '../../../src/components/etcd.js';
import { imagesFor } from '../../../src/components/images.js';
import { kubeletComponent } from '../../../src/components/kubelet.js';
import { labelsAndTaintsChange } from '../../../src/components/labels-and-taints.js';
import { holdsEtcd, osComponent } from '../../../src/components/os.js';
import { assumeInstalled } from '../../../src/components/reconcile.js';
import { apiAccessOf } from '../../../src/features/api-access/index.js';
import { nodeNeedsOf } from '../../../src/features/index.js';
import { podNetworkOf } from '../../../src/features/network/index.js';
import { plan } from '../../../src/flows/planner.js';
import { markSuperseded } from '../../../src/observe/hosts.js';
import { unlistedHostsOf } from '../../../src/observe/unlisted-hosts.js';
import { planKeys } from '../../../src/planning/safety/encryption-keys.js';
import { dnsInputs, kubeProxyInputs } from '../../../src/procedures/core-addons.js';

const KINDS = { cp: ['control-plane', 0], e: ['etcd', 1], w: ['worker', 2] };
const NO_LOCAL_FILES = { externalEtcd: {}, registries: {} };

export const NOW = Date.UTC(2027, 0, 1);
export const EXTERNAL = { etcd: { mode: 'external', endpoints: ['http://etcd.example.test:2379'] } };

/** The name gives the role and the address: cp1, e1, w1. */
export function hostNamed(name) {
  const [, kind, number] = /^(\D+)(\d+)$/.exec(name);
  const [role, block] = KINDS[kind];
  return { name, address: `198.18.${block + Math.floor(number / 250)}.${(number % 250) + 1}`, roles: [role] };
}

export const numbered = (kind, count) => Array.from({ length: count }, (_, index) => `${kind}${index + 1}`);

/** A cluster file. Hosts are given as `'cp1 w1'` or as a list of names. */
export function fileOf(names, ...layers) {
  const hosts = (typeof names === 'string' ? names.split(' ') : names).map(hostNamed);
  const base = { name: 'shop', kubernetes: { version: '1.33.7' }, network: { plugin: 'bridge' }, hosts };
  return clusterSchema.parse(merge(base, ...layers));
}

export const at = (version) => ({ kubernetes: { version } });

export const clusterOf = (spec) => ({ spec, defaults: {}, groups: {}, locate: () => ({ file: 'cluster.yaml' }) });

export function blankFacts(name, address = hostNamed(name).address) {
  return {
    os: { id: 'debian', like: [], version: '12', name: 'Debian 12' },
    systemd: true,
    arch: 'amd64',
    cpus: 4,
    memoryMb: 8000,
    freeMb: { data: 50_000, programs: 50_000 },
    clockOffsetMs: 0,
    machineId: `machine-${name}`,
    productUuid: `product-${name}`,
    interfaces: [{ name: 'eth0', address, range: `${address}/16` }],
    defaultAddress: address,
    listening: { 22: 'sshd' },
    swapOn: false,
    nameservers: ['198.19.0.53'],
    resolvedNameservers: [],
    cgroupV2: true,
    hasResourceCapability: true,
    ipvs: true,
    selinuxEnforcing: false,
    commands: ['ip', 'ss', 'apt-get'],
    missingPackages: [],
    foreign: { runtime: [], cluster: [] },
    busy: false,
    membership: 'none',
    etcdData: false,
    installed: { components: {}, files: {}, links: {}, units: {} },
    storedPrograms: [],
    images: [],
    manifests: {},
    driftedSysctls: [],
    certificates: [],
    renewing: false,
    generation: 0,
    backups: [],
  };
}

const routeTo = ({ name, address }, mode) => ({ via: name, url: `https://${address}:2379`, mode });

function installedFacts(host, { settings, record, localFiles, apiServers, needs }) {
  const facts = blankFacts(host.name);
  const machine = { ...host, facts, needs, nodeAddresses: [host.address] };
  const controlPlane = hasRole(host, 'control-plane');
  const components = [osComponent(machine, settings)];
  if (isNode(host)) {
    const access = apiAccessOf(settings).component?.(apiServers, settings);
    if (access) components.push(access);
    components.push(
      containerdComponent(machine, settings, localFiles),
      kubeletComponent(machine, settings, true),
      podNetworkOf(settings).component(machine, settings, true),
    );
  }
  if (controlPlane) components.push(controlPlaneComponent(machine, record, localFiles));
  if (hasRole(host, 'etcd')) components.push(etcdComponent(machine, settings.versions.etcd, true));
  const manifests = [...(controlPlane ? staticPodInputs(record) : [])].map(([pod, inputs]) => {
    const text = `metadata:\n  annotations:\n    kubewright.io/inputs: ${inputs}\n`;
    return [pod, { generated: text, actual: text }];
  });
  const ports = [...(controlPlane ? [6443, 10257, 10259] : []), ...(holdsEtcd(host, settings) ? [2379] : [])];
  return {
    ...facts,
    commands: [...facts.commands, 'iptables', 'haproxy', 'conntrack'],
    listening: Object.fromEntries(ports.map((port) => [port, 'a server'])),
    record: { format: 1, clusterId: 'one', clusterName: settings.name, name: host.name, nodeAddresses: [host.address] },
    membership: isNode(host) ? 'joined' : 'none',
    controlPlane: controlPlane ? record : undefined,
    etcdData: holdsEtcd(host, settings),
    installed: components.reduce(assumeInstalled, facts.installed),
    storedPrograms: components.flatMap(({ programs }) => programs.map(storePath)),
    images: isNode(host) ? imagesFor(host, record) : [],
    manifests: Object.fromEntries(manifests),
  };
}

export function nodeOf(host, version = '1.33.7') {
  const node = {
    name: host.name,
    version,
    ready: true,
    awaitsNetwork: false,
    controlPlane: hasRole(host, 'control-plane'),
    addresses: [host.address],
    machineId: `machine-${host.name}`,
    cordoned: false,
    cordonedByUs: false,
    labels: {},
    taints: [],
  };
  const { metadata, spec } = labelsAndTaintsChange(host, node).patch;
  const managed = JSON.parse(metadata.annotations['kubewright.io/managed']);
  return { ...node, labels: metadata.labels, taints: spec.taints, managed };
}

/** Hosts, an API and an etcd, which a test may alter before it plans. Every host is blank until it is given facts. */
export class Site {
  known = new Map();
  down = new Set();
  cluster = undefined;
  etcd = { health: 'unknown', members: [], routes: [] };
  localFiles = NO_LOCAL_FILES;
  holdings = undefined;

  /** What a finished apply of the file leaves. */
  static converged(file, localFiles = NO_LOCAL_FILES) {
    const site = new Site();
    const settings = settingsOf(clusterOf(file));
    const { mode, endpoints = [] } = settings.etcd;
    const holders = settings.hosts.filter((host) => holdsEtcd(host, settings));
    const nodes = settings.hosts.filter(isNode);
    const record = controlPlaneRecord(settings, {
      etcdEndpoints: mode === 'dedicated' ? holders.map((host) => routeTo(host, mode).url).sort() : endpoints,
      keys: planKeys(settings.kubernetes.encryption, []).final,
      localFiles,
    });
    const needs = nodeNeedsOf(settings);
    const apiServers = nodes.filter((host) => hasRole(host, 'control-plane'));
    for (const host of settings.hosts)
      site.known.set(host.name, installedFacts(host, { settings, record, localFiles, apiServers, needs }));
    site.localFiles = localFiles;
    site.cluster = {
      nodes: new Map(nodes.map((host) => [host.name, nodeOf(host, settings.kubernetes.version)])),
      uploaded: record,
      secretsKey: record.keys[0],
      kubeProxy: { inputs: kubeProxyInputs(record), readyOn: new Set(nodes.map(({ name }) => name)) },
      dns: { inputs: dnsInputs(record), available: 2, corefile: record.network.dns.corefile },
      bridgeRole: true,
      tokens: [],
      budgets: [],
    };
    site.etcd = {
      health: 'healthy',
      members: holders.map((host, index) => ({
        id: `id-${host.name}`,
        name: host.name,
        address: host.address,
        learner: false,
        health: 'healthy',
        leader: index === 0,
        version: settings.versions.etcd,
        route: routeTo(host, mode),
      })),
      routes: [...holders.map((host) => routeTo(host, mode)), ...endpoints.map((url) => ({ via: 'cp1', url, mode }))],
    };
    return site;
  }

  facts(name) {
    if (!this.known.has(name)) this.known.set(name, blankFacts(name));
    return this.known.get(name);
  }

  node(name) {
    return this.cluster.nodes.get(name);
  }

  member(name) {
    return this.etcd.members.find((member) => member.name === name);
  }

  /** Changes what the probe finds on a host. */
  alter(name, facts) {
    Object.assign(this.facts(name), facts);
    return this;
  }

  /** Gives hosts the state that they have at another site, such as one at another version. */
  borrow(other, ...names) {
    for (const name of names) {
      this.known.set(name, other.facts(name));
      if (other.node(name)) this.cluster.nodes.set(name, other.node(name));
      if (other.member(name)) this.member(name).version = other.member(name).version;
    }
    return this;
  }

  /** The hosts stop answering. */
  stop(...names) {
    for (const name of names) this.down.add(name);
    return this.silence(names);
  }

  /** The hosts come back blank, while the cluster still remembers them. */
  wipe(...names) {
    for (const name of names) this.known.delete(name);
    return this.silence(names);
  }

  silence(names) {
    for (const name of names) {
      if (this.cluster?.nodes.has(name)) Object.assign(this.node(name), { ready: false, reason: 'no report' });
      if (this.member(name)) Object.assign(this.member(name), { health: 'unknown', version: undefined });
    }
    const { members } = this.etcd;
    const alive = members.filter(({ health }) => health === 'healthy');
    if (members.length > 0 && alive.length * 2 <= members.length) {
      for (const member of alive) member.health = 'unhealthy';
      this.etcd =
        alive.length > 0
          ? { health: 'unhealthy', members, routes: [] }
          : { health: 'unknown', members: [], routes: [] };
    }
    return this;
  }

  ask(host) {
    if (this.down.has(host.name))
      return { host, problem: { code: 'host-unreachable', host: host.name, message: 'No answer.' } };
    const facts = this.facts(host.name);
    if (!facts.controlPlane || facts.membership !== 'joined') return { host, facts };
    const serves = 6443 in facts.listening && this.etcd.health === 'healthy';
    return { host, facts, api: serves ? { health: 'healthy' } : { health: 'unhealthy', reason: 'not serving' } };
  }

  /** Asks the hosts that the real observation would ask. */
  observe(file, intent, limit) {
    const settings = settingsOf(clusterOf(file));
    const all = settings.hosts.map((host) => this.ask(host));
    const answers = all.some(({ api }) => api?.health === 'healthy');
    const narrow = intent.action === 'apply' && limit && all.some(({ api }) => api);
    const skipped = ({ name, roles }) => narrow && !limit.has(name) && roles.every((role) => role === 'worker');
    const hosts = new Map(all.map((each) => [each.host.name, skipped(each.host) ? { host: each.host } : each]));
    const observed = {
      hosts,
      cluster: answers ? this.cluster : undefined,
      etcd: this.etcd,
      holdings: this.holdings,
      time: NOW,
      freshId: 'fresh',
    };
    markSuperseded([...hosts.values()]);
    for (const host of unlistedHostsOf(observed, this.cluster?.uploaded.etcd.mode ?? settings.etcd.mode)) {
      const wanted = (intent.hosts ?? intent.lost)?.includes(host.name) || (intent.prune && !limit);
      hosts.set(host.name, { ...(wanted ? this.ask(host) : { host }), unlisted: true });
    }
    return observed;
  }

  /** `limit` is a list of names; the rest is the intent, an apply unless it says otherwise. */
  plan(file, { limit: names, ...rest } = {}) {
    const intent = { action: 'apply', ...rest };
    const limit = names && new Set(names);
    return plan(clusterOf(file), this.observe(file, intent, limit), { intent, limit, localFiles: this.localFiles });
  }
}
