import type { Settings } from '../settings.js';
import { compareVersions, minorOf, NEWEST_MINOR, OLDEST_MINOR, releaseOf } from '../versions.js';
import { acceptsContainerd, isContainerdLine, lineOf } from '../versions/containerd.js';
import { corefileFaults, KUBEADM_COREFILE_NEEDS, OLDEST_COREDNS } from '../versions/corefile.js';
import { unlessWaived, type Finding } from './finding.js';

const MINORS = Array.from({ length: NEWEST_MINOR - OLDEST_MINOR + 1 }, (_, index) => OLDEST_MINOR + index);

/** kubeadm writes a stacked etcd's flags, and etcd exits on one that it does not know. */
function* checkEtcd({ kubernetes, versions, etcd }: Settings): Generator<Finding> {
  const runsWith = (minor: number): boolean => releaseOf(minor).etcdLines.includes(lineOf(versions.etcd));
  const minor = minorOf(kubernetes.version);
  const [others, release] = [MINORS.filter(runsWith), releaseOf(minor)];
  if (etcd.mode === 'external' || runsWith(minor) || (etcd.mode === 'dedicated' && others.length > 0)) return;
  const closest = others.find((other) => other > minor) ?? others.at(-1);
  yield {
    code: 'etcd-version',
    message: `Kubernetes ${kubernetes.version} cannot run with etcd ${versions.etcd}; it needs ${release.etcdLines.join(' or ')}.`,
    path: ['versions', 'etcd'],
    next: `Set versions.etcd to ${release.etcd} or leave it out${closest ? `, or use Kubernetes 1.${closest}` : ''}.`,
  };
}

function* checkContainerd(settings: Settings): Generator<Finding> {
  const { kubernetes, versions } = settings;
  if (isContainerdLine(versions.containerd) && acceptsContainerd(kubernetes.version, versions.containerd)) return;
  const release = releaseOf(minorOf(kubernetes.version));
  yield* unlessWaived(settings, {
    code: 'containerd-version',
    message: isContainerdLine(versions.containerd)
      ? `Kubernetes ${kubernetes.version} needs containerd ${release.oldestContainerd} or later, not ${versions.containerd}.`
      : `Kubewright knows of no containerd ${lineOf(versions.containerd)}.`,
    path: ['versions', 'containerd'],
    next: `Set versions.containerd to ${release.containerd}.`,
  });
}

function* checkCoreDns(settings: Settings): Generator<Finding> {
  const { kubernetes, versions, network } = settings;
  const { corefile } = network.dns;
  const isBefore = (version: string): boolean => compareVersions(versions.coredns, version) < 0;
  const choose = `Set versions.coredns to ${releaseOf(minorOf(kubernetes.version)).coredns} or leave it out`;
  const refusal = { code: 'coredns-version', path: ['versions', 'coredns'] };
  if (isBefore(OLDEST_COREDNS)) {
    const message = `Kubernetes ${kubernetes.version} needs CoreDNS ${OLDEST_COREDNS} or later, not ${versions.coredns}.`;
    yield { ...refusal, message, next: `${choose}.` };
  } else if (corefile === undefined && isBefore(KUBEADM_COREFILE_NEEDS)) {
    const message = `CoreDNS ${versions.coredns} cannot read the default Corefile, which needs ${KUBEADM_COREFILE_NEEDS} or later.`;
    yield { ...refusal, message, next: `${choose}, or set network.dns.corefile.` };
  } else {
    for (const { line, cause, next } of corefileFaults(corefile ?? '', versions.coredns)) {
      const message = `CoreDNS ${versions.coredns} ${cause}, in line ${line} of network.dns.corefile.`;
      yield* unlessWaived(settings, { code: 'corefile', message, path: ['network', 'dns', 'corefile'], next });
    }
  }
}

/** Every supported containerd is released with runc 1.1 or later, and the pod networks' files are of CNI 1.0. */
function* checkHelpers(settings: Settings): Generator<Finding> {
  for (const [name, oldest] of [
    ['runc', '1.1.0'],
    ['cniPlugins', '1.0.0'],
  ] as const) {
    if (compareVersions(settings.versions[name], oldest) >= 0) continue;
    const message = `containerd ${settings.versions.containerd} needs ${name} ${oldest} or later, not ${settings.versions[name]}.`;
    yield* unlessWaived(settings, {
      code: 'containerd-version',
      message,
      path: ['versions', name],
      next: `Leave versions.${name} out.`,
    });
  }
}

/** The programs that cannot work with this version of Kubernetes. */
export function* checkProgramVersions(settings: Settings): Generator<Finding> {
  yield* checkEtcd(settings);
  yield* checkContainerd(settings);
  yield* checkHelpers(settings);
  yield* checkCoreDns(settings);
}
