import type { Settings } from '../settings.js';
import { OLDEST_MINOR } from '../versions.js';
import type { Objection } from '../versions/history.js';
import { objectionOf, optionsIn, type Option } from '../versions/options.js';
import { unlessWaived, type Finding } from './finding.js';

const PROGRAMS: Record<string, string> = {
  apiServer: 'API server',
  controllerManager: 'controller manager',
  scheduler: 'scheduler',
  kubelet: 'kubelet',
};

const REMOVED = {
  flag: { code: 'removed-flag' },
  gate: { code: 'removed-feature-gate' },
  plugin: { code: 'removed-admission-plugin' },
};
const UNKNOWN = {
  flag: { code: 'unknown-flag' },
  gate: { code: 'unknown-feature-gate' },
  plugin: { code: 'unknown-admission-plugin' },
};

const SUCCESSORS = new Map([
  ['PodSecurityPolicy', 'PodSecurity has taken its place, and is on by default'],
  ['SecurityContextDeny', 'PodSecurity has taken its place, and is on by default'],
  ['pod-infra-container-image', 'versions.pause chooses that image'],
]);

function describe({ kind, name }: Option): string {
  return { flag: `flag --${name}`, gate: `feature gate ${name}`, plugin: `admission plugin ${name}` }[kind];
}

function findingsOf(settings: Settings, option: Option, objection: Objection): Finding[] {
  const { kind, name } = option;
  const path = ['kubernetes', ...option.path];
  const release = `Kubernetes ${settings.kubernetes.version}`;
  const who = kind === 'flag' ? `The ${PROGRAMS[option.path[0] ?? ''] ?? ''} of ${release}` : release;
  if (objection.kind === 'removed' || objection.kind === 'locked') {
    const older = objection.minor > OLDEST_MINOR ? `, or stay at Kubernetes 1.${objection.minor - 1}` : '';
    if (objection.kind === 'locked') {
      const message = `${who} locks the ${describe(option)} to ${String(objection.value)}.`;
      return [{ code: 'locked-feature-gate', message, path, next: `Remove it${older}.` }];
    }
    const next = `Remove it${SUCCESSORS.has(name) ? ` (${SUCCESSORS.get(name) ?? ''})` : ''}${older}.`;
    return [
      { ...REMOVED[kind], message: `${who} no longer has the ${describe(option)} and would not start.`, path, next },
    ];
  }
  // A patch release may bring a name that the tables lack, so these can be waived.
  const like = objection.kind === 'unknown' ? objection.like : undefined;
  const later = objection.kind === 'early' ? `, or use Kubernetes 1.${objection.minor}, which brings it` : '';
  const message = `${who} has no ${describe(option)} and would not start.`;
  return unlessWaived(settings, {
    ...UNKNOWN[kind],
    message,
    path,
    next: like ? `Did you mean ${like}?` : `Remove it${later}.`,
  });
}

function* checkContradictions(options: Option[]): Generator<Finding> {
  const listedIn = (flag: string): Option[] =>
    options.filter(({ kind, path }) => kind === 'plugin' && path[2] === flag);
  const enabled = new Set(listedIn('enable-admission-plugins').map(({ name }) => name));
  for (const option of listedIn('disable-admission-plugins').filter(({ name }) => enabled.has(name))) {
    const message = `The ${describe(option)} is both enabled and disabled, so the API server would not start.`;
    yield { code: 'invalid-value', message, path: ['kubernetes', ...option.path], next: 'Take it out of one list.' };
  }
  for (const option of options.filter(({ kind, value }) => kind === 'gate' && value === undefined)) {
    const message = `The ${describe(option)} must be set to true or false.`;
    const next = `Write ${option.name}${option.item === undefined ? ': ' : '='}true, for example.`;
    yield { code: 'invalid-value', message, path: ['kubernetes', ...option.path], next };
  }
}

/** The flags, feature gates and admission plugins at which a component of this version of Kubernetes would exit. */
export function* checkOptions(settings: Settings): Generator<Finding> {
  const options = optionsIn(settings.kubernetes);
  for (const option of options) {
    const objection = objectionOf(option, settings.kubernetes.version);
    if (objection) yield* findingsOf(settings, option, objection);
  }
  yield* checkContradictions(options);
}
