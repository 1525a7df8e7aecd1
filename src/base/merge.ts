export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Each value that is no mapping, with its dotted path. */
export function leavesOf(value: unknown, path: string[] = []): [string, unknown][] {
  if (!isMapping(value)) return [[path.join('.'), value]];
  return Object.entries(value).flatMap(([key, item]) => leavesOf(item, [...path, key]));
}

function mergeTwo(under: unknown, over: unknown): unknown {
  if (over === undefined) return under;
  if (!isMapping(under) || !isMapping(over)) return over;
  const keys = new Set([...Object.keys(under), ...Object.keys(over)]);
  const own = (mapping: Record<string, unknown>, key: string): unknown =>
    Object.hasOwn(mapping, key) ? mapping[key] : undefined;
  return Object.fromEntries([...keys].map((key) => [key, mergeTwo(own(under, key), own(over, key))]));
}

/** Later layers win. Mappings are merged; lists and other values are replaced. */
export function merge<T>(base: T, ...layers: unknown[]): T {
  return layers.reduce(mergeTwo, base) as T;
}
