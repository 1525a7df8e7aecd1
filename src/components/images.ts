import { hasRole, type Host } from '../cluster/settings.js';
import type { ControlPlaneRecord } from '../observe/records.js';

export type Source = Pick<ControlPlaneRecord, 'kubernetes' | 'versions' | 'network'> & { etcd: { mode: string } };

export function pauseImage({ kubernetes, versions }: Source): string {
  return `${kubernetes.imageRepository}/pause:${versions.pause}`;
}

export function etcdTag({ versions }: Source): string {
  return `${versions.etcd}-0`;
}

export function dnsImage({ kubernetes, versions, network }: Source): { imageRepository: string; imageTag: string } {
  const { imageRepository = `${kubernetes.imageRepository}/coredns` } = network.dns;
  return { imageRepository, imageTag: `v${versions.coredns}` };
}

export function dnsImageName(source: Source): string {
  const { imageRepository, imageTag } = dnsImage(source);
  return `${imageRepository}/coredns:${imageTag}`;
}

/** The images that a node runs, by its roles. */
export function imagesFor(host: Host, source: Source): string[] {
  const { imageRepository, version, kubeProxy } = source.kubernetes;
  const released = (name: string): string => `${imageRepository}/${name}:v${version}`;
  const controlPlane = hasRole(host, 'control-plane');
  return [
    pauseImage(source),
    ...(controlPlane ? ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map(released) : []),
    ...(controlPlane && source.etcd.mode === 'stacked' ? [`${imageRepository}/etcd:${etcdTag(source)}`] : []),
    ...(kubeProxy.mode === 'none' ? [] : [released('kube-proxy')]),
    dnsImageName(source),
  ];
}
