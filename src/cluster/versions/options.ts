import { isMapping } from '../../base/merge.js';
import type { Settings } from '../settings.js';
import { minorOf } from '../versions.js';
import { ADMISSION_PLUGINS } from './admission-plugins.js';
import { FEATURE_GATES } from './feature-gates.js';
import { API_SERVER_FLAGS, CONTROLLER_MANAGER_FLAGS, KUBELET_FLAGS, SCHEDULER_FLAGS } from './flags.js';
import { objectionTo, type History, type Objection } from './history.js';

const FLAGS = {
  apiServer: API_SERVER_FLAGS,
  controllerManager: CONTROLLER_MANAGER_FLAGS,
  scheduler: SCHEDULER_FLAGS,
  kubelet: KUBELET_FLAGS,
};
export type Configurable = keyof typeof FLAGS;

const PLUGIN_FLAGS = ['enable-admission-plugins', 'disable-admission-plugins', 'admission-control'];
/** These are the spellings that Go's ParseBool takes. */
const BOOLEAN = /^(?:(1|t|T|true|True|TRUE)|0|f|F|false|False|FALSE)$/;

/** The settings that name flags, feature gates or admission plugins. */
export type Options = Partial<Pick<Settings['kubernetes'], Configurable | 'featureGates' | 'kubeProxy'>>;

/** One flag, feature gate or admission plugin that the settings name. */
export interface Option {
  kind: 'flag' | 'gate' | 'plugin';
  name: string;
  /** The path starts below `kubernetes`. */
  path: string[];
  history: History;
  /** A gate's value, unless it is no Boolean. */
  value?: boolean;
  /** Whether its component acts as an older version, in which the gate may not be locked. */
  emulated?: boolean;
  /** Its text, if it is one item in the value of a flag. */
  item?: string;
}

function gatesIn(mapping: unknown, path: string[]): Option[] {
  return Object.entries(isMapping(mapping) ? mapping : {}).map(([name, value]) => ({
    ...{ kind: 'gate', name, path: [...path, name], history: FEATURE_GATES },
    ...(typeof value === 'boolean' && { value }),
  }));
}

function gateOfItem(item: string, path: string[], emulated: boolean): Option {
  const [, name = '', text = ''] = /^([^=]*)=?(.*)$/.exec(item) ?? [];
  const parsed = BOOLEAN.exec(text.trim());
  // The control plane's components take a prefix, which the kubelet would read as part of the name.
  const bare = path[0] === 'kubelet' ? name.trim() : name.trim().replace(/^(kube)?:/, '');
  const value = parsed ? parsed[1] !== undefined : undefined;
  return { kind: 'gate', name: bare, path, history: FEATURE_GATES, value, emulated, item };
}

function optionsInArgs(component: Configurable, args: Record<string, string>): Option[] {
  return Object.entries(args).flatMap(([flag, value]): Option[] => {
    const path = [component, 'args', flag];
    const items = value.split(',').filter((item) => item !== '');
    const own: Option = { kind: 'flag', name: flag, path, history: FLAGS[component] };
    if (flag === 'feature-gates')
      return [own, ...items.map((item) => gateOfItem(item, path, 'emulated-version' in args))];
    if (component !== 'apiServer' || !PLUGIN_FLAGS.includes(flag)) return [own];
    const plugin = (item: string): Option => ({ kind: 'plugin', name: item, path, history: ADMISSION_PLUGINS, item });
    return [own, ...items.map(plugin)];
  });
}

export function optionsIn(options: Options): Option[] {
  const { featureGates, kubelet, kubeProxy } = options;
  return [
    ...gatesIn(featureGates, ['featureGates']),
    ...gatesIn(kubelet?.config?.featureGates, ['kubelet', 'config', 'featureGates']),
    ...gatesIn(kubeProxy?.mode !== 'none' && kubeProxy?.config?.featureGates, ['kubeProxy', 'config', 'featureGates']),
    ...(Object.keys(FLAGS) as Configurable[]).flatMap((name) => optionsInArgs(name, options[name]?.args ?? {})),
  ];
}

export function objectionOf({ history, name, value, emulated }: Option, kubernetes: string): Objection | undefined {
  return objectionTo(history, minorOf(kubernetes), name, emulated ? undefined : value);
}

/** Whether the option worked in an earlier version and no longer does. */
export function isOutdated(option: Option, kubernetes: string): boolean {
  const { kind } = objectionOf(option, kubernetes) ?? {};
  return kind === 'removed' || kind === 'locked';
}

/** A copy that lacks the options which `drops` picks. */
export function withoutOptions<T extends Options>(options: T, drops: (option: Option) => boolean): T {
  const copy = structuredClone(options);
  for (const { path, item } of optionsIn(options).filter(drops)) {
    const holder = path
      .slice(0, -1)
      .reduce<unknown>((parent, key) => (isMapping(parent) ? parent[key] : undefined), copy);
    const [key = ''] = path.slice(-1);
    if (!isMapping(holder)) continue;
    const list = holder[key];
    const rest = item !== undefined && typeof list === 'string' ? list.split(',').filter((each) => each !== item) : [];
    if (rest.length > 0) holder[key] = rest.join(',');
    else Reflect.deleteProperty(holder, key);
  }
  return copy;
}
