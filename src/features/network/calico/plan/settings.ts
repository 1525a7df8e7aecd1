import type { Problem } from '../../../../base/errors.js';
import type { Cluster, PartialSpec } from '../../../../cluster/cluster.js';
import { isNode } from '../../../../cluster/settings.js';
import { minorOf, newest } from '../../../../cluster/versions.js';
import type { Observed } from '../../../../observe/observed.js';
import type { ControlPlaneRecord } from '../../../../observe/records.js';
import type { PlanInputs } from '../../../../planning/inputs.js';
import { waivable } from '../../../../planning/preflight/waivers.js';
import { NO_ADMIN_POLICIES_MINOR } from '../observe.js';
import { calicoRecordOf, needsBgp, suggestedCalico } from '../release.js';
import { typhaReplicasFor } from '../typha.js';

/** What a running Calico keeps where the file is silent. Reflectors and peers are then left as they are. */
export function keptCalico({ spec }: Cluster, observed: Observed, running: ControlPlaneRecord): PartialSpec {
  const record = observed.cluster?.calico?.record;
  if (!record) return {};
  const kubernetes = spec.kubernetes?.version ?? running.kubernetes.version;
  const moved = kubernetes === record.kubernetes ? record.version : newest(record.version, suggestedCalico(kubernetes));
  const version = spec.versions?.calico ?? moved;
  const { encapsulation, manifestChecksum, felix, typhaReplicas = 0, ...options } = record.options;
  const nodes = spec.hosts.filter(isNode);
  // Typha follows the number of nodes only in a run that changes the cluster anyway.
  const changes = version !== record.version || nodes.some(({ name }) => !observed.cluster?.nodes.has(name));
  const advised = changes ? typhaReplicasFor(nodes.length) : 0;
  const calico = {
    ...options,
    typhaReplicas: Math.min(Math.max(typhaReplicas, advised), nodes.length),
    // The file's options replace all earlier ones, or none could be taken out.
    ...(spec.network?.calico?.felix === undefined && { felix }),
    encapsulation: encapsulation === 'vxlan' && needsBgp(spec.network?.calico) ? 'ipip' : encapsulation,
    ...(version === record.version && { manifestChecksum }),
  };
  return { versions: { calico: version }, network: { calico } };
}

export function calicoRefusals({ observed, settings, cluster }: PlanInputs): Problem[] {
  const state = observed.cluster?.calico;
  if (!state) return [];
  const [before, wanted] = [state.record, calicoRecordOf(settings)];
  const problems: Problem[] = [];
  if (before.options.blockSize !== wanted.options.blockSize) {
    problems.push({
      code: 'immutable-setting',
      ...cluster.locate(['network', 'calico', 'blockSize']),
      message: `network.calico.blockSize cannot change from ${before.options.blockSize} to ${wanted.options.blockSize} on a running cluster: nodes hold blocks of the old size.`,
      next: 'Change it back, or build a new cluster and move the workloads.',
    });
  }
  // An upgrade that did not finish may be taken back.
  if (state.finished && minorOf(wanted.version) < minorOf(before.version)) {
    problems.push({
      code: 'calico-version',
      ...cluster.locate(['versions', 'calico']),
      message: `Calico cannot go back from ${before.version} to ${wanted.version}: older definitions would drop fields of its objects.`,
      next: `Set versions.calico to ${before.version}, or leave it out.`,
    });
  }
  const { adminPolicies = [] } = state;
  if (adminPolicies.length > 0 && minorOf(wanted.version) >= NO_ADMIN_POLICIES_MINOR) {
    const problem = {
      code: 'calico-policies-dropped',
      message: `Calico ${wanted.version} no longer enforces admin network policies, and the cluster has ${adminPolicies.length}.`,
      evidence: adminPolicies.slice(0, 5),
      next: `Rewrite them as Calico's GlobalNetworkPolicies and delete them, or set versions.calico to ${before.version}.`,
    };
    problems.push(...waivable([problem], settings));
  }
  return problems;
}

export function calicoWarnings({ settings, cluster }: PlanInputs): Problem[] {
  if (cluster.spec.network?.calico?.typhaReplicas !== undefined) return [];
  const nodes = settings.hosts.filter(isNode).length;
  const advised = typhaReplicasFor(nodes);
  if (advised === 0 || calicoRecordOf(settings).options.typhaReplicas) return [];
  return [
    {
      code: 'calico-without-typha',
      message: `Each of ${nodes} nodes watches the API server itself, because Calico runs without Typha.`,
      next: `Set network.calico.typhaReplicas to ${advised}, which restarts calico-node, or to 0.`,
    },
  ];
}
