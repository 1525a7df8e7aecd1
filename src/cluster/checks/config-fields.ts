import { distance } from 'fastest-levenshtein';
import { isMapping } from '../../base/merge.js';
import { nearest } from '../../base/suggest.js';
import type { Settings } from '../settings.js';
import { minorOf } from '../versions.js';
import {
  FIELDS_COMPLETE_UNTIL,
  KUBE_PROXY_FIELDS,
  KUBELET_FIELDS,
  type FieldType,
  type Kind,
} from '../versions/config-fields.js';
import { unlessWaived, type Finding } from './finding.js';

type Path = Finding['path'];

const isText = (value: unknown): value is string => typeof value === 'string';
const isDuration = (value: unknown): boolean =>
  isText(value) && /^[-+]?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h))+)$/.test(value);

const KINDS: Record<Kind, [fits: (value: unknown) => boolean, wanted: string]> = {
  text: [isText, 'text; put a number in quotes'],
  flag: [(value) => typeof value === 'boolean', 'true or false, without quotes'],
  integer: [Number.isInteger, 'a whole number, without quotes'],
  number: [Number.isFinite, 'a number, without quotes'],
  duration: [isDuration, 'a duration with its unit, such as 30s'],
  quantity: [(value) => isText(value) || Number.isFinite(value), 'a quantity, such as 100Mi'],
  interval: [(value) => isDuration(value) || Number.isInteger(value), 'a duration, such as 5s'],
};

/** The value is never quoted, since it may be a secret. */
function mistyped(path: Path, wanted: string): Finding {
  return { code: 'invalid-value', message: `${path.join('.')} must be ${wanted}.`, path, next: 'Correct the value.' };
}

function* checkFields(
  settings: Settings,
  value: Record<string, unknown>,
  fields: Record<string, FieldType>,
  path: Path,
): Generator<Finding> {
  const { version } = settings.kubernetes;
  const known = new Map(
    Object.entries(fields).map(([key, type]) => {
      const [name = '', since = '0'] = key.split('+');
      return [name, { type, since: Number(since) }];
    }),
  );
  for (const [index, [name, item]] of Object.entries(value).entries()) {
    const field = known.get(name);
    if (field && field.since <= minorOf(version)) {
      yield* check(settings, item, field.type, [...path, name]);
      continue;
    }
    // Looking for a slip is slow, and no real configuration has more keys.
    const like = index < 200 ? nearest(name, known.keys()) : undefined;
    const isSlip = like !== undefined && distance(name.toLowerCase(), like.toLowerCase()) <= 2;
    const newer = minorOf(version) > FIELDS_COMPLETE_UNTIL && !isSlip;
    const advice = like ? `Did you mean ${like}?` : 'Remove it.';
    yield* unlessWaived(settings, {
      code: 'unknown-field',
      message: newer
        ? `Kubewright knows no field ${name} in ${path.join('.')}; Kubernetes ${version} may have added it.`
        : `Kubernetes ${version} has no field ${name} in ${path.join('.')}, so it would do nothing.`,
      path: [...path, name],
      next: field ? `Remove it, or use Kubernetes 1.${field.since}, which brings it.` : advice,
    });
  }
}

function* check(settings: Settings, value: unknown, type: FieldType, path: Path): Generator<Finding> {
  if (value === null || value === undefined) return;
  if (typeof type === 'string') {
    const [fits, wanted] = KINDS[type];
    if (!fits(value)) yield mistyped(path, wanted);
  } else if ('list' in type) {
    if (!Array.isArray(value)) yield mistyped(path, 'a list');
    else for (const [index, item] of value.entries()) yield* check(settings, item, type.list, [...path, index]);
  } else if (!isMapping(value)) yield mistyped(path, 'a mapping');
  else if ('fields' in type) yield* checkFields(settings, value, type.fields, path);
  // The check of the gates reports their values.
  else if (path.at(-1) !== 'featureGates')
    for (const [key, item] of Object.entries(value)) yield* check(settings, item, type.map, [...path, key]);
}

/** The kubelet and kube-proxy pass over a field that they do not know, and exit at one of the wrong type. */
export function* checkConfigFields(settings: Settings): Generator<Finding> {
  const { kubelet, kubeProxy } = settings.kubernetes;
  yield* check(settings, kubelet?.config, KUBELET_FIELDS, ['kubernetes', 'kubelet', 'config']);
  if (kubeProxy.mode !== 'none')
    yield* check(settings, kubeProxy.config, KUBE_PROXY_FIELDS, ['kubernetes', 'kubeProxy', 'config']);
}
