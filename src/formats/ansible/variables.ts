import { dirname, resolve } from 'node:path';
import { Refusal } from '../../base/errors.js';
import { isMapping } from '../../base/merge.js';
import { LIMITS } from '../limits.js';
import { refusal, UNDECODED, undecodedValue } from '../source.js';
import { mapping, plainOf, scalar, treeOf, type Scalar, type Tree } from '../tree.js';
import type { InventoryHost } from './inventory.js';
import { render } from './jinja/evaluate.js';
import { isTemplate, parseTemplate, type Node } from './jinja/syntax.js';
import { RegexTimer } from './jinja/regex-timer.js';
import { Lazy, recordOf, TemplateError, Undefined, unsupported } from './jinja/values.js';
import type { Precedence } from './precedence.js';
import { pythonValue } from './python.js';
import type { Vault } from './vault.js';

/** Values for names that the inventory leaves undefined, as a role's defaults are. */
export type Fallbacks = (name: string) => unknown;

/** The state of working out one variable. */
interface Evaluation {
  /** The variables under way, outermost first. */
  chain: { host: InventoryHost; name: string }[];
  spent: number;
  fallbacks: Fallbacks;
}

/** As in Ansible, `omit` is a text that nobody would write. What has it as its value counts as not set. */
const OMIT = '\0omit';

const isOmitted = (tree: Tree): boolean => tree.kind === 'scalar' && tree.value === OMIT;

/** Drops what is omitted, and throws if an undefined value hides inside a list or a mapping. */
function complete(value: unknown): unknown {
  if (typeof value === 'string' && value !== OMIT && value.includes(OMIT)) throw unsupported('omit inside a text');
  if (Array.isArray(value)) return value.filter((item) => item !== OMIT).map(complete);
  if (!isMapping(value)) return value;
  const entries = Object.entries(recordOf(value)).filter(([, item]) => item !== OMIT);
  return Object.fromEntries(entries.map(([key, item]) => [key, complete(item)]));
}

/** Gives variables their values. Jinja is evaluated, and Vault decrypted, only in those that are asked for. */
export class Variables {
  /** Every variable that was asked for directly. */
  readonly used = new Set<string>();
  /** Every variable that a template asked for, whether or not it is set. */
  readonly referenced = new Set<string>();
  readonly decrypted = new Set<string>();
  private readonly timer = new RegexTimer();
  private readonly templates = new Map<string, Node[]>();
  private groups?: Record<string, string[]>;

  constructor(
    readonly precedence: Precedence,
    private readonly vault: Vault,
    private readonly defaults: Fallbacks = () => undefined,
  ) {}

  get(host: InventoryHost, name: string, standIns?: Fallbacks): Tree | undefined {
    const fallbacks: Fallbacks = standIns ? (wanted) => standIns(wanted) ?? this.defaults(wanted) : this.defaults;
    if (this.precedence.definition(host, name)) this.used.add(name);
    const tree = this.resolve(host, name, { chain: [], spent: 0, fallbacks });
    return tree && isOmitted(tree) ? scalar(null, tree.at) : tree;
  }

  /** The value of one definition of a variable, whether or not that is the one that holds. */
  evaluate(host: InventoryHost, name: string, definition: Tree): Tree {
    return this.expand(definition, host, { chain: [{ host, name }], spent: 0, fallbacks: this.defaults });
  }

  private resolve(host: InventoryHost, name: string, evaluation: Evaluation): Tree | undefined {
    const { chain } = evaluation;
    if (chain.length > 0) this.referenced.add(name);
    const definition = this.precedence.definition(host, name);
    if (!definition) return undefined;
    const start = chain.findIndex((link) => link.host === host && link.name === name);
    if (start >= 0 || chain.length > LIMITS.nesting) {
      const circle = [...chain.slice(start).map((link) => link.name), name].join(' → ');
      const fault = start < 0 ? `lies behind more than ${LIMITS.nesting} others` : `depends on itself: ${circle}`;
      const next = `Give ${name} a plain value.`;
      throw refusal({ code: 'circular-variable', message: `The variable ${name} ${fault}.`, ...definition.at, next });
    }
    chain.push({ host, name });
    try {
      return this.expand(definition, host, evaluation);
    } finally {
      chain.pop();
    }
  }

  private expand(tree: Tree, host: InventoryHost, evaluation: Evaluation): Tree {
    if (tree.kind === 'list') {
      const items = tree.items.map((item) => this.expand(item, host, evaluation));
      return { ...tree, items: items.filter((item) => !isOmitted(item)) };
    }
    if (tree.kind === 'mapping') {
      const entries = [...tree.entries].map(([key, item]) => [key, this.expand(item, host, evaluation)] as const);
      return mapping(
        tree.at,
        entries.filter(([, item]) => !isOmitted(item)),
      );
    }
    evaluation.spent++;
    if (tree.tag === '!vault') {
      // `echo secret | ansible-vault encrypt_string` leaves a line end that was never part of the secret.
      const text = this.vault
        .decrypt(tree.text, tree.at)
        .toString()
        .replace(/\r?\n$/, '');
      if (text.includes(UNDECODED)) throw refusal(undecodedValue(tree.at));
      this.decrypted.add(text);
      return { ...scalar(text, tree.at), tag: tree.tag };
    }
    // An encrypted file also holds plain choices, which are short.
    if (this.vault.files.has(tree.at.file) && tree.text.length >= 6) this.decrypted.add(tree.text);
    if (tree.tag === '!unsafe' || !isTemplate(tree.text)) return tree;
    try {
      return this.fill(tree, host, evaluation);
    } catch (error) {
      throw error instanceof TemplateError ? explain(error, tree, evaluation.chain.at(-1)?.name ?? '') : error;
    }
  }

  private fill({ text, at }: Scalar, host: InventoryHost, evaluation: Evaluation): Tree {
    const template = this.templates.get(text) ?? parseTemplate(text);
    this.templates.set(text, template);
    // A plain reference keeps the spelling of its target, such as 1.30.
    const [only] = template;
    const target = template.length === 1 && only?.type === 'Identifier' && this.resolve(host, only.value, evaluation);
    if (target) return target;
    const spend = (value: unknown): void => {
      evaluation.spent += 1 + (typeof value === 'string' || Array.isArray(value) ? value.length / 16 : 0);
      if (evaluation.spent <= LIMITS.expandedValues) return;
      throw new TemplateError('input-too-large', `expands to more than the limit of ${LIMITS.expandedValues} values`);
    };
    const scope = { get: (name: string) => this.lookUp(host, name, evaluation), spend };
    const value = complete(this.timer.run(text, () => render(template, scope)));
    return typeof value === 'string' && /^\s*[[{]/.test(value) ? pythonValue(value.trim(), at) : treeOf(value, at);
  }

  private lookUp(host: InventoryHost, name: string, evaluation: Evaluation): unknown {
    try {
      const tree = this.resolve(host, name, evaluation);
      if (tree) return plainOf(tree);
    } catch (error) {
      // `default` also covers a variable that is defined in terms of an undefined one.
      if (error instanceof Refusal && error.problems[0]?.code === 'undefined-variable')
        return new Undefined(name, error);
      throw error;
    }
    return this.magic(host, name, evaluation) ?? evaluation.fallbacks(name) ?? new Undefined(name);
  }

  private magic(host: InventoryHost, name: string, evaluation: Evaluation): unknown {
    const { inventory } = this.precedence;
    switch (name) {
      case 'omit':
        return OMIT;
      case 'inventory_hostname':
        return host.name;
      case 'inventory_hostname_short':
        return /^[\d.]+$/.test(host.name) ? host.name : host.name.split('.')[0];
      case 'inventory_dir':
        return resolve(dirname(host.at.file));
      case 'playbook_dir':
        return resolve();
      case 'group_names':
        return this.precedence
          .groupsOf(host)
          .map((group) => group.name)
          .sort();
      case 'groups':
        return (this.groups ??= Object.fromEntries(
          [...inventory.groups].map(([key, group]) => [key, inventory.members(group).map((member) => member.name)]),
        ));
      case 'hostvars':
        return new Lazy((key) => {
          const other = inventory.hosts.get(key);
          return other && new Lazy((variable) => this.lookUp(other, variable, evaluation));
        });
      default:
        return undefined;
    }
  }
}

function explain(error: TemplateError, { text, at }: Scalar, name: string): Refusal {
  // What looks like a name in a password with stray braces is part of the password.
  const secret = /pass|secret|token/i.test(name) && !/^\{\{.*\}\}$/.test(text);
  const fault = secret ? 'holds Jinja that cannot be evaluated' : error.message;
  const fact = /uses ansible_/.test(error.message) ? ' Facts about hosts are not known while the files are read.' : '';
  const next = `Write the value out, or give it with -e ${name}=VALUE.${fact}`;
  return refusal({ code: error.code, message: `The value of ${name} ${fault}.`, ...at, next });
}
