import { describe, expect, it } from 'vitest';
import { deployExposedPods, expectTraffic, HOSTS, installFirewalld, podAddress } from '../support/firewalld.js';
import { useRig } from '../support/rig.js';

const artifacts = process.env.KUBEWRIGHT_TEST_ARTIFACTS;
const rig = useRig({
  ...{ controlPlanes: 1, workers: 1, kubernetes: ['1.34.3'] },
  ...(artifacts ? { artifacts } : { source: 'upstream' }),
});
const route = async () => rig.on('cp1', `ip route get ${await podAddress(rig, 'w1')}`);

describe('Calico behind firewalld', () => {
  it('passes traffic in VXLAN', async () => {
    for (const key of ['versions', 'network', 'upgrade']) delete rig.spec[key];
    rig.edit({ preflight: { waive: ['SystemVerification'] } });
    await Promise.all(HOSTS.map((host) => installFirewalld(rig, host)));
    for (const host of HOSTS) await rig.on(host, 'systemctl start firewalld');
    await rig.succeed(['apply']);
    await deployExposedPods(rig);
    await expectTraffic(rig);
    expect(await route()).toContain('vxlan.calico');
  });

  it('passes it without encapsulation', async () => {
    rig.edit({ network: { calico: { encapsulation: 'none' } } });
    await rig.succeed(['apply']);
    await expectTraffic(rig);
    expect(await route()).toContain('dev eth0');
  });

  it('passes it after a reload', async () => {
    await rig.on('w1', 'firewall-cmd --reload');
    await expectTraffic(rig);
    await rig.expectConverged();
  });
});
