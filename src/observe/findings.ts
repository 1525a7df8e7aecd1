import { isIPv4 } from 'node:net';
import { parse } from 'yaml';
import { z } from 'zod';
import { contains, firstAddressIn } from '../cluster/addresses.js';
import { API_PORT, ETCD_CLIENT_PORT, ETCD_PEER_PORT, PKI, PROXY_PORT, STATIC_PODS } from '../cluster/layout.js';
import { hasRole, installsPodNetwork, isNode, usesLocalProxy, type Host, type Settings } from '../cluster/settings.js';
import { byCulprit, iptablesBlock, nftBlock, nftChains, type Packet } from '../diagnosis/firewall.js';
import { conflictingRoutes, stoppingRules } from '../diagnosis/routes.js';
import type { Finding } from '../diagnosis/rule.js';
import type { Evidence, Facts } from './facts.js';
import { kubeletPort } from './vitals.js';

const KUBELET_HEALTH_PORT = 10248;
const STATIC_POD_HEALTH_PORTS = [10257, 10259];

/** A host that has answered. */
export interface Examined extends Host {
  facts: Facts;
  nodeAddresses: [string, ...string[]];
}

/** Everything else was signed with these, so only a copy can take the place of one. */
const AUTHORITY = /\/(ca|sa|front-proxy-ca)\.(crt|key|pub)$/;

const podManifest = z.object({ spec: z.object({ containers: z.tuple([z.object({ command: z.array(z.string()) })]) }) });

/** What a node asks of itself: the health of the kubelet and the static pods, and the API through its proxy. */
function localPacketsOf(host: Examined, { kubernetes }: Settings): Packet[] {
  if (!isNode(host)) return [];
  const ports = [
    KUBELET_HEALTH_PORT,
    ...(usesLocalProxy(kubernetes) ? [PROXY_PORT] : []),
    ...(hasRole(host, 'control-plane') ? STATIC_POD_HEALTH_PORTS : []),
  ];
  return ports.map((port) => ({
    ...{ chain: 'INPUT', what: `TCP port ${port} on loopback`, port, interfaces: ['lo'] },
    ...{ source: '127.0.0.1', destination: '127.0.0.1' },
  }));
}

function packetsOf(host: Examined, settings: Settings, controlPlanes: Examined[]): Packet[] {
  const { facts, nodeAddresses } = host;
  const [own] = nodeAddresses;
  const peer = controlPlanes.find(({ name }) => name !== host.name)?.nodeAddresses[0];
  const interfaces = facts.interfaces.filter(({ address }) => address === own).map(({ name }) => name);
  const pods = settings.network.pods.find((range) => isIPv4(range.split('/')[0] ?? ''));
  const isControlPlane = hasRole(host, 'control-plane');
  const holdsEtcd = settings.etcd.mode === 'stacked' ? isControlPlane : hasRole(host, 'etcd');
  const ports = [
    ...(isNode(host) ? [kubeletPort(settings)] : []),
    ...(holdsEtcd ? [ETCD_CLIENT_PORT, ETCD_PEER_PORT] : []),
  ];
  const client = peer ?? settings.hosts.find(({ name, address }) => name !== host.name && isIPv4(address))?.address;
  const subnet = facts.interfaces.find(({ address }) => address === own)?.range;
  const rangeOf = (other: string): string => (subnet !== undefined && contains(subnet, other) ? subnet : other);
  const served = [...ports, ...(isControlPlane ? [API_PORT] : [])];
  const incoming = (source: string, port: number): Packet => ({
    ...{ chain: 'INPUT', what: `TCP port ${port}`, source, destination: own, port, interfaces },
    opening: { range: rangeOf(source), ports: served },
  });
  const packets = peer === undefined ? [] : ports.map((port) => incoming(peer, port));
  if (isControlPlane && client !== undefined) packets.push(incoming(client, API_PORT));
  if (!isControlPlane && isNode(host) && peer !== undefined && usesLocalProxy(settings.kubernetes)) {
    const what = 'connections to the API';
    packets.push({
      chain: 'OUTPUT',
      what,
      source: own,
      destination: peer,
      port: API_PORT,
      interfaces,
      opening: { range: rangeOf(peer), ports: [API_PORT] },
    });
  }
  packets.push(...localPacketsOf(host, settings));
  if (isNode(host) && pods !== undefined)
    packets.push({ chain: 'FORWARD', what: 'traffic between pods', source: pods, destination: pods, interfaces });
  return isIPv4(own) ? packets : [];
}

function firewallFindings(host: Examined, evidence: Evidence, settings: Settings, peers: Examined[]): Finding[] {
  const { firewalld, ufw, membership } = host.facts;
  const chains = nftChains(evidence.nftables);
  // Preflight reads these two firewalls in their own terms, and the bridge network puts its rules first.
  const usesIptables = ({ chain }: Packet): boolean =>
    !firewalld &&
    ufw === undefined &&
    (chain !== 'FORWARD' || membership === 'joined' || settings.network.plugin !== 'bridge');
  const found = packetsOf(host, settings, peers).flatMap(
    (packet) =>
      (usesIptables(packet) ? iptablesBlock(evidence.iptables, packet) : undefined) ??
      iptablesBlock(evidence.legacyIptables ?? [], packet, 'iptables-legacy') ??
      nftBlock(chains, packet) ??
      [],
  );
  return byCulprit(found);
}

/** Only the names of flags are told, since a value may be a secret. */
function stalePods({ manifests, installed }: Facts, { processes }: Evidence): Finding[] {
  if (installed.components['control-plane']?.pending) return [];
  return STATIC_PODS.flatMap((pod) => {
    const [running, manifest] = [processes[pod], manifests[pod]];
    if (!running?.length || !manifest || manifest.actual !== manifest.generated) return [];
    const command = podManifest.safeParse(parse(manifest.generated)).data?.spec.containers[0].command ?? running;
    const [wanted, actual] = [command.slice(1).map((word) => word.replaceAll('$$', '$')), running.slice(1)];
    const differing = [...wanted, ...actual].filter((word) => wanted.includes(word) !== actual.includes(word));
    const flags = [...new Set(differing.map((word) => word.split('=')[0] ?? ''))].filter((word) => /^--/.test(word));
    return flags.length > 0 ? { kind: 'stale-pod', details: [pod, flags.join(', ')] } : [];
  });
}

function lostFiles({ installed: { components, files, links }, storedPrograms }: Facts): Finding[] {
  const settled = Object.values(components).filter(({ pending }) => !pending);
  return settled
    .flatMap(({ paths }) => paths)
    .filter((path) => !(path in files) && !storedPrograms.includes(links[path] ?? ''))
    .map((path) => ({ kind: path.includes('/bin/') ? 'program-damaged' : 'file-missing', details: [path] }));
}

/** Kubewright asks for the name `kubernetes`, nodes for the host's address, and pods for the first Service address. */
function unfitCertificates({ facts, nodeAddresses: [own] }: Examined): Finding[] {
  const [range] = facts.controlPlane?.network.services ?? [];
  const { path, names } = facts.certificates.find((each) => each.path === `${PKI}/apiserver.crt`) ?? {};
  if (range === undefined || path === undefined || !names) return [];
  const lacking = ['kubernetes', own, firstAddressIn(range)].filter((name) => !names.includes(name));
  return lacking.length > 0 ? [{ kind: 'certificate-unfit', details: [path, lacking.join(', ')] }] : [];
}

/** What is wrong on a host. `controlPlanes` are those whose connections it must take. */
export function hostFindings(host: Examined, settings: Settings, controlPlanes: Examined[]): Finding[] {
  const { facts } = host;
  const { evidence } = facts;
  if (!evidence) return [];
  const { pods } = settings.network;
  // The routes of someone else's pod network cannot be told from leftovers.
  const routes = isNode(host) && installsPodNetwork(settings) ? conflictingRoutes(evidence.routes, pods) : [];
  return [
    ...evidence.findings.map((finding) =>
      finding.kind === 'credential-missing' && AUTHORITY.test(finding.details[0] ?? '')
        ? { ...finding, kind: 'authority-missing' }
        : finding,
    ),
    ...facts.driftedSysctls.map((key) => ({ kind: 'sysctl-drift', details: [key] })),
    ...lostFiles(facts),
    ...unfitCertificates(host),
    ...stalePods(facts, evidence),
    ...firewallFindings(host, evidence, settings, controlPlanes),
    ...routes,
    ...(isNode(host) ? stoppingRules(evidence.routingRules, pods) : []),
  ].map((finding) => ({ ...finding, host: host.name }));
}
