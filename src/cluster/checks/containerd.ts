import { isSame } from '../../base/digest.js';
import { isMapping } from '../../base/merge.js';
import { entriesOf, isAtLeast, isCri, modern, REGISTRY_DIRECTORY, type Entry } from '../containerd-config.js';
import type { Settings } from '../settings.js';
import type { Finding } from './finding.js';

type Objection = Pick<Finding, 'message' | 'next'>;

/** The patterns below are for a setting's keys within its CRI plugin, joined by spaces. */
const TABLES = /^(|cni|registry( configs)?|pinned_images|containerd( runtimes( \S+( options)?)?)?)$/;

/** The keys at the top of the file. */
const GENERAL = `version root state temp plugin_dir grpc ttrpc debug metrics disabled_plugins required_plugins plugins
  oom_score cgroup proxy_plugins timeouts imports stream_processors subreaper`.split(/\s+/);

/** The first containerd that has each of these. */
const ADDED: [RegExp, string][] = [
  [/^(pinned_images (?!sandbox$)|runtime_platforms |cni use_internal_loopback|containerd runtimes \S+ io_type)/, '2.0'],
  [/^(concurrent_layer_fetch_buffer|containerd runtimes \S+ cgroup_writable)/, '2.1'],
  [/^stats_retention_period/, '2.3'],
];

/** What containerd 2 no longer has, and what stands for it. */
const REMOVED: [RegExp, string][] = [
  [/^systemd_cgroup$/, 'Remove it; Kubewright sets SystemdCgroup for runc.'],
  [/^containerd default_runtime (?!sandbox_mode)/, 'Define it under runtimes, and name it in default_runtime_name.'],
  [/^containerd untrusted_workload_runtime (?!sandbox_mode)/, 'Define it as runtimes.untrusted.'],
  [/^containerd runtimes \S+ runtime_engine$/, "Set the runtime's options.BinaryName instead."],
  [/^containerd runtimes \S+ runtime_root$/, "Set the runtime's options.Root instead."],
  [/^containerd no_pivot$/, "Set the runtime's options.NoPivotRoot instead."],
  [/^registry configs \S+ tls /, 'Set caFile or insecure in artifacts.registries instead.'],
  [/^disable_cgroup$/, 'Remove it.'],
];

/** A dump of the configuration also lists what is not set. */
function isSet(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

function firstVersionWith([path, value]: Entry): string | undefined {
  const keys = path.slice(2).join(' ');
  if (path[0] === 'plugins' && path[1]?.startsWith('io.containerd.server.v1.')) return '2.3';
  if (path[1] === 'io.containerd.shim.v1.manager' && isSet(value) && !isSame(value, ['SCHED_CORE=1'])) return '2.0';
  if (!isCri(path)) return undefined;
  if (keys === 'cni bin_dirs' && Array.isArray(value) && value.length > 1) return '2.1';
  // Earlier versions always pull locally.
  if (keys === 'use_local_image_pull' && value === false) return '2.1';
  if (keys === 'stats_collect_period' && typeof value === 'string' && value !== '') return '2.3';
  return isSet(value) ? ADDED.find(([pattern]) => pattern.test(keys))?.[1] : undefined;
}

function toShape([path, value]: Entry): Objection | undefined {
  const [top, plugin] = path;
  if (top === 'version' && ![2, 3, 4].includes(value as number))
    return { message: 'must be 2, 3 or 4.', next: 'Remove it; Kubewright chooses the version.' };
  if (!GENERAL.includes(top ?? ''))
    return { message: 'is no setting of containerd.', next: `Use one of ${GENERAL.join(', ')}.` };
  if (top !== 'plugins') return undefined;
  if (plugin !== undefined && !/^io\.containerd\.|^(\S+\.){3}/.test(plugin)) {
    const next = 'Use the full name as one key, such as "io.containerd.cri.v1.runtime".';
    return { message: 'is under a name that no containerd plugin has.', next };
  }
  const isTable = plugin === undefined || (isCri(path) && TABLES.test(path.slice(2).join(' ')));
  if (!isTable || isMapping(value)) return undefined;
  return { message: "must be a mapping, or it would replace Kubewright's own settings.", next: 'Remove it.' };
}

function toVersion(entry: Entry, containerd: string): Objection | undefined {
  const [path, value] = entry;
  const since = firstVersionWith(entry);
  if (since !== undefined && !isAtLeast(containerd, since)) {
    const next = `Remove it, or set versions.containerd to ${since} or later.`;
    return { message: `needs containerd ${since}, and the cluster has ${containerd}.`, next };
  }
  if (!isCri(path) || !isSet(value) || !isAtLeast(containerd, '2')) return undefined;
  const next = REMOVED.find(([pattern]) => pattern.test(path.slice(2).join(' ')))?.[1];
  return next === undefined ? undefined : { message: `would be ignored by containerd ${containerd}.`, next };
}

/** containerd takes mirrors from its directory or from this file, never from both. */
function toRegistries(entry: Entry, all: Entry[], { artifacts }: Settings): Objection | undefined {
  const is = ([path]: Entry, key: string): boolean => isCri(path) && path[2] === 'registry' && path[3] === key;
  const [, value] = entry;
  const keepsDirectory = !all.some((other) => is(other, 'config_path') && !isSet(other[1]));
  if (is(entry, 'mirrors') && isSet(value) && keepsDirectory) {
    const message = 'cannot be set beside a config_path, so containerd would not run pods.';
    return { message, next: 'Set artifacts.registries.NAME.mirrors instead.' };
  }
  const usesDirectory = Object.values(artifacts?.registries ?? {}).some(
    ({ mirrors, caFile, insecure }) => isSet(mirrors) || isSet(caFile) || isSet(insecure),
  );
  if (!is(entry, 'config_path') || !usesDirectory || String(value).split(':').includes(REGISTRY_DIRECTORY))
    return undefined;
  const next = `Remove it, or list ${REGISTRY_DIRECTORY} in it, with a colon between directories.`;
  return { message: 'would hide artifacts.registries from containerd.', next };
}

function toRepetition([path, value]: Entry, earlier: Entry[]): Objection | undefined {
  if (!earlier.some((other) => isSame(other[0], path) && !isSame(other[1], value))) return undefined;
  return { message: 'is also set under its other name, to another value.', next: 'Keep one of the two.' };
}

/** Settings in `containerd.config` that the cluster's containerd would lose, or fail on. */
export function* checkContainerd(settings: Settings): Generator<Finding> {
  const written = entriesOf(settings.containerd?.config ?? {});
  const all = written.flatMap(modern);
  const earlier: Entry[] = [];
  for (const original of written) {
    const [entry] = modern(original);
    const objection =
      toShape(original) ??
      (entry &&
        (toVersion(entry, settings.versions.containerd) ??
          toRegistries(entry, all, settings) ??
          toRepetition(entry, earlier)));
    if (entry) earlier.push(entry);
    if (!objection) continue;
    const [path] = original;
    const name = path.map((key) => (key.includes('.') ? `"${key}"` : key)).join('.');
    const message = `In containerd.config, ${name} ${objection.message}`;
    yield { code: 'containerd-config', message, next: objection.next, path: ['containerd', 'config', ...path] };
  }
}
