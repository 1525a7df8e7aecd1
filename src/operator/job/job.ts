import {
  accountName,
  HELD_ANNOTATION,
  inputsName,
  marksOf,
  ownerOf,
  unavailableAnnotation,
  USER_ID,
} from '../resources/names.js';
import type { Operation } from '../resources/schema.js';
import type { OperatorSettings } from '../settings.js';
import { FILES, type Frozen, type Step } from './frozen.js';

export const CONFINED = {
  runAsNonRoot: true,
  runAsUser: USER_ID,
  runAsGroup: USER_ID,
  readOnlyRootFilesystem: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

const INPUTS = '/kubewright/inputs';
const SCRATCH = '/tmp';
const BACKUPS = '/backups';
const AUTH = '/auth';
const ENDING_FILE = '/dev/termination-log';

const DEFAULT_DEADLINE_SECONDS = 24 * 3600;
const DEFAULT_RESOURCES = { requests: { cpu: '250m', memory: '200Mi' }, limits: { memory: '1Gi' } };
const INPUTS_MOUNT = { name: 'inputs', mountPath: INPUTS, readOnly: true };

function builtInContainer({ name }: Step, { claimName, cluster }: Frozen, image: string): object {
  return {
    image,
    command: ['kubewright', 'operator', 'step', name, INPUTS, ENDING_FILE],
    env: [
      { name: 'KUBEWRIGHT_CACHE_DIR', value: `${SCRATCH}/cache` },
      { name: 'KUBEWRIGHT_STATE_DIR', value: claimName ? `${BACKUPS}/${cluster}` : `${SCRATCH}/state` },
    ],
    volumeMounts: [
      INPUTS_MOUNT,
      { name: 'scratch', mountPath: SCRATCH },
      ...(claimName ? [{ name: 'backups', mountPath: BACKUPS }] : []),
    ],
    securityContext: CONFINED,
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
}

/** With Kubean's mounts, and as the image's own user, which in Kubean's image is root. */
function scriptContainer({ name, onFailure }: Step, { image, cluster, hostsFile, steps }: Frozen): object {
  const files = new Map([hostsFile, FILES.variables].map((key): [string, string] => [`/conf/${key}`, key]));
  // As in Kubean, each step sees the files of the others. Its own wins over one of the same name.
  for (const step of [...steps, ...steps.filter((each) => each.name === name)])
    if (step.source) files.set(step.source.path, FILES.source(step.name));
  const unavailable = { fieldRef: { fieldPath: `metadata.annotations['${unavailableAnnotation(name)}']` } };
  return {
    image,
    imagePullPolicy: 'IfNotPresent',
    command: ['/bin/sh', `${INPUTS}/${FILES.wrapper}`, name, onFailure, AUTH, ENDING_FILE],
    env: [
      { name: 'CLUSTER_NAME', value: cluster },
      { name: 'KUBEWRIGHT_UNAVAILABLE', valueFrom: unavailable },
    ],
    volumeMounts: [
      INPUTS_MOUNT,
      { name: 'auth', mountPath: AUTH },
      ...[...files].map(([mountPath, subPath]) => ({ name: 'inputs', mountPath, subPath, readOnly: true })),
    ],
    securityContext: { allowPrivilegeEscalation: false, seccompProfile: CONFINED.seccompProfile },
  };
}

function podSpec(operation: Operation, frozen: Frozen, { image, imagePullSecret }: OperatorSettings): object {
  const { steps, resources = {}, claimName } = frozen;
  const containers = steps.map((step) => ({
    name: step.name,
    ...(step.builtIn ? builtInContainer(step, frozen, image) : scriptContainer(step, frozen)),
    resources: Object.keys(resources).length > 0 ? resources : DEFAULT_RESOURCES,
  }));
  return {
    restartPolicy: 'Never',
    serviceAccountName: accountName(frozen.cluster),
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 60,
    imagePullSecrets: imagePullSecret ? [{ name: imagePullSecret }] : undefined,
    securityContext: { fsGroup: USER_ID, fsGroupChangePolicy: 'OnRootMismatch' },
    // Init containers run one after the other, and the first to fail ends the pod.
    initContainers: containers.slice(0, -1),
    containers: containers.slice(-1),
    volumes: [
      { name: 'inputs', secret: { secretName: inputsName(operation), defaultMode: 0o555 } },
      { name: 'scratch', emptyDir: {} },
      { name: 'auth', emptyDir: { medium: 'Memory' } },
      ...(claimName ? [{ name: 'backups', persistentVolumeClaim: { claimName } }] : []),
    ],
  };
}

/** The Job is made suspended, and let go only when the status names it: no crash can then run an operation twice. */
export function jobFor(name: string, operation: Operation, frozen: Frozen, settings: OperatorSettings): object {
  const { labels, annotations } = marksOf('job', frozen.cluster, operation);
  const { activeDeadlineSeconds: deadline = 0 } = frozen;
  const inherited = Object.entries(operation.metadata.annotations ?? {}).filter(
    ([key]) => !/^(kubectl\.kubernetes|kubewright)\.io\//.test(key),
  );
  const podAnnotations = {
    'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
    'kubectl.kubernetes.io/default-container': 'action',
    ...Object.fromEntries(inherited),
    ...annotations,
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: {
      name,
      labels,
      annotations: { ...annotations, [HELD_ANNOTATION]: 'true' },
      ownerReferences: [{ ...ownerOf('ClusterOperation', operation), controller: true }],
    },
    spec: {
      suspend: true,
      backoffLimit: 0,
      activeDeadlineSeconds: deadline > 0 ? deadline : DEFAULT_DEADLINE_SECONDS,
      template: { metadata: { labels, annotations: podAnnotations }, spec: podSpec(operation, frozen, settings) },
    },
  };
}
