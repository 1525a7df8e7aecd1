import type { Settings } from '../../../cluster/settings.js';
import { isBehind } from '../../../cluster/versions.js';
import { file, type ManagedFile } from '../../../components/component.js';
import type { NodeNeeds } from '../../../components/node-needs.js';
import { OS_UNIT } from '../../../components/os.js';
import { calicoRecordOf, runsBgp } from './release.js';
import { TYPHA_PORT } from './typha.js';

export const CNI_PLUGINS = ['bandwidth', 'host-local', 'loopback', 'portmap'];
/** From this version on, Calico's images are built on a base that needs x86-64-v2. */
const X86_V2_VERSION = '3.31';

/** BGP, VXLAN and the protocol IP-in-IP are all open, so that a change of encapsulation needs no host. */
function openingsOf(settings: Settings): string[] {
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
function networkManagerFile(): ManagedFile {
  // The file has a section of its own, because unmanaged-devices would replace the administrator's list.
  const devices = INTERFACES.map((name) => `interface-name:${name}`).join(';');
  const content = `[device-kubewright-calico]\nmatch-device=${devices}\nmanaged=0\n`;
  return file('/etc/NetworkManager/conf.d/kubewright-calico.conf', content, OS_UNIT);
}

export function calicoNeeds(settings: Settings): Partial<NodeNeeds> {
  const record = calicoRecordOf(settings);
  return {
    openings: openingsOf(settings),
    idleOpenings: [runsBgp(record) ? '4789/udp' : '179/tcp'],
    files: [networkManagerFile()],
    resetPackages: { ipset: 'ipset', ...(record.options.felix?.nftablesMode === 'Enabled' && { nft: 'nftables' }) },
    x86V2For: isBehind(record.version, X86_V2_VERSION) ? undefined : `Calico ${record.version}`,
  };
}
