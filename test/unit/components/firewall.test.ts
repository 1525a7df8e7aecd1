import { describe, expect, it } from 'vitest';
import { settingsOf } from '../../../src/cluster/settings.js';
import { osComponent } from '../../../src/components/os.js';
import { nodeNeedsOf } from '../../../src/features/index.js';
import { parseProbe } from '../../../src/observe/probe.js';
import { blankFacts, fileOf, hostNamed } from '../planning/site.js';

const RANGES = '10.244.0.0/16 10.96.0.0/12';
const zone = (name, { interfaces = '', sources = '', services = 'ssh' } = {}) =>
  `${name} (active)\n  target: default\n  interfaces: ${interfaces}\n  sources: ${sources}\n  services: ${services}\n  rich rules: \n\trule drop\n\n`;

function firewalldOf(zones, more = {}) {
  const text = zones.join('');
  const policies = 'kubewright-host\n  ingress-zones: ANY\nkubewright-pods\n  ingress-zones: ANY\n';
  const report = Object.entries({ default: 'public\n', zones: text, permanent: text, policies, ...more });
  return parseProbe(report.map(([name, value]) => `firewalld-${name}\0${value}\0`).join(''), 0).firewalld;
}

function osOf(facts, edit = {}) {
  const settings = settingsOf({ spec: fileOf('cp1 w1', edit), defaults: {} });
  const machine = (name) => ({
    ...hostNamed(name),
    nodeAddresses: [hostNamed(name).address],
    facts: blankFacts(name),
    needs: nodeNeedsOf(settings),
  });
  const { files, units } = osComponent({ ...machine('cp1'), facts: { ...blankFacts('cp1'), ...facts } }, settings, [
    machine('w1'),
  ]);
  const environment = files.find(({ path }) => path.endsWith('os.env')).content;
  return { files, environment, zones: /^FIREWALL_ZONES='?([^'\n]*)/m.exec(environment)?.[1], drift: units[0].stale };
}

describe('the zones that are opened', () => {
  it.each([
    ['an interface in no zone', [zone('internal', { interfaces: 'eth1' })], '@default'],
    ['an interface in another zone', [zone('internal', { interfaces: 'eth1 eth0' })], 'internal'],
    ['a pattern of interfaces', [zone('internal', { interfaces: 'eth+' })], 'internal'],
    ['a range of peers', [zone('work', { sources: '198.18.2.0/24' })], '@default work'],
    ['a peer’s address', [zone('work', { sources: '2001:db8::/64 198.18.2.2' })], '@default work'],
    ['a netmask', [zone('work', { sources: '198.18.2.0/255.255.255.0' })], '@default work'],
    ['an IP set', [zone('work', { sources: 'ipset:nodes' })], '@default work'],
    ['strangers', [zone('work', { sources: '198.19.0.0/16 198.18.2.3 02:00:00:00:00:01 ipset:other' })], '@default'],
  ])('follow %s', (_what, zones, expected) => {
    const firewalld = firewalldOf([zone('public'), ...zones], { 'ipset:nodes': '198.18.2.1-198.18.2.9\n' });
    expect(osOf({ firewalld }).zones).toBe(expected);
  });

  it('stay as they are while firewalld is stopped', () => {
    const { environment } = osOf({ firewalld: firewalldOf([zone('public'), zone('dmz', { interfaces: 'eth0' })]) });
    const installed = { ...blankFacts('cp1').installed, files: { '/etc/kubewright/os.env': { content: environment } } };
    expect(osOf({ installed }).environment).toBe(environment);
  });
});

describe('drift in firewalld', () => {
  const open = [zone('public', { services: 'kubewright ssh' }), zone('trusted', { sources: RANGES })];
  const blank = [zone('public'), zone('trusted')];

  it('is none when all is open, when it is off, or when it is to be kept', () => {
    expect(osOf({ firewalld: firewalldOf(open) }).drift).toBeUndefined();
    expect(osOf({ firewalld: { ...firewalldOf(open), policies: undefined } }).drift).toBeUndefined();
    expect(osOf({}).drift).toBeUndefined();
    expect(osOf({ firewalld: firewalldOf(blank) }, { os: { firewalld: 'keep' } }).drift).toBeUndefined();
  });

  it.each([
    [{ zones: blank.join('') }, /ports in the zone public or the cluster's ranges/],
    [{ permanent: blank.join('') }, /ports in the zone public/],
    [{ policies: 'allow-host-ipv6\n' }, /traffic to pods/],
  ])('is seen in %j', (report, reason) => {
    expect(osOf({ firewalld: firewalldOf(open, report) }).drift).toMatch(reason);
  });
});

it('turns swap off before each start of the kubelet, with a file that restarts nothing', () => {
  const guard = (edit) => osOf({}, edit).files.find(({ path }) => path.includes('kubelet.service.d/'));
  expect(guard()).toMatchObject({ affects: undefined, content: expect.stringMatching(/^ExecStartPre=-.* swap$/m) });
  expect(guard({ os: { swap: 'keep' } })).toBeUndefined();
});
