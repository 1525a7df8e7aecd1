import { z } from 'zod';
import { Failure, messageOf } from '../base/errors.js';
import { RESTORE_RECORD } from '../cluster/layout.js';
import { POD_NETWORK_PLUGINS } from '../cluster/schema.js';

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

const encryptionKey = z.object({ provider: z.enum(['secretbox', 'aescbc', 'aesgcm', 'identity']), name: z.string() });

export type EncryptionKey = z.output<typeof encryptionKey>;

const texts = z.array(z.string());
const mapping = z.record(z.string(), z.unknown());
const volume = z.object({
  name: z.string(),
  hostPath: z.string(),
  mountPath: z.string(),
  readOnly: z.boolean().optional(),
});
const staticPod = z
  .object({ args: z.record(z.string(), z.string()), volumes: z.array(volume) })
  .partial()
  .optional();

/** A setting is stored only if it is named here, so a new one cannot slip into the format. */
export const controlPlaneRecordSchema = z.object({
  format: z.literal(RECORD_FORMAT),
  name: z.string(),
  kubernetes: z.object({
    version: z.string(),
    endpoint: z.string().optional(),
    imageRepository: z.string(),
    certificateNames: texts.optional(),
    certificateValidity: z.string().optional(),
    keyAlgorithm: z.enum(['ECDSA-P256', 'RSA-2048', 'RSA-3072', 'RSA-4096']).optional(),
    featureGates: z.record(z.string(), z.boolean()).optional(),
    apiServer: staticPod,
    controllerManager: staticPod,
    scheduler: staticPod,
    kubeProxy: z.object({ mode: z.enum(['iptables', 'ipvs', 'nftables', 'none']), config: mapping.optional() }),
    audit: z
      .object({
        enabled: z.boolean(),
        rules: z.array(mapping),
        maxAgeDays: z.int(),
        maxBackups: z.int(),
        maxSizeMb: z.int(),
      })
      .partial()
      .optional(),
  }),
  versions: z.object({
    containerd: z.string(),
    runc: z.string(),
    cniPlugins: z.string(),
    etcd: z.string(),
    coredns: z.string(),
    pause: z.string(),
  }),
  network: z.object({
    plugin: z.enum(POD_NETWORK_PLUGINS),
    pods: texts,
    services: texts,
    nodePrefix: z.int(),
    nodePrefix6: z.int(),
    nodePorts: z.string(),
    dns: z.object({
      domain: z.string(),
      upstreams: texts.optional(),
      corefile: z.string().optional(),
      imageRepository: z.string().optional(),
    }),
  }),
  etcd: z.object({
    mode: z.enum(['stacked', 'dedicated', 'external']),
    prefix: z.string(),
    endpoints: texts,
    /** A digest of each file that the API server shows to an external etcd. */
    credentials: z.object({ ca: z.string(), cert: z.string(), key: z.string() }).partial().optional(),
  }),
  /** The first key writes; all of them read. The list is empty when secrets were never encrypted. */
  keys: z.array(encryptionKey),
});

/** All that a control plane's configuration is made from. It holds no secret. */
export type ControlPlaneRecord = z.output<typeof controlPlaneRecordSchema>;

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
  return parseRecord(controlPlaneRecordSchema, text, place);
}

export function parseRestoreRecord(text: string): RestoreRecord {
  return parseRecord(restoreRecord, text, RESTORE_RECORD);
}
