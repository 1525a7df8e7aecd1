import { hostAsset, sh } from '../../../base/shell.js';
import { CONFIG } from '../../../cluster/layout.js';
import type { Settings } from '../../../cluster/settings.js';
import { file, type Component } from '../../../components/component.js';
import { apiEndpoint, type Machine } from '../../../components/machine.js';
import { OS_UNIT } from '../../../components/os.js';
import { daemon } from '../../../components/systemd.js';
import { cniPluginsComponent } from '../cni-plugins.js';

export const BRIDGE_UNIT = 'kubewright-bridge.service';
const SCRIPT = `${CONFIG}/bridge.sh`;
const CNI_PLUGINS = ['bridge', 'host-local', 'loopback', 'portmap'];

/** The CNI plugins, and the service that follows the nodes' pod ranges. */
export function bridgeComponent(machine: Machine, settings: Settings, joined: boolean): Component {
  const { pods } = settings.network;
  const environment = [
    sh`NODE_NAME=${machine.name}\n`,
    sh`NODE_ADDRESS=${machine.nodeAddresses[0]}\n`,
    sh`POD_RANGES=${pods.join(' ')}\n`,
    sh`SERVER=${`https://${apiEndpoint(settings.kubernetes)}`}\n`,
  ];
  return {
    ...cniPluginsComponent(machine, settings, CNI_PLUGINS),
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
