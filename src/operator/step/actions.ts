import { Failure, problemOf, Refusal, type Problem } from '../../base/errors.js';
import { selectHosts } from '../../cluster/patterns.js';
import { requestOf, type Playbook } from '../../formats/playbook.js';
import { refusal } from '../../formats/source.js';
import { runOnHosts } from '../../operations/host-script.js';
import { change, kubeconfig, preview, status } from '../../operations/index.js';
import type { ConnectOptions, Intent } from '../../operations/types.js';
import type { RunResult } from '../../runner/events.js';
import type { Arguments } from '../job/arguments.js';
import type { BuiltIn } from '../job/frozen.js';
import { boundedList, describeProblem, type Report } from '../job/report.js';
import type { Log } from '../settings.js';
import { flagIn, type Inputs } from './inputs.js';
import { preparationOf } from './preparation.js';

export interface Task extends Inputs {
  args: Arguments;
  options: ConnectOptions;
  /** An action leaves its outputs here, also when it then fails. */
  report: Report;
  log: Log;
  backupPath: string;
}

export interface Done {
  message: string;
  warnings?: Problem[];
}

export const INTERRUPTED: Problem = { code: 'interrupted', message: 'The step was told to stop.' };

function requireSuccess({ ok, interrupted, error }: RunResult): void {
  if (!ok) throw new Failure(interrupted || !error ? INTERRUPTED : error);
}

/** Keeps the stored kubeconfig true to the cluster. The change itself has worked, so a failure here only warns. */
async function keepKubeconfig({ cluster, options, report }: Task, intent: Intent): Promise<Problem[]> {
  try {
    const isGone =
      intent.action === 'reset' && (intent.limit === undefined || !(await status(cluster, options)).installed);
    if (isGone) Object.assign(report, { kubeconfig: null, configMap: false });
    else report.kubeconfig = await kubeconfig(cluster, options);
    return [];
  } catch (error) {
    const problem = problemOf(error);
    return [{ ...problem, message: `The kubeconfig was not stored: ${problem.message}` }];
  }
}

async function carryOut(task: Task, intent: Intent): Promise<Done> {
  const { cluster, options, args, log } = task;
  if (args.check) {
    const { steps, problems, warnings } = await preview(cluster, intent, options);
    if (problems.length > 0) throw new Refusal(problems);
    for (const { id, title, reason } of steps) log(`Would do ${id}: ${title} (${reason})`);
    return { message: `Checked only; the plan has ${steps.length} steps.`, warnings };
  }
  const outcome = await change(cluster, intent, { ...options, confirm: () => Promise.resolve(true) });
  requireSuccess(outcome);
  return {
    message: outcome.total === 0 ? 'There was nothing to do.' : `${outcome.done} steps are done.`,
    warnings: [...outcome.warnings, ...(await keepKubeconfig(task, intent))],
  };
}

function play(playbook: Playbook, task: Task): Promise<Done> {
  const request = requestOf(playbook, task.cluster, task.switches, task.args.limit);
  if (!request) return Promise.resolve({ message: 'Every run looks at all hosts, so there are no facts to gather.' });
  if (!request.confirmed) {
    const next = 'Take out upgrade_node_confirm, or skip_confirmation=false.';
    throw refusal({
      code: 'confirmation-needed',
      message: 'The variables ask for a question, and a Job cannot ask.',
      next,
    });
  }
  const { intent } = request;
  const takesWipe = intent.action === 'apply' || intent.action === 'reset';
  return carryOut(task, takesWipe ? { ...intent, wipeEtcd: task.args.wipeEtcd } : intent);
}

async function saveBackup({ cluster, options, backupPath: to }: Task): Promise<Done> {
  const confirm = (): Promise<boolean> => Promise.resolve(true);
  const outcome = await change(cluster, { action: 'backup', to }, { ...options, confirm });
  requireSuccess(outcome);
  return { message: `Saved ${to}.`, warnings: outcome.warnings };
}

async function ping({ cluster, options, args }: Task): Promise<Done> {
  const chosen = selectHosts(cluster, args.limit ?? 'all');
  const { hosts, problems } = await status(cluster, options);
  const silent = hosts.filter(({ name, state }) => state === 'unreachable' && chosen.has(name)).map(({ name }) => name);
  if (silent.length > 0) throw new Refusal(problems.filter(({ host = '' }) => silent.includes(host)));
  return { message: `All hosts answer (${chosen.size}).` };
}

async function precheck({ cluster, options, args, report }: Task): Promise<Done> {
  const { problems, warnings } = await preview(cluster, { action: 'apply', limit: args.limit }, options);
  report.precheck = { problems: boundedList(problems) ?? [], warnings: boundedList(warnings) ?? [] };
  if (problems.length > 0) throw new Refusal(problems);
  return { message: 'Preflight found no problem.', warnings };
}

async function clusterInfo({ cluster, options, log }: Task): Promise<Done> {
  const { api, health, hosts, etcd, problems } = await status(cluster, options);
  for (const { name, roles, state, version } of hosts) log(`${name}: ${roles.join()} ${state} ${version ?? ''}`);
  for (const member of etcd.members) log(`etcd ${member.name}: ${member.health}`);
  for (const problem of problems) log(describeProblem(problem));
  if (api !== 'healthy')
    throw new Refusal(problems.length > 0 ? problems : [{ code: 'no-cluster', message: 'No host has the cluster.' }]);
  const ready = hosts.filter(({ state }) => state === 'Ready').length;
  return { message: `The cluster is ${health}; ${ready} of ${hosts.length} hosts are Ready.`, warnings: problems };
}

async function exportKubeconfig({ cluster, options, report, variables }: Task): Promise<Done> {
  const undo = flagIn(variables, 'undo') === true;
  if (!undo) report.kubeconfig = await kubeconfig(cluster, options);
  report.configMap = !undo;
  return { message: undo ? "Removed the kubeconfig's ConfigMap." : 'Stored the kubeconfig.' };
}

async function prepare(name: Parameters<typeof preparationOf>[0], task: Task): Promise<Done> {
  const script = preparationOf(name, task.variables);
  if (!script) return { message: 'The variables ask for nothing to be done.' };
  const result = await runOnHosts(task.cluster, { ...script, limit: task.args.limit }, task.options);
  requireSuccess(result);
  return { message: `Done on all hosts (${result.done}).` };
}

/** After a reset these are skipped. */
export const NEED_THE_CLUSTER: BuiltIn[] = [
  ...(['scale', 'upgrade-cluster', 'remove-node'] as const),
  ...(['cluster-info', 'kubeconfig', 'renew-certs', 'backup'] as const),
];

/** Each action is the call that the command of the same purpose makes. */
export function perform(name: BuiltIn, task: Task): Promise<Done> {
  const { limit, prune, wipeEtcd, allowDataLoss } = task.args;
  switch (name) {
    case 'apply':
      return carryOut(task, { action: 'apply', limit, prune, wipeEtcd, allowDataLoss });
    case 'renew-certs':
      return carryOut(task, { action: 'renew-certs', limit });
    case 'backup':
      return saveBackup(task);
    case 'ping':
      return ping(task);
    case 'precheck':
      return precheck(task);
    case 'cluster-info':
      return clusterInfo(task);
    case 'kubeconfig':
      return exportKubeconfig(task);
    case 'disable-firewalld':
    case 'enable-repo':
    case 'remove-pkgs':
      return prepare(name, task);
    default:
      return play(name, task);
  }
}
