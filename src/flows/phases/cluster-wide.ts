import { isSame } from '../../base/digest.js';
import { kubeProxyConfiguration, yamlDocuments } from '../../components/kubeadm-config.js';
import { textDiff } from '../../components/reconcile.js';
import { podNetworkOf } from '../../features/network/index.js';
import type { NetworkSteps } from '../../features/network/pod-network.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import { membersOf } from '../../planning/members.js';
import { handEditProblems } from '../../planning/safety/hand-edits.js';
import { uploadConfig, type KubeadmHost } from '../../procedures/cluster-config.js';
import { deployDns, deployKubeProxy, dnsInputs, kubeProxyInputs, OLD_RESOLVER } from '../../procedures/core-addons.js';
import { rewriteSecrets } from '../../procedures/encryption.js';

/** Plans the steps that concern the whole cluster, and keeps track of what they have done by then. */
export class ClusterWide {
  uploaded: ControlPlaneRecord | undefined;
  readonly network: NetworkSteps;
  private kubeProxy: string | undefined;
  private dns: string | undefined;
  private corefile: string | undefined;
  /** What is gone or spoilt, by the kind of finding, until a step repairs it. */
  private readonly broken: Map<string, string | undefined>;
  private readonly guarded = new Set<string>();

  constructor(private readonly planning: Planning) {
    const { cluster } = planning.observed;
    this.uploaded = cluster?.uploaded;
    this.broken = new Map(planning.findings.filter(({ host }) => !host).map(({ kind, details }) => [kind, details[0]]));
    this.network = podNetworkOf(planning.settings).steps?.(planning) ?? {};
    this.kubeProxy = cluster?.kubeProxy?.inputs;
    this.dns = cluster?.dns?.inputs;
    this.corefile = cluster?.dns?.corefile;
  }

  configStep(kubeadmHost: KubeadmHost, after: After, suffix = ''): StepRef | undefined {
    const fault = this.takeFault('joining-broken');
    if (fault === undefined && isSame(this.uploaded ?? null, kubeadmHost.record)) return undefined;
    const isNewCluster = !this.planning.observed.cluster;
    this.uploaded = kubeadmHost.record;
    this.guardEdits('kubelet');
    return this.planning.builder.add(null, {
      name: `settings${suffix}`,
      title: "Store the cluster's settings",
      reason: fault ?? 'nodes read them when they join or upgrade',
      phase: 'cluster',
      after,
      run: (context) => uploadConfig(context, kubeadmHost, isNewCluster),
    });
  }

  kubeProxyStep(kubeadmHost: KubeadmHost, after: After, suffix = ''): StepRef | undefined {
    const { record } = kubeadmHost;
    const { cluster } = this.planning.observed;
    const fault = this.takeFault('kube-proxy-broken');
    const matches = fault === undefined && this.kubeProxy === kubeProxyInputs(record);
    if (record.kubernetes.kubeProxy.mode === 'none' || matches) return undefined;
    this.touchAll();
    this.kubeProxy = kubeProxyInputs(record);
    this.guardEdits('kubeProxy');
    const [before, wanted] = [cluster?.uploaded ?? record, record].map((each) =>
      yamlDocuments(...kubeProxyConfiguration(each)),
    );
    return this.planning.builder.add(null, {
      name: `kube-proxy${suffix}`,
      title: `${cluster?.kubeProxy ? 'Roll out' : 'Install'} kube-proxy ${record.kubernetes.version}`,
      reason: cluster?.kubeProxy ? (fault ?? 'its version or settings differ') : 'not installed',
      phase: 'cluster',
      reaches: 'kubeProxyUp',
      diff: before === wanted ? '' : textDiff('kube-system/kube-proxy', before, wanted ?? ''),
      ...(cluster?.kubeProxy && { restarts: ['kube-proxy'] }),
      after,
      run: (context) => deployKubeProxy(context, kubeadmHost, fault !== undefined),
    });
  }

  dnsStep(kubeadmHost: KubeadmHost, after: After): StepRef | undefined {
    const { record } = kubeadmHost;
    const present = this.planning.observed.cluster?.dns !== undefined;
    const { corefile = this.corefile } = record.network.dns;
    const hasOldResolver = this.planning.builder.changesResolver || this.dns === OLD_RESOLVER;
    const fault = this.takeFault('dns-broken') ?? (hasOldResolver ? 'its pods have the old resolver' : undefined);
    if (fault === undefined && this.dns === dnsInputs(record) && corefile === this.corefile) return undefined;
    const diff =
      present && corefile !== this.corefile ? textDiff('kube-system/coredns', this.corefile, corefile ?? '') : '';
    this.dns = dnsInputs(record);
    this.corefile = corefile;
    return this.planning.builder.add(null, {
      name: 'dns',
      title: `${present ? 'Roll out' : 'Install'} CoreDNS ${record.versions.coredns}`,
      reason: present ? (fault ?? 'its image or Corefile differs') : 'not installed',
      phase: 'cluster',
      reaches: 'dnsUp',
      diff,
      ...(present && { restarts: ['coredns'] }),
      after,
      run: (context) => deployDns(context, kubeadmHost, fault !== undefined),
    });
  }

  secretsStep({ keys: [key] }: ControlPlaneRecord, after: After): StepRef | undefined {
    if (!key || isSame(key, this.planning.observed.cluster?.secretsKey ?? null)) return undefined;
    return this.planning.builder.add(null, {
      name: 'secrets',
      title: key.provider === 'identity' ? 'Decrypt all Secrets' : `Encrypt all Secrets with the key ${key.name}`,
      reason: 'a Secret keeps its old form until it is written again',
      phase: 'cluster',
      after,
      run: (context) => rewriteSecrets(context, key),
    });
  }

  private takeFault(kind: string): string | undefined {
    const fault = this.broken.get(kind);
    this.broken.delete(kind);
    return fault;
  }

  private touchAll(): void {
    for (const { name } of membersOf(this.planning).nodes) this.planning.builder.touched.add(name);
  }

  /** An upgrade writes each ConfigMap once in every stage. */
  private guardEdits(component: 'kubeProxy' | 'kubelet'): void {
    if (!this.guarded.has(component))
      this.planning.builder.problems.push(...handEditProblems(this.planning, component));
    this.guarded.add(component);
  }
}
