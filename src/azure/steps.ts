import { publicName } from '../cluster/azure/place.js';
import type { Reporter, Step } from '../runner/step.js';
import { targetOf, type Target } from '../ssh/target.js';
import { Deployment } from './deployment.js';
import type { Job } from './job.js';
import { forgetHostKey, type Logins } from './logins.js';
import { isMachine, type AzurePlan, type Found } from './plan.js';
import { keyOf, KINDS, type Named } from './resource.js';
import { templateOf } from './template/template.js';

export type AzureStep = Step<Reporter>;

const SUBMIT = 'azure/deploy';
const DEPLOYED = 'azure/deployed';
const phase = 'azure';

/** Steps about a machine have it as their host, so that the plan shows alike ones once. */
function about(verb: string, resource: Named): Pick<AzureStep, 'id' | 'host' | 'title'> {
  const { noun } = KINDS[resource.kind];
  const host = isMachine(resource) ? resource.name : (/^(.+)-(?:nic|os|data\d+)$/.exec(resource.name)?.[1] ?? null);
  const id = `azure/${verb.toLowerCase()}/${keyOf(resource)}`;
  return { id, host, title: `${verb} the ${noun}${host === null ? ` ${resource.name}` : ''}` };
}

function targetsOf({ settings, options }: Job, plan: AzurePlan): { all: Target[]; made: Target[]; bastion: boolean } {
  const names = new Set(plan.deploy.filter(({ resource }) => isMachine(resource)).map(({ resource }) => resource.name));
  const all = settings.hosts.map((host) => targetOf(host, settings.ssh, options));
  const made = all.filter(({ name }) => names.has(name));
  return { all, made, bastion: names.size > made.length };
}

/** Only for machines that do not exist, and not for a jump host of the user's own. */
async function forgetHostKeys(job: Job, plan: AzurePlan): Promise<void> {
  const { name, azure } = job.site;
  const absent = plan.deploy.filter(({ resource, isNew }) => isNew && isMachine(resource));
  const names = new Set(absent.map(({ resource }) => resource.name));
  const { all } = targetsOf(job, plan);
  for (const target of all.filter((each) => names.has(each.name))) await forgetHostKey(target);
  const bastion = all[0]?.bastion;
  if (bastion && names.has(`${name}-bastion`) && bastion.address === publicName(name, azure, 'bastion'))
    await forgetHostKey(bastion);
}

/** One deployment, with a step that follows each of its resources. */
export function deploySteps(job: Job, plan: AzurePlan): AzureStep[] {
  if (plan.deploy.length === 0) return [];
  const { site, group, options } = job;
  const { subscription, resourceGroup, location } = group.place;
  // Made by the first step, so that the time spent on the question does not count against it.
  let deployment: Deployment | undefined;
  const watched = (): Deployment => (deployment ??= new Deployment(group, site.name, options.signal));
  const resources = plan.deploy.map(({ resource }) => resource);
  const entries = plan.deploy.map((each) => ({ ...each, ...about(each.isNew ? 'Create' : 'Update', each.resource) }));
  const ids = new Map(entries.map(({ resource, id }) => [keyOf(resource), id]));
  const submit: AzureStep = {
    id: SUBMIT,
    host: null,
    title: `Deploy to the resource group ${resourceGroup}`,
    reason: `in ${location}, subscription ${subscription}; the group is made if it is missing`,
    phase,
    after: [],
    async run() {
      await forgetHostKeys(job, plan);
      await group.create(site.azure.tags);
      await group.startDeployment(watched().name, templateOf(site, resources));
    },
  };
  const follows = entries.map(({ resource, reason, id, host, title }): AzureStep => {
    const after = [...new Set([SUBMIT, ...resource.needs.flatMap((need) => ids.get(keyOf(need)) ?? [])])];
    return {
      id,
      host,
      title,
      reason,
      phase,
      after,
      run: ({ activity }) => watched().awaitResource(resource, activity),
    };
  });
  const end: AzureStep = {
    id: DEPLOYED,
    host: null,
    title: 'Wait for the deployment to end',
    reason: plan.isFirst ? 'the cluster is then installed without another question' : 'apply comes next',
    phase,
    after: [...ids.values()],
    run: () => watched().awaitEnd(),
  };
  return [submit, ...follows, end];
}

export function loginSteps(job: Job, plan: AzurePlan, logins: Logins): AzureStep[] {
  const { all, made, bastion } = targetsOf(job, plan);
  // Any host will do to wait for a new bastion.
  return (made.length === 0 && bastion ? all.slice(0, 1) : made).map((target) => ({
    id: `${target.name}/boot`,
    host: target.name,
    title: 'Wait for SSH through the bastion',
    reason: 'a new machine',
    phase,
    after: [DEPLOYED],
    run: (reporter) => logins.await(target, reporter),
  }));
}

export function deleteSteps({ group }: Job, resources: Found[], reason: string): AzureStep[] {
  const layerOf = ({ kind }: Named): number => KINDS[kind].layer;
  const steps: AzureStep[] = [];
  for (const layer of [...new Set(resources.map(layerOf))].sort()) {
    const after = steps.map(({ id }) => id);
    for (const resource of resources.filter((each) => layerOf(each) === layer)) {
      const step = { ...about('Delete', resource), reason, phase: 'delete', after, run: () => group.delete(resource) };
      steps.push(isMachine(resource) ? { ...step, title: `${step.title}, with its disks` } : step);
    }
  }
  return steps;
}
