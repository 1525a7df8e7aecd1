import { isMapping } from '../base/merge.js';
import type { Settings } from '../cluster/settings.js';

const SECRET_KEY = /(password|passwd|secret|token|^auth)$/i;

function withoutCredentials(text: string): string {
  if (!text.includes('@')) return text;
  return text.replace(/\b([a-z][a-z0-9+]{0,15}:\/\/)[^/\s]*@/gi, '$1');
}

/** Plain data without secrets. A reference such as `{ env: NAME }` is no secret and stays. */
export function withoutSecrets(value: unknown): unknown {
  if (typeof value === 'string') return withoutCredentials(value);
  if (Array.isArray(value)) return value.map(withoutSecrets);
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([key, item]) => !(SECRET_KEY.test(key) && (typeof item === 'string' || typeof item === 'number')))
      .map(([key, item]) => [withoutCredentials(key), key === 'labels' ? item : withoutSecrets(item)]),
  );
}

/** The settings in the cluster file's shape, fit to print. */
export function redact(settings: Settings): Settings {
  const { apiVersion, kind, name, ...rest } = settings;
  // Nothing says which of a chart's values are secret.
  const addons = Object.entries(rest.addons ?? {}).map(([key, { values, ...addon }]) => [key, addon] as const);
  if (rest.addons) rest.addons = Object.fromEntries(addons);
  // Every secret is optional in the schema, so the result is still a Settings.
  return withoutSecrets({ apiVersion, kind, name, ...rest }) as Settings;
}
