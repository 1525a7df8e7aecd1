import { isIPv4 } from 'node:net';
import { join, split } from 'shlex';
import { isRange, overlaps } from '../cluster/addresses.js';
import type { Finding } from './rule.js';

/** The first packet of a connection that the cluster needs. An address may stand for a whole range. */
export interface Packet {
  chain: 'INPUT' | 'OUTPUT' | 'FORWARD';
  /** For a person, such as "TCP port 10250". */
  what: string;
  source: string;
  destination: string;
  /** A TCP port. Without one, the packet stands for all traffic. */
  port?: number;
  interfaces: string[];
  /** The least that a firewall must accept for the cluster in this chain: the other side's range, and TCP ports. */
  opening?: { range: string; ports: number[] };
}

// A node's own address may lie on lo too, so the interface does not tell.
const isLocal = ({ source }: Packet): boolean => source === '127.0.0.1';
const asRange = (address: string): string => (address.includes('/') ? address : `${address}/32`);
const bitsOf = (range: string): number => Number(range.split('/')[1]);

function inRange(wanted: string, range: string): boolean | undefined {
  if (!isIPv4(range.split('/')[0] ?? '') || !/^[\d.]+(\/\d+)?$/.test(range)) return undefined;
  // A rule about a few pods is the administrator's business.
  return overlaps(asRange(wanted), asRange(range)) && (!wanted.includes('/') || bitsOf(asRange(range)) <= 24);
}

function hasPort(list: string, port: number | undefined): boolean {
  const spans = list.split(',').map((span) => span.split(':').map(Number));
  return port !== undefined && spans.some(([first = 0, last = first]) => first <= port && port <= last);
}

/** Undefined where that cannot be told. */
function meets(option: string, value: string, packet: Packet): boolean | undefined {
  if (['-m', '--comment', '--reject-with'].includes(option)) return true;
  if (option === '-s' || option === '-d') return inRange(option === '-s' ? packet.source : packet.destination, value);
  if (option === '-p') return value === 'all' || (value === 'tcp' && packet.port !== undefined);
  if (option === '--dport' || option === '--dports') return hasPort(value, packet.port);
  if (option === '--ctstate' || option === '--state') return value.split(',').includes('NEW');
  if (option === '-i' || option === '-o')
    return value === 'lo' ? isLocal(packet) : packet.interfaces.includes(value) || undefined;
  return undefined;
}

function match(spec: string, packet: Packet): { target: string; fits: boolean | undefined } {
  const words = split(spec);
  const results: (boolean | undefined)[] = [];
  let target = '';
  for (const [index, word] of words.entries()) {
    const value = words[index + 1] ?? '';
    if (word === '-j' || word === '-g') target = value;
    else if (word.startsWith('-') && words[index - 1] !== '--comment') {
      const result = meets(word, value, packet);
      results.push(result === undefined ? undefined : result !== (words[index - 1] === '!'));
    }
  }
  return { target, fits: results.includes(false) ? false : results.includes(undefined) ? undefined : true };
}

type Verdict = 'passes' | 'goes on' | { chain: string; spec: string };

/** A doubt counts in the packet's favour, so that no innocent rule is blamed. */
function walk(rules: string[], chain: string, packet: Packet, depth = 0): Verdict {
  for (const rule of rules.filter((each) => each.startsWith(`-A ${chain} `))) {
    const spec = rule.slice(`-A ${chain} `.length);
    const { target, fits } = match(spec, packet);
    if (fits === false) continue;
    if (target === 'ACCEPT' || (target === 'RETURN' && !fits)) return 'passes';
    if (target === 'RETURN') return 'goes on';
    if (/^(DROP|REJECT)$/.test(target) && fits) return { chain, spec };
    const inner = rules.includes(`-N ${target}`) && depth < 10 ? walk(rules, target, packet, depth + 1) : 'goes on';
    if (inner === 'passes' || (inner !== 'goes on' && fits)) return inner;
  }
  return 'goes on';
}

function iptablesOpening(packet: Packet, program: string): string {
  const { chain, source, port = 0, opening = { range: source, ports: [port] } } = packet;
  const side = chain === 'INPUT' ? '-s' : '-d';
  const match = isLocal(packet)
    ? '-i lo'
    : `${side} ${opening.range} -p tcp -m multiport --dports ${opening.ports.join(',')}`;
  return `${program} -I ${chain} ${match} -j ACCEPT`;
}

function nftOpenings(packet: Packet): string[] {
  const { chain, source, port = 0, opening = { range: source, ports: [port] } } = packet;
  if (isLocal(packet)) return ['iif lo'];
  if (chain === 'FORWARD') return [`ip saddr ${source}`, `ip daddr ${source}`];
  return [`ip ${chain === 'INPUT' ? 'saddr' : 'daddr'} ${opening.range} tcp dport { ${opening.ports.join(', ')} }`];
}

/** The rule or policy in the output of `iptables -S` that is sure to stop a packet. */
export function iptablesBlock(rules: string[], packet: Packet, program = 'iptables'): Finding | undefined {
  const { chain, what, port } = packet;
  const verdict = walk(rules, chain, packet);
  // A rule that closes a port may guard others too, so the advice is to open that port and not to delete the rule.
  if (typeof verdict === 'object' && port !== undefined)
    return {
      kind: 'port-closed',
      details: [what, verdict.chain, verdict.spec, program, iptablesOpening(packet, program)],
    };
  if (typeof verdict === 'object')
    return { kind: 'rule-drops', details: [what, 'filter', verdict.chain, verdict.spec, program] };
  if (verdict === 'passes' || !rules.includes(`-P ${chain} DROP`)) return undefined;
  if (port !== undefined)
    return { kind: 'policy-drops', details: [what, chain, program, iptablesOpening(packet, program)] };
  // A pod network puts its rules before the policy for forwarding, but in only one kind of iptables.
  const isPassed = program === 'iptables' || rules.some((rule) => / -j (KUBE-|cali-)/.test(rule));
  return isPassed ? undefined : { kind: 'chain-drops', details: [what, 'filter', chain, program] };
}

export interface NftChain {
  table: string;
  name: string;
  hook: string;
  dropsRest: boolean;
  rules: string[];
}

/** The base chains in the output of `nft list table`. */
export function nftChains(text: string): NftChain[] {
  return [...text.matchAll(/^table (.+) \{\n([^]*?)^\}/gm)].flatMap(([, table = '', body = '']) =>
    [...body.matchAll(/^\tchain (\S+) \{\n\t\ttype \w+ hook (\w+) .*policy (\w+);\n([^]*?)^\t\}/gm)].map(
      ([, name = '', hook = '', policy, rules = '']) => ({
        ...{ table, name, hook, dropsRest: policy === 'drop' },
        rules: rules
          .split('\n')
          .map((rule) => rule.trim().replace(/counter( packets \d+ bytes \d+)? ?/, ''))
          .filter(Boolean),
      }),
    ),
  );
}

/** An accept in one nftables table does not outweigh a drop in another, so the pod network's own rules are no help. */
export function nftBlock(chains: NftChain[], packet: Packet): Finding | undefined {
  const { chain, what, port } = packet;
  const isElsewhere = (rule: string): boolean =>
    (/^iif(name)? "?lo"? /.test(rule) && !isLocal(packet)) ||
    /^(ct state (?!.*new)|(ip6? (protocol|nexthdr) |meta l4proto )?(ipv6-)?icmp|udp )/.test(rule) ||
    (/^tcp dport \d+ /.test(rule) && !rule.startsWith(`tcp dport ${port ?? ''} `));
  const blocks = ({ hook, rules, dropsRest }: NftChain): boolean => {
    const [first] = rules.filter((rule) => !isElsewhere(rule));
    const verdict = first?.replace(`tcp dport ${port ?? ''} `, '');
    return hook === chain.toLowerCase() && (verdict === undefined ? dropsRest : /^(drop|reject)\b/.test(verdict));
  };
  const found = chains.find(blocks);
  if (!found) return undefined;
  // Each word is quoted by itself, so that a long command can be broken into lines.
  const inserts = nftOpenings(packet).map((match) =>
    join(`nft insert rule ${found.table} ${found.name} ${match} accept`.split(' ')),
  );
  return { kind: 'nft-drops', details: [found.table, found.name, what, inserts.join(' && ')] };
}

/** One rule that stops several packets is one cause, whose command lets all of them through. */
export function byCulprit(findings: Finding[]): Finding[] {
  const merged = new Map<string, Finding>();
  for (const finding of findings) {
    const { kind, details } = finding;
    const culprit = [kind, ...(kind === 'nft-drops' ? details.slice(0, 2) : details.slice(1, -1))].join();
    const first = merged.get(culprit) ?? finding;
    const commands = new Set([first, finding].flatMap((each) => each.details.at(-1)?.split(' && ') ?? []));
    merged.set(culprit, { ...first, details: first.details.with(-1, [...commands].join(' && ')) });
  }
  return [...merged.values()];
}

/** Each rule and policy in `iptables-save -c` that drops packets, with its count. A line `@PROGRAM` starts a dump. */
function dropCounts(saved: string): Map<string, number> {
  const counts = new Map<string, number>();
  let [program, table] = ['iptables', ''];
  for (const line of saved.split('\n')) {
    if (line.startsWith('@')) program = line.slice(1);
    if (line.startsWith('*')) table = line.slice(1);
    const [, packets, rule] = /^\[(\d+):\d+\] -A (.* -j (?:DROP|REJECT)\b.*)/.exec(line) ?? [];
    if (rule !== undefined) counts.set(`${program} ${table} ${rule}`, Number(packets));
    // The policy for incoming packets counts whoever knocks.
    const [, chain, dropped] = /^:(?!INPUT)(\S+) DROP \[(\d+):/.exec(line) ?? [];
    if (chain !== undefined) counts.set(`${program} ${table} ${chain}`, Number(dropped));
  }
  return counts;
}

/** A blocklist, or a rule about other addresses, drops strangers' packets all the time. */
function isAboutOthers(spec: string[], ranges: string[]): boolean {
  return spec.some((word, index) => {
    const value = spec[index + 1] ?? '';
    if (spec[index - 1] === '!') return false;
    if (word === '--match-set') return true;
    return (word === '-s' || word === '-d') && isRange(value) && !ranges.some((range) => overlaps(range, value));
  });
}

/**
 * The rules that dropped something between two readings, and that could be about the cluster's `ranges`.
 * Anyone may knock at a host's own ports, so rules for those count only with `input`.
 */
export function droppingRules(before: string, after: string, input: boolean, ranges: string[]): Finding[] {
  const earlier = dropCounts(before);
  return [...dropCounts(after)].flatMap(([key, count]): Finding | Finding[] => {
    const [program = '', table = '', chain = '', ...spec] = key.split(' ');
    const isNoise = chain.startsWith('KUBE-') || key.includes('INVALID') || (/input/i.test(chain) && !input);
    if (count <= (earlier.get(key) ?? count) || isNoise) return [];
    if (chain.startsWith('cali-')) return { kind: 'network-policy-drops', details: [chain] };
    if (isAboutOthers(spec, ranges)) return [];
    const what = "the check's packets";
    if (/input/i.test(chain)) return { kind: 'input-drops', details: [chain, spec.join(' '), program] };
    if (spec.length === 0) return { kind: 'chain-drops', details: [what, table, chain, program] };
    return { kind: 'rule-drops', details: [what, table, chain, spec.join(' '), program] };
  });
}
