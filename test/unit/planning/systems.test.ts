import { describe, expect, it } from 'vitest';
import { at, fileOf, Site } from './site.js';

const system = (id, version, glibc, kernel, like = []) => ({
  os: { id, like, version, name: `${id} ${version}` },
  glibc,
  kernel,
});
const ROCKY_8 = system('rocky', '8.10', '2.28', '4.18.0-553.el8_10.x86_64', ['rhel']);
const CALICO = { network: { plugin: 'calico' } };
const problemsOf = (facts, ...edits) =>
  new Site()
    .alter('cp1', facts)
    .plan(fileOf('cp1', ...edits))
    .problems.map(({ code, message, next }) => `${code}: ${message} ${next}`);

describe('the system of a new host', () => {
  it.each([
    system('debian', '11', '2.31', '5.10.0-30-amd64'),
    system('debian', '', '2.42', '6.17.1'),
    system('ubuntu', '20.04', '2.31', '5.4.0-200-generic'),
    system('rhel', '10.0', '2.39', '6.12.0'),
    system('centos', '9', '2.34', '5.14.0', ['rhel', 'fedora']),
    ROCKY_8,
  ])('may be $os.name', (facts) => {
    expect(problemsOf(facts, at('1.34.3'))).toEqual([]);
  });

  it.each([
    [system('debian', '10', '2.28', '5.10.0'), {}, /^os: .*Use Debian 11/],
    [system('ubuntu', '18.04', '2.27', '5.4.0'), {}, /^os: .*Use Ubuntu 20.04/],
    [system('rhel', '8.2', '2.28', '4.18.0'), at('1.34.3'), /^os: .*Use RHEL 8.3/],
    [system('centos', '7', '2.17', '5.4.0', ['rhel']), {}, /^os: .*as new as RHEL 8.3/],
    [system('debian', '12', '2.36', '4.19.0'), {}, /^kernel: .*5.4 or later/],
    [ROCKY_8, at('1.33.7'), /^kernel: kubeadm 1.33 .*use Kubernetes 1.34/],
    [{ kernel: '5.10.0' }, { kubernetes: { kubeProxy: { mode: 'nftables' } } }, /^kernel: .*5.13.*iptables/],
    [{ lacksX86V2: true }, CALICO, /^cpu-level: .*x86-64-v2/],
  ])('is refused with the nearest that works: %j', (facts, edit, problem) => {
    expect(problemsOf(facts, edit)).toEqual([expect.stringMatching(problem)]);
  });

  it('may have a kernel that kubeadm is told to accept', () => {
    expect(problemsOf(ROCKY_8, at('1.33.7'), { preflight: { waive: ['SystemVerification'] } })).toEqual([]);
  });
});

describe('the firewall of a new host', () => {
  const ufw = (...rules) => ({
    ufw: ['Status: active', 'Default: deny (incoming), allow (outgoing), deny (routed)', ...rules].join('\n'),
  });

  it('is named with the ports that ufw keeps closed', () => {
    const rules = [
      '22/tcp (OpenSSH)   ALLOW IN    Anywhere',
      '6443/udp  ALLOW IN  Anywhere',
      '2379  ALLOW IN  Anywhere',
    ];
    expect(problemsOf(ufw(...rules, '10250/tcp  ALLOW OUT  Anywhere'), CALICO)).toEqual([
      expect.stringMatching(/^firewall: ufw .*: 10250\/tcp, 6443\/tcp, 4789\/udp, 2379-2380\/tcp\./),
    ]);
  });

  it.each([
    [['Anywhere                   ALLOW IN    198.18.0.0/16']],
    [['Anywhere on eth0           ALLOW IN    Anywhere']],
    [['2379:2380,6443/tcp         ALLOW IN    Anywhere', '198.18.0.2 10250          ALLOW IN    Anywhere']],
  ])('passes with the rules %j', (rules) => {
    expect(problemsOf(ufw(...rules))).toEqual([]);
  });

  it('may not reject all destination NAT', () => {
    const firewalld = { defaultZone: 'public', zones: [], permanentZones: [], strictForwardPorts: true };
    expect(problemsOf({ firewalld })).toEqual([expect.stringMatching(/^firewall: .*StrictForwardPorts/)]);
  });
});
