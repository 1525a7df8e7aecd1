import { isSame } from '../base/digest.js';
import { isMapping, merge } from '../base/merge.js';
import { compareVersions } from './versions.js';

export type Table = Record<string, unknown>;
/** A value that is no table, or an empty table, with the keys that lead to it. */
export type Entry = [path: string[], value: unknown];

/** Holds all of CRI in version 2 of the configuration, and only its streaming server from version 3 on. */
export const CRI = 'io.containerd.grpc.v1.cri';
export const CRI_IMAGES = 'io.containerd.cri.v1.images';
export const CRI_RUNTIME = 'io.containerd.cri.v1.runtime';
export const REGISTRY_DIRECTORY = '/etc/containerd/certs.d';

const RENAMED_PLUGINS: [old: string, renamed: string][] = [
  ['io.containerd.monitor.v1.cgroups', 'io.containerd.monitor.task.v1.cgroups'],
  ['io.containerd.internal.v1.restart', 'io.containerd.monitor.container.v1.restart'],
];
const SCHED_CORE = ['plugins', 'io.containerd.runtime.v2.task', 'sched_core'];
const SHIM_ENV = ['plugins', 'io.containerd.shim.v1.manager', 'env'];
const SCHED_CORE_ENV = ['SCHED_CORE=1'];
const SNAPSHOT_KEYS = ['snapshotter', 'disable_snapshot_annotations', 'discard_unpacked_layers'];
/** containerd does not find these when it migrates a version 2 file. */
const NEW_IMAGE_KEYS = ['pinned_images', 'runtime_platforms', 'concurrent_layer_fetch_buffer', 'use_local_image_pull'];
const IMAGE_KEYS = [
  ...[...SNAPSHOT_KEYS, ...NEW_IMAGE_KEYS, 'registry', 'image_decryption', 'max_concurrent_downloads'],
  ...['image_pull_progress_timeout', 'image_pull_with_sync_fs'],
];
const SERVER_KEYS = [
  ...['disable_tcp_service', 'stream_server_address', 'stream_server_port', 'stream_idle_timeout'],
  ...['enable_tls_streaming', 'x509_key_pair_streaming'],
];

export const isAtLeast = (containerd: string, version: string): boolean => compareVersions(containerd, version) >= 0;

export function entriesOf(table: Table, above: string[] = []): Entry[] {
  return Object.entries(table).flatMap(([key, value]): Entry[] =>
    isMapping(value) && Object.keys(value).length > 0 ? entriesOf(value, [...above, key]) : [[[...above, key], value]],
  );
}

function tableOf(entries: Entry[]): Table {
  const nested = ([path, value]: Entry): unknown => path.reduceRight((inner, key) => ({ [key]: inner }), value);
  return merge<Table>({}, ...entries.map(nested));
}

export const isCri = ([top, plugin = '']: string[]): boolean =>
  top === 'plugins' && [CRI, CRI_IMAGES, CRI_RUNTIME].includes(plugin);

/** Gives a setting the name that it has from version 3 on, under whichever of CRI's plugins it was written. */
export function modern([path, value]: Entry): Entry[] {
  const [top = '', plugin = '', ...keys] = path;
  if (isSame(path, SCHED_CORE)) return value === true ? [[SHIM_ENV, SCHED_CORE_ENV]] : [];
  if (!isCri(path)) {
    const renamed = top === 'plugins' ? RENAMED_PLUGINS.find(([old]) => old === plugin)?.[1] : undefined;
    return [[renamed ? [top, renamed, ...keys] : path, value]];
  }
  const at = (owner: string, where: string[], what = value): Entry[] => [[[top, owner, ...where], what]];
  const [first = '', second = '', name = '', option] = keys;
  if (first === '') return [];
  if (first === 'sandbox_image') return at(CRI_IMAGES, ['pinned_images', 'sandbox']);
  if (first === 'containerd' && SNAPSHOT_KEYS.includes(second)) return at(CRI_IMAGES, keys.slice(1));
  // A dump of the configuration has both of these keys, and one is empty.
  if (first === 'cni' && second === 'bin_dir') return value === '' ? [] : at(CRI_RUNTIME, [first, 'bin_dirs'], [value]);
  if (first === 'cni' && second === 'bin_dirs' && Array.isArray(value) && value.length === 0) return [];
  if (second === 'runtimes' && option === 'sandbox_mode') return at(CRI_RUNTIME, [first, second, name, 'sandboxer']);
  // The images' is a number of seconds, and the runtime's is a duration.
  if (first === 'stats_collect_period') return at(typeof value === 'number' ? CRI_IMAGES : CRI_RUNTIME, keys);
  return at(IMAGE_KEYS.includes(first) ? CRI_IMAGES : SERVER_KEYS.includes(first) ? CRI : CRI_RUNTIME, keys);
}

/** Before 2.1 there is one directory of CNI plugins. */
function withOneBinDir([path, value]: Entry): Entry {
  const isList = isCri(path) && path.slice(2).join('.') === 'cni.bin_dirs' && Array.isArray(value);
  return isList ? [[...path.slice(0, 3), 'bin_dir'], value[0]] : [path, value];
}

/** The reverse of `modern`, for containerd 1.7. */
function classic([path, value]: Entry): Entry[] {
  const [top = '', plugin = '', ...keys] = path;
  if (isSame([path, value], [SHIM_ENV, SCHED_CORE_ENV])) return [[SCHED_CORE, true]];
  if (!isCri(path)) {
    const old = top === 'plugins' ? RENAMED_PLUGINS.find(([, renamed]) => renamed === plugin)?.[0] : undefined;
    return [[old ? [top, old, ...keys] : path, value]];
  }
  const at = (...where: string[]): Entry[] => [[[top, CRI, ...where], value]];
  const [first = '', second = '', name = '', option] = keys;
  if (first === 'pinned_images' && second === 'sandbox') return at('sandbox_image');
  if (NEW_IMAGE_KEYS.includes(first)) return [];
  if (SNAPSHOT_KEYS.includes(first)) return at('containerd', first);
  if (second === 'runtimes' && option === 'sandboxer') return at(first, second, name, 'sandbox_mode');
  return at(...keys);
}

/** Whether a version 2 file would lose or misread the setting. */
function needsTranslation([path, value]: Entry): boolean {
  const [top, plugin, first = '', second, , option] = path;
  if (top === 'version') return value !== 2;
  if (isSame(path, SHIM_ENV)) return true;
  if (!isCri(path)) return top === 'plugins' && RENAMED_PLUGINS.some(([, renamed]) => renamed === plugin);
  return (
    plugin !== CRI ||
    [...NEW_IMAGE_KEYS, ...SNAPSHOT_KEYS].includes(first) ||
    second === 'bin_dirs' ||
    (second === 'runtimes' && option === 'sandboxer')
  );
}

/**
 * Lays the user's settings over ours, which are of version 2. containerd migrates such a file by whole tables, so one
 * table under a new name would hide all of ours. A file with any new name is therefore written in one version only.
 */
export function layered(ours: Table, theirs: Table, containerd: string): Table {
  if (!entriesOf(theirs).some(needsTranslation)) return merge(ours, theirs);
  const named = [ours, theirs].flatMap((table) => entriesOf(table)).flatMap(modern);
  const entries = isAtLeast(containerd, '2.1') ? named : named.map(withOneBinDir);
  if (!isAtLeast(containerd, '2')) return { ...tableOf(entries.flatMap(classic)), version: 2 };
  return { ...tableOf(entries), version: theirs.version === 4 && isAtLeast(containerd, '2.3') ? 4 : 3 };
}
