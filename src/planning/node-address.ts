import type { Problem } from '../base/errors.js';
import { canonical, isV6 } from '../cluster/addresses.js';
import { isNode, type Host, type Settings } from '../cluster/settings.js';
import type { Facts } from '../observe/facts.js';

/** The addresses at which the cluster talks to a host, or why there are none. */
export function nodeAddressesOf(host: Host, facts: Facts, { network }: Settings): [string, ...string[]] | Problem {
  const owned = facts.interfaces.map(({ address }) => address);
  const given = [host.nodeAddress, host.nodeAddress6].flatMap((address) =>
    address === undefined ? [] : canonical(address),
  );
  const evidence = [
    `its addresses: ${facts.interfaces.map(({ name, address }) => `${address} (${name})`).join(', ') || 'none'}`,
  ];
  const foreign = given.find((address) => !owned.includes(address));
  if (foreign) {
    return {
      code: 'address-not-owned',
      host: host.name,
      message: `${host.name} has no interface with the node address ${foreign}.`,
      evidence,
      next: 'Set nodeAddress to one of its own addresses.',
    };
  }
  const guesses = [...(network.nodeAddressFrom === 'ssh' ? [host.address] : []), facts.defaultAddress ?? ''].filter(
    (address) => owned.includes(address),
  );
  const preferred = [...given, ...(facts.record?.nodeAddresses ?? []), ...guesses];
  const device = facts.interfaces.find(({ address }) => address === preferred[0])?.name;
  const candidates = [
    ...preferred,
    ...facts.interfaces.filter(({ name }) => name === device).map(({ address }) => address),
  ];
  const families = network.pods.map(isV6).slice(0, isNode(host) ? 2 : 1);
  const [first, ...rest] = families.flatMap((v6) => candidates.find((address) => isV6(address) === v6) ?? []);
  if (first !== undefined && rest.length === families.length - 1) return [first, ...rest];
  const message =
    preferred.length === 0
      ? `The node address of ${host.name} cannot be found: it has no default route${owned.includes(host.address) ? '' : `, and ${host.address} is not one of its addresses`}.`
      : `${host.name} lacks an address in one of the families that network.pods uses.`;
  return {
    code: 'address-unknown',
    host: host.name,
    message,
    evidence,
    next: 'Set nodeAddress, and nodeAddress6 for dual stack.',
  };
}
