import { ArtifactStore } from '../../artifacts/store.js';
import type { Settings } from '../../cluster/settings.js';
import { imagesFor } from '../../components/images.js';
import type { Machine } from '../../components/machine.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { VersionStock } from '../../planning/stock.js';

/** The steps that a node's images wait for. */
export interface ImageOrder {
  after: After;
  /** The steps that bring kubeadm. */
  sent: After;
}

/** Where a run gets its images and programs. */
export interface ImageSource {
  /** Absent when any version can be had. */
  stock?: VersionStock;
  openStore: (settings: Settings) => ArtifactStore;
  /** Gets a node the images of Kubernetes for these settings. */
  imagesStep: (
    planning: Planning,
    machine: Machine,
    records: ControlPlaneRecord[],
    order: ImageOrder,
  ) => StepRef | undefined;
  /** Comes last in every plan, when all that its steps need is known. */
  complete?: (planning: Planning) => void;
}

export function missingImages(machine: Machine, records: ControlPlaneRecord[]): string[] {
  const images = new Set(records.flatMap((record) => imagesFor(machine, record)));
  return [...images].filter((image) => !machine.facts.images.includes(image));
}
