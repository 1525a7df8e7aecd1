import { Refusal, type Problem } from '../../base/errors.js';
import { sh } from '../../base/shell.js';
import { nearest } from '../../base/suggest.js';
import { PLAYBOOKS } from '../../formats/playbook.js';
import { collecting, refusal } from '../../formats/source.js';
import type { Hook, OperationSpec } from '../resources/schema.js';
import { badArguments, parseArguments, wordsOf, type Arguments } from './arguments.js';
import { BUILT_INS, type BuiltIn, type Step } from './frozen.js';

/** The kubelet shares 12 KiB of termination messages among a pod's containers. */
const MOST_HOOKS = 20;
const KEY = /^[\w.-]+$/;
const IMAGE = /^[a-z0-9][\w.:/@-]*$/i;

/** Kubewright ignores no option that would narrow or widen the work. */
const TAKEN_BY: [keyof Arguments, string, readonly BuiltIn[]][] = [
  ['limit', '--limit', BUILT_INS.filter((name) => name !== 'backup')],
  ['prune', '--prune', ['apply']],
  ['wipeEtcd', '--wipe-etcd', ['apply', 'cluster', 'reset']],
  ['check', '--check', [...PLAYBOOKS, 'apply', 'renew-certs']],
];

function invalid(message: string, next: string): Refusal {
  return refusal({ code: 'invalid-operation', message, next });
}

function builtInNamed(action: string): BuiltIn {
  const name = action.replace(/\.ya?ml$/, '');
  const found = BUILT_INS.find((each) => each === name);
  if (found) return found;
  const guess = nearest(name, BUILT_INS);
  throw refusal({
    code: 'unknown-playbook',
    message: `Kubewright has no built-in action ${action.slice(0, 100)}.`,
    evidence: [`It has ${BUILT_INS.map((each) => `${each}.yml`).join(', ')}.`],
    next: guess ? `Did you mean ${guess}.yml?` : 'Leave it out, or supply the playbook with actionSource: configmap.',
  });
}

function builtInStep(action: string, extraArgs: string | undefined): NonNullable<Step['builtIn']> {
  const name = builtInNamed(action);
  const args = parseArguments(extraArgs);
  for (const [key, option, takers] of TAKEN_BY)
    if (args[key] && !takers.includes(name)) throw badArguments(`has ${option}, which ${name}.yml does not take`);
  return { name, args };
}

function workOf(hook: Hook, hasKey: boolean): Omit<Step, 'name' | 'onFailure'> {
  const { actionType, actionSource = 'builtin', actionSourceRef, extraArgs } = hook;
  const action = hook.action.trim();
  if (actionType !== 'playbook' && actionType !== 'shell')
    throw invalid(`The actionType "${actionType.slice(0, 50)}" is unknown.`, 'Use playbook or shell.');
  if (action === '') throw invalid('The action is empty.', 'Name a playbook, or give shell commands.');
  if (actionSource === 'builtin') {
    // The commands may hold a password, so they are not the title.
    if (actionType === 'shell') return { title: 'shell', script: hook.action };
    return { title: action, builtIn: builtInStep(action, extraArgs) };
  }
  if (actionSource !== 'configmap')
    throw invalid(`The actionSource "${actionSource.slice(0, 50)}" is unknown.`, 'Use builtin or configmap.');
  if (!actionSourceRef?.name || !KEY.test(action))
    throw invalid('The action does not say where it is.', 'Set actionSourceRef to a ConfigMap, and action to its key.');
  const source = { ref: actionSourceRef, path: `${actionType === 'shell' ? '/bin' : '/kubespray'}/${action}` };
  if (actionType === 'shell') return { title: action, source, script: sh`${source.path}` };
  const login = hasKey ? ['--private-key', '/auth/ssh-privatekey'] : [];
  const options = ['-i', '/conf/hosts.yml', '-b', '--become-user', 'root', '-e', '@/conf/group_vars.yml', ...login];
  return { title: action, source, script: sh`ansible-playbook ${options} ${source.path} ${wordsOf(extraArgs)}` };
}

/** The hooks and the action, in order. Refuses with every reason why the operation could not run. */
export function stepsOf(spec: OperationSpec, hasKey: boolean): Step[] {
  const { preHook = [], postHook = [], image = '' } = spec;
  if (preHook.length + postHook.length > MOST_HOOKS)
    throw invalid(`An operation may have at most ${MOST_HOOKS} hooks.`, 'Join some, or make two operations.');
  if (spec.entrypointSHRef?.name) throw invalid('entrypointSHRef is not supported.', 'Use a shell action.');
  const problems: Problem[] = [];
  const stepOf = (name: string, hook: Hook, fallback: Step['onFailure']): Step[] => {
    const own: Problem[] = [];
    const work = collecting(own, () => workOf(hook, hasKey));
    problems.push(...own.map((problem) => ({ ...problem, step: name })));
    return work ? [{ name, onFailure: hook.onFailure ?? fallback, ...work }] : [];
  };
  const before = preHook.flatMap((hook, index) => stepOf(`pre-${index + 1}`, hook, 'Fail'));
  const action = stepOf('action', spec, 'Fail');
  const fallback = action[0]?.builtIn?.name === 'reset' ? 'Warn' : 'Fail';
  const steps = [
    ...before,
    ...action,
    ...postHook.flatMap((hook, index) => stepOf(`post-${index + 1}`, hook, fallback)),
  ];
  if (steps.some((step) => !step.builtIn) && !IMAGE.test(image)) {
    const message = `Shell actions and custom playbooks run in spec.image, and "${image.slice(0, 200)}" is no image name.`;
    problems.push({ code: 'invalid-operation', message, next: 'Name an image that has /bin/sh.' });
  }
  if (problems.length > 0) throw new Refusal(problems);
  return steps;
}
