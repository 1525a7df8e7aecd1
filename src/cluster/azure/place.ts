import { fingerprint } from '../../base/digest.js';
import { Failure } from '../../base/errors.js';
import type { Cluster, PartialSpec } from '../cluster.js';
import { API_PORT } from '../layout.js';
import type { AzureSpec } from './schema.js';

const PLACE_KEYS = ['subscription', 'resourceGroup', 'location'] as const;
const DEFAULT_USER = 'kubewright';

export type Place = Required<Pick<AzureSpec, (typeof PLACE_KEYS)[number]>>;
export type PublicPart = 'bastion' | 'api' | 'ingress';

/** Where the machines are. Without it there is no bastion, and a host's name could lead to any machine. */
export function placeOf(azure: AzureSpec): Place {
  const { subscription, resourceGroup, location } = azure;
  if (subscription && resourceGroup && location) return { subscription, resourceGroup, location };
  const missing = PLACE_KEYS.filter((key) => !azure[key]).map((key) => `azure.${key}`);
  throw new Failure({
    code: 'azure-place-missing',
    message: `The file does not say where on Azure the cluster is: it lacks ${missing.join(', ')}.`,
    next: `Put that in the file, or add ${missing.map((key) => `--set ${key}=VALUE`).join(' ')}.`,
  });
}

/** A label must be unique in its region. This one can be worked out offline, so only `azure` commands sign in. */
export function dnsLabel(cluster: string, azure: AzureSpec, part: PublicPart): string {
  const place = [azure.subscription, azure.resourceGroup, cluster].map((text = '') => text.toLowerCase());
  return `${cluster.toLowerCase()}-${part}-${fingerprint(place).slice(0, 10)}`;
}

export function publicName(cluster: string, azure: AzureSpec, part: PublicPart): string | undefined {
  if (PLACE_KEYS.some((key) => !azure[key])) return undefined;
  return [dnsLabel(cluster, azure, part), azure.location, azure.cloud?.dnsSuffix ?? 'cloudapp.azure.com'].join('.');
}

/** The settings that follow from the `azure` section, unless the file has its own. */
export function azureDefaults({ name, azure, network }: Cluster['spec']): PartialSpec {
  if (!azure) return {};
  const api = azure.api?.privateAddress ?? publicName(name, azure, 'api');
  return {
    ssh: { user: DEFAULT_USER, bastion: publicName(name, azure, 'bastion') },
    kubernetes: { externalEndpoint: api && `${api}:${API_PORT}` },
    ...((network?.plugin ?? 'calico') === 'calico' && { network: { calico: { encapsulation: 'vxlan' } } }),
  };
}
