import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { messageOf, Refusal } from '../base/errors.js';
import { nearest } from '../base/suggest.js';
import { canonical } from './addresses.js';
import type { Cluster } from './cluster.js';
import { identitiesOf } from './identity.js';
import type { Role } from './schema.js';

const ROLE_GROUPS: Record<string, Role[]> = {
  all: ['control-plane', 'worker', 'etcd'],
  'control-plane': ['control-plane'],
  worker: ['worker'],
  etcd: ['etcd'],
  kube_control_plane: ['control-plane'],
  kube_master: ['control-plane'],
  'kube-master': ['control-plane'],
  kube_node: ['worker'],
  'kube-node': ['worker'],
  k8s_cluster: ['control-plane', 'worker'],
  'k8s-cluster': ['control-plane', 'worker'],
};

const SUBSCRIPT = /^(.+)\[(?:(-?\d+)|(\d*)[:-](\d*))\]$/;

type Words = Map<string, string[]>;

/** Node names by the words that stand for them. */
interface Index {
  all: Words;
  /** What globs see. Role names are left out, or `w*` would select every worker. */
  own: Words;
}

function indexOf({ spec: { hosts }, groups }: Cluster): Index {
  const known = new Set(hosts.map(({ name }) => name));
  const own: Words = new Map(
    Object.entries(groups).map(([group, names]) => [canonical(group), names.filter((name) => known.has(name))]),
  );
  const identities: Words = new Map();
  for (const host of hosts) {
    for (const word of identitiesOf(host)) identities.set(word, [...(identities.get(word) ?? []), host.name]);
  }
  // As in Ansible, a host's name wins over a group's.
  for (const [word, names] of identities) own.set(word, known.has(word) ? [word] : names);
  const roles = Object.entries(ROLE_GROUPS).map(([group, wanted]): [string, string[]] => [
    group,
    hosts.filter((host) => host.roles.some((role) => wanted.includes(role))).map(({ name }) => name),
  ]);
  return { own, all: new Map([...roles, ...own]) };
}

function noMatch(message: string, next: string): Refusal {
  return new Refusal([{ code: 'limit-no-match', message, next }]);
}

function termsOf(pattern: string): string[] {
  const splitAtColons = (part: string): string[] =>
    isIP(part.replace(/^[!&]/, '')) || /^[!&]?~/.test(part) ? [part] : (part.match(/(?:[^\s:[\]]|\[[^\]]*\])+/g) ?? []);
  return pattern.split(',').flatMap((part) => splitAtColons(part.trim()));
}

function expressionOf(term: string): RegExp {
  const glob = (): string =>
    term
      .replace(/[.+^${}()|\\]/g, '\\$&')
      .replace(/\*+/g, '.*')
      .replaceAll('?', '.')
      .replaceAll('[!', '[^');
  try {
    return new RegExp(term.startsWith('~') ? `^(?:${term.slice(1)})` : `^${glob()}$`, 'i');
  } catch (error) {
    throw noMatch(`"${term}" is not a valid pattern: ${messageOf(error)}.`, 'Correct the pattern.');
  }
}

function match(term: string, index: Index): string[] {
  const exact = index.all.get(canonical(term.replace(/^\[(.*:.*)\]$/, '$1')));
  if (exact) return exact;
  const [, base, single, from, to] = (term.startsWith('~') ? null : SUBSCRIPT.exec(term)) ?? [];
  // Ansible takes `node[1-3]` for a subscript and finds nothing; with no such group, it can only be a glob.
  if (base !== undefined && (index.all.has(canonical(base)) || /[*?]/.test(base))) {
    const names = match(base, index);
    if (single === undefined) return names.slice(Number(from), to ? Number(to) + 1 : undefined);
    return names.slice(Number(single)).slice(0, Number(single) < -names.length ? 0 : 1);
  }
  // As a glob, `node[1:3]` would miss node2, and `node[10-12]` would select node1 and node2.
  if (!term.startsWith('~') && /\[!?(?:\w*:[\w:]*|\d{2,}-\d+|\d+-\d{2,})\]/.test(term)) {
    const next = 'List the hosts with commas, or use a regular expression such as ~node1[0-2]$.';
    throw noMatch(`"${term}" has a host range, which only an inventory can hold.`, next);
  }
  if (!/^~|[*?[]/.test(term)) {
    const guess = nearest(term, index.all.keys());
    const next = guess ? `Did you mean "${guess}"?` : 'Use the name or address of a host, a role or a group.';
    throw noMatch(`"${term}" is not a host, a role or a group of this cluster.`, next);
  }
  const expression = expressionOf(term);
  const words = [...index.own].filter(([word]) => expression.test(word));
  return [...new Set(words.flatMap(([, names]) => names))];
}

/** The node names that an Ansible host pattern selects. Refuses an empty result, and a name that matches nothing. */
export function selectHosts(cluster: Cluster, pattern: string): Set<string> {
  const index = indexOf(cluster);
  const terms = termsOf(pattern);
  const plain = terms.filter((term) => !/^[!&]/.test(term));
  const start = plain.length === 0 && terms.length > 0 ? ['all'] : plain;
  const selected = new Set(start.flatMap((term) => match(term, index)));
  for (const term of terms.filter((each) => /^[!&]/.test(each))) {
    const names = new Set(match(term.slice(1), index));
    for (const name of selected) if (names.has(name) === term.startsWith('!')) selected.delete(name);
  }
  if (selected.size > 0) return selected;
  throw noMatch(`The pattern "${pattern}" selects no host.`, '`kubewright validate -o json` lists the hosts.');
}

/** Replaces each `@file` in a limit with the file's lines. */
export async function expandLimit(pattern: string): Promise<string> {
  const expand = async (part: string): Promise<string> => {
    const file = /^\s*@(.+)$/.exec(part)?.[1];
    if (file === undefined) return part;
    const text = await readFile(file, 'utf8').catch((error: unknown) => {
      const message = `The limit file cannot be read: ${messageOf(error)}.`;
      throw new Refusal([{ code: 'file-unreadable', message, file, next: 'Check the path after "@".' }]);
    });
    const lines = text.split(/[\r\n]+/).map((line) => line.trim());
    const terms = lines.filter((line) => line !== '' && !line.startsWith('#'));
    // An empty limit must not come to mean "no limit".
    if (terms.length === 0) throw noMatch(`The limit file ${file} names no host.`, 'List one host on each line.');
    return terms.join(',');
  };
  return (await Promise.all(pattern.split(',').map(expand))).join(',');
}
