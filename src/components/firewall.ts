import ipaddr from 'ipaddr.js';
import { hostAsset, sh } from '../base/shell.js';
import { contains, isRange, isV6 } from '../cluster/addresses.js';
import { CONFIG } from '../cluster/layout.js';
import { installsPodNetwork, isNode, type Settings } from '../cluster/settings.js';
import type { Firewalld, Zone } from '../observe/firewall.js';
import { file, type Component } from './component.js';
import type { Machine } from './machine.js';
import { daemon } from './systemd.js';

/** These names are also in firewalld.sh. */
const DEFAULT_ZONE = '@default';
const SERVICE = 'kubewright';
const CLIENT_SERVICE = 'kubewright-client';
const POLICIES = ['kubewright-pods', 'kubewright-host'];

const RULES_UNIT = 'kubewright-rules.service';
const RULES_SCRIPT = `${CONFIG}/rules.sh`;

function holds(source: string, address: string): boolean {
  if (isRange(source)) return contains(source, address);
  if (isV6(source) !== isV6(address)) return false;
  const [first = '', last = first] = source.split('-');
  const [network = '', mask = ''] = source.split('/');
  if (ipaddr.IPv4.isValidFourPartDecimal(mask)) {
    return holds(`${network}/${ipaddr.IPv4.parse(mask).prefixLengthFromSubnetMask() ?? 32}`, address);
  }
  if (!ipaddr.isValid(first) || !ipaddr.isValid(last)) return false;
  const bytes = (text: string): Buffer => Buffer.from(ipaddr.parse(text).toByteArray());
  return bytes(first).compare(bytes(address)) <= 0 && bytes(address).compare(bytes(last)) <= 0;
}

function binds({ interfaces }: Zone, device: string): boolean {
  return interfaces.some((name) => (name.endsWith('+') ? device.startsWith(name.slice(0, -1)) : name === device));
}

/** The zones that the other hosts' packets arrive in: by the interface of a node address, or by their source. */
function clusterZones(machine: Machine, { zones, defaultZone }: Firewalld, peers: readonly Machine[]): string[] {
  const byInterface = machine.facts.interfaces
    .filter(({ address }) => machine.nodeAddresses.includes(address))
    .map(({ name: device }) => zones.find((zone) => binds(zone, device))?.name ?? defaultZone);
  const addresses = [machine, ...peers].flatMap(({ nodeAddresses }) => nodeAddresses);
  const bySource = zones
    .filter(({ sources }) => sources.some((source) => addresses.some((address) => holds(source, address))))
    .map(({ name }) => name);
  return [...new Set([...byInterface, ...bySource])].sort();
}

function driftOf(firewalld: Firewalld, services: [zone: string, service: string][], ranges: string[]): string[] {
  const { zones, permanentZones, policies } = firewalld;
  const lacking = [zones, permanentZones].flatMap((scope) => [
    ...services
      .filter(([zone, service]) => scope.find(({ name }) => name === zone)?.services.includes(service) === false)
      .map(([zone]) => `the cluster's ports in the zone ${zone}`),
    ...(ranges.every((range) => scope.some(({ sources }) => sources.includes(range))) ? [] : ["the cluster's ranges"]),
  ]);
  if (policies && !POLICIES.every((name) => policies.includes(name))) lacking.push('traffic to pods');
  return lacking.length > 0 ? [`firewalld does not allow ${[...new Set(lacking)].join(' or ')}`] : [];
}

interface Needs {
  openings: string[];
  /** Those of the openings that the cluster's users need too. */
  clients: string[];
  peers: readonly Machine[];
  /** os.env as the host has it. */
  before: string;
}

/** The lines of os.env for firewalld.sh, and why it must run again. */
export function firewallOf(
  machine: Machine,
  settings: Settings,
  { openings, clients, peers, before }: Needs,
): { environment: string[]; drift: string[] } {
  if (settings.os.firewalld !== 'open') return { environment: ["FIREWALL_PORTS=''"], drift: [] };
  const { firewalld } = machine.facts;
  const ranges = isNode(machine) ? [...settings.network.pods, ...settings.network.services] : [];
  const environment = [
    sh`FIREWALL_PORTS=${openings.join(' ')}`,
    sh`FIREWALL_CLIENT_PORTS=${clients.join(' ')}`,
    sh`FIREWALL_RANGES=${ranges.join(' ')}`,
  ];
  if (!firewalld) {
    // A firewalld that is stopped for now keeps its zones.
    const zones = /^FIREWALL_ZONES=.*/m.exec(before)?.[0] ?? sh`FIREWALL_ZONES=${DEFAULT_ZONE}`;
    return { environment: [...environment, zones], drift: [] };
  }
  const { defaultZone } = firewalld;
  const zones = clusterZones(machine, firewalld, peers);
  const services = zones.map((zone): [string, string] => [zone, SERVICE]);
  if (clients.length > 0 && !zones.includes(defaultZone)) services.push([defaultZone, CLIENT_SERVICE]);
  const named = zones.map((zone) => (zone === defaultZone ? DEFAULT_ZONE : zone));
  return {
    environment: [...environment, sh`FIREWALL_ZONES=${named.join(' ')}`],
    drift: driftOf(firewalld, services, ranges),
  };
}

/** The service that puts back the iptables rules which firewalld drops. Once it is there it stays, until a reset. */
export function rulesKeeperOf(machine: Machine, settings: Settings): Pick<Component, 'files' | 'units'> {
  const { firewalld, installed } = machine.facts;
  const isNeeded =
    firewalld !== undefined && settings.os.firewalld === 'open' && isNode(machine) && installsPodNetwork(settings);
  if (!isNeeded && !(RULES_UNIT in installed.units)) return { files: [], units: [] };
  return {
    files: [
      { ...file(RULES_SCRIPT, hostAsset('rules.sh'), RULES_UNIT), why: 'it brings back rules that firewalld drops' },
      daemon(RULES_UNIT, 'Rules of pods that firewalld drops', [], { ExecStart: `/bin/bash ${RULES_SCRIPT}` }),
    ],
    units: [{ name: RULES_UNIT, running: true, harmless: true }],
  };
}
