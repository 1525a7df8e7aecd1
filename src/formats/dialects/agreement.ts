import { Refusal } from '../../base/errors.js';
import type { InventoryHost } from '../ansible/inventory.js';
import { isTemplate } from '../ansible/jinja/syntax.js';
import type { Fallbacks } from '../ansible/variables.js';
import { plainOf, valuesIn, type Tree } from '../tree.js';
import type { Dialect } from './dialect.js';
import type { Reading } from './reading.js';
import { repeatsDefault } from './unused.js';
import { textIn, Values } from './values.js';

/** Where hosts disagree on one of these, no single value gives the cluster that was asked for. */
const DEFINING =
  /^(kube_version|k8s_ver|container_(manager|runtime)|kube_network_plugin|cluster_network)$|cidr$|_subnet$|_addresses$/i;

/** The tools read these settings on the control planes and nowhere else. */
const CONTROL_PLANE = /^kubernetes\.(apiServer|controllerManager|scheduler|audit|encryption|certificate|keyAlgorithm)/;
/** The tools apply these from a control plane, to the whole cluster. */
const CLUSTER =
  /^(name|addons|kubernetes\.kubeProxy|network\.(pods|services|nodeP|calico|dns\.imageRepository)|versions\.coredns)/;
/** Bounds the work for a template that gives every host a value of its own. */
const MOST_EVALUATIONS = 64;

interface Scope {
  /** Their values must agree. */
  compared: Set<InventoryHost>;
  /** All hosts of one of these lists must have the variable. */
  holders: InventoryHost[][];
}

function scopeOf(reading: Reading<Dialect>, name: string, hosts: InventoryHost[]): Scope {
  const { clusterRules, restrictions, memberGroups } = reading.dialect;
  const planes = [...reading.members(memberGroups[0])];
  const nodes = new Set(memberGroups.flatMap((group) => (group === 'etcd' ? [] : [...reading.members(group)])));
  const etcd = [...reading.members('etcd')];
  const settings = clusterRules.filter(({ from }) => from.includes(name)).map(({ to }) => to);
  if (name.startsWith('etcd_'))
    return { compared: new Set(hosts), holders: etcd.length > 0 ? [planes, etcd] : [planes] };
  // Only route reflectors have it.
  if (name === 'cluster_id') return { compared: nodes, holders: [[]] };
  if (settings.length > 0 && settings.every((to) => CONTROL_PLANE.test(to)))
    return { compared: new Set(planes), holders: [planes] };
  const isPerNode =
    restrictions.some((each) => each.name === name) ||
    settings.some((to) => !CONTROL_PLANE.test(to) && !CLUSTER.test(to));
  return { compared: nodes, holders: [isPerNode ? [...nodes] : planes] };
}

/** The value for each host that may have another one than the hosts before it. */
function* valuesOf(
  reading: Reading<Dialect>,
  name: string,
  hosts: InventoryHost[],
  standIns?: Fallbacks,
): Generator<[InventoryHost, Tree]> {
  const { variables } = reading;
  const { precedence } = variables;
  const seen = new Map<Tree, { isTemplated: boolean; inputs: unknown[][] }>();
  for (const host of hosts) {
    const spelling = reading.spellingFor(host, name) ?? name;
    const definition = precedence.definition(host, spelling);
    if (!definition) continue;
    const known = seen.get(definition) ?? {
      isTemplated: [...valuesIn(definition)].some(([each]) => isTemplate(textIn(each) ?? '')),
      inputs: [],
    };
    seen.set(definition, known);
    if (known.inputs.length >= (known.isTemplated ? MOST_EVALUATIONS : 1)) continue;
    // A template depends on the host's name, which a few hosts show, and on its groups and variables.
    const inputs = (): unknown[] => [
      [...host.parents].map((group) => group.name).join(),
      ...[...variables.referenced].map((each) => precedence.definition(host, each)),
    ];
    const own = inputs();
    if (known.inputs.length >= 8 && known.inputs.some((other) => other.every((each, index) => each === own[index])))
      continue;
    const value = variables.get(host, spelling, standIns) ?? definition;
    known.inputs.push(inputs());
    yield [host, value];
  }
}

const comparable = (value: Tree): string =>
  textIn(value)?.replace(/^v(?=\d)|^(True|False)$/, (word) => (word === 'v' ? '' : word.toLowerCase())) ??
  JSON.stringify(plainOf(value));

/** The one value that a variable has for the cluster. Hosts that it would not be right for are a problem. */
function agreedValue(
  reading: Reading<Dialect>,
  name: string,
  hosts: InventoryHost[],
  standIns?: Fallbacks,
): Tree | undefined {
  const [first, ...others] = valuesOf(reading, name, hosts, standIns);
  if (!first) return undefined;
  const [owner, value] = first;
  const { compared, holders } = scopeOf(reading, name, hosts);
  const object = (message: string, { at }: Tree): void => {
    const remedy = `Give all hosts one value. To use that of ${owner.name} for all`;
    reading.object([name], { code: 'conflicting-values', message, ...at }, remedy);
    reading.adapt(name, `It is one setting here, so the value of ${owner.name} holds for all hosts.`);
  };
  for (const [host, other] of others.filter(([, each]) => comparable(each) !== comparable(value))) {
    const message = `${name} differs between ${owner.name} and ${host.name}, but a cluster has only one.`;
    if (DEFINING.test(name))
      throw new Refusal([
        { code: 'conflicting-values', message, ...other.at, next: `Settle it with -e ${name}=VALUE.` },
      ]);
    if (compared.has(host)) {
      object(message, other);
      return value;
    }
    reading.adapt(name, `It is one setting here, so the value of ${owner.name} holds for all hosts.`);
  }
  const lacking = holders.map((list) => list.find((host) => reading.spellingFor(host, name) === undefined));
  const allowed = reading.dialect.restrictions.find((each) => each.name === name)?.allowed[0];
  const isDefault = comparable(value) === allowed || repeatsDefault(reading.dialect.shipped, name, value);
  if (lacking[0] && !lacking.includes(undefined) && !isDefault)
    object(`${name} is set for ${owner.name} and not for ${lacking[0].name}, but a cluster has only one.`, value);
  return value;
}

/** The values that hold for the whole cluster: those that the hosts agree on. */
export function clusterValues(reading: Reading<Dialect>, hosts: [InventoryHost, ...InventoryHost[]]): Values {
  return new Values(reading, hosts[0], (name, standIns) => {
    if (!reading.isWritten(name)) return undefined;
    if (!reading.agreed.has(name)) reading.agreed.set(name, agreedValue(reading, name, hosts, standIns));
    return reading.agreed.get(name);
  });
}
