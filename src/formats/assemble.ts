import type { z } from 'zod';
import type { Problem } from '../base/errors.js';
import { isMapping } from '../base/merge.js';
import { checkSettings } from '../cluster/checks.js';
import type { Cluster, Ignored, PartialSpec } from '../cluster/cluster.js';
import { clusterSchema } from '../cluster/schema.js';
import { settingsOf } from '../cluster/settings.js';
import { resolveAddonPaths } from './addon-paths.js';
import { addPoolHosts } from './azure/hosts.js';
import type { Obstacle } from './dialects/reading.js';
import { withHelmValues } from './helm-values.js';
import { pathOf, problemOfIssue } from './issues.js';
import { LIMITS } from './limits.js';
import { applyOverride } from './overrides.js';
import { resolvePaths } from './paths.js';
import type { Switches } from './playbook.js';
import { collecting, refusal } from './source.js';
import { tidy } from './tidy.js';
import { getIn, mergeTrees, plainOf, positionIn, type Path, type Tree } from './tree.js';

export type { Ignored };

/** What a reader makes of its files: a cluster file's content, not yet checked. */
export interface Draft {
  tree: Tree;
  problems: Problem[];
  /** Present for an inventory. */
  inventory?: {
    dialect: string;
    /** Settings of the cluster file that the inventory carries, weakest first. */
    overrides: Tree[];
    obstacles: Obstacle[];
    defaults: PartialSpec;
    groups: Cluster['groups'];
    ignored: Ignored[];
    unstated?: Ignored[];
    /** The values that were encrypted. */
    secrets?: string[];
    switches: Switches;
  };
}

const versionOptional = clusterSchema.extend({ kubernetes: clusterSchema.shape.kubernetes.partial().optional() });
const allOptional = versionOptional.partial();

/** Removes what is wrong at `path`: the whole list for a bad item, and the parent for a missing key. */
function discard(data: unknown, path: Path): void {
  const owners: [Record<string, unknown>, string][] = [];
  let value = data;
  for (const key of path) {
    if (isMapping(value) && Object.hasOwn(value, key)) owners.push([value, String(key)]);
    value = isMapping(value) || Array.isArray(value) ? (value as Record<string, unknown>)[key] : undefined;
  }
  const [owner, key] = owners.at(-1) ?? [];
  if (owner && key !== undefined) Reflect.deleteProperty(owner, key);
}

/** The valid part of a faulty file, so that the checks that need values can still report theirs. */
function salvage(data: unknown): z.output<typeof allOptional> {
  for (let round = 0; round < 8; round++) {
    const result = allOptional.safeParse(data);
    if (result.success) return result.data;
    // Two findings in one list share an owner, and the second must not take the owner's parent.
    const before = structuredClone(data);
    for (const path of result.error.issues.map(pathOf)) {
      if (depthIn(data, path) === depthIn(before, path)) discard(data, path);
    }
  }
  return {};
}

function depthIn(data: unknown, path: Path): number {
  const [key, ...rest] = path;
  if (key === undefined || typeof data !== 'object' || data === null || !Object.hasOwn(data, key)) return 0;
  return 1 + depthIn((data as Record<string, unknown>)[key], rest);
}

function parsed<T extends z.ZodType>(schema: T, data: unknown, { at }: Tree): z.ZodSafeParseResult<z.output<T>> {
  try {
    const result = schema.safeParse(data);
    if ((result.error?.issues.length ?? 0) <= LIMITS.faultyValues) return result;
  } catch (error) {
    // Zod passes its findings as arguments, and some hundred thousand of them overflow the stack.
    if (!(error instanceof RangeError)) throw error;
  }
  const message = `There are more faulty values than the limit of ${LIMITS.faultyValues}.`;
  throw refusal({ code: 'input-too-large', message, ...at, next: 'Check that this is the right file.' });
}

/** Applies the overrides, checks everything, and gives the cluster if its hosts could be read. */
export function assemble(draft: Draft, overrides: string[]): { cluster?: Cluster; problems: Problem[] } {
  const problems = [...draft.problems];
  const written = tidy(draft.tree, problems);
  let tree = (draft.inventory?.overrides ?? []).map((each) => tidy(each, problems)).reduce(mergeTrees, written);
  for (const assignment of overrides) {
    tree = collecting(problems, () => tidy(applyOverride(tree, assignment), problems)) ?? tree;
  }
  const waive = getIn(tree, ['preflight', 'waive']);
  const waived = waive ? [plainOf(waive)].flat() : [];
  for (const { problem, path, waivers } of draft.inventory?.obstacles ?? []) {
    if (waivers?.some((name) => waived.includes(name))) continue;
    const given = path && !getIn(written, path) && getIn(tree, path);
    if (!given || given.kind === 'mapping') problems.push(problem);
  }
  tree = withHelmValues(tree);
  const locate: Cluster['locate'] = (path) => positionIn(tree, path);
  const data = plainOf(tree);
  const schema = draft.inventory ? versionOptional : clusterSchema;
  const hasPools = getIn(tree, ['azure']) !== undefined;
  const pooled = draft.inventory ? versionOptional.partial({ hosts: true }) : clusterSchema.partial({ hosts: true });
  const result = parsed(hasPools ? pooled : schema, data, tree);
  for (const issue of result.error?.issues ?? []) problems.push(problemOfIssue(issue, tree));
  const valid = resolvePaths(result.data ?? salvage(data), locate);
  if (valid.addons) valid.addons = resolveAddonPaths(valid.addons, locate);
  const pools = hasPools ? addPoolHosts(valid, { tree, issues: result.error?.issues ?? [] }, problems) : undefined;
  const cluster: Cluster = {
    spec: { ...valid, name: valid.name ?? 'cluster', hosts: valid.hosts ?? [] },
    defaults: draft.inventory?.defaults ?? {},
    groups: pools ?? draft.inventory?.groups ?? {},
    ...(draft.inventory && { ignored: draft.inventory.ignored, unstated: draft.inventory.unstated ?? [] }),
    locate,
  };
  const all = problems.concat(checkSettings(settingsOf(cluster), locate, valid.kubernetes?.version !== undefined));
  return valid.hosts ? { cluster, problems: all } : { problems: all };
}
