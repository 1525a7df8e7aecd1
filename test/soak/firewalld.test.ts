import { describe, expect, it } from 'vitest';
import { restartHost } from '../../src/lab/index.js';
import { eventually, useRig } from '../support/rig.js';

const HOSTS = ['cp1', 'w1'];
const INSTALL = 'apt-get update -q && apt-get install -qy firewalld';
const SETTINGS =
  'for scope in "" --permanent; do firewall-cmd $scope --list-all-zones; firewall-cmd $scope --get-policies; firewall-cmd $scope --get-services; done';

const rig = useRig({ controlPlanes: 1, workers: 1 });
const before: Record<string, string> = {};
const other = (host: string) => HOSTS.find((name) => name !== host)!;
const podAddress = (host: string) => rig.kubectl(`get pod web-${host} -o 'jsonpath={.status.podIP}'`);
const fromHost = (host: string, address: string, port: number) =>
  rig.on(host, `timeout 3 bash -c 'exec 3<>/dev/tcp/${address}/${port}' 2>/dev/null && echo open || echo closed`);
const fromOutside = (host: string, port: number) =>
  fetch(`http://${rig.address(host)}:${port}`, { signal: AbortSignal.timeout(3000) }).then(
    (response) => response.text(),
    String,
  );

async function expectTraffic() {
  for (const host of HOSTS) {
    const fromPod = (target: string) => rig.kubectl(`exec web-${host} -- timeout 3 wget -qO- http://${target} || true`);
    await eventually(async () => fromHost(host, await podAddress(other(host)), 80)).toBe('open');
    await eventually(async () => fromPod(await podAddress(other(host)))).toBe(other(host));
    await eventually(() => fromPod('web.default.svc.cluster.local')).toBe('w1');
    await eventually(() => rig.on(host, 'iptables -t nat -S')).toMatch(/KUBEWRIGHT-POSTROUTING .*MASQUERADE/);
    await eventually(() => fromOutside(host, 30080)).toBe('w1');
    await eventually(() => fromOutside(host, 8080)).toBe(host);
  }
}

describe('hosts with firewalld', () => {
  it('install, with the interface in another zone and the peers in a zone of their own', async () => {
    await Promise.all(HOSTS.map((host) => rig.on(host, INSTALL)));
    // The zone "home" also covers the pods' range, and comes before "trusted".
    await rig.on(
      'cp1',
      `set -e; systemctl enable --now firewalld
      firewall-cmd --permanent --zone=internal --add-interface=eth0
      firewall-cmd --permanent --zone=home --add-source=${rig.address('w1')} --add-source=10.244.0.0/15
      firewall-cmd --permanent --zone=internal --add-port=30000-30010/tcp --add-port=2379/tcp
      firewall-cmd --reload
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

  it('show a firewalld that was switched on later as drift, and mend it without a restart', async () => {
    const pod = (host: string) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: `web-${host}`, labels: { host } },
      spec: {
        nodeName: host,
        terminationGracePeriodSeconds: 0,
        containers: [
          {
            name: 'web',
            image: 'busybox:lab',
            command: ['sh', '-c', `printf ${host} >/tmp/index.html; exec httpd -f -h /tmp`],
            ports: [{ containerPort: 80, hostPort: 8080 }],
          },
        ],
      },
    });
    const spec = { type: 'NodePort', selector: { host: 'w1' }, ports: [{ port: 80, nodePort: 30080 }] };
    await rig.create(...HOSTS.map(pod), { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec });
    await rig.kubectl('wait --for=condition=Ready pod --all --timeout=180s');

    await rig.on('w1', 'systemctl enable --now firewalld');
    expect(await fromHost('cp1', await podAddress('w1'), 80)).toBe('closed');
    expect((await rig.plan()).steps).toMatchObject([{ id: 'w1/os', reason: expect.stringContaining('firewalld') }]);
    const processes = await rig.processes('w1');
    await rig.succeed(['apply']);
    expect(await rig.processes('w1')).toBe(processes);
    await expectTraffic();
  });

  it('keep other ports closed', async () => {
    await rig.on('w1', 'systemd-run -q systemd-socket-activate -l 9999 true');
    await eventually(() => fromHost('w1', '127.0.0.1', 9999)).toBe('open');
    expect(await fromHost('cp1', rig.address('w1'), 9999)).toBe('closed');
  });

  it('pass traffic after a reload and a reboot', async () => {
    await rig.on('w1', 'firewall-cmd --reload');
    await expectTraffic();
    await restartHost(rig.lab.directory, 'w1');
    await eventually(() => rig.on('w1', 'systemctl is-active kubewright-os || true')).toBe('active');
    await expectTraffic();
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
  });
});
