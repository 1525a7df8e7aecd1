import type { Rule } from './dialect.js';
import type { Shipped } from './tool.js';
import type { Values } from './values.js';

export const ADD_ON = 'No preset takes it; set it under addons, as a chart or as values.';
export const OWN_LAYOUT = "Kubewright uses kubeadm's usual paths.";
export const OTHER_RUNTIME = 'It is for a container runtime other than containerd.';
export const OTHER_NETWORK = 'It is for a network plugin that Kubewright does not install.';
export const NO_DATA_DIR = 'There is no setting for a data directory yet; mount the disk at the usual path.';
export const NO_DNS_CACHE = 'There is no node-local DNS cache; pods ask CoreDNS directly.';

export function copy(from: string, to: string, note?: string): Rule {
  return { from: [from], to, note };
}

/** A rule about one variable. */
export function convert(
  from: string,
  to: string,
  read: (values: Values, name: string) => unknown,
  note?: string,
): Rule {
  return { from: [from], to, note, read: (values) => read(values, from) };
}

/** For free-form settings, where nothing else would turn the text of `-e name=1` into a number. */
export function numeric(from: string, to: string): Rule {
  return convert(from, to, (values) => values.number(from));
}

export function unlessEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}

export function recordOf<T>(entries: (readonly [string, T])[]): Record<string, T> | undefined {
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** `a=b` as a pair; without "=", the value is `otherwise`. */
export function pairOf(text: string, otherwise = ''): [string, string] {
  const equals = text.indexOf('=');
  return equals < 0 ? [text, otherwise] : [text.slice(0, equals), text.slice(equals + 1)];
}

export function commaList(values: Values, ...names: string[]): string[] | undefined {
  return unlessEmpty(names.flatMap((name) => values.texts(name).flatMap((text) => text.match(/[^,\s]+/g) ?? [])));
}

/** Old inventories end the domain with a dot. */
export function domainOf(values: Values, ...names: string[]): string | undefined {
  return values.text(...names)?.replace(/\.$/, '');
}

export function networkPlugin(name: string, plugins: Record<string, string>): Rule {
  const read = (values: Values): string | undefined => {
    const plugin = values.choice(name);
    if (plugin === undefined || Object.hasOwn(plugins, plugin)) return plugin && plugins[plugin];
    throw values.unsupported(
      `${name} is ${plugin}, and Kubewright installs only calico or bridge.`,
      `--set network.plugin=calico, or --set network.plugin=none and give ${plugin} as an add-on with podNetwork`,
    );
  };
  const known = Object.entries(plugins).map(([from, to]) => (from === to ? `\`${to}\`` : `\`${from}\` (as \`${to}\`)`));
  return { from: [name], to: 'network.plugin', note: `${known.join(', ')}; any other is a problem`, read };
}

/** One default for many variables. */
export function all(value: unknown, names: string): Shipped {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, value]));
}
