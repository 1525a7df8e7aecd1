import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

export interface Endpoint {
  host: string;
  port?: number;
}

export function isRange(value: string): boolean {
  const [address = '', bits = ''] = value.split('/');
  return isIP(address) !== 0 && /^\d+$/.test(bits) && ipaddr.isValidCIDR(value);
}

export function isV6(addressOrRange: string): boolean {
  return addressOrRange.includes(':');
}

/** The one spelling of an IP address; a name comes back in lower case. */
export function canonical(address: string): string {
  // The colon first: Node.js takes milliseconds to compile its pattern for IPv6.
  return isV6(address) && isIP(address) === 6 ? ipaddr.parse(address).toString() : address.toLowerCase();
}

export function contains(range: string, address: string): boolean {
  return isIP(address) !== 0 && isV6(range) === isV6(address) && ipaddr.parse(address).match(ipaddr.parseCIDR(range));
}

export function overlaps(left: string, right: string): boolean {
  const first = (range: string): string => range.slice(0, range.indexOf('/'));
  return contains(left, first(right)) || contains(right, first(left));
}

export function splitEndpoint(value: string): Endpoint | undefined {
  const match = /^(?:\[([0-9a-f:.]+)\]|([a-z0-9][a-z0-9.-]*))(?::(\d{1,5}))?$/i.exec(value);
  if (!match) return undefined;
  const host = match[1] ?? match[2] ?? '';
  if (match[3] === undefined) return { host };
  const port = Number(match[3]);
  return port >= 1 && port <= 65535 ? { host, port } : undefined;
}

export function joinEndpoint(host: string, port: number): string {
  return `${isV6(host) ? `[${host}]` : host}:${port}`;
}

/** The host of a URL, without the brackets of an IPv6 address. */
export function hostOfUrl(url: string): string {
  return canonical(new URL(url).hostname.replace(/^\[|\]$/g, ''));
}

/** How many subnets of this prefix length a range holds. */
export function subnetsIn(range: string, prefix: number): number {
  return Math.floor(2 ** (prefix - ipaddr.parseCIDR(range)[1]));
}

/** The prefix length of the smallest range that holds so many subnets of this prefix length. */
export function prefixFor(subnets: number, prefix: number): number {
  return prefix - Math.ceil(Math.log2(Math.max(subnets, 1)));
}

/** The address after that of the network itself. */
export function firstAddressIn(range: string): string {
  const family = isV6(range) ? ipaddr.IPv6 : ipaddr.IPv4;
  const bytes = family.networkAddressFromCIDR(range).toByteArray();
  return canonical(ipaddr.fromByteArray(bytes.with(-1, (bytes.at(-1) ?? 0) + 1)).toString());
}
