import { describe, expect, it } from 'vitest';
import { useRig } from '../support/rig.js';
import { deployWeb, expectServiceReachable } from '../support/workloads.js';

const rig = useRig({ controlPlanes: 1, workers: 1, kubernetes: ['1.31.4', '1.32.3', '1.33.4'], containerd: '1.7' });

const dnsImage = () =>
  rig.kubectl("-n kube-system get deployment coredns -o 'jsonpath={.spec.template.spec.containers[0].image}'");
const corefile = () => rig.kubectl("-n kube-system get configmap coredns -o 'jsonpath={.data.Corefile}'");
const runtimes = () => rig.kubectl("get nodes -o 'jsonpath={.items[*].status.nodeInfo.containerRuntimeVersion}'");

/** The lab has one CoreDNS, and kubeadm judges it by its tag alone. */
async function nameDnsImage(name: string) {
  for (const host of ['cp1', 'w1'])
    await rig.on(host, `ctr -n k8s.io images tag registry.k8s.io/coredns/coredns:v1.8.4 ${name}`);
}

describe('component versions', () => {
  it('install, with a gate that the next version removes and one that a later one locks', async () => {
    rig.edit({ kubernetes: { version: '1.31.4', featureGates: { ServerSideApply: true, NFTablesProxyMode: false } } });
    await rig.succeed(['apply']);
    await deployWeb(rig, 'web', 1);
  });

  it("take a CoreDNS newer than kubeadm's, and then another Corefile and another image", async () => {
    await nameDnsImage('registry.k8s.io/coredns/coredns:v1.14.7');
    rig.edit({ versions: { coredns: '1.14.7' } });
    await rig.succeed(['apply']);
    await rig.kubectl('-n kube-system scale deployment coredns --replicas 3');

    await nameDnsImage('registry.k8s.io/coredns:v1.14.7');
    rig.edit({ network: { dns: { corefile: `# Edited\n${await corefile()}\n`, imageRepository: 'registry.k8s.io' } } });
    expect((await rig.succeed(['apply'])).done).toContain('dns');
    expect(await dnsImage()).toBe('registry.k8s.io/coredns:v1.14.7');
    expect(await corefile()).toMatch(/^# Edited/);
    expect(await rig.kubectl("-n kube-system get deployment coredns -o 'jsonpath={.spec.replicas}'")).toBe('3');
    await rig.expectConverged();
  });

  it("refuse to upgrade onto a CoreDNS that cannot read the cluster's Corefile", async () => {
    const good = await corefile();
    const setCorefile = (text: string) =>
      rig.kubectl(
        '-n kube-system patch configmap coredns --patch-file /dev/stdin',
        JSON.stringify({ data: { Corefile: text } }),
      );
    await setCorefile(good.replace('forward .', 'proxy .'));
    const upgrade = [
      'kubernetes.version=1.32.3',
      'kubernetes.featureGates=null',
      'versions.coredns=1.12.1',
      'network.dns.corefile=null',
    ];
    const { exitCode, started, all } = await rig.change(['apply', ...upgrade.flatMap((each) => ['--set', each])]);
    expect([exitCode, started]).toEqual([2, []]);
    expect(all).toContain('no longer has the plugin proxy');
    await setCorefile(good);
  });

  it('move containerd to 2 at the first stage of an upgrade, and drop each gate in time', async () => {
    const { waive } = rig.spec.preflight as { waive: string[] };
    delete (rig.spec.kubernetes as Record<string, unknown>).featureGates;
    rig.edit({
      kubernetes: { version: '1.33.4', featureGates: { NFTablesProxyMode: true } },
      versions: { containerd: '2.1.9' },
      // The lab has no containerd 2.0.
      preflight: { waive: [...waive, 'containerd-path'] },
    });
    const { steps } = await rig.plan();
    expect(steps.find(({ id }) => id === 'w1/update-1.32.3')?.restarts).toContain('containerd');
    await rig.succeed(['apply']);
    expect(await rig.nodes()).toEqual({ cp1: 'Ready v1.33.4', w1: 'Ready v1.33.4' });
    expect(await runtimes()).toMatch(/^containerd:\/\/2\.1\.9\S* containerd:\/\/2\.1\.9/);
    await expectServiceReachable(rig, 'web', 'w1');
    await rig.expectConverged();
  });
});
