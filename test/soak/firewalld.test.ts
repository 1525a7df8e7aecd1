import { describe, expect, it } from 'vitest';
import { restartHost } from '../../src/lab/index.js';
import {
  deployExposedPods,
  expectTraffic,
  fromHost,
  HOSTS,
  installFirewalld,
  podAddress,
} from '../support/firewalld.js';
import { eventually, useRig } from '../support/rig.js';

const SETTINGS =
  'for scope in "" --permanent; do firewall-cmd $scope --list-all-zones; firewall-cmd $scope --get-policies; firewall-cmd $scope --get-services; done';

const rig = useRig({ controlPlanes: 1, workers: 1 });
const before: Record<string, string> = {};
describe('hosts with firewalld', () => {
  it('install, with the interface in another zone and the peers in a zone of their own', async () => {
    await Promise.all(HOSTS.map((host) => installFirewalld(rig, host)));
    // The zone "home" also covers the pods' range, and comes before "trusted".
    await rig.on(
      'cp1',
      `set -e; systemctl enable --now firewalld
      firewall-cmd --permanent --zone=internal --add-interface=eth0
      firewall-cmd --permanent --zone=home --add-source=${rig.address('w1')} --add-source=10.244.0.0/15
      firewall-cmd --permanent --zone=internal --add-port=30000-30010/tcp --add-port=2379/tcp
      firewall-cmd --reload
      iptables -A OUTPUT -d 198.51.100.9 -j REJECT
      firewall-cmd --zone=work --add-port=7777/tcp
      firewall-cmd --zone=work --add-masquerade
      firewall-cmd --zone=work --add-rich-rule='rule family=ipv4 source address=198.51.100.9 drop'
      firewall-cmd --zone=work --remove-service=ssh`,
    );
    await rig.on('w1', 'systemctl start firewalld');
    for (const host of HOSTS) before[host] = await rig.on(host, SETTINGS);
    const work = await rig.on('cp1', 'firewall-cmd --zone=work --list-all');
    await rig.on('w1', 'systemctl disable --now firewalld');

    await rig.succeed(['apply']);
    await rig.expectConverged();
    expect(await rig.on('cp1', 'firewall-cmd --zone=work --list-all')).toBe(work);
    expect(await rig.on('cp1', 'firewall-cmd --zone=public --list-services')).toBe(
      'dhcpv6-client kubewright-client ssh',
    );
  });

  it('show a firewalld that was switched on later as drift, and repair it without a restart', async () => {
    await deployExposedPods(rig);
    await rig.on('w1', 'systemctl enable --now firewalld');
    expect(await fromHost(rig, 'cp1', await podAddress(rig, 'w1'), 80)).toBe('closed');
    expect((await rig.plan()).steps).toMatchObject([{ id: 'w1/os', reason: expect.stringContaining('firewalld') }]);
    const processes = await rig.processes('w1');
    await rig.succeed(['apply']);
    expect(await rig.processes('w1')).toBe(processes);
    await expectTraffic(rig);
  });

  it('keep the rules of Services and host ports through a reload of their own', async () => {
    await rig.on(
      'w1',
      'systemctl kill -s STOP kubewright-rules; kill -STOP $(pidof kube-proxy); rm /etc/firewalld/policies/*; echo >>/etc/kubewright/os.env',
    );
    await rig.succeed(['apply']);
    const rules = await rig.on(
      'w1',
      'iptables -t nat -S; kill -CONT $(pidof kube-proxy); systemctl kill -s CONT kubewright-rules',
    );
    expect(rules).toMatch(/--dport 8080 -j DNAT[^]*--dport 30080/);
  });

  it('keep other ports closed', async () => {
    await rig.on('w1', 'systemd-run -q systemd-socket-activate -l 9999 true');
    await eventually(() => fromHost(rig, 'w1', '127.0.0.1', 9999)).toBe('open');
    expect(await fromHost(rig, 'cp1', rig.address('w1'), 9999)).toBe('closed');
  });

  it('pass traffic after a reload and a reboot', async () => {
    await rig.on('w1', 'firewall-cmd --reload');
    await expectTraffic(rig);
    await eventually(() => rig.on('w1', 'iptables -t nat -S')).toMatch(/KUBEWRIGHT-POSTROUTING .*MASQUERADE/);
    await restartHost(rig.lab.directory, 'w1');
    await eventually(() => rig.on('w1', 'systemctl is-active kubewright-os || true')).toBe('active');
    await expectTraffic(rig);
    await rig.expectConverged();
  });

  it('get back exactly their settings from a reset, also while firewalld is stopped', async () => {
    for (const host of HOSTS) {
      // This is how the first release opened a port, and how it noted that.
      await rig.on(
        host,
        `for scope in "" --permanent; do firewall-cmd $scope --add-port=10250/tcp; firewall-cmd $scope --add-protocol=4; done
        printf 'port 10250/tcp\\nport 4\\n' >>/var/lib/kubewright/firewall`,
      );
    }
    await rig.on('w1', 'systemctl stop firewalld');
    await rig.succeed(['reset']);
    await rig.on('w1', 'systemctl start firewalld');
    for (const host of HOSTS) expect(await rig.on(host, SETTINGS)).toBe(before[host]);
    await rig.on('cp1', 'iptables -C OUTPUT -d 198.51.100.9 -j REJECT');
  });
});
