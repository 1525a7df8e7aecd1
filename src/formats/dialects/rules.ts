import { Refusal, type Problem } from '../../base/errors.js';
import { collecting } from '../source.js';
import { mapping, mergeIn, treeOf, type Path, type Tree } from '../tree.js';
import type { Restriction, Rule } from './dialect.js';
import { checkPaths } from './layout.js';
import type { Obstacle } from './reading.js';
import { flagIn, type Values } from './values.js';

/** Runs `read`, and records what it refuses. An input past the limits ends the reading, since every host may hit it. */
export function attempt<T>(obstacles: Obstacle[], read: () => T, pathOf?: () => Path): T | undefined {
  const problems: Problem[] = [];
  const value = collecting(problems, read);
  if (problems.length === 0) return value;
  if (problems.some(({ code }) => code === 'input-too-large')) throw new Refusal(problems);
  obstacles.push(...problems.map((problem) => ({ problem, path: pathOf?.() })));
  return value;
}

/** The settings that the rules make of the values, each placed where its variable was set. */
export function applyRules(rules: Rule[], values: Values, obstacles: Obstacle[], prefix: Path = []): Tree {
  let tree: Tree = mapping(values.host.at);
  for (const { from, to, read } of rules) {
    values.at = values.host.at;
    const value = attempt(
      obstacles,
      () => (read ? read(values) : values.first(...from)),
      () => [...prefix, ...to.split('.')],
    );
    if (value === undefined) continue;
    const setting = treeOf(value, values.at);
    values.reading.ledger.takeAll(setting);
    if (to.startsWith('kubernetes.')) checkPaths(setting, from[0] ?? to, values);
    tree = mergeIn(tree, to.split('.'), setting);
  }
  return tree;
}

export function checkRestrictions(restrictions: Restriction[], values: Values, obstacles: Obstacle[]): void {
  for (const { name, allowed, why } of restrictions) {
    attempt(obstacles, () => {
      const value = values.choice(name);
      if (value === undefined || allowed.includes(value) || allowed.includes(String(flagIn(values.get(name))))) return;
      throw values.unsupported(`${name} is ${value}, but ${why}.`, `-e ${name}=${allowed[0]}`);
    });
  }
}
