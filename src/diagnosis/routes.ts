import { isIP } from 'node:net';
import { overlaps } from '../cluster/addresses.js';
import type { Finding } from './rule.js';

/** The cluster's range that a route's target lies in. A wider route gives way to the cluster's own. */
function rangeAround(target: string, ranges: string[]): string | undefined {
  const [address = '', bits = isIP(address) === 6 ? '128' : '32'] = target.split('/');
  if (isIP(address) === 0) return undefined;
  return ranges.find((range) => overlaps(range, `${address}/${bits}`) && Number(bits) >= Number(range.split('/')[1]));
}

/** Takes routes that no pod network made, as `ip -o route` prints them. */
export function conflictingRoutes(routes: string[], pods: string[]): Finding[] {
  return routes.flatMap((line) => {
    const [, head = '', target = ''] = /^((?:blackhole |unreachable |prohibit )?(\S+))/.exec(line) ?? [];
    const range = rangeAround(target, pods);
    const route = [head, ...(line.match(/\b(via|dev|table|metric) [\w.:-]+/g) ?? [])].join(' ');
    return range === undefined ? [] : { kind: 'route-conflict', details: [route, range] };
  });
}

export function stoppingRules(rules: string[], pods: string[]): Finding[] {
  return rules.flatMap((line) => {
    const [, priority = '', rule = ''] = /^(\d+):\s+(.* (?:blackhole|unreachable|prohibit))\s*$/.exec(line) ?? [];
    const targets = [...rule.matchAll(/\b(?:from|to) (?!all)(\S+)/g)].map(([, each = '']) => rangeAround(each, pods));
    const [range] = targets;
    return range === undefined || targets.includes(undefined)
      ? []
      : { kind: 'routing-rule', details: [priority, rule, range] };
  });
}
