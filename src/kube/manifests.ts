import { parseAllDocuments, type Tags } from 'yaml';
import { z } from 'zod';
import { Failure } from '../base/errors.js';
import { isMapping } from '../base/merge.js';

const manifest = z.looseObject({
  apiVersion: z.string().regex(/^([\w.-]+\/)?\w+$/),
  kind: z.string().regex(/^\w[\w-]*$/),
  metadata: z.looseObject({
    name: z.string().regex(/^(?!\.\.?$)[^/%?#\s]+$/),
    namespace: z
      .string()
      .regex(/^[a-z0-9-]*$/)
      .nullish(),
    annotations: z.record(z.string(), z.unknown()).nullish(),
  }),
});

export type Manifest = z.output<typeof manifest>;

/** Kubernetes reads YAML 1.1, in which 0644 is octal, but keeps dates and times as text. */
const withoutTimes = (tags: Tags): Tags =>
  tags.filter((tag) => typeof tag === 'string' || (tag.format !== 'TIME' && !tag.tag.endsWith(':timestamp')));

/** Makes the error for a file that cannot be used, from a sentence without its full stop. */
type Refuse = (what: string, source: string, line: number) => Failure;

const invalidAddon: Refuse = (what, source, line) =>
  new Failure({
    code: 'addon-invalid',
    message: `${what}.`,
    file: source,
    line,
    next: 'Correct it and run the same command.',
  });

/** The documents of a YAML file, with their lines. An error never quotes the file, which may hold secrets. */
export function documentsIn(text: string, source: string, refuse = invalidAddon): { data: unknown; line: number }[] {
  const lineAt = (offset: number): number => text.slice(0, offset).split('\n').length;
  const options = { version: '1.1', customTags: withoutTimes, uniqueKeys: false, logLevel: 'silent' } as const;
  return parseAllDocuments(text, options).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw refuse(`${source} is not valid YAML (${error.code})`, source, lineAt(error.pos[0]));
    const line = lineAt(document.contents?.range[0] ?? 0);
    try {
      const data: unknown = document.toJS({ maxAliasCount: 10_000 });
      return data === null ? [] : { data, line };
    } catch (cause) {
      if (cause instanceof ReferenceError) throw refuse(`${source} has an alias that cannot be resolved`, source, line);
      throw cause;
    }
  });
}

export function objectsIn(text: string, source: string, refuse = invalidAddon): Manifest[] {
  return documentsIn(text, source, refuse).flatMap(({ data, line }) => {
    const isList = isMapping(data) && String(data.kind).endsWith('List') && Array.isArray(data.items);
    return (isList ? (data.items as unknown[]) : [data]).map((item) => {
      const parsed = manifest.safeParse(item);
      if (parsed.success) return parsed.data;
      const field = parsed.error.issues[0]?.path.join('.') || 'kind';
      throw refuse(`${source} has an object without a valid ${field}`, source, line);
    });
  });
}

/** The objects of a stored Helm release. Helm has accepted them, so one without a name is only passed over. */
export function namedObjectsIn(text: string, source: string): Manifest[] {
  return documentsIn(text, source)
    .flatMap(({ data }): unknown[] => (isMapping(data) && Array.isArray(data.items) ? data.items : [data]))
    .flatMap((item) => manifest.safeParse(item).data ?? []);
}
