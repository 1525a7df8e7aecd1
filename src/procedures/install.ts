import { posix } from 'node:path';
import { attempt, Failure } from '../base/errors.js';
import { base64, sh } from '../base/shell.js';
import { installedPath, storePath } from '../components/component.js';
import type { Change } from '../components/reconcile.js';
import { UNIT_DIRECTORY } from '../components/systemd.js';
import { job, write, type Context } from './context.js';
import { upload } from './upload.js';

const namesOf = (changes: Change[]): string[] => changes.map(({ component }) => component.name);

/** Writes one component's files and links, keeping what it replaces for a rollback. */
export function writeScript({ component, files, programs, dropped }: Change): string {
  return [
    sh`kw_begin ${component.name}`,
    ...component.units.map(({ name }) => sh`kw_unit ${name}`),
    ...files.map(({ path, mode, content }) => sh`kw_file ${path} ${mode.toString(8)} ${base64(content)}`),
    ...programs.map(
      (program) => sh`${program.copy ? 'kw_copy' : 'kw_link'} ${installedPath(program)} ${storePath(program)}`,
    ),
    ...dropped.map((path) => sh`kw_drop ${path}`),
    '',
  ].join('\n');
}

/** Makes systemd see the units that were written. A reload is slow, and a unit that is new seldom needs one. */
function loadScript(changes: Change[]): string {
  const unitsOf = ({ files }: Change): string[] =>
    files.filter(({ path }) => path.startsWith(UNIT_DIRECTORY)).map(({ path }) => posix.relative(UNIT_DIRECTORY, path));
  const isDropIn = (name: string): boolean => name.includes('/');
  const reloads = changes.some(
    (change) => change.resumed || unitsOf(change).some((name) => !change.fresh || isDropIn(name)),
  );
  return reloads ? 'systemctl daemon-reload' : sh`kw_load ${changes.flatMap(unitsOf)}`;
}

function restartScript(changes: Change[]): string {
  const enable = changes.flatMap((change) => change.enable);
  return [
    ...(enable.length > 0 ? [sh`systemctl enable -q --no-reload ${enable}`] : []),
    loadScript(changes),
    ...changes.flatMap(({ actions, component }) => [
      // A unit that was found stopped may have come up since, on its old files.
      ...actions.map(
        ({ unit, verb }) => sh`kw_systemctl ${verb === 'reload' ? 'reload-or-restart' : 'restart'} ${unit.name}`,
      ),
      ...(actions.length > 0 && component.check ? [component.check] : []),
    ]),
    sh`kw_restarted ${namesOf(changes)}\n`,
  ].join('\n');
}

/** Puts components in place where there is nothing to go back to, or nothing that a failure would disturb. */
export async function install(context: Context, host: string, change: Change): Promise<void> {
  await upload(context, host, change.programs);
  context.activity(change.actions.map(({ unit, verb }) => `${verb}ing ${unit.name}`).join(', '));
  await job(context, host, writeScript(change) + restartScript([change]) + sh`kw_commit ${change.component.name}`);
}

export interface Transaction {
  host: string;
  /** The components that it changes. */
  names: string[];
  apply: () => Promise<unknown>;
  /** Throws unless the host works. */
  verify: (restored: boolean) => Promise<void>;
  /** Follows the restored files with the running programs; absent where going back is not safe. */
  revertScript?: string;
}

function withOutcome(failure: Failure, outcome: string): Failure {
  return new Failure(
    { ...failure.problem, next: `${outcome} ${failure.problem.next ?? ''}`.trim() },
    { cause: failure },
  );
}

/** Makes a change, and keeps it only if the host works afterwards. */
export async function transact(
  context: Context,
  { host, names, apply, verify, revertScript }: Transaction,
): Promise<void> {
  const commit = (): Promise<string> => write(context, host, sh`kw_commit ${names}`);
  const failure = await attempt(apply().then(() => verify(false)));
  if (!(failure instanceof Failure)) {
    await commit();
    return;
  }
  if (failure.transient) throw failure;
  const others = 'Hosts before it in the plan have the change, and those after it are untouched.';
  if (revertScript === undefined)
    throw withOutcome(failure, `${host} was not rolled back, because etcd cannot go back a minor version. ${others}`);
  context.activity('rolling back');
  const restore = sh`for name in ${names}; do kw_restore "$name"; done\n`;
  const second = await attempt(
    job(context, host, restore + revertScript)
      .then(commit)
      .then(() => verify(true)),
  );
  if (second instanceof Failure)
    throw withOutcome(failure, `${host} was rolled back but is still not healthy (${second.message}) ${others}`);
  throw withOutcome(failure, `${host} was rolled back and is healthy. ${others}`);
}

/** The scripts that change components of a host that is in service, and that undo the restarts. */
export function updateScripts(changes: Change[]): { names: string[]; write: string; restart: string; revert: string } {
  // A change that an earlier run left unconfirmed has restarts to undo that this one does not list.
  const undone = changes.map((change): Change => {
    const every = change.component.units
      .filter(({ running }) => running)
      .map((unit) => ({ unit, verb: 'restart' as const }));
    return { ...change, fresh: false, enable: [], actions: change.resumed ? every : change.actions };
  });
  const some = changes.length > 0;
  return {
    names: namesOf(changes),
    write: changes.map(writeScript).join(''),
    restart: some ? restartScript(changes) : '',
    revert: some ? restartScript(undone) : '',
  };
}

export interface Update {
  host: string;
  changes: Change[];
  /** Runs between the writing and the restarts. */
  beforeRestart?: string;
  verify: Transaction['verify'];
  irreversible?: boolean;
}

export async function update(
  context: Context,
  { host, changes, beforeRestart = '', verify, irreversible }: Update,
): Promise<void> {
  await upload(
    context,
    host,
    changes.flatMap(({ programs }) => programs),
  );
  const { names, write: written, restart, revert } = updateScripts(changes);
  const apply = (): Promise<string> => job(context, host, written + beforeRestart + restart);
  await transact(context, { host, names, apply, verify, revertScript: irreversible ? undefined : revert });
}
