import { isMapping } from '../base/merge.js';
import type { Settings } from '../cluster/settings.js';
import { showPath, type Path } from './tree.js';

const SECRET_KEY =
  /(passw(or)?d|passphrase|secret|token|credentials?|authorization|cookie|(api|access|secret|private|account)[-_]?key|(^|[-_])(pass|auth))$/i;
/** Any entry of these may be a secret, whatever it is called. */
const SECRET_HOLDER = /^(?!requestheader-).*headers?$|(^|[-_]|^set)env(ironment)?$/i;
/** A secret that is given away by the text around it, as in a command line or a Corefile. */
const SECRET_TEXT =
  /(passw(or)?d|secret|token|authorization|api[-_]?key)["']?\s?[=:]\s?(?!true\b|false\b)\S|--(password|token)(\s|$)|\b(bearer|basic) [\w+/=.-]{6}|sshpass|proxy-?auth|PRIVATE KEY|^[ \t]*(secret|credentials|aws_access_key)[ \t]/im;
/** The sections whose keys and values are the user's own. Elsewhere the schema says what is a secret. */
const FREE_FORM = new Set<unknown>(['args', 'config', 'options', 'felix', 'corefile']);

export interface Redaction {
  /** Values that are known to be secret, since they were encrypted. */
  secrets?: string[];
  /** Receives each setting that was left out or cut. */
  leftOut?: string[];
}

/** URLs without their login and their query, which may hold a signature. */
function withoutCredentials(text: string): string {
  if (!text.includes('://')) return text;
  return text.replace(/\b([a-z][a-z0-9+]{0,15}:\/\/)(?:[^/\s]*@|[^/\s:]*:(?!\d+\/)\S*@)?([^\s?]*)(?:\?\S*)?/gi, '$1$2');
}

function isSecret(path: Path, value: unknown, secrets: string[]): boolean {
  const key = String(path.at(-1));
  if (/^(sudoP|p)assword$/.test(key) && !isMapping(value) && path.at(-2) !== 'labels') return true;
  if (!path.some((each) => FREE_FORM.has(each)) || typeof value === 'boolean') return false;
  if (SECRET_HOLDER.test(key)) return true;
  if (isMapping(value) || value === 'true' || value === 'false') return false;
  const texts = [value].flat().flatMap((item) => (typeof item === 'string' ? withoutCredentials(item) : []));
  return (
    SECRET_KEY.test(key) ||
    texts.some((text) => SECRET_TEXT.test(text) || secrets.some((secret) => secret !== '' && text.includes(secret)))
  );
}

/** Plain data without secrets. A reference such as `{ env: NAME }` is no secret and stays. */
export function withoutSecrets(value: unknown, redaction: Redaction = {}, path: Path = []): unknown {
  const cut = (text: string): string => {
    const rest = withoutCredentials(text);
    if (rest !== text) redaction.leftOut?.push(`the login or query in ${showPath(path)}`);
    return rest;
  };
  if (typeof value === 'string') return cut(value);
  if (Array.isArray(value)) return value.map((item, index) => withoutSecrets(item, redaction, [...path, index]));
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([written, item]) => {
      const key = cut(written);
      // Nothing says which of a chart's values are secret.
      const isValues = path.length === 2 && path[0] === 'addons' && key === 'values';
      if (item === undefined) return [];
      if (!isValues && !isSecret([...path, key], item, redaction.secrets ?? []))
        return [[key, withoutSecrets(item, redaction, [...path, key])]];
      redaction.leftOut?.push(showPath([...path, key]));
      return [];
    }),
  );
}

/** The settings in the cluster file's shape, fit to print. */
export function redact(settings: Settings, secrets?: string[]): Settings {
  const { apiVersion, kind, name, ...rest } = settings;
  // Every secret is optional in the schema, so the result is still a Settings.
  return withoutSecrets({ apiVersion, kind, name, ...rest }, { secrets }) as Settings;
}
