import { z } from 'zod';
import { jsonIn } from '../../base/json.js';
import { PLAYBOOKS } from '../../formats/playbook.js';
import { refusal } from '../../formats/source.js';
import { FORMAT, operationSpec } from '../resources/schema.js';
import { argumentsSchema } from './arguments.js';

// The Secret of an operation's frozen inputs. Its keys become the files of one folder.

export const PREPARATIONS = ['disable-firewalld', 'enable-repo', 'remove-pkgs'] as const;
export const BUILT_INS = [
  ...PLAYBOOKS,
  ...PREPARATIONS,
  ...(['ping', 'precheck', 'cluster-info', 'kubeconfig', 'renew-certs', 'apply', 'backup'] as const),
];

export type BuiltIn = (typeof BUILT_INS)[number];

export const RESERVED_PREFIX = 'kubewright.';
export const FILES = {
  inventory: 'hosts.yml',
  native: 'cluster.yaml',
  variables: 'group_vars.yml',
  key: 'ssh-privatekey',
  plan: `${RESERVED_PREFIX}json`,
  wrapper: `${RESERVED_PREFIX}hook`,
  secrets: `${RESERVED_PREFIX}secrets`,
  backupPassword: `${RESERVED_PREFIX}backup-password`,
  script: (step: string) => `${RESERVED_PREFIX}${step}.sh`,
  source: (step: string) => `${RESERVED_PREFIX}${step}.source`,
} as const;

const step = z.object({
  /** `pre-1`, `action` or `post-1`. */
  name: z.string(),
  title: z.string(),
  onFailure: z.enum(['Fail', 'Warn']),
  /** Runs in Kubewright's image. Any other step has a script, which runs in the user's. */
  builtIn: z.object({ name: z.enum(BUILT_INS), args: argumentsSchema }).optional(),
  script: z.string().optional(),
  /** A key of a ConfigMap, named by the title, and where it is mounted. */
  source: z.object({ ref: z.object({ namespace: z.string(), name: z.string() }), path: z.string() }).optional(),
});

const frozen = operationSpec.pick({ cluster: true, image: true, resources: true, activeDeadlineSeconds: true }).extend({
  format: z.literal(FORMAT),
  namespace: z.string(),
  operation: z.string(),
  clusterUid: z.string(),
  hostsFile: z.enum([FILES.inventory, FILES.native]),
  claimName: z.string().optional(),
  /** The Secret that the steps report to. */
  report: z.string(),
  steps: z.array(step).min(1),
});

export type Step = z.output<typeof step>;
export type Frozen = z.output<typeof frozen>;

/** Undefined for text that is not JSON, or not of this shape and format. */
export function parseStored<T>(schema: z.ZodType<T>, text: string): T | undefined {
  return schema.safeParse(jsonIn(text)).data;
}

export function parseFrozen(text: string): Frozen {
  const parsed = parseStored(frozen, text);
  if (parsed) return parsed;
  const message = `The frozen inputs are gone, or not of format ${FORMAT}.`;
  throw refusal({ code: 'inputs-lost', message, next: 'Create the operation again.' });
}

/** Whether a step may save a backup or an etcd snapshot. */
export function savesData({ builtIn }: Step): boolean {
  if (!builtIn) return false;
  return ['backup', 'apply', 'upgrade-cluster', 'reset'].includes(builtIn.name) || builtIn.args.wipeEtcd === true;
}

export function decoded(data: Record<string, string> | undefined, key: string): string {
  return Buffer.from(data?.[key] ?? '', 'base64').toString();
}
