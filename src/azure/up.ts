import { Refusal, type Problem } from '../base/errors.js';
import { publicName } from '../cluster/azure/place.js';
import type { Cluster } from '../cluster/cluster.js';
import { change, status, type Outcome } from '../operations/index.js';
import { Session } from '../operations/session.js';
import type { Preview } from '../operations/types.js';
import { describeStep } from '../runner/step.js';
import { DELETIONS_AT_ONCE } from './down.js';
import { checkAdditions, checkExistingNetwork } from './existing-network.js';
import { Job, NOTHING, refusing, sum, type AzureOptions } from './job.js';
import { Logins } from './logins.js';
import { checkRegion, isNodeMachine, planUp, type AzurePlan } from './plan.js';
import { deleteSteps, deploySteps, loginSteps } from './steps.js';
import { resourcesOf } from './template/template.js';

const BRIDGE: Problem = {
  code: 'azure-settings',
  message: 'Azure does not carry the traffic of the bridge network between nodes.',
  next: 'Leave out network.plugin, unless the cluster has one node.',
};

export async function planFor(job: Job): Promise<AzurePlan> {
  const { site, group, settings } = job;
  const wanted = resourcesOf(site);
  const found = await job.observe();
  const plan = planUp(site.name, wanted, found);
  plan.problems.push(...checkRegion(site.name, found, group.place.location));
  if (site.azure.network?.existing) {
    const properties = await job.look(() => group.properties(site.network, site.azure.network?.resourceGroup));
    plan.problems.push(...checkExistingNetwork(job, properties));
  } else if (plan.deploy.some(({ resource, isNew }) => resource.kind === 'virtualNetworks' && !isNew)) {
    plan.problems.push(...checkAdditions(site, await job.look(() => group.properties(site.network))));
  }
  if (plan.problems.length > 0) throw new Refusal(plan.problems);
  if (settings.network.plugin === 'bridge' && plan.isFirst) plan.warnings.push(BRIDGE);
  return plan;
}

async function deploy(job: Job, plan: AzurePlan): Promise<Outcome> {
  const logins = new Logins(job.settings.timeouts);
  const steps = [...deploySteps(job, plan), ...loginSteps(job, plan, logins)];
  if (steps.length > 0) await job.approve(steps.map(describeStep), plan.warnings);
  const outcome = await job.run(steps).finally(() => logins.close());
  return { ...outcome, warnings: plan.warnings };
}

async function apply(job: Job, { isFirst, surplus }: AzurePlan): Promise<Outcome> {
  const leaving = new Set(surplus.filter(isNodeMachine).map(({ name }) => name));
  // They are taken out next, so the advice to prune them would be wrong.
  const relevant = (warnings: Problem[]): Problem[] =>
    warnings.filter(({ code, host = '' }) => code !== 'not-in-file' || !leaving.has(host));
  const confirm = async (preview: Preview): Promise<boolean> =>
    (isFirst && preview.install === 'new') || job.options.confirm({ ...preview, warnings: relevant(preview.warnings) });
  const outcome = await change(
    job.cluster,
    { action: 'apply', allowDataLoss: job.options.allowDataLoss },
    job.partOf(confirm),
  );
  return { ...outcome, warnings: relevant(outcome.warnings) };
}

/** Those of the machines that are still nodes or etcd members. Only a healthy API server can say. */
async function stillInCluster(job: Job, machines: string[]): Promise<string[]> {
  if (machines.length === 0) return [];
  const { api, hosts, etcd } = await status(job.cluster, job.partOf(job.options.confirm));
  if (api === 'healthy')
    return machines.filter((name) => [...hosts, ...etcd.members].some((each) => each.name === name));
  const message = `No API server can say whether ${machines.join(', ')} must be drained, so nothing was deleted.`;
  throw new Refusal([{ code: 'api-unavailable', message, next: 'Run the same command.' }]);
}

/** The ordinary `remove`, and only then the deletions, under one question. */
async function shrink(job: Job, { surplus }: AzurePlan): Promise<Outcome> {
  const deletions = deleteSteps(job, surplus, 'the file no longer has it');
  if (deletions.length === 0) return NOTHING;
  const hosts = await stillInCluster(
    job,
    surplus.filter(isNodeMachine).map(({ name }) => name),
  );
  const asked: Preview[] = [];
  const confirm = (preview: Preview): Promise<boolean> => {
    asked.push(preview);
    return job.options.confirm({ ...preview, steps: [...preview.steps, ...deletions.map(describeStep)] });
  };
  const removed =
    hosts.length > 0
      ? await change(
          job.cluster,
          { action: 'remove', hosts, allowDataLoss: job.options.allowDataLoss },
          job.partOf(confirm),
        )
      : NOTHING;
  if (!removed.ok) return removed;
  if (asked.length === 0) await job.approve(deletions.map(describeStep));
  return sum(removed, await job.run(deletions, job.options.concurrency ?? DELETIONS_AT_ONCE));
}

/** Makes the machines, applies the cluster file to them, and takes away what the file no longer has. */
export async function azureUp(cluster: Cluster, options: AzureOptions): Promise<Outcome> {
  const job = await refusing(() => new Job(cluster, options));
  // A file or secret that apply would miss must show before anything costs money.
  new Session(cluster, options).close();
  const plan = await planFor(job);
  let outcome = NOTHING;
  for (const stage of [deploy, apply, shrink]) {
    try {
      outcome = sum(outcome, await stage(job, plan));
    } catch (error) {
      // Work has begun, so this is no longer a refusal with nothing changed.
      if (outcome.total === 0 || !(error instanceof Refusal)) throw error;
      const [first] = error.problems;
      const declined = {
        code: 'declined',
        message: 'The rest was not done.',
        next: 'Run the same command to carry on.',
      };
      return { ...outcome, ok: false, error: first && first.code !== 'declined' ? first : declined };
    }
    if (!outcome.ok) return outcome;
  }
  const { name, azure, services } = job.site;
  for (const service of outcome.total > 0 ? services : [])
    job.notice(
      `The ${service.name} load balancer is at ${service.privateAddress ?? publicName(name, azure, service.name) ?? ''}.`,
    );
  return outcome;
}
