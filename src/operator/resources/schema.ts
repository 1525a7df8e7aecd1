import { z } from 'zod';
import type { Metadata } from '../../kube/objects.js';
import { problem } from '../../runs/schema.js';

// Kubean's fields keep Kubean's types, so that the API server accepts whatever it accepted under Kubean.

/** Of everything that the operator stores. */
export const FORMAT = 1;

const time = z.string().meta({ format: 'date-time' });
const ref = z.object({ namespace: z.string(), name: z.string() });
const quantities = z.record(z.string(), z.union([z.int(), z.string()]));
const onFailure = z.enum(['Fail', 'Warn']);

const action = z.object({
  actionType: z.string().describe('playbook or shell'),
  action: z.string().describe('The name of a playbook, or shell commands'),
  actionSource: z.string().optional().meta({ default: 'builtin', description: 'builtin or configmap' }),
  actionSourceRef: ref.optional().describe('The ConfigMap that holds the action, under its name'),
  extraArgs: z.string().optional().describe('Options for a playbook'),
});

const hook = action.extend({
  onFailure: onFailure.optional().describe('The default is Fail, and Warn after a reset'),
});

export const operationSpec = action.extend({
  cluster: z.string().describe('The name of a Cluster'),
  image: z.string().optional().describe('Runs shell actions and custom playbooks'),
  preHook: z.array(hook).optional(),
  postHook: z.array(hook).optional(),
  resources: z
    .object({ requests: quantities, limits: quantities, claims: z.array(z.object({ name: z.string() })) })
    .partial()
    .optional(),
  activeDeadlineSeconds: z.int().optional().meta({ format: 'int64', description: 'The default is a day' }),
  hostsConfRef: ref.optional().describe("Replaces the Cluster's"),
  varsConfRef: ref.optional().describe("Replaces the Cluster's"),
  sshAuthRef: ref.optional().describe("Replaces the Cluster's"),
  entrypointSHRef: ref.optional().describe('Not supported; use a shell action'),
});

export const stepResult = z.object({
  status: z.enum(['Pending', 'Running', 'Succeeded', 'Failed', 'Skipped', 'Unknown']),
  startTime: time.optional(),
  endTime: time.optional(),
  progress: z.string().optional().describe("The engine's steps, done and in all"),
  message: z.string().optional(),
  error: problem.optional(),
  warnings: z.array(problem).optional(),
});

const stepStatus = stepResult.extend({
  name: z.string().describe('Also the name of its container'),
  action: z.string(),
  onFailure,
});

export const operationStatus = z
  .object({
    format: z.int(),
    status: z.string().describe('Pending, Running, Succeeded or Failed'),
    action: z.string(),
    cluster: z.string().describe('The Cluster that was named when the operation was first seen'),
    sequence: z.string().describe('Orders operations that were created in the same second'),
    digest: z.string().describe("Kubean's digest of the actions"),
    specDigest: z.string().describe('A digest of the whole spec'),
    hasModified: z.boolean().describe('The spec was edited after it was frozen, which has no effect'),
    inputsRef: ref.describe('The Secret with the frozen inputs'),
    jobRef: ref,
    startTime: time,
    endTime: time,
    progress: z.string(),
    message: z.string(),
    error: problem,
    warnings: z.array(problem),
    steps: z.array(stepStatus).describe('The hooks and the action, in order'),
  })
  .partial();

export const clusterSpec = z.object({
  hostsConfRef: ref.describe('A ConfigMap with an inventory in hosts.yml, or a cluster file in cluster.yaml'),
  varsConfRef: ref.optional().describe('A ConfigMap with extra variables in group_vars.yml'),
  sshAuthRef: ref.optional().describe('A Secret with the key in ssh-privatekey'),
  kubeconfRef: ref.optional().describe('Set by kubeconfig.yml'),
  preCheckRef: ref.optional().describe('Set by precheck.yml'),
  backup: z
    .object({
      claimName: z.string().describe("A PersistentVolumeClaim in the operator's namespace"),
      passwordRef: ref.optional().describe('A Secret with the key password'),
    })
    .optional()
    .describe('Where backups and etcd snapshots are kept'),
});

export const clusterStatus = z.object({
  format: z.int().optional(),
  conditions: z.array(
    z.object({
      clusterOps: z.string(),
      status: z.string().optional(),
      startTime: time.optional(),
      endTime: time.optional(),
    }),
  ),
  operation: z.string().optional().describe('The running operation, or else the latest'),
  status: z.string().optional().describe('The status of that operation'),
  queued: z.int().optional(),
});

export type Ref = z.output<typeof ref>;
export type Hook = z.output<typeof hook>;
export type OperationSpec = z.output<typeof operationSpec>;
export type OperationStatus = z.output<typeof operationStatus>;
export type StepResult = z.output<typeof stepResult>;
export type StepStatus = z.output<typeof stepStatus>;
export type ClusterStatus = z.output<typeof clusterStatus>;

export interface Owner {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
}

/** An object as the API server returns it. */
export interface Stored {
  metadata: Omit<Metadata, 'ownerReferences'> & {
    uid: string;
    resourceVersion: string;
    creationTimestamp: string;
    ownerReferences?: Owner[];
  };
}

export interface Operation extends Stored {
  spec: OperationSpec;
  status?: OperationStatus;
}

export interface ManagedCluster extends Stored {
  spec: z.output<typeof clusterSpec>;
  status?: ClusterStatus;
}

/** A ConfigMap or a Secret. */
export interface DataObject extends Stored {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

export function isFinal({ status }: Operation): boolean {
  return status?.status === 'Succeeded' || status?.status === 'Failed';
}

export function clusterNameOf({ spec, status }: Operation): string {
  return status?.cluster ?? spec.cluster;
}
