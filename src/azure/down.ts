import { Refusal } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import { change, preview, type Outcome } from '../operations/index.js';
import { describeStep } from '../runner/step.js';
import { Job, NOTHING, refusing, sum, type AzureOptions } from './job.js';
import { isNodeMachine, planDown } from './plan.js';
import { deleteSteps } from './steps.js';

/** Azure limits the deletions of a subscription. */
export const DELETIONS_AT_ONCE = 20;

const LAST_BACKUP = { action: 'backup' } as const;

/** The user agreed to a plan with a backup, so nothing is deleted if etcd has stopped answering since. */
async function saveBackup(job: Job): Promise<Outcome> {
  const approved = job.partOf(() => Promise.resolve(true));
  const outcome = await change(job.cluster, LAST_BACKUP, approved);
  if (outcome.total === 0) throw new Refusal(outcome.warnings);
  return outcome;
}

/** Deletes what carries the cluster's tags, whatever pools the file has now. The group stays. */
export async function azureDown(cluster: Cluster, options: AzureOptions): Promise<Outcome> {
  const job = await refusing(() => new Job(cluster, options));
  const { name, azure, network } = job.site;
  const { surplus, problems } = planDown(name, await job.observe(), azure.network?.existing ? network : undefined);
  if (problems.length > 0) throw new Refusal(problems);
  const steps = deleteSteps(job, surplus, `Kubewright made it in ${job.group.place.resourceGroup}`);
  if (steps.length === 0) return NOTHING;
  const backup =
    options.backup !== false && surplus.some(isNodeMachine)
      ? await preview(cluster, LAST_BACKUP, options)
      : { steps: [], problems: [], warnings: [] };
  if (backup.problems.length > 0) throw new Refusal(backup.problems);
  await job.approve([...backup.steps, ...steps.map(describeStep)], backup.warnings);
  const saved = backup.steps.length > 0 ? await saveBackup(job) : { ...NOTHING, warnings: backup.warnings };
  return saved.ok ? sum(saved, await job.run(steps, options.concurrency ?? DELETIONS_AT_ONCE)) : saved;
}
