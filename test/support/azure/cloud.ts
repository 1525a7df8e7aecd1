import { isMapping } from '../../../src/base/merge.js';

// What Resource Manager holds and how a deployment advances. resource-manager.ts serves it.

export const SUBSCRIPTION = '11111111-2222-3333-4444-555555555555';
export const GROUP = 'shop';

export interface AzureError {
  code: string;
  message: string;
  target?: string;
  details?: AzureError[];
}

export interface Held {
  type: string;
  name: string;
  tags?: Record<string, string>;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- free-form JSON
  properties?: any;
  dependsOn?: string[];
  managedBy?: string;
  provisioningState?: string;
  [more: string]: unknown;
}

export interface Run {
  state: string;
  error?: AzureError;
  operations: { resource: Held; state: string; error?: AzureError }[];
  waiting: Held[];
}

export const groupId = (group = GROUP) => `/subscriptions/${SUBSCRIPTION}/resourceGroups/${group}`;

export function idOf({ type, name }: Pick<Held, 'type' | 'name'>, group = GROUP) {
  const [provider, ...kinds] = type.split('/');
  const names = name.split('/');
  return `${groupId(group)}/providers/${provider}/${kinds.map((kind, index) => `${kind}/${names[index]}`).join('/')}`;
}

/** Evaluates the two functions that the templates use. Any other expression is an error. */
export function evaluate<T>(value: T): T {
  if (Array.isArray(value)) return value.map(evaluate) as T;
  if (isMapping(value)) return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, evaluate(v)])) as T;
  if (typeof value !== 'string' || !value.startsWith('[') || !value.endsWith(']')) return value;
  if (value.startsWith('[[')) return value.slice(1) as T;
  if (value === '[resourceGroup().location]') return 'westeurope' as T;
  if (!/^\[resourceId\('[^']+'(, '[^']+')+\)\]$/.test(value)) throw new Error(`Cannot evaluate ${value}`);
  const words = [...value.matchAll(/'([^']+)'/g)].map(([, word]) => word!);
  const group = words[0]!.includes('/') ? GROUP : words.shift();
  const [type, ...names] = words;
  if (type!.split('/').length !== names.length + 1) throw new Error(`Wrong number of names in ${value}`);
  return idOf({ type: type!, name: names.join('/') }, group) as T;
}

export function referencesIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => (key === 'id' ? [item as string] : referencesIn(item)));
}

/** A resource's id, and those of its named parts. */
export function idsOf(resource: Held, id = idOf(resource)) {
  const parts = Object.entries(resource.properties ?? {}).flatMap(([kind, items]) =>
    Array.isArray(items) ? items.flatMap((item) => (item.name ? `${id}/${kind}/${item.name}` : [])) : [],
  );
  return [id, ...parts];
}

export class Cloud {
  readonly groups = new Set<string>();
  readonly resources = new Map<string, Held>();
  readonly deployments = new Map<string, Run>();
  /** Resources, by name, whose creation or deletion fails. */
  readonly faults = new Map<string, AzureError>();
  /** While set, no deployment advances. */
  paused = false;
  onCreate: (resource: Held) => Promise<unknown> = async () => undefined;
  onDelete: (resource: Held) => Promise<unknown> = async () => undefined;

  add(resource: Held, group = GROUP) {
    this.groups.add(group);
    this.resources.set(idOf(resource, group), { provisioningState: 'Succeeded', ...resource });
  }

  names(kind = '') {
    return [...this.resources.values()].flatMap(({ type, name }) => (type.endsWith(kind) ? name : [])).sort();
  }

  /** Ends the operations that run, and starts those that they held up. Time passes only here, so tests repeat. */
  async advance(run: Run) {
    if (this.paused || !['Accepted', 'Running'].includes(run.state)) return;
    for (const operation of run.operations.filter(({ state }) => state === 'Running')) {
      operation.error = await this.put(operation.resource);
      operation.state = operation.error ? 'Failed' : 'Succeeded';
    }
    const done = run.operations.filter(({ state }) => state === 'Succeeded').map(({ resource }) => idOf(resource));
    const ready = run.waiting.filter(({ dependsOn = [] }) => dependsOn.every((id) => done.includes(id)));
    run.waiting = run.waiting.filter((resource) => !ready.includes(resource));
    run.operations.push(...ready.map((resource) => ({ resource, state: 'Running' })));
    const failed = run.operations.flatMap(({ error }) => error ?? []);
    run.state = ready.length > 0 ? 'Running' : failed.length > 0 ? 'Failed' : 'Succeeded';
    if (run.state !== 'Failed') return;
    const details = failed.map((error) => ({ code: 'Conflict', message: JSON.stringify({ status: 'Failed', error }) }));
    run.error = { code: 'DeploymentFailed', message: 'At least one operation failed.', details };
  }

  usersOf(id: string) {
    const refers = ({ properties }: Held) => referencesIn(properties).some((each) => `${each}/`.startsWith(`${id}/`));
    const users = [...this.resources].filter(([own, resource]) => own !== id && refers(resource)).map(([own]) => own);
    return [...users, ...[this.resources.get(id)?.managedBy ?? []].flat()];
  }

  async remove(id: string): Promise<AzureError | undefined> {
    const resource = this.resources.get(id)!;
    if (this.faults.has(resource.name)) return this.faults.get(resource.name);
    await this.onDelete(resource);
    this.resources.delete(id);
    const doomed = this.disksOf(resource).filter(({ deleteOption }) => deleteOption === 'Delete');
    for (const [diskId, disk] of [...this.resources].filter(([, { managedBy }]) => managedBy === id)) {
      if (doomed.some(({ name }) => name === disk.name)) this.resources.delete(diskId);
      else delete disk.managedBy;
    }
  }

  private disksOf({ properties }: Held): { name: string; deleteOption?: string }[] {
    const profile = properties?.storageProfile;
    return profile ? [profile.osDisk, ...profile.dataDisks] : [];
  }

  private async put(resource: Held): Promise<AzureError | undefined> {
    const known = [...idsOf(resource), ...[...this.resources].flatMap(([id, each]) => idsOf(each, id))];
    const missing = referencesIn(resource.properties).find((id) => !known.includes(id));
    if (missing) return { code: 'InvalidResourceReference', message: `${missing} was not found.` };
    const fault = this.faults.get(resource.name);
    this.add({ ...resource, provisioningState: fault ? 'Failed' : 'Succeeded' });
    if (fault) return fault;
    for (const { name } of this.disksOf(resource))
      this.add({ type: 'Microsoft.Compute/disks', name, tags: resource.tags, managedBy: idOf(resource) });
    await this.onCreate(resource);
  }
}
