const NETWORK = { provider: 'Microsoft.Network', apiVersion: '2024-05-01' };
const COMPUTE = { provider: 'Microsoft.Compute', apiVersion: '2024-07-01' };

/** Every kind of resource that a cluster has. A resource refers only to those of a higher `layer`, so those go last. */
export const KINDS = {
  virtualMachines: { ...COMPUTE, layer: 0, noun: 'machine' },
  disks: { ...COMPUTE, apiVersion: '2024-03-02', layer: 1, noun: 'disk' },
  availabilitySets: { ...COMPUTE, layer: 1, noun: 'availability set' },
  networkInterfaces: { ...NETWORK, layer: 1, noun: 'network interface' },
  loadBalancers: { ...NETWORK, layer: 2, noun: 'load balancer' },
  networkSecurityGroups: { ...NETWORK, layer: 2, noun: 'security group' },
  applicationSecurityGroups: { ...NETWORK, layer: 3, noun: 'application security group' },
  publicIPAddresses: { ...NETWORK, layer: 3, noun: 'public address' },
  virtualNetworks: { ...NETWORK, layer: 3, noun: 'network' },
} as const;

export type Kind = keyof typeof KINDS;

export interface Named {
  kind: Kind;
  name: string;
}

/** A resource that the file asks for. */
export interface Resource extends Named {
  needs: Named[];
  /** Its part of the template, without what all resources share. */
  body: Record<string, unknown>;
  /** Tags of its own. */
  tags?: Record<string, string>;
}

export function typeOf(kind: Kind): string {
  return `${KINDS[kind].provider}/${kind}`;
}

export function kindOf(type = ''): Kind | undefined {
  return (Object.keys(KINDS) as Kind[]).find((kind) => typeOf(kind).toLowerCase() === type.toLowerCase());
}

/** Azure ignores the case of names. */
export function keyOf({ kind, name }: Named): string {
  return `${kind}/${name.toLowerCase()}`;
}

export function resourceId(...parts: string[]): string {
  return `[resourceId(${parts.map((part) => `'${part}'`).join(', ')})]`;
}

export function refer({ kind, name }: Named): { id: string } {
  return { id: resourceId(typeOf(kind), name) };
}

export function referToPart({ kind, name }: Named, partType: string, part: string): { id: string } {
  return { id: resourceId(`${typeOf(kind)}/${partType}`, name, part) };
}

/** Azure evaluates a text in square brackets, unless the first is doubled. */
export function literal(text: string): string {
  return text.startsWith('[') && text.endsWith(']') ? `[${text}` : text;
}
