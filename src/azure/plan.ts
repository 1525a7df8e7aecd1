import type { GenericResourceExpanded } from '@azure/arm-resources';
import type { Problem } from '../base/errors.js';
import { keyOf, kindOf, KINDS, type Named, type Resource } from './resource.js';
import { TAG_FORMAT, TAGS } from './tags.js';

/** A resource that is in the group, of a kind that clusters have. */
export interface Found extends Named {
  tags: Record<string, string>;
  location?: string;
  failed: boolean;
  /** For a disk, the name of the machine that has it. */
  attachedTo?: string;
}

export interface AzurePlan {
  deploy: { resource: Resource; reason: string; isNew: boolean }[];
  surplus: Found[];
  /** No node has a machine yet, so there is no cluster that could be harmed. */
  isFirst: boolean;
  problems: Problem[];
  warnings: Problem[];
}

const AFRESH = 'If the cluster holds nothing yet, run kubewright azure down and start again.';

export const isMachine = ({ kind }: Named): boolean => kind === 'virtualMachines';
export const isNodeMachine = (resource: Found | Resource): boolean =>
  isMachine(resource) && resource.tags?.[TAGS.role] !== 'bastion';
const isControlPlane = (resource: Found | Resource): boolean =>
  isMachine(resource) && resource.tags?.[TAGS.role] === 'control-plane';
const namesOf = (resources: Named[]): string => resources.map(({ name }) => name).join(', ');

export function foundIn(listed: GenericResourceExpanded[]): Found[] {
  return listed.flatMap(({ type, name, tags, location, provisioningState, managedBy }) => {
    const kind = kindOf(type);
    if (!kind || !name) return [];
    const failed = provisioningState === 'Failed' || provisioningState === 'Canceled';
    return [
      { kind, name, tags: tags ?? {}, location, failed, attachedTo: managedBy?.split('/').at(-1)?.toLowerCase() },
    ];
  });
}

/** A disk has the tags of its machine. One that was moved to another machine is no longer ours. */
function isOurs(cluster: string, { kind, name, tags, attachedTo }: Found): boolean {
  const own = (kind === 'disks' ? /^(.+)-(?:os|data\d+)$/.exec(name)?.[1] : name)?.toLowerCase();
  if (own === undefined || (kind === 'disks' && attachedTo && attachedTo !== own)) return false;
  return tags[TAGS.cluster] === cluster && tags[TAGS.name]?.toLowerCase() === own;
}

function laterFormats(ours: Found[]): Problem[] {
  const later = ours.filter(({ tags }) => tags[TAGS.format] !== TAG_FORMAT);
  if (later.length === 0) return [];
  const message = `The tags of ${namesOf(later.slice(0, 3))} are of a format that this Kubewright does not know.`;
  return [{ code: 'azure-format', message, next: 'Use a newer Kubewright.' }];
}

/** The bastion's name holds the region, so with a wrong one the cluster would only seem to be unreachable. */
export function checkRegion(cluster: string, found: Found[], region: string): Problem[] {
  const other = found.find((each) => isOurs(cluster, each) && (each.location ?? region).toLowerCase() !== region);
  if (!other) return [];
  const message = `The cluster is in ${other.location ?? ''}, and cannot move to ${region}.`;
  const next = 'Put azure.location back. To start again in another region, run kubewright azure down first.';
  return [{ code: 'azure-machine-fixed', message, next }];
}

/** What `azure down` deletes. A network that the file calls existing stays, whoever made it. */
export function planDown(cluster: string, found: Found[], spared?: Named): Pick<AzurePlan, 'surplus' | 'problems'> {
  const surplus = found.filter((each) => isOurs(cluster, each) && (!spared || keyOf(each) !== keyOf(spared)));
  return { surplus, problems: laterFormats(surplus) };
}

function machineProblems(wanted: Resource[], ours: Map<string, Found>): Pick<AzurePlan, 'problems' | 'warnings'> {
  const differing = (tag: string): Resource[] =>
    wanted.filter((each) => {
      const present = ours.get(keyOf(each));
      return isMachine(each) && present && present.tags[tag] !== each.tags?.[tag];
    });
  const [broken, outdated] = [differing(TAGS.fixed), differing(TAGS.inputs)];
  const replace = 'add a pool with the new settings, and lower the count of the old one.';
  const controlPlanes = [...ours.values()].filter(isControlPlane);
  const staying = wanted.filter((each) => isControlPlane(each) && ours.has(keyOf(each)));
  const problems: Problem[] = [];
  if (broken.length > 0) {
    const message = `The file changes the subnet, zone, role, user or disks of ${namesOf(broken)}, which a machine keeps for life.`;
    const remedy = broken.some(isNodeMachine)
      ? `${replace} ${AFRESH}`
      : 'delete the bastion and its network interface; they hold nothing, and are made again.';
    problems.push({ code: 'azure-machine-fixed', message, next: `Put the setting back, or ${remedy}` });
  }
  if (controlPlanes.length > 0 && staying.length === 0) {
    const message = `The file keeps none of the control planes ${namesOf(controlPlanes)}.`;
    const next = 'Keep one until the new ones have joined. To delete the cluster, run kubewright azure down.';
    problems.push({ code: 'last-control-plane', message, next });
  }
  const kept = outdated.filter((each) => !ours.get(keyOf(each))?.failed);
  const message = `The size, disk sizes, image or key of ${namesOf(kept)} stay as they are: only new machines get the file's.`;
  const warning = { code: 'azure-machine-kept', message, next: `To replace them, ${replace}` };
  return { problems, warnings: kept.length > 0 ? [warning] : [] };
}

/** What it takes to make the group match the file. A pure function. */
export function planUp(cluster: string, wanted: Resource[], found: Found[]): AzurePlan {
  const ours = new Map(found.filter((each) => isOurs(cluster, each)).map((each) => [keyOf(each), each]));
  const keys = new Set(wanted.map(keyOf));
  const taken = found.filter((each) => keys.has(keyOf(each)) && !ours.has(keyOf(each)));
  const { problems, warnings } = machineProblems(wanted, ours);
  const deploy = wanted.flatMap((resource): AzurePlan['deploy'] => {
    const present = ours.get(keyOf(resource));
    if (!present) return [{ resource, reason: 'it does not exist', isNew: true }];
    // Deploying replaces all tags, also those that others have added.
    const again = { resource: { ...resource, tags: { ...present.tags, ...resource.tags } }, isNew: false };
    if (present.failed) return [{ ...again, reason: 'its last deployment failed' }];
    // Azure would restart all resized machines at once, control planes included.
    const isCurrent = isMachine(resource) || present.tags[TAGS.inputs] === resource.tags?.[TAGS.inputs];
    return isCurrent ? [] : [{ ...again, reason: 'its settings have changed' }];
  });
  const isWanted = ({ kind, name, tags }: Found): boolean =>
    keys.has(keyOf(kind === 'disks' ? { kind: 'virtualMachines', name: tags[TAGS.name] ?? '' } : { kind, name }));
  return {
    deploy,
    // A network that the file now calls existing is still in use.
    surplus: [...ours.values()].filter((each) => !isWanted(each) && each.kind !== 'virtualNetworks'),
    isFirst: ![...ours.values()].some(isNodeMachine),
    problems: [
      ...laterFormats([...ours.values()]),
      ...taken.map(({ kind, name }) => ({
        code: 'azure-name-taken',
        message: `The group has a ${KINDS[kind].noun} ${name} that is not this cluster's.`,
        next:
          kind === 'virtualNetworks'
            ? 'To use it as it is, set azure.network.existing.'
            : 'Choose another name for the cluster, or another resource group.',
      })),
      ...problems,
    ],
    warnings,
  };
}
