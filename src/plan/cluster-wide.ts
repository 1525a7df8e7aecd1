import { isSame } from '../base/digest.js';
import { textDiff } from '../components/reconcile.js';
import { kubeProxyConfiguration, yamlDocuments } from '../components/kubeadm-config.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { allowBridge, uploadConfig, type Speaker } from '../procedures/cluster-config.js';
import { deployDns, deployKubeProxy, dnsInputs, kubeProxyInputs } from '../procedures/core-addons.js';
import { rewriteSecrets } from '../procedures/encryption.js';
import { CalicoRollout } from './calico.js';
import type { After } from './draft.js';
import { handEditProblems } from './hand-edits.js';
import { membersOf, type World } from './world.js';

/** Plans the steps that concern the whole cluster, and keeps track of what they have done by then. */
export class ClusterWide {
  uploaded: ControlPlaneRecord | undefined;
  readonly calico: CalicoRollout;
  private kubeProxy: string | undefined;
  private dns: string | undefined;
  private corefile: string | undefined;
  /** What is gone or spoilt, by the kind of finding, until a step mends it. */
  private readonly broken: Map<string, string | undefined>;
  private readonly guarded = new Set<string>();

  constructor(private readonly world: World) {
    const { cluster } = world.observed;
    this.uploaded = cluster?.uploaded;
    this.broken = new Map(world.findings.filter(({ host }) => !host).map(({ kind, details }) => [kind, details[0]]));
    this.calico = new CalicoRollout(world);
    this.kubeProxy = cluster?.kubeProxy?.inputs;
    this.dns = cluster?.dns?.inputs;
    this.corefile = cluster?.dns?.corefile;
  }

  configStep(speaker: Speaker, after: After, suffix = ''): string | undefined {
    const fault = this.mend('joining-broken');
    if (fault === undefined && isSame(this.uploaded ?? null, speaker.record)) return undefined;
    const justFounded = !this.world.observed.cluster;
    this.uploaded = speaker.record;
    this.guardEdits('kubelet');
    return this.world.draft.add(null, {
      name: `settings${suffix}`,
      title: "Store the cluster's settings",
      reason: fault ?? 'nodes read them when they join or upgrade',
      phase: 'cluster',
      after,
      run: (context) => uploadConfig(context, speaker, justFounded),
    });
  }

  networkStep(after: After): string | undefined {
    const { settings, observed, draft } = this.world;
    if (settings.network.plugin === 'calico') return this.calico.installStep(after);
    if (settings.network.plugin !== 'bridge' || observed.cluster?.bridgeRole) return undefined;
    return draft.add(null, {
      name: 'network',
      title: 'Let nodes see each other',
      reason: 'the bridge network routes by the list of nodes',
      phase: 'cluster',
      after,
      run: allowBridge,
    });
  }

  kubeProxyStep(speaker: Speaker, after: After, suffix = ''): string | undefined {
    const { record } = speaker;
    const { cluster } = this.world.observed;
    const fault = this.mend('kube-proxy-broken');
    const matches = fault === undefined && this.kubeProxy === kubeProxyInputs(record);
    if (record.kubernetes.kubeProxy.mode === 'none' || matches) return undefined;
    this.touchAll();
    this.kubeProxy = kubeProxyInputs(record);
    this.guardEdits('kubeProxy');
    const [before, wanted] = [cluster?.uploaded ?? record, record].map((each) =>
      yamlDocuments(...kubeProxyConfiguration(each)),
    );
    return this.world.draft.add(null, {
      name: `kube-proxy${suffix}`,
      title: `${cluster?.kubeProxy ? 'Roll out' : 'Install'} kube-proxy ${record.kubernetes.version}`,
      reason: cluster?.kubeProxy ? (fault ?? 'its version or settings differ') : 'not installed',
      phase: 'cluster',
      diff: before === wanted ? '' : textDiff('kube-system/kube-proxy', before, wanted ?? ''),
      ...(cluster?.kubeProxy && { restarts: ['kube-proxy'] }),
      after,
      run: (context) => deployKubeProxy(context, speaker, fault !== undefined),
    });
  }

  dnsStep(speaker: Speaker, after: After): string | undefined {
    const { record } = speaker;
    const present = this.world.observed.cluster?.dns !== undefined;
    const { corefile = this.corefile } = record.network.dns;
    const fault = this.mend('dns-broken');
    if (fault === undefined && this.dns === dnsInputs(record) && corefile === this.corefile) return undefined;
    const diff =
      present && corefile !== this.corefile ? textDiff('kube-system/coredns', this.corefile, corefile ?? '') : '';
    this.dns = dnsInputs(record);
    this.corefile = corefile;
    return this.world.draft.add(null, {
      name: 'dns',
      title: `${present ? 'Roll out' : 'Install'} CoreDNS ${record.versions.coredns}`,
      reason: present ? (fault ?? 'its image or Corefile differs') : 'not installed',
      phase: 'cluster',
      diff,
      ...(present && { restarts: ['coredns'] }),
      after,
      run: (context) => deployDns(context, speaker, fault !== undefined),
    });
  }

  secretsStep({ keys: [key] }: ControlPlaneRecord, after: After): string | undefined {
    if (!key || isSame(key, this.world.observed.cluster?.secretsKey ?? null)) return undefined;
    return this.world.draft.add(null, {
      name: 'secrets',
      title: key.provider === 'identity' ? 'Decrypt all Secrets' : `Encrypt all Secrets with the key ${key.name}`,
      reason: 'a Secret keeps its old form until it is written again',
      phase: 'cluster',
      after,
      run: (context) => rewriteSecrets(context, key),
    });
  }

  private mend(kind: string): string | undefined {
    const fault = this.broken.get(kind);
    this.broken.delete(kind);
    return fault;
  }

  private touchAll(): void {
    for (const { name } of membersOf(this.world).nodes) this.world.draft.touched.add(name);
  }

  /** An upgrade writes each ConfigMap once in every stage. */
  private guardEdits(component: 'kubeProxy' | 'kubelet'): void {
    if (!this.guarded.has(component)) this.world.draft.problems.push(...handEditProblems(this.world, component));
    this.guarded.add(component);
  }
}
