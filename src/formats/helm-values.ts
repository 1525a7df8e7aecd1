import { childOf, mapping, mergeIn, scalar, type Scalar, type Tree } from './tree.js';

const TRUE = /^(y|Y|yes|Yes|YES|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|off|Off|OFF)$/;
const INTEGER = /^([-+]?)(0b[01]+|0o?[0-7]+|0x[\da-f]+|\d+)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

function helmValue({ text, value }: Scalar): Scalar['value'] {
  if (TRUE.test(text) || FALSE.test(text)) return TRUE.test(text);
  if (!/^[-+.\d]/.test(text)) return value;
  const bare = text.replaceAll('_', '');
  const [, sign, digits] = INTEGER.exec(bare) ?? [];
  if (digits !== undefined) return Number(digits.replace(/^0(?=[0-7]+$)/, '0o')) * (sign === '-' ? -1 : 1);
  if (FLOAT.test(bare)) return Number(bare);
  // Ansible takes 1:30 for 90, and Helm for text.
  return text.includes(':') ? text : value;
}

function retyped(tree: Tree): Tree {
  if (tree.kind === 'scalar') return tree.plain ? scalar(helmValue(tree), tree.at, tree.text) : tree;
  if (tree.kind === 'list') return { ...tree, items: tree.items.map(retyped) };
  return mapping(
    tree.at,
    [...tree.entries].map(([key, item]) => [key, retyped(item)]),
  );
}

/** Types the add-ons' `values` as Helm types a values file, in which 0644 is octal and `off` is false. */
export function withHelmValues(tree: Tree): Tree {
  const addons = childOf(tree, 'addons');
  return [...(addons?.kind === 'mapping' ? addons.entries : [])].reduce((result, [name, addon]) => {
    const values = childOf(addon, 'values');
    return values ? mergeIn(result, ['addons', name, 'values'], retyped(values)) : result;
  }, tree);
}
