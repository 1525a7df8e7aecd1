import { isIP } from 'node:net';
import { canonical } from '../addresses.js';
import { hasRole, type Host, type Settings } from '../settings.js';
import type { Finding } from './finding.js';

/** Two hosts with equal routes are one machine. */
function routeTo(host: Host, settings: Settings): string {
  const { local, port = 22, bastion, configFile, options = {} } = { ...settings.ssh, ...host.ssh };
  const jump = typeof bastion === 'object' ? [bastion.address, bastion.port] : bastion;
  return local ? 'local' : JSON.stringify([host.address, port, jump, configFile, options]);
}

function* checkNames(hosts: Host[]): Generator<Finding> {
  const owners = new Map<string, Host>();
  for (const [index, host] of hosts.entries()) {
    for (const [position, name] of [host.name, ...(host.aliases ?? [])].map(canonical).entries()) {
      const owner = owners.get(name) ?? host;
      owners.set(name, owner);
      if (owner === host) continue;
      yield {
        code: 'duplicate-name',
        message: `Two hosts are called ${name}, at ${owner.address} and ${host.address}.`,
        host: host.name,
        path: position === 0 ? ['hosts', index, 'name'] : ['hosts', index, 'aliases', position - 1],
        next: 'Give each host its own name; letter case makes no difference.',
      };
    }
  }
}

/** Text that passes for a host name but was meant as an address: `10.0.0.010`, `10.0.0.256`, `10.0.0.x`. */
function* checkSpelling(hosts: Host[]): Generator<Finding> {
  for (const [index, { name, address }] of hosts.entries()) {
    if (!/^(\d+|x+)(\.(\d+|x+)){2,}$/.test(address) || isIP(address) !== 0) continue;
    const message = `The address of ${name}, ${address}, is not an IP address.`;
    const next = 'Give four numbers up to 255, without leading zeros.';
    yield { code: 'invalid-value', message, host: name, path: ['hosts', index, 'address'], next };
  }
}

/** The kubelet refuses these as a node's address, though every host owns its loopback address. */
function* checkLoopback(hosts: Host[]): Generator<Finding> {
  for (const [index, host] of hosts.entries()) {
    for (const key of ['nodeAddress', 'nodeAddress6'] as const) {
      const address = canonical(host[key] ?? '');
      if (!/^(127\.|0\.0\.0\.0$|::1?$)/.test(address)) continue;
      const message = `The node address of ${host.name}, ${address}, cannot be reached by pods or other nodes.`;
      const next = "Give an address of the host's network interface, or leave it out.";
      yield { code: 'invalid-value', message, host: host.name, path: ['hosts', index, key], next };
    }
  }
}

function* checkAddresses(settings: Settings): Generator<Finding> {
  const owners = new Map<string, Host>();
  const sharing = new Map<string, number>();
  for (const { address } of settings.hosts) sharing.set(address, (sharing.get(address) ?? 0) + 1);
  for (const [index, host] of settings.hosts.entries()) {
    // An address that several hosts share is a forwarder's, and the node address is found on the host.
    const implied = settings.network.nodeAddressFrom === 'ssh' && sharing.get(host.address) === 1;
    const claims = [
      { key: 'address', address: host.address, claim: routeTo(host, settings) },
      { key: 'nodeAddress', address: host.nodeAddress ?? (implied ? host.address : undefined) },
      { key: 'nodeAddress6', address: host.nodeAddress6 },
    ];
    for (const { key, address, claim } of claims) {
      if (address === undefined) continue;
      const owner = owners.get(claim ?? canonical(address)) ?? host;
      owners.set(claim ?? canonical(address), owner);
      if (owner === host || owner.name === host.name) continue;
      const shared = claim === 'local' ? 'are both the local machine' : `have the same address, ${address}`;
      const message = `${owner.name} and ${host.name} ${shared}.`;
      const next = 'Correct the address, or list the machine once with all its roles.';
      yield { code: 'duplicate-address', message, host: host.name, path: ['hosts', index, key], next };
      break;
    }
  }
}

export function* checkHosts(settings: Settings): Generator<Finding> {
  const { hosts } = settings;
  yield* checkNames(hosts);
  yield* checkSpelling(hosts);
  yield* checkLoopback(hosts);
  yield* checkAddresses(settings);
  if (hosts.length > 0 && !hosts.some((host) => hasRole(host, 'control-plane'))) {
    const next = 'Give one or three hosts the role control-plane.';
    yield { code: 'no-control-plane', message: 'No host is a control plane.', path: ['hosts'], next };
  }
}
