import { z } from 'zod';
import { Failure, messageOf } from '../base/errors.js';
import { RESTORE_RECORD } from '../cluster/layout.js';
import type { Settings } from '../cluster/settings.js';

/** The version of everything under /var/lib/kubewright, and of the ConfigMap kube-system/kubewright. */
export const RECORD_FORMAT = 1;

const hostRecord = z.object({
  format: z.literal(RECORD_FORMAT),
  clusterId: z.string(),
  clusterName: z.string(),
  name: z.string(),
  nodeAddresses: z.array(z.string()),
});

/** Whose host this is. Written before anything else, and removed last. */
export type HostRecord = z.output<typeof hostRecord>;

export interface EncryptionKey {
  provider: 'secretbox' | 'aescbc' | 'aesgcm' | 'identity';
  name: string;
}

/** All that a control plane's configuration is made from. It holds no secret. */
export interface ControlPlaneRecord {
  format: typeof RECORD_FORMAT;
  name: string;
  kubernetes: Omit<Settings['kubernetes'], 'kubelet' | 'encryption' | 'externalEndpoint'>;
  versions: Settings['versions'];
  network: Omit<Settings['network'], 'calico' | 'nodeAddressFrom'>;
  etcd: Pick<Settings['etcd'], 'mode' | 'prefix'> & {
    endpoints: string[];
    /** A digest of each file that the API server shows to an external etcd. */
    credentials?: { ca?: string; cert?: string; key?: string };
  };
  /** The first key writes; all of them read. Empty when secrets were never encrypted. */
  keys: EncryptionKey[];
}

const controlPlaneRecord = z.looseObject({
  format: z.literal(RECORD_FORMAT),
  kubernetes: z.looseObject({ version: z.string(), kubeProxy: z.looseObject({}) }),
  versions: z.looseObject({ etcd: z.string() }),
  network: z.looseObject({ dns: z.looseObject({}) }),
  etcd: z.looseObject({ endpoints: z.array(z.string()) }),
  keys: z.array(z.looseObject({})),
});

const restoreRecord = z.object({
  format: z.literal(RECORD_FORMAT),
  /** The checksum of the backup. */
  id: z.string(),
  /** The data is being replaced, or is in use while the nodes catch up. */
  phase: z.enum(['replacing', 'settling']),
  /** Higher than that of any earlier restore. */
  generation: z.int(),
  revision: z.int(),
  peers: z.array(z.object({ name: z.string(), address: z.string() })),
  /** No control plane was left. */
  rebuild: z.boolean(),
  lost: z.array(z.string()),
  /** A recovery has a survivor, and a restore has a file. */
  survivor: z.string().optional(),
  file: z.string().optional(),
});

/** A restore or recovery that is under way. */
export type RestoreRecord = z.output<typeof restoreRecord>;

export function parseRecord<T>(schema: z.ZodType<T>, text: string, place: string): T {
  let format: unknown;
  try {
    const value: unknown = JSON.parse(text);
    format = z.object({ format: z.unknown() }).parse(value).format;
    return schema.parse(value);
  } catch (error) {
    const problem =
      typeof format === 'number' && format > RECORD_FORMAT
        ? { message: `${place} has format ${format}, from a newer Kubewright.`, next: 'Upgrade Kubewright.' }
        : {
            message: `${place} is damaged.`,
            evidence: [error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error)],
            next: 'Restore it from a backup or from a like host.',
          };
    throw new Failure({ code: 'record-unreadable', ...problem }, { cause: error });
  }
}

export function parseHostRecord(text: string): HostRecord {
  return parseRecord(hostRecord, text, '/var/lib/kubewright/host.json');
}

export function parseControlPlaneRecord(text: string, place: string): ControlPlaneRecord {
  return parseRecord(controlPlaneRecord, text, place) as unknown as ControlPlaneRecord;
}

export function parseRestoreRecord(text: string): RestoreRecord {
  return parseRecord(restoreRecord, text, RESTORE_RECORD);
}
