import { Refusal } from '../base/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Outcome } from '../operations/index.js';
import { Job, NOTHING, refusing, type AzureOptions } from './job.js';
import { planDown } from './plan.js';
import { deleteSteps } from './steps.js';

/** Azure limits the deletions of a subscription. */
export const DELETIONS_AT_ONCE = 20;

/** Deletes what carries the cluster's tags, whatever pools the file has now. The group stays. */
export async function azureDown(cluster: Cluster, options: AzureOptions): Promise<Outcome> {
  const job = await refusing(() => new Job(cluster, options));
  const { name, azure, network } = job.site;
  const { surplus, problems } = planDown(name, await job.observe(), azure.network?.existing ? network : undefined);
  if (problems.length > 0) throw new Refusal(problems);
  const steps = deleteSteps(job, surplus, `Kubewright made it in ${job.group.place.resourceGroup}`);
  if (steps.length === 0) return NOTHING;
  await job.approve(steps);
  return job.run(steps, options.concurrency ?? DELETIONS_AT_ONCE);
}
