import { hostAsset, sh } from '../base/shell.js';
import { CONFIG } from '../cluster/layout.js';
import type { Settings } from '../cluster/settings.js';
import { file, type Component } from './component.js';
import { apiEndpoint, artifactFor, type Machine } from './machine.js';
import { OS_UNIT } from './os.js';
import { daemon } from './systemd.js';

const BRIDGE_UNIT = 'kubewright-bridge.service';
const SCRIPT = `${CONFIG}/bridge.sh`;

export const CNI_PLUGINS: Record<Settings['network']['plugin'], string[]> = {
  bridge: ['bridge', 'host-local', 'loopback', 'portmap'],
  calico: ['bandwidth', 'host-local', 'loopback', 'portmap'],
  // The user's own network may chain any of them.
  none: 'bandwidth bridge dhcp firewall host-device host-local ipvlan loopback macvlan portmap ptp sbr static tuning vlan vrf'.split(
    ' ',
  ),
};

/** The CNI plugins and, for the bridge network, the service that follows the nodes' pod ranges. */
export function podNetworkComponent(machine: Machine, settings: Settings, joined: boolean): Component {
  const { plugin, pods } = settings.network;
  const artifact = artifactFor(machine, 'cni-plugins', settings.versions.cniPlugins);
  const programs = CNI_PLUGINS[plugin].map((name) => ({ artifact, file: name, directory: '/opt/cni/bin', copy: true }));
  const base = { name: 'pod-network', title: 'the pod network', programs };
  if (plugin !== 'bridge') return { ...base, files: [], units: [] };
  const environment = [
    sh`NODE_NAME=${machine.name}\n`,
    sh`NODE_ADDRESS=${machine.nodeAddresses[0]}\n`,
    sh`POD_RANGES=${pods.join(' ')}\n`,
    sh`SERVER=${`https://${apiEndpoint(settings.kubernetes)}`}\n`,
  ];
  return {
    ...base,
    files: [
      file(`${CONFIG}/bridge.env`, environment.join(''), BRIDGE_UNIT),
      { ...file(SCRIPT, hostAsset('bridge.sh'), BRIDGE_UNIT), why: 'it puts back routes and rules that go missing' },
      daemon(BRIDGE_UNIT, 'Routes of the bridge pod network', [OS_UNIT], {
        ExecCondition: '/usr/bin/test -f /etc/kubernetes/kubelet.conf',
        ExecStart: `/bin/bash ${SCRIPT}`,
      }),
    ],
    units: [{ name: BRIDGE_UNIT, running: joined, harmless: true }],
  };
}
