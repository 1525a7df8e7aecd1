import type { Position } from '../../cluster/cluster.js';
import { expandPath } from '../paths.js';
import { refusal, UNDECODED, undecodedValue } from '../source.js';
import { scalar } from '../tree.js';
import { define, type Vars } from './inventory.js';
import { varsOf } from './var-files.js';
import type { Vault } from './vault.js';

const AT: Position = { file: '--extra-vars' };

/** Spaces part the pairs, except inside quotes and Jinja's brackets. */
const PAIR = /(?:"(?:[^"\\]|\\.)*"|'[^']*'|\{\{.*?\}\}|\{%.*?%\}|\S)+/gs;

function pairsOf(text: string): Vars {
  if (text.includes(UNDECODED)) throw refusal(undecodedValue(AT));
  const vars: Vars = new Map();
  for (const pair of text.match(PAIR) ?? []) {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined || value === undefined) {
      const message = 'An -e option is neither NAME=VALUE pairs, nor JSON, nor @FILE.';
      throw refusal({ code: 'invalid-override', message, ...AT, next: 'Write it like -e kube_version=1.34.3.' });
    }
    define(vars, name, scalar(value.replace(/^(['"])(.*)\1$/s, '$2'), AT));
  }
  return vars;
}

/** Reads `-e` options in order. As in Ansible, the value of a pair is always text. */
export async function readExtraVars(options: string[], vault: Vault): Promise<Vars> {
  const all: Vars = new Map();
  for (const option of options.map((text) => text.trim())) {
    let vars: Vars;
    if (option.startsWith('@')) vars = varsOf(await vault.read(expandPath(option.slice(1), '.')));
    else if (/^[{[]/.test(option)) vars = varsOf(await vault.open({ file: AT.file, text: option }), AT);
    else vars = pairsOf(option);
    for (const [name, value] of vars) define(all, name, value);
  }
  return all;
}
