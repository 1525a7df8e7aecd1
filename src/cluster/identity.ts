import { canonical } from './addresses.js';
import type { HostSpec } from './schema.js';

/** Every name and address by which a host may be referred to. */
export function identitiesOf(host: HostSpec): string[] {
  const all = [host.name, ...(host.aliases ?? []), host.address, host.nodeAddress, host.nodeAddress6];
  return [...new Set(all.filter((value) => value !== undefined).map(canonical))];
}

/** The hosts that a name or address stands for. A name wins; several hosts may share an address behind different ports. */
export function findHosts<T extends HostSpec>(hosts: readonly T[], reference: string): T[] {
  const wanted = canonical(reference);
  const named = hosts.filter((host) => host.name === wanted);
  return named.length > 0 ? named : hosts.filter((host) => identitiesOf(host).includes(wanted));
}
