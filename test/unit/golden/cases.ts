// A spread of clusters and intents. Each gives a plan.
import { fileURLToPath } from 'node:url';
import { keyOf } from '../../../src/bundle/format.js';
import { settingsOf } from '../../../src/cluster/settings.js';
import { readAddons } from '../../../src/features/addons/contents.js';
import { poolsOf } from '../../../src/features/network/calico/pools.js';
import { calicoRecordOf, imageOf } from '../../../src/features/network/calico/release.js';
import { contentsOf } from '../../../src/features/images/bundle/contents.js';
import { at, clusterOf, EXTERNAL, fileOf, NOW, Site } from '../planning/site.js';

const HA = 'cp1 cp2 cp3 w1 w2';
const DEDICATED = 'cp1 cp2 e1 e2 e3 w1';
const CALICO = { network: { plugin: 'calico' } };
const REFLECTED = { network: { plugin: 'calico', calico: { routeReflectors: ['w1'], asNumber: 65001 } } };
const BALANCED = { kubernetes: { endpoint: 'api.example.test:6443' } };
const MIRRORED = { preflight: { waive: ['bundle-packages'] } };
const SCHEDULED = { etcd: { backup: { schedule: 'daily', keep: 3 } } };
const CHART = fileURLToPath(new URL('../../fixtures/charts/traefik', import.meta.url));
const ADDONS = { addons: { web: { chart: CHART } } };
const OWN_NETWORK = {
  network: { plugin: 'none' },
  addons: { net: { chart: CHART, podNetwork: true }, ...ADDONS.addons },
};
const TUNED = {
  kubernetes: {
    featureGates: { NodeLogQuery: true },
    certificateNames: ['shop.example.test'],
    apiServer: { args: { 'max-requests-inflight': '800' } },
    kubelet: { config: { maxPods: 200 } },
    kubeProxy: { mode: 'nftables' },
    encryption: { provider: 'secretbox' },
    audit: { enabled: true },
  },
  network: {
    pods: ['10.244.0.0/16', 'fd00:10::/56'],
    services: ['10.96.0.0/16', 'fd00:20::/112'],
    dns: { upstreams: ['192.0.2.53'] },
  },
  artifacts: { registries: { 'images.example.test': { mirrors: ['https://mirror.example.test'] } } },
  os: { sysctls: { 'vm.max_map_count': '262144' }, modules: ['dummy'] },
};

function running(file) {
  const site = Site.converged(file);
  const settings = settingsOf(clusterOf(file));
  if (settings.network.plugin !== 'calico') return site;
  const record = calicoRecordOf(settings);
  site.cluster.calico = {
    ...{ record, finished: true, nodeImage: imageOf(record, 'node'), controllers: 1 },
    ...{ asNumber: 64512, mesh: true, peers: [], readyOn: new Set(site.cluster.nodes.keys()) },
    pools: poolsOf(record).map(({ name, cidr, modes }) => ({ metadata: { name }, spec: { cidr, ...modes } })),
  };
  return site;
}

const holding = (site, more) => Object.assign(site, { localFiles: { ...site.localFiles, ...more } });

function bundled(site, file, from?) {
  const { kubernetes, artifacts, images } = contentsOf(clusterOf(file), ['amd64'], from);
  const index = {
    kubernetes,
    artifacts: Object.fromEntries(artifacts.map((each) => [keyOf(each), []])),
    images: images.map((name) => ({ name, arch: 'amd64' })),
    addons: {},
  };
  return holding(site, { bundle: { index } });
}

function backedUp(site, file) {
  const record = Site.converged(file).facts('cp1').controlPlane;
  const nodes = file.hosts.map(({ name }) => name);
  return holding(site, {
    backup: { path: '/backup', id: 'sum', clusterId: 'one', record, authority: '', keys: {}, nodes },
  });
}

const planned = (site, file, intent?) =>
  holding(site, { addons: readAddons(settingsOf(clusterOf(file))) }).plan(file, intent);
const install = (...file) => planned(new Site(), fileOf(...file));
const change = (before, after, intent?) => planned(running(before), after, intent);
const on = (file, intent, alter = (site) => site) => planned(alter(running(file)), file, intent);

function dualStack(...names) {
  const site = new Site();
  for (const [index, name] of names.entries()) {
    const address = `2001:db8::${index + 1}`;
    site.facts(name).interfaces.push({ name: 'eth0', address, range: `${address}/64` });
  }
  return site;
}

function stopped(site, host, unit) {
  site.facts(host).installed.units[unit].active = false;
  return site;
}

function recover(file, survivor, lost) {
  const site = running(file).stop(...lost);
  site.etcd.applied = new Map([[survivor, 70]]);
  return planned(site, file, { action: 'recover', lost });
}

const RESTORE = { action: 'restore', file: '/backup' };
const EXPIRED = {
  certificates: [{ path: '/etc/kubernetes/pki/apiserver.crt', notBefore: 0, notAfter: NOW - 1, fingerprint: 'AB' }],
};

/** The scripts and files of these are kept too. */
export const RENDERED = {
  'install-bridge': () => install('cp1 w1', SCHEDULED),
  'install-calico-balanced': () => install('cp1 cp2 cp3 w1', REFLECTED, BALANCED, at('1.34.3')),
  'install-dedicated-tuned': () => planned(dualStack('cp1', 'e1', 'w1'), fileOf('cp1 e1 w1', TUNED, at('1.31.4'))),
  'install-own-network': () => install('cp1', OWN_NETWORK),
  upgrade: () => change(fileOf('cp1 w1'), fileOf('cp1 w1', at('1.34.3'))),
  'remove-control-plane': () => on(fileOf(HA), { action: 'remove', hosts: ['cp3'] }),
  reset: () => on(fileOf('cp1 w1'), { action: 'reset' }),
  'restore-in-place': () => on(fileOf('cp1 w1'), RESTORE, (site) => backedUp(site, fileOf('cp1 w1'))),
  recover: () => recover(fileOf(HA), 'cp1', ['cp2', 'cp3']),
  'renew-certs': () => on(fileOf('cp1 e1 w1'), { action: 'renew-certs' }),
};

export const PLANNED = {
  'install-calico': () => install(HA, CALICO, ADDONS),
  'install-external-etcd': () => {
    const site = new Site();
    site.etcd = { health: 'healthy', members: [], routes: [], data: { count: 0, nested: [], users: [] } };
    return planned(site, fileOf('cp1 cp2 w1', EXTERNAL));
  },
  'install-from-bundle': () => planned(bundled(new Site(), fileOf(HA, CALICO)), fileOf(HA, CALICO, MIRRORED)),
  'install-refused': () =>
    planned(
      bundled(new Site(), fileOf('cp1 w1'))
        .alter('cp1', { lacksX86V2: true, listening: { 7443: 'nginx' } })
        .alter('w1', { ufw: 'Default: deny (incoming)', clockOffsetMs: 60_000 }),
      fileOf('cp1 w1', CALICO),
    ),
  converged: () => on(fileOf(HA, CALICO), {}),
  'scale-up': () => change(fileOf('cp1 w1', CALICO), fileOf(HA, CALICO, SCHEDULED)),
  'scale-workers': () => change(fileOf('cp1 w1'), fileOf(HA, ADDONS), { only: 'scale' }),
  limited: () => change(fileOf(HA), fileOf(HA, at('1.34.3')), { limit: ['cp1', 'cp2', 'cp3'] }),
  prune: () => change(fileOf(HA, CALICO), fileOf('cp1 cp2 w1', CALICO), { prune: true }),
  'upgrade-calico-far': () => change(fileOf(HA, CALICO, at('1.31.4')), fileOf(HA, CALICO, at('1.34.3'))),
  'upgrade-dedicated': () => change(fileOf(DEDICATED, BALANCED), fileOf(DEDICATED, BALANCED, at('1.34.3'))),
  'upgrade-from-bundle': () => {
    const target = fileOf(HA, CALICO, at('1.34.3'));
    return planned(bundled(running(fileOf(HA, CALICO)), target, '1.33.7'), target);
  },
  'upgrade-from-bundle-limited': () => {
    const target = fileOf(HA, CALICO, at('1.34.3'));
    return planned(bundled(running(fileOf(HA, CALICO)), target, '1.33.7'), target, { limit: ['cp1', 'cp2', 'cp3'] });
  },
  reconfigure: () => change(fileOf(HA), fileOf(HA, { kubernetes: TUNED.kubernetes })),
  'reconfigure-refused': () =>
    change(fileOf(HA, CALICO), fileOf(HA, CALICO, BALANCED, { network: { calico: { blockSize: 24 } } })),
  'dns-upstreams': () =>
    change(fileOf('cp1 w1'), fileOf('cp1 w1', { network: { dns: { upstreams: ['192.0.2.53'] } } })),
  'route-reflectors': () => change(fileOf(HA, CALICO), fileOf(HA, REFLECTED)),
  'addons-alone': () => change(fileOf(HA), fileOf(HA, ADDONS), { addons: [] }),
  'repair-services': () => on(fileOf(HA), {}, (site) => stopped(site, 'w1', 'kubewright-api-proxy.service')),
  'repair-control-plane': () =>
    on(fileOf(HA), {}, (site) => stopped(site, 'cp2', 'containerd.service').alter('cp2', { listening: {} })),
  'repair-from-bundle': () =>
    on(fileOf(HA), {}, (site) =>
      stopped(bundled(site, fileOf(HA)), 'cp2', 'containerd.service').alter('cp2', { listening: {}, images: [] }),
    ),
  'replace-wiped': () => on(fileOf(HA, CALICO), {}, (site) => site.wipe('cp2', 'w1')),
  'expired-certificates': () => on(fileOf(HA), {}, (site) => site.alter('cp1', EXPIRED)),
  'expired-control-plane': () => on(fileOf('cp1 w1'), {}, (site) => site.silence(['cp1']).alter('cp1', EXPIRED)),
  'repair-runtime': () => on(fileOf(HA), {}, (site) => stopped(site, 'w1', 'containerd.service')),
  'remove-dead': () =>
    on(fileOf(HA, CALICO), { action: 'remove', hosts: ['w2'], force: true }, (site) => site.stop('w2')),
  'remove-etcd-member': () => on(fileOf(DEDICATED, BALANCED), { action: 'remove', hosts: ['e3', 'cp2'] }),
  'reset-limited': () => on(fileOf(HA), { action: 'reset', limit: ['w1'] }),
  'reset-external-etcd': () => on(fileOf('cp1 w1', EXTERNAL), { action: 'reset' }),
  backup: () => on(fileOf(HA), { action: 'backup', to: '/backup' }),
  'restore-dedicated': () => on(fileOf(DEDICATED), RESTORE, (site) => backedUp(site, fileOf(DEDICATED, at('1.32.3')))),
  'restore-rebuild': () => planned(backedUp(new Site(), fileOf(HA, CALICO)), fileOf(HA, CALICO), RESTORE),
  'restore-rebuild-dedicated': () => planned(backedUp(new Site(), fileOf(DEDICATED)), fileOf(DEDICATED), RESTORE),
  'restore-rebuild-resumed': () => {
    const restore = { id: 'sum', phase: 'settling', rebuild: true, generation: 1, peers: [{ name: 'cp1' }], lost: [] };
    return on(fileOf('cp1 w1 w2'), RESTORE, (site) =>
      backedUp(site, fileOf('cp1 w1 w2')).alter('cp1', { restore, generation: 1 }).wipe('w2'),
    );
  },
  'recover-balanced': () => recover(fileOf(DEDICATED, BALANCED), 'e1', ['e2', 'e3']),
};
