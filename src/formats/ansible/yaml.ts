import type { ScalarTag } from 'yaml';
import type { Position } from '../../cluster/cluster.js';
import type { Source } from '../source.js';
import type { Tree } from '../tree.js';
import { readYaml } from '../yaml.js';
import { NATIVE } from './inventory.js';

function implicit(type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag {
  return { tag: `tag:yaml.org,2002:${type}`, default: true, test, resolve };
}

function numberOf(text: string): number {
  const digits = text.replace(/^[-+]|_/g, '').replace(/^0([0-7]+)$/, '0o$1');
  const size = digits.split(':').reduce((sum, part) => sum * 60 + Number(part), 0);
  return text.startsWith('-') ? -size : size;
}

// PyYAML's reading of YAML 1.1. Unlike the standard's, it leaves `y`, `n`, `1e3` and `09` as text.
const SCALARS = [
  implicit('null', /^(?:~|null|Null|NULL)?$/, () => null),
  implicit('bool', /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/, () => true),
  implicit('bool', /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/, () => false),
  implicit('int', /^[-+]?(?:0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)$/, numberOf),
  implicit('float', /^(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?$/, numberOf),
];

export function readAnsibleYaml(source: Source, at?: Position): Tree {
  return readYaml(source, {
    scalars: SCALARS,
    allowedTags: ['!vault', '!unsafe'],
    repeatedKeys: true,
    uniqueFrom: NATIVE,
    at,
  });
}
