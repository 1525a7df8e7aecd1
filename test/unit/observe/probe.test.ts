import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { parseProbe } from '../../../src/observe/probe.js';

const factsOf = (...pairs) => parseProbe(pairs.map(([name, value]) => `${name}\0${value}\0`).join(''), 0);
const lines = (...list) => `${list.join('\n')}\n`;

describe('the probe’s report', () => {
  it('describes the machine', () => {
    const facts = factsOf(
      ['os', lines('VERSION_ID="9.4"', 'ID_LIKE="rhel centos"', 'ID=rocky', 'PRETTY_NAME="Rocky Linux 9.4"')],
      ['memory', lines('MemTotal:        4096000 kB', 'MemFree:          100000 kB')],
      ['status', lines('CapPrm:\t0000000000000000', 'CapEff:\t000001ffffffffff')],
      ['swaps', lines('Filename Type Size Used Priority', '/dev/dm-1 partition 2097148 0 -2')],
      ['selinux', '1'],
      ['arch', 'aarch64\n'],
      ['cpus', '8\n'],
      ['free', lines('Avail', '20971520', '  921999')],
      ['cgroup2', '1'],
      ['command', 'ip'],
      ['command', 'dnf'],
    );
    expect(facts).toMatchObject({
      os: { id: 'rocky', like: ['rhel', 'centos'], version: '9.4', name: 'Rocky Linux 9.4' },
      ...{ arch: 'arm64', cpus: 8, memoryMb: 4000, freeMb: { data: 20480, programs: 900 } },
      ...{ swapOn: true, selinuxEnforcing: true, cgroupV2: true, hasResourceCapability: true, systemd: false },
      commands: ['ip', 'dnf'],
    });
  });

  it('gives global addresses, the default one, ports and name servers', () => {
    const facts = factsOf(
      [
        'addresses',
        lines(
          '1: lo    inet 127.0.0.1/8 scope host lo\\       valid_lft forever',
          '2: ens3    inet 198.18.0.2/24 metric 100 brd 198.18.0.255 scope global dynamic ens3\\       valid_lft 80sec',
          '2: ens3    inet6 2001:db8::2/64 scope global \\       valid_lft forever',
          '2: ens3    inet6 fe80::1/64 scope link \\       valid_lft forever',
          '3: tun0    inet 198.19.0.1 peer 198.19.0.2/32 scope global tun0\\       valid_lft forever',
        ),
      ],
      ['routes', lines('default via 198.18.0.1 dev ens3 onlink', 'default dev tun0 src 198.19.0.1 metric 900')],
      [
        'listening',
        lines(
          'LISTEN 0      4096   127.0.0.53%lo:53   0.0.0.0:*    users:(("systemd-resolve",pid=5,fd=14))',
          'LISTEN 0      64           0.0.0.0:2049 0.0.0.0:*',
          'LISTEN 0      4096            [::]:6443    [::]:*    users:(("nginx",pid=9,fd=3))',
        ),
      ],
      ['resolver', lines('# nameserver 198.19.0.9', 'nameserver 127.0.0.53', 'search example.test')],
    );
    expect(facts.interfaces.map(({ range }) => range)).toEqual(['198.18.0.2/24', '2001:db8::2/64', '198.19.0.1/32']);
    expect(facts.listening).toEqual({ 53: 'systemd-resolve', 2049: 'another program', 6443: 'nginx' });
    expect(facts).toMatchObject({ defaultAddress: '198.18.0.2', nameservers: ['127.0.0.53'] });
  });

  it('gives what is installed, with only the digest of a secret', () => {
    const unit = (id, active, sub) =>
      lines(`Id=${id}`, `ActiveState=${active}`, `SubState=${sub}`, 'UnitFileState=enabled');
    const { installed } = factsOf(
      ['component:thing', lines('unit a.service', 'file /etc/a', 'file /etc/key', 'link /bin/a /opt/kubewright/a-1/a')],
      ['pending:thing', 'written'],
      ['pending:thing', 'restarted'],
      ['link:/bin/a', '/opt/kubewright/a-1/a'],
      ['mode:/etc/a', '644'],
      ['file:/etc/a', ' é\n\n'],
      ['mode:/etc/key', '600'],
      ['digest:/etc/key', `${'f'.repeat(64)}  /etc/key\n`],
      ['units', [unit('a.service', 'active', 'running'), unit('b.service', 'activating', 'auto-restart')].join('\n')],
    );
    expect(installed).toMatchObject({
      components: { thing: { paths: ['/etc/a', '/etc/key', '/bin/a'], units: ['a.service'], pending: 'restarted' } },
      files: {
        '/etc/a': { mode: 0o644, content: ' é\n\n', digest: createHash('sha256').update(' é\n\n').digest('hex') },
        '/etc/key': { mode: 0o600, content: undefined, digest: 'f'.repeat(64) },
      },
      links: { '/bin/a': '/opt/kubewright/a-1/a' },
      units: { 'a.service': { active: true, enabled: true }, 'b.service': { active: false, enabled: true } },
    });
  });

  it('of a bare host claims nothing', () => {
    expect(factsOf(['routes', ''], ['swaps', 'Filename Type Size\n'])).toMatchObject({
      ...{ record: undefined, membership: 'none', defaultAddress: undefined, lockHolder: undefined },
      ...{ swapOn: false, etcdData: false, foreign: { runtime: [], cluster: [] } },
    });
  });

  it('with a damaged record is not taken for that of a blank host', () => {
    expect(() => factsOf(['record', ''])).toThrow(/damaged/);
  });
});
