import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { sha256 } from '../base/digest.js';
import { STORE } from '../cluster/layout.js';
import type { Installed } from '../observe/facts.js';
import {
  installedPath,
  SECRET,
  storePath,
  type Component,
  type ManagedFile,
  type Program,
  type Unit,
} from './component.js';
import { UNIT_DIRECTORY } from './systemd.js';

export interface UnitAction {
  unit: Unit;
  verb: 'start' | 'restart' | 'reload';
}

/** What it takes to make a component on a host match its description. */
export interface Change {
  component: Component;
  fresh: boolean;
  /** An earlier run began a change and did not confirm it. */
  resumed: boolean;
  files: ManagedFile[];
  programs: Program[];
  dropped: string[];
  enable: string[];
  actions: UnitAction[];
  reasons: string[];
  diff: string;
}

/** The value of a flag whose name says that it is a secret, on a command line or in kubeadm's list. */
const SECRET_FLAG = /((?:--|name: )[\w-]*(?:password|secret|token)(?:=|\n[-+ ] *value: )).+/g;
const URL_LOGIN = /\/\/[^/\s@]+@/g;
const URL_QUERY = /(https?:\/\/[^\s?]*)\?[^\s"']+/g;
/** Headers, an environment or a Corefile's key. A line of a diff does not show that it belongs to one. */
const SECRET_SECTION =
  /\.headers?[\].]|URLHeader:|manifest-url-header|^[ \t]*(env = |(secret|credentials|aws_access_key) )/m;

export function textDiff(path: string, before: string | undefined, after: string): string {
  if (before !== after && [before ?? '', after].some((text) => SECRET_SECTION.test(text)))
    return `--- ${path}\n+++ ${path}\n(may hold a secret; not shown)\n`;
  const diff = createTwoFilesPatch(
    before === undefined ? '/dev/null' : path,
    path,
    before ?? '',
    after,
    undefined,
    undefined,
    { context: 2, headerOptions: FILE_HEADERS_ONLY },
  );
  return diff.replace(SECRET_FLAG, '$1(hidden)').replace(URL_LOGIN, '//(hidden)@').replace(URL_QUERY, '$1?(hidden)');
}

function fileDiff({ path, content, mode, quiet, shown }: ManagedFile, installed: Installed): string {
  const present = installed.files[path];
  if (quiet) return '';
  const header = `--- ${path}\n+++ ${path}\n`;
  if (present?.digest === sha256(content))
    return `${header}(mode ${present.mode.toString(8)} becomes ${mode.toString(8)})\n`;
  if (mode !== SECRET && (!present || present.content !== undefined)) return textDiff(path, present?.content, content);
  if (!shown || shown.before === shown.after) return `${header}(holds a secret; not shown)\n`;
  return `${textDiff(path, shown.before, shown.after)}(its logins are not shown)\n`;
}

function programReason(program: Program, installed: Installed): string {
  const { version, standsFor: name = program.artifact.name } = program.artifact;
  const before = installed.links[installedPath(program)]?.slice(`${STORE}/${name}-`.length).split('/')[0];
  if (before === version) return `${installedPath(program)} is damaged`;
  return before === undefined ? `${installedPath(program)} is missing` : `${name} ${before} → ${version}`;
}

function actionFor(
  unit: Unit,
  touched: Pick<Change, 'files' | 'programs' | 'dropped'>,
  installed: Installed,
  owed: boolean,
): UnitAction[] {
  if (!unit.running) return [];
  if (!installed.units[unit.name]?.active) return [{ unit, verb: 'start' }];
  const causes = [...touched.files, ...touched.programs].filter(({ affects }) => affects === unit.name);
  if (causes.length === 0 && !owed && unit.stale === undefined) return [];
  const reloadable = causes.every((cause) => 'path' in cause && !cause.path.startsWith(UNIT_DIRECTORY));
  return [{ unit, verb: unit.reloads && reloadable ? 'reload' : 'restart' }];
}

/** Compares a component with what the probe found. Undefined when they match. A `partial` one drops nothing. */
export function changeFor(
  component: Component,
  installed: Installed,
  storedPrograms: readonly string[],
  partial = false,
): Change | undefined {
  const record = installed.components[component.name];
  const wanted = new Set([...component.files.map(({ path }) => path), ...component.programs.map(installedPath)]);
  const files = component.files.filter(
    ({ path, content, mode }) =>
      installed.files[path]?.digest !== sha256(content) || installed.files[path].mode !== mode,
  );
  const programs = component.programs.filter(
    (program) =>
      installed.links[installedPath(program)] !== storePath(program) || !storedPrograms.includes(storePath(program)),
  );
  const dropped = (record?.paths ?? []).filter((path) => !partial && !wanted.has(path));
  const enable = component.units.filter(({ name }) => !installed.units[name]?.enabled).map(({ name }) => name);
  const actions = component.units.flatMap((unit) =>
    actionFor(unit, { files, programs, dropped }, installed, record?.pending === 'written'),
  );
  const shown = files.some(({ quiet }) => !quiet) ? files.filter(({ quiet }) => !quiet) : files;
  const reasons = [
    ...actions.flatMap(({ unit, verb }) => (verb === 'start' ? [] : (unit.stale ?? []))),
    ...shown
      .toSorted((left, right) => Number(right.why !== undefined) - Number(left.why !== undefined))
      .map(({ path, why }) => `${path} ${path in installed.files ? 'differs' : 'is missing'}${why ? ` (${why})` : ''}`),
    ...new Set(programs.map((program) => programReason(program, installed))),
    ...dropped.map((path) => `${path} is no longer needed`),
    ...enable.map((name) => `${name} is not enabled`),
    ...actions.flatMap(({ unit, verb }) => (verb === 'start' ? `${unit.name} is not running` : [])),
    ...(record?.pending ? ['an earlier run stopped half-way'] : []),
  ];
  if (reasons.length === 0) return undefined;
  const fresh = record === undefined;
  const diff = fresh ? '' : files.map((changed) => fileDiff(changed, installed)).join('');
  return {
    component,
    fresh,
    resumed: record?.pending !== undefined,
    files,
    programs,
    dropped,
    enable,
    actions,
    diff,
    reasons: fresh ? ['not installed'] : reasons,
  };
}

/** The units whose restart others would notice. */
export function disturbances({ actions }: Change): string[] {
  return actions
    .filter(({ unit, verb }) => verb === 'restart' && !unit.harmless)
    .map(({ unit }) => unit.name.replace(/\.service$/, ''));
}

/** What the probe would find once the component is in place. Plans that pass through several states build on it. */
export function assumeInstalled(installed: Installed, { name, files, programs, units }: Component): Installed {
  return {
    components: {
      ...installed.components,
      [name]: {
        paths: [
          ...new Set([
            ...(installed.components[name]?.paths ?? []),
            ...files.map(({ path }) => path),
            ...programs.map(installedPath),
          ]),
        ],
        units: units.map((unit) => unit.name),
      },
    },
    files: {
      ...installed.files,
      ...Object.fromEntries(
        files.map(({ path, content, mode }) => [
          path,
          { mode, content: mode === SECRET ? undefined : content, digest: sha256(content) },
        ]),
      ),
    },
    links: {
      ...installed.links,
      ...Object.fromEntries(programs.map((program) => [installedPath(program), storePath(program)])),
    },
    units: {
      ...installed.units,
      ...Object.fromEntries(units.map((unit) => [unit.name, { enabled: true, active: unit.running }])),
    },
  };
}
