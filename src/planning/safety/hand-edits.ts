import { isSame } from '../../base/digest.js';
import type { Problem } from '../../base/errors.js';
import { leavesOf } from '../../base/merge.js';
import type { EditedConfigs } from '../../observe/observed.js';
import type { PlanInputs } from '../inputs.js';
import { waivable } from '../preflight/waivers.js';

type Component = keyof EditedConfigs;

/** What kubeadm itself writes, besides empty values. `undefined` stands for a value that follows from the cluster's settings. */
const KUBEADM: Record<Component, Record<string, unknown>> = {
  kubeProxy: {
    'clientConnection.kubeconfig': '/var/lib/kube-proxy/kubeconfig.conf',
    ...{ bindAddress: undefined, clusterCIDR: undefined, mode: undefined },
  },
  kubelet: {
    'authentication.webhook.enabled': true,
    'authentication.x509.clientCAFile': '/etc/kubernetes/pki/ca.crt',
    'authorization.mode': 'Webhook',
    ...{ cgroupDriver: 'systemd', healthzBindAddress: '127.0.0.1', healthzPort: 10248, rotateCertificates: true },
    ...{ staticPodPath: '/etc/kubernetes/manifests', clusterDNS: undefined, clusterDomain: undefined },
    ...{ containerRuntimeEndpoint: undefined, resolvConf: undefined },
  },
};

const CONFIG_MAPS = { kubeProxy: 'kube-proxy', kubelet: 'kubelet-config' };

/** kubeadm writes every other field of kube-proxy, and some of the kubelet, with its type's empty value. */
function isEmpty(component: Component, path: string, value: unknown): boolean {
  if (value === false)
    return component === 'kubeProxy'
      ? !/^(featureGates|iptables.localhostNodePorts)/.test(path)
      : path === 'authentication.anonymous.enabled';
  if (value === 0) return !/^(conntrack\.(maxPerCore|min)|oomScoreAdj)$/.test(path);
  return [null, '', '0', '0s'].some((empty) => empty === value);
}

/** Refuses to write a ConfigMap of kubeadm's anew while it holds edits of which the file knows nothing. */
export function handEditProblems({ observed, settings, running }: PlanInputs, component: Component): Problem[] {
  const edited = observed.cluster?.editedConfigs?.[component];
  if (!edited) return [];
  const own = KUBEADM[component];
  const stated = [settings.kubernetes, running?.kubernetes].flatMap((kubernetes) => [
    ...leavesOf({ featureGates: kubernetes?.featureGates }),
    ...leavesOf(component === 'kubeProxy' ? kubernetes?.kubeProxy.config : settings.kubernetes.kubelet?.config),
  ]);
  const known = new Set(['apiVersion', 'kind', ...stated.map(([path]) => path)]);
  const edits = leavesOf(edited).filter(([path, value]) => {
    if (known.has(path)) return false;
    return Object.hasOwn(own, path) ? !isSame(own[path] ?? value, value) : !isEmpty(component, path, value);
  });
  if (edits.length === 0) return [];
  const problem = {
    code: 'edited-by-hand',
    message: `This run writes the ConfigMap kube-system/${CONFIG_MAPS[component]} anew, which would undo edits made by hand.`,
    evidence: edits.slice(0, 6).map(([path, value]) => `${path}: ${JSON.stringify(value)}`),
    next: `Put them under kubernetes.${component}.config in the file.`,
  };
  return waivable([problem], settings);
}
