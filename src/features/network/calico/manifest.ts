import { fingerprint } from '../../../base/digest.js';
import { Failure } from '../../../base/errors.js';
import { isV6 } from '../../../cluster/addresses.js';
import { ANNOTATIONS } from '../../../cluster/layout.js';
import { objectsIn } from '../../../kube/manifests.js';
import { CNI_PLUGINS } from './host.js';
import type { Container, ManifestObject, Template } from './objects.js';
import type { CalicoRecord } from './observe.js';
import { poolsOf } from './pools.js';
import { imageOf, runsBgp, typhaProgram } from './release.js';
import { connectToTypha, typhaObjects } from './typha.js';

export function unusable(what: string): Failure {
  return new Failure({
    code: 'calico-manifest',
    message: `Calico's manifest cannot be used: ${what}.`,
    next: 'Remove versions.calico and network.calico.manifestChecksum, to use a version that Kubewright knows.',
  });
}

function required<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw unusable(`it has no ${what}`);
  return value;
}

export function parseManifest(text: string): ManifestObject[] {
  return objectsIn(text, 'it', unusable) as ManifestObject[];
}

function containersOf(template: Template | undefined): Container[] {
  return [...(template?.spec.initContainers ?? []), ...(template?.spec.containers ?? [])];
}

function setEnvironment(container: Container, values: Record<string, string>): void {
  const others = (container.env ?? []).filter(({ name }) => !(name in values));
  container.env = [...others, ...Object.entries(values).map(([name, value]) => ({ name, value }))];
}

/** Calico reads the pool variables only when it finds no pool; they agree with the pools that Kubewright makes. */
function nodeEnvironment(record: CalicoRecord): Record<string, string> {
  // Without an IPv4 address BGP has no router id, unless it makes one from the node's name.
  const withoutIpv4 = { IP: 'none', CALICO_IPV4POOL_CIDR: 'none', CALICO_ROUTER_ID: 'hash' };
  const values: Record<string, string> = record.pods.every(isV6) ? withoutIpv4 : {};
  for (const { cidr, blockSize, modes } of poolsOf(record)) {
    const [pool, ip] = isV6(cidr) ? ['CALICO_IPV6POOL', 'IP6'] : ['CALICO_IPV4POOL', 'IP'];
    Object.assign(values, {
      [ip]: 'autodetect',
      [`${ip}_AUTODETECTION_METHOD`]: record.options.addressDetection,
      [`${pool}_CIDR`]: cidr,
      [`${pool}_BLOCK_SIZE`]: String(blockSize),
      [`${pool}_NAT_OUTGOING`]: String(modes.natOutgoing),
      [`${pool}_VXLAN`]: modes.vxlanMode,
      ...(isV6(cidr) ? { FELIX_IPV6SUPPORT: 'true' } : { [`${pool}_IPIP`]: modes.ipipMode }),
    });
  }
  // The manifest sets this variable, which would win over the FelixConfiguration.
  const toHost = record.options.felix?.defaultEndpointToHostAction;
  return typeof toHost === 'string' ? { ...values, FELIX_DEFAULTENDPOINTTOHOSTACTION: toHost } : values;
}

function patchProbes({ livenessProbe, readinessProbe }: Container, bird: 'bird' | 'bird6' | undefined): void {
  for (const exec of [livenessProbe?.exec, readinessProbe?.exec].filter((each) => each !== undefined)) {
    exec.command = exec.command.flatMap((word) => {
      if (!/^--?bird-/.test(word)) return word;
      return bird ? word.replace('bird', bird) : [];
    });
  }
}

/** The CNI configuration is not JSON until Calico has filled in its placeholders. */
function withFamilies(config: string, pods: string[]): string {
  if (!pods.some(isV6)) return config;
  const ipam = required(/"type":\s*"calico-ipam"/.exec(config)?.[0], 'calico-ipam block');
  return config.replace(ipam, `${ipam}, "assign_ipv4": "${String(!pods.every(isV6))}", "assign_ipv6": "true"`);
}

/** The upstream objects with a cluster's settings. Without `probesBgp`, a pod is ready before it has any session. */
export function patchManifest(
  upstream: ManifestObject[],
  record: CalicoRecord,
  probesBgp: boolean = runsBgp(record),
): ManifestObject[] {
  const objects = structuredClone(upstream);
  const find = (kind: string, name: string): ManifestObject | undefined =>
    objects.find((object) => object.kind === kind && object.metadata.name === name);
  const config = required(find('ConfigMap', 'calico-config')?.data, 'ConfigMap calico-config');
  const template = required(find('DaemonSet', 'calico-node')?.spec?.template, 'DaemonSet calico-node');
  required(find('Deployment', 'calico-kube-controllers'), 'Deployment calico-kube-controllers');
  const container = (name: string): Container =>
    required(
      containersOf(template).find((each) => each.name === name),
      `container ${name}`,
    );

  config.calico_backend = runsBgp(record) ? 'bird' : 'vxlan';
  config.veth_mtu = String(record.options.mtu);
  config.cni_network_config = withFamilies(required(config.cni_network_config, 'CNI configuration'), record.pods);
  setEnvironment(container('calico-node'), nodeEnvironment(record));
  patchProbes(container('calico-node'), probesBgp ? (record.pods.every(isV6) ? 'bird6' : 'bird') : undefined);
  // It would overwrite the plugins of versions.cniPlugins with builds of its own.
  setEnvironment(container('install-cni'), { SKIP_CNI_BINARIES: CNI_PLUGINS.join(',') });
  for (const each of objects.flatMap(({ spec }) => containersOf(spec?.template)))
    each.image = imageOf(record, each.image.replace(/^.*\//, '').replace(/[:@].*/, ''));
  if (record.options.typhaReplicas) connectToTypha(template, container('calico-node'));
  // A change to the ConfigMap alone starts no rollout. The mark also tells new pods from old ones.
  const annotations = { ...template.metadata?.annotations, [ANNOTATIONS.inputs]: fingerprint([config, template]) };
  template.metadata = { ...template.metadata, annotations };
  return record.options.typhaReplicas ? [...objects, ...typhaObjects(record, typhaProgram(record))] : objects;
}
