import { isNode, type Host, type Settings } from '../../cluster/settings.js';
import { file, type ManagedFile } from '../component.js';
import { calicoRecordOf } from './release.js';
import { TYPHA_PORT } from './typha.js';

/** BGP, VXLAN and the protocol IP-in-IP are all open, so that a change of encapsulation needs no host. */
export function calicoOpenings(settings: Settings): string[] {
  const { felix = {}, typhaReplicas } = calicoRecordOf(settings).options;
  const udp = (option: string, usual: number): string => `${Number(felix[option] ?? usual)}/udp`;
  return [
    ...['179/tcp', udp('vxlanPort', 4789), '4'],
    ...(typhaReplicas ? [`${TYPHA_PORT}/tcp`] : []),
    ...(felix.wireguardEnabled ? [udp('wireguardListeningPort', 51820)] : []),
    ...(felix.wireguardEnabledV6 ? [udp('wireguardListeningPortV6', 51821)] : []),
  ];
}

const INTERFACES = ['cali*', 'tunl*', 'vxlan.calico', 'vxlan-v6.calico', 'wireguard.cali', 'wg-v6.cali'];

/** NetworkManager would take over Calico's interfaces and drop their routes. */
export function calicoHostFiles(host: Host, settings: Settings, unit: string): ManagedFile[] {
  if (!isNode(host) || settings.network.plugin !== 'calico') return [];
  // A section of our own, because unmanaged-devices would replace the administrator's list.
  const devices = INTERFACES.map((name) => `interface-name:${name}`).join(';');
  const content = `[device-kubewright-calico]\nmatch-device=${devices}\nmanaged=0\n`;
  return [file('/etc/NetworkManager/conf.d/kubewright-calico.conf', content, unit)];
}
