import { valuesIn, type Tree } from '../tree.js';
import type { Values } from './values.js';

function foreignPaths({ reading, host }: Values): string[] {
  const { layout, shipped } = reading.dialect;
  const moved = (layout?.variables ?? []).flatMap((name) => {
    const path = reading.variables.precedence.definition(host, name);
    return path?.kind === 'scalar' && /^\/[^{]+$/.test(path.text) && path.text !== shipped[name] ? path.text : [];
  });
  return [...(layout?.paths ?? []), ...moved].map((path) => path.replace(/\/$/, ''));
}

/** A flag or a mount that names a path which only the inventory's tool makes would find nothing there. */
export function checkPaths(setting: Tree, variable: string, values: Values): void {
  const paths = foreignPaths(values);
  for (const [value, keys] of valuesIn(setting)) {
    if (value.kind !== 'scalar' || keys.at(-1) === 'mountPath') continue;
    const words = value.text.split(/[,=\s]/);
    const path = paths.find((each) => words.some((word) => word === each || word.startsWith(`${each}/`)));
    if (path === undefined) continue;
    const message = `${variable} names ${path}, which ${values.reading.dialect.name} makes and Kubewright does not.`;
    const remedy = "Use kubeadm's path, such as /etc/kubernetes/pki. If you put the files there yourself";
    values.reading.object([variable], { code: 'foreign-path', message, ...value.at }, remedy);
  }
}
