import { describe, expect, test } from 'vitest';
import { loadFiles, settingsIn } from '../formats/files.js';

const inventory = (nodes: number, rest = ''): Record<string, string> => ({
  'hosts.ini': `[kube_control_plane]\nn1\n[etcd]\nn1\n[kube_node]\nn[2:${nodes}]\n${rest}`,
});

describe('address space', () => {
  const codes = async (nodes: number, ...set: string[]) =>
    (await loadFiles(inventory(nodes), { set })).problems.map(({ code }) => code);

  test("is counted in Calico's blocks, of which Kubespray's range has 256", async () => {
    expect([await codes(70), await codes(256), await codes(257)]).toEqual([[], [], ['range-size']]);
    expect(await codes(70, 'network.calico.blockSize=24')).toEqual(['range-size']);
  });

  test('is counted in node ranges where the network uses them', async () => {
    expect(await codes(70, 'network.plugin=bridge')).toEqual(['range-size']);
    expect(await codes(70, 'network.plugin=none')).toEqual(['range-size']);
    const own = 'kubernetes.controllerManager.args.allocate-node-cidrs=false';
    expect(await codes(70, 'network.plugin=none', own)).toEqual([]);
  });

  test('node ranges are no longer handed out once they would run out', async () => {
    const flag = async (nodes: number) =>
      settingsIn(await loadFiles(inventory(nodes))).kubernetes.controllerManager?.args?.['allocate-node-cidrs'];
    expect([await flag(64), await flag(65)]).toEqual([undefined, 'false']);
  });
});

test('only a dedicated route reflector is tainted, beside its own taints', async () => {
  const rest = `[calico_rr]\nn1\nn2\nrr1\nrr2 node_taints='["own=yes:NoExecute"]'\n`;
  const { hosts } = settingsIn(await loadFiles(inventory(2, rest)));
  const role = 'node-role.kubernetes.io/calico-rr:NoSchedule';
  expect(Object.fromEntries(hosts.map(({ name, taints }) => [name, taints]))).toEqual({
    rr1: [role],
    rr2: [role, 'own=yes:NoExecute'],
  });
});

test("Kubespray's Felix and Typha variables carry over", async () => {
  const variables = [
    'calico_feature_detect_override="ChecksumOffloadBroken=true"',
    'calico_iptables_backend=NFT',
    'calico_endpoint_to_host_action=DROP',
    'calico_felix_prometheusmetricsenabled=true',
    'calico_vxlan_port=8472',
    'typha_enabled=true',
    'typha_replicas=2',
  ];
  const { network } = settingsIn(await loadFiles(inventory(3, `[all:vars]\n${variables.join('\n')}\n`)));
  expect(network.calico).toEqual({
    typhaReplicas: 2,
    felix: {
      featureDetectOverride: 'ChecksumOffloadBroken=true',
      iptablesBackend: 'NFT',
      defaultEndpointToHostAction: 'Drop',
      prometheusMetricsEnabled: true,
      vxlanPort: 8472,
    },
  });
});
