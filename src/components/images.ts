import { hasRole, type Host } from '../cluster/settings.js';
import type { ControlPlaneRecord } from '../observe/records.js';

type Source = Pick<ControlPlaneRecord, 'kubernetes' | 'versions'> & { etcd: { mode: string } };

export function pauseImage({ kubernetes, versions }: Source): string {
  return `${kubernetes.imageRepository}/pause:${versions.pause}`;
}

export function etcdTag({ versions }: Source): string {
  return `${versions.etcd}-0`;
}

export function dnsImage({ kubernetes, versions }: Source): { imageRepository: string; imageTag: string } {
  return { imageRepository: `${kubernetes.imageRepository}/coredns`, imageTag: `v${versions.coredns}` };
}

/** The images that a node runs, by its roles. */
export function imagesFor(host: Host, source: Source): string[] {
  const { imageRepository, version, kubeProxy } = source.kubernetes;
  const released = (name: string): string => `${imageRepository}/${name}:v${version}`;
  const controlPlane = hasRole(host, 'control-plane');
  const dns = dnsImage(source);
  return [
    pauseImage(source),
    ...(controlPlane ? ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map(released) : []),
    ...(controlPlane && source.etcd.mode === 'stacked' ? [`${imageRepository}/etcd:${etcdTag(source)}`] : []),
    ...(kubeProxy.mode === 'none' ? [] : [released('kube-proxy')]),
    `${dns.imageRepository}/coredns:${dns.imageTag}`,
  ];
}
