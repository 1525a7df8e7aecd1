import { artifact, type Arch, type Fetchable } from '../../../artifacts/catalog.js';
import { Refusal } from '../../../base/errors.js';
import { keyOf } from '../../../bundle/format.js';
import { fullNames } from '../../../bundle/reference.js';
import type { Cluster } from '../../../cluster/cluster.js';
import { isNode, settingsOf, type Settings } from '../../../cluster/settings.js';
import { compareVersions, componentVersionsFor, isSupported, minorOf, SUPPORTED } from '../../../cluster/versions.js';
import { isContainerdLine } from '../../../cluster/versions/containerd.js';
import { imagesFor } from '../../../components/images.js';
import { oldest, stagesOf } from '../../../planning/upgrade-path.js';
import { addonArtifacts } from '../../addons/index.js';
import { podNetworkOf } from '../../network/index.js';

/** What a bundle must hold, apart from the images that only rendering an add-on tells. */
export interface Contents {
  kubernetes: string[];
  artifacts: Fetchable[];
  images: string[];
}

/** The versions of Kubernetes and containerd to upgrade from. */
interface Origin {
  from?: string;
  fromContainerd?: string[];
}

/** The oldest containerd that a cluster of this version has ever been given by default. */
function eldestRuntime(kubernetes: string): string {
  return minorOf(kubernetes) <= 34 ? '2.1.9' : '2.3.4';
}

function checkRuntimes(versions: string[]): void {
  if (versions.every((version) => /^\d+\.\d+\.\d+$/.test(version) && isContainerdLine(version))) return;
  const message = '--from-containerd must list full versions of containerd, such as 1.7.24.';
  throw new Refusal([{ code: 'usage', message, next: 'Give the versions that the nodes run now.' }]);
}

function checkStart(from: string, target: string): void {
  if (/^\d+\.\d+\.\d+$/.test(from) && isSupported(from) && compareVersions(from, target) <= 0) return;
  const message = `--from must be a full version of Kubernetes ${SUPPORTED}, and not later than the file's ${target}.`;
  throw new Refusal([{ code: 'usage', message, next: 'Give the version that the cluster runs now.' }]);
}

/** The settings at the start, at each intermediate version and at the end. Only versions differ between them. */
function settingsOnTheWay(cluster: Cluster, origin: Origin): Settings[] {
  const target = settingsOf(cluster);
  if (origin.from === undefined && origin.fromContainerd === undefined) return [target];
  const { from = target.kubernetes.version, fromContainerd = [eldestRuntime(from)] } = origin;
  checkStart(from, target.kubernetes.version);
  checkRuntimes(fromContainerd);
  const start = settingsOf({
    ...cluster,
    spec: { ...cluster.spec, kubernetes: { ...cluster.spec.kubernetes, version: from } },
  });
  const stages = stagesOf({
    controlPlanes: [from],
    kubelets: [from],
    etcd: [oldest([componentVersionsFor(from).etcd, target.versions.etcd]) ?? target.versions.etcd],
    containerd: target.preflight?.waive?.includes('containerd-path') ? [] : fromContainerd,
    target: {
      kubernetes: target.kubernetes.version,
      etcd: target.versions.etcd,
      containerd: target.versions.containerd,
    },
    via: target.upgrade.via ?? [],
  });
  // The release that the nodes start from is on them already.
  const intermediates = stages.slice(0, -1).map(({ kubernetes: version, etcd, containerd }) => ({
    ...start,
    kubernetes: { ...start.kubernetes, version },
    versions: { ...start.versions, etcd, ...(!fromContainerd.includes(containerd) && { containerd }) },
  }));
  return [
    ...[start, ...intermediates].map((settings) => podNetworkOf(target).onTheWay?.(settings, target) ?? settings),
    target,
  ];
}

function programsOf({ kubernetes, versions, etcd }: Settings, arch: Arch): Fetchable[] {
  return [
    ...(['kubeadm', 'kubelet', 'kubectl'] as const).map((name) => artifact(name, kubernetes.version, arch)),
    artifact('containerd', versions.containerd, arch),
    artifact('runc', versions.runc, arch),
    artifact('cni-plugins', versions.cniPlugins, arch),
    // Also a stacked etcd is backed up and restored with the programs of its release.
    ...(etcd.mode !== 'external' || etcd.backup?.schedule ? [artifact('etcd', versions.etcd, arch)] : []),
  ];
}

/** `from` is the version to upgrade from. It is included, so that hosts can be added or repaired before the upgrade. */
export function contentsOf(cluster: Cluster, arches: Arch[], from?: string, fromContainerd?: string[]): Contents {
  const upgradePath = settingsOnTheWay(cluster, { from, fromContainerd });
  const network = podNetworkOf(settingsOf(cluster));
  const artifacts = upgradePath.flatMap((settings) => [
    ...arches.flatMap((arch) => programsOf(settings, arch)),
    ...(network.downloads?.(settings) ?? []),
  ]);
  artifacts.push(...addonArtifacts(settingsOf(cluster), arches));
  return {
    kubernetes: [...new Set(upgradePath.map(({ kubernetes }) => kubernetes.version))],
    artifacts: [...new Map(artifacts.map((each) => [keyOf(each), each])).values()],
    images: fullNames(
      upgradePath.flatMap((settings) => [
        ...settings.hosts.filter(isNode).flatMap((host) => imagesFor(host, settings)),
        ...(network.images?.(settings) ?? []),
        ...(settings.artifacts?.images ?? []),
      ]),
    ),
  };
}
