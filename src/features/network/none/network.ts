import { cniPluginsComponent } from '../cni-plugins.js';
import type { PodNetwork } from '../pod-network.js';

/** The user's own network may chain any of them. */
const CNI_PLUGINS =
  'bandwidth bridge dhcp firewall host-device host-local ipvlan loopback macvlan portmap ptp sbr static tuning vlan vrf';

export const none: PodNetwork = {
  agent: {},
  component: (machine, settings) => cniPluginsComponent(machine, settings, CNI_PLUGINS.split(' ')),
};
