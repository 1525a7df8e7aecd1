import type { PinnedFile } from '../../../artifacts/catalog.js';
import { Failure } from '../../../base/errors.js';
import { isNode, type Settings } from '../../../cluster/settings.js';
import { CALICO_MANIFESTS, compareVersions, minorOf, releaseOf } from '../../../cluster/versions.js';
import { RECORD_FORMAT } from '../../../observe/records.js';
import type { CalicoRecord } from './observe.js';
import { typhaReplicasFor } from './typha.js';

/** From this minor version on, one image holds every program but the node's. */
const ONE_IMAGE_MINOR = 33;

export function suggestedCalico(kubernetes: string): string {
  return releaseOf(minorOf(kubernetes)).calico;
}

export function needsBgp({ routeReflectors = [], peers = [] }: Settings['network']['calico'] = {}): boolean {
  return routeReflectors.length + peers.length > 0;
}

/** Calico's settings with every default filled in. */
export function calicoRecordOf({ kubernetes, versions, network, hosts }: Settings): CalicoRecord {
  const { routeReflectors, peers, asNumber, clusterId, typhaReplicas, felix = {}, ...chosen } = network.calico ?? {};
  const replicas = typhaReplicas ?? typhaReplicasFor(hosts.filter(isNode).length);
  return {
    format: RECORD_FORMAT,
    kubernetes: kubernetes.version,
    version: versions.calico ?? suggestedCalico(kubernetes.version),
    pods: network.pods,
    options: {
      ...chosen,
      ...(replicas > 0 && { typhaReplicas: replicas }),
      ...(Object.keys(felix).length > 0 && { felix }),
      encapsulation: chosen.encapsulation ?? (needsBgp(network.calico) ? 'ipip' : 'vxlan'),
      crossSubnet: chosen.crossSubnet ?? false,
      mtu: chosen.mtu ?? 0,
      blockSize: chosen.blockSize ?? 26,
      natOutgoing: chosen.natOutgoing ?? true,
      addressDetection: chosen.addressDetection ?? 'kubernetes-internal-ip',
    },
  };
}

export function runsBgp({ options }: CalicoRecord): boolean {
  return options.encapsulation !== 'vxlan';
}

export function manifestOf({ version, options }: CalicoRecord): PinnedFile {
  const sha256 = options.manifestChecksum ?? CALICO_MANIFESTS[version];
  if (sha256 === undefined) {
    const message = `Kubewright has no checksum for the manifest of Calico ${version}.`;
    throw new Failure({ code: 'calico-version', message, next: 'Set network.calico.manifestChecksum.' });
  }
  const url = `https://github.com/projectcalico/calico/raw/v${version}/manifests/calico.yaml`;
  return { name: 'calico', version, url, sha256 };
}

export function imageOf({ version, options }: CalicoRecord, name: string): string {
  const upstream = compareVersions(version, '3.31.0') < 0 ? 'docker.io/calico' : 'quay.io/calico';
  return `${options.imageRepository ?? upstream}/${name}:v${version}`;
}

function hasOneImage({ version }: CalicoRecord): boolean {
  return minorOf(version) >= ONE_IMAGE_MINOR;
}

export function typhaProgram(record: CalicoRecord): { image: string; args?: string[] } {
  if (hasOneImage(record)) return { image: imageOf(record, 'calico'), args: ['component', 'typha'] };
  return { image: imageOf(record, 'typha') };
}

export function calicoImages(settings: Settings): string[] {
  const record = calicoRecordOf(settings);
  const separate = ['cni', 'node', 'kube-controllers', ...(record.options.typhaReplicas ? ['typha'] : [])];
  return (hasOneImage(record) ? ['calico', 'node'] : separate).map((name) => imageOf(record, name));
}

/** On the way, Calico follows Kubernetes and never passes the target. The file's checksum is for the target alone. */
export function withCalicoOnTheWay(settings: Settings, target: Settings): Settings {
  const [calico, last] = [suggestedCalico(settings.kubernetes.version), calicoRecordOf(target).version];
  if (compareVersions(calico, last) >= 0)
    return { ...settings, network: target.network, versions: { ...settings.versions, calico: last } };
  const network = { ...settings.network, calico: { ...settings.network.calico, manifestChecksum: undefined } };
  return { ...settings, network, versions: { ...settings.versions, calico } };
}
