import type { InventoryHost, Vars } from '../ansible/inventory.js';
import { isTemplate } from '../ansible/jinja/syntax.js';
import type { Fallbacks, Variables } from '../ansible/variables.js';
import { refusal } from '../source.js';
import { plainOf, type Tree } from '../tree.js';
import { textIn, Values } from './values.js';

/** Where hosts disagree on one of these, no single value gives the cluster that was asked for. */
const DEFINING =
  /^(kube_version|k8s_ver|container_(manager|runtime)|kube_network_plugin|cluster_network)$|cidr$|_subnet$|_addresses$/i;

/** Settings that Ansible would apply only to the hosts that have them. */
const PER_NODE = /^kubelet_|_reserved|^eviction_|^max_pods$|_sysctl$|^https?_proxy$/i;

/** The state of turning one inventory into a cluster. */
export class Reading {
  readonly ignored = new Map<string, string>();
  /** The names of the variables that are set anywhere, by their lower case. */
  private readonly spellings = new Map<string, Set<string>>();
  private readonly memberships = new Map<string, Set<InventoryHost>>();
  private readonly shared = new Map<string, Tree | undefined>();

  constructor(
    readonly variables: Variables,
    /** The groups of the hosts that run a kubelet. */
    private readonly nodeGroups: string[],
  ) {
    const { precedence } = variables;
    const layers = new Set<Vars>([...precedence.inventory.hosts.values()].flatMap((host) => precedence.layersOf(host)));
    for (const name of new Set([...layers].flatMap((vars) => [...vars.keys()]))) {
      this.spellings.set(name.toLowerCase(), (this.spellings.get(name.toLowerCase()) ?? new Set<string>()).add(name));
    }
  }

  members(name: string): Set<InventoryHost> {
    const known = this.memberships.get(name);
    if (known) return known;
    const { inventory } = this.variables.precedence;
    const group = inventory.groups.get(name);
    const members = new Set(group ? inventory.members(group) : []);
    this.memberships.set(name, members);
    return members;
  }

  ignore(name: string, reason: string): void {
    if (!this.ignored.has(name)) this.ignored.set(name, reason);
  }

  valuesOf(host: InventoryHost): Values {
    return new Values(this, host, (name, standIns) => {
      const spelling = this.spellingFor(host, name);
      return spelling === undefined ? undefined : this.variables.get(host, spelling, standIns);
    });
  }

  /** The values that hold for the whole cluster: those of the first host that has one. */
  clusterValues(hosts: [InventoryHost, ...InventoryHost[]]): Values {
    return new Values(this, hosts[0], (name, standIns) => {
      if (!this.spellings.has(name.toLowerCase())) return undefined;
      if (!this.shared.has(name)) this.shared.set(name, this.agreedValue(hosts, name, standIns));
      return this.shared.get(name);
    });
  }

  /** The name as this host's variables spell it; the exact spelling wins. */
  private spellingFor(host: InventoryHost, name: string): string | undefined {
    const spellings = this.spellings.get(name.toLowerCase());
    if (!spellings) return undefined;
    const { precedence } = this.variables;
    return precedence.definition(host, name) ? name : [...spellings].find((each) => precedence.definition(host, each));
  }

  private agreedValue(hosts: InventoryHost[], name: string, standIns?: Fallbacks): Tree | undefined {
    const seen = new Map<Tree, number>();
    let first: { host: InventoryHost; value: Tree; json: string } | undefined;
    for (const host of hosts) {
      const spelling = this.spellingFor(host, name) ?? name;
      const definition = this.variables.precedence.definition(host, spelling);
      if (!definition) continue;
      // A template may depend on the host; a few hosts are enough to find that out.
      const count = seen.get(definition) ?? 0;
      seen.set(definition, count + 1);
      if (count >= (isTemplate(textIn(definition) ?? '') ? 8 : 1)) continue;
      const value = this.variables.get(host, spelling, standIns) ?? definition;
      const json = textIn(value)?.replace(/^v(?=\d)/, '') ?? JSON.stringify(plainOf(value));
      first ??= { host, value, json };
      if (json === first.json) continue;
      if (DEFINING.test(name)) {
        const message = `${name} differs between ${first.host.name} and ${host.name}, but a cluster has only one.`;
        throw refusal({ code: 'conflicting-values', message, ...value.at, next: `Settle it with -e ${name}=VALUE.` });
      }
      this.ignore(name, `It differs between hosts, but is one setting here; the value of ${first.host.name} is used.`);
    }
    const lacks = (host: InventoryHost): boolean => this.spellingFor(host, name) === undefined;
    if (first && PER_NODE.test(name) && this.nodeGroups.some((group) => [...this.members(group)].some(lacks))) {
      this.ignore(name, 'It is set for some hosts only, but is one setting here, and so holds for all.');
    }
    return first?.value;
  }
}
