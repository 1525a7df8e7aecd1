import { Refusal, type Problem } from '../../base/errors.js';
import { nearest } from '../../base/suggest.js';
import type { Position } from '../../cluster/cluster.js';
import { collecting, refusal, UNDECODED, undecodedValue, type Source } from '../source.js';
import { plainOf } from '../tree.js';
import { define, type Group, type Inventory, type Vars } from './inventory.js';
import { pythonValue } from './python.js';
import { splitWords } from './words.js';

const SECTION = /^\[\s*([^:\]\s]+)\s*(?::\s*(\w+)\s*)?\]\s*(?:[#;].*)?$/;

// No message quotes a line, since it may hold a password.
function syntax(message: string, next: string, at: Position): Refusal {
  return refusal({ code: 'inventory-syntax', message, ...at, next });
}

function checkDecoded(words: unknown[], at: Position): void {
  if (JSON.stringify(words).includes(UNDECODED)) throw refusal(undecodedValue(at));
}

class IniReader {
  /** Groups that were referred to but have had no section yet. */
  readonly undeclared = new Map<Group, Position>();
  private group: Group;
  private kind = 'hosts';

  constructor(private readonly inventory: Inventory) {
    this.group = inventory.all;
  }

  read(line: string, at: Position): void {
    const [, name, kind = 'hosts'] = SECTION.exec(line) ?? [];
    if (name !== undefined) this.startSection(name, kind.toLowerCase(), at);
    else if (/^\[(?:[^\]]*$|[^\]=]*\]$)/.test(line)) {
      throw syntax('This section header is malformed.', 'Write [group], [group:vars] or [group:children].', at);
    } else if (this.kind === 'hosts') this.readHost(line, at);
    else if (this.kind === 'vars') this.readVariable(line, at);
    else if (this.kind === 'children') this.readChild(line, at);
  }

  private refer(name: string, at: Position): Group {
    checkDecoded([name], at);
    const before = this.inventory.groups.size;
    const group = this.inventory.group(name, at);
    if (this.inventory.groups.size > before) this.undeclared.set(group, at);
    return group;
  }

  private startSection(name: string, kind: string, at: Position): void {
    this.group = this.refer(name, at);
    this.kind = kind;
    if (kind !== 'vars') this.undeclared.delete(this.group);
    if (['hosts', 'vars', 'children'].includes(kind)) return;
    throw syntax(`[${name}:${kind}] is not a kind of section.`, 'Write [group], [group:vars] or [group:children].', at);
  }

  private readHost(line: string, at: Position): void {
    const words = splitWords(line);
    if (!words) throw syntax('A quote on this line is not closed.', 'Close it, or put a backslash before it.', at);
    const [pattern = '', ...rest] = words;
    const comment = rest.findIndex((word) => word.startsWith(';'));
    const assignments = comment < 0 ? rest : rest.slice(0, comment);
    if (pattern.includes('=') || /[^:]:$/.test(pattern) || pattern === '---') {
      throw syntax('This line does not start with a host.', 'Put variables under [group:vars], as NAME=VALUE.', at);
    }
    checkDecoded([pattern, assignments], at);
    const vars: Vars = new Map();
    for (const assignment of assignments) {
      const equals = assignment.indexOf('=');
      if (equals < 1) {
        const next = 'Put no spaces around "=", and quote a value that holds spaces.';
        throw syntax(`Something after the host ${pattern} is not of the form NAME=VALUE.`, next, at);
      }
      define(vars, assignment.slice(0, equals), pythonValue(assignment.slice(equals + 1), at));
    }
    this.inventory.addHosts(this.group, pattern, vars, at);
  }

  private readVariable(line: string, at: Position): void {
    const equals = line.indexOf('=');
    if (equals < 1) throw syntax('This line is not of the form NAME=VALUE.', 'Use "=", not ":", in an INI file.', at);
    const [name, text] = [line.slice(0, equals).trim(), line.slice(equals + 1).trim()];
    // To Ansible, a comment after plain text is part of the value. Only in a password can that be meant.
    const plain = /pass|secret|token/i.test(name) ? undefined : /^([^\s'"]+)\s+[#;]/.exec(text)?.[1];
    const value = pythonValue(plain ?? text, at);
    if (line.includes(UNDECODED)) checkDecoded([name, plainOf(value)], at);
    this.inventory.setVariable(this.group, name, value);
  }

  private readChild(line: string, at: Position): void {
    const name = /^([^:\]\s#]+)\s*(?:[#;].*)?$/.exec(line)?.[1];
    if (name === undefined) throw syntax('This line is not the name of a group.', 'List one group on each line.', at);
    this.inventory.addChild(this.group, this.refer(name, at), at);
  }
}

/** Adds an INI inventory's hosts and groups, or refuses with every faulty line. */
export function readIni({ file, text }: Source, inventory: Inventory): void {
  const problems: Problem[] = [];
  const reader = new IniReader(inventory);
  for (const [index, raw] of text.split('\n').entries()) {
    const line = raw.trim();
    if (!/^(#|;|$)/.test(line)) collecting(problems, () => reader.read(line, { file, line: index + 1 }));
    if (problems.length >= 100 || problems.at(-1)?.code === 'input-too-large') throw new Refusal(problems);
  }
  const declared = [...inventory.groups.values()].filter((group) => !reader.undeclared.has(group));
  for (const [group, at] of reader.undeclared) {
    const twin = declared.find(({ name }) => name.toLowerCase() === group.name.toLowerCase());
    if (twin) {
      collecting(problems, () => inventory.addChild(group, twin, at));
      continue;
    }
    const guess = nearest(
      group.name,
      declared.map(({ name }) => name),
    );
    const next = guess ? `Did you mean "${guess}"?` : `Add a section [${group.name}], even an empty one.`;
    problems.push({ code: 'inventory-syntax', message: `The group ${group.name} is not defined.`, ...at, next });
  }
  if (problems.length > 0) throw new Refusal(problems);
}
