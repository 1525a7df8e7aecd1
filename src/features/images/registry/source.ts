import { ArtifactStore } from '../../../artifacts/store.js';
import { hasRole } from '../../../cluster/settings.js';
import { storePath } from '../../../components/component.js';
import { clusterConfiguration } from '../../../components/kubeadm-config.js';
import { kubeadmProgram } from '../../../components/kubelet.js';
import type { Machine } from '../../../components/machine.js';
import type { ControlPlaneRecord } from '../../../observe/records.js';
import type { Planning, StepRef } from '../../../planning/builder.js';
import { missingImages, type ImageOrder, type ImageSource } from '../image-source.js';
import { pullImages } from './pull.js';

function pullStep(
  { builder, settings }: Planning,
  machine: Machine,
  records: ControlPlaneRecord[],
  { after, sent }: ImageOrder,
): StepRef | undefined {
  const images = missingImages(machine, records);
  if (images.length === 0) return undefined;
  const login = images.some(
    (image) => settings.artifacts?.registries?.[image.split('/')[0] ?? '']?.username !== undefined,
  );
  // kubeadm always pulls a control plane's images, and its preflight would ask an etcd that is not stacked.
  const suits = hasRole(machine, 'control-plane') && settings.etcd.mode === 'stacked';
  const kubeadms = (login || suits ? records : []).map((record) => ({
    program: storePath(kubeadmProgram(machine, record.kubernetes.version)),
    configuration: clusterConfiguration(record),
  }));
  return builder.add(machine.name, {
    name: 'images',
    title: 'Pull images',
    reason: `lacks ${images.map((image) => image.slice(image.lastIndexOf('/') + 1)).join(', ')}`,
    phase: 'prepare',
    after: kubeadms.length > 0 ? [...after, ...sent] : after,
    run: (context) => pullImages(context, machine.name, { images, kubeadms, login }),
  });
}

/** Nodes pull their own images, and programs are downloaded. */
export const registrySource: ImageSource = {
  openStore: (settings) => new ArtifactStore(settings),
  imagesStep: pullStep,
};
