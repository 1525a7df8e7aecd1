import { CHECK_LABEL } from '../../cluster/layout.js';

export const CHECK_PORT = 8053;
export const JOBS = '/apis/batch/v1/namespaces/kube-system/jobs';
export const POLICIES = '/apis/networking.k8s.io/v1/namespaces/kube-system/networkpolicies';
const BACKEND_LABEL = 'kubewright.io/check-backend';
export const MOST_BACKENDS = 3;

/** The Job that owns all objects of one check. */
export interface Owner {
  name: string;
  uid: string;
}

type Manifest = Record<string, unknown>;

function metadataOf(owner: Owner, name = owner.name, labels: Record<string, string> = {}): Manifest {
  return {
    name,
    labels: { [CHECK_LABEL]: owner.name, ...labels },
    ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', ...owner }],
  };
}

/** Without a Corefile, CoreDNS answers every question by itself. Each node has its image already. */
function podSpec(image: string): Manifest {
  return {
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 0,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    tolerations: [{ operator: 'Exists' }],
    securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name: 'check',
        image,
        imagePullPolicy: 'IfNotPresent',
        args: ['-dns.port', String(CHECK_PORT)],
        // It must fit on a node that is fully booked.
        resources: { requests: { cpu: '0', memory: '0' }, limits: { memory: '128Mi' } },
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          // The program's file has this capability, and cannot be started without it.
          capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] },
        },
      },
    ],
  };
}

/** It runs no pod. Once its deadline has passed, Kubernetes deletes it with all that it owns. */
export function ownerJob(name: string, image: string, deadlineSeconds: number): Manifest {
  return {
    metadata: { name, labels: { [CHECK_LABEL]: name } },
    spec: {
      parallelism: 0,
      completions: 1,
      activeDeadlineSeconds: deadlineSeconds,
      ttlSecondsAfterFinished: 0,
      template: { spec: podSpec(image) },
    },
  };
}

export function checkPod(owner: Owner, image: string, node: string, index: number): Manifest {
  const isBackend = index < MOST_BACKENDS;
  return {
    metadata: metadataOf(owner, `${owner.name}-${index}`, isBackend ? { [BACKEND_LABEL]: owner.name } : {}),
    spec: { ...podSpec(image), nodeName: node },
  };
}

export function checkService(owner: Owner): Manifest {
  return {
    metadata: metadataOf(owner),
    spec: {
      selector: { [BACKEND_LABEL]: owner.name },
      ipFamilyPolicy: 'PreferDualStack',
      publishNotReadyAddresses: true,
      ports: [{ port: CHECK_PORT }],
    },
  };
}

/** A default deny in kube-system is no fault of the network. */
export function checkPolicy(owner: Owner): Manifest {
  const podSelector = { matchLabels: { [CHECK_LABEL]: owner.name } };
  return {
    metadata: metadataOf(owner),
    spec: {
      podSelector,
      policyTypes: ['Ingress', 'Egress'],
      ingress: [{ ports: [{ port: CHECK_PORT }] }],
      egress: [{}],
    },
  };
}
