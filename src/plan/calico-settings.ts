import type { Problem } from '../base/errors.js';
import type { Cluster, PartialSpec } from '../cluster/cluster.js';
import { minorOf, newest } from '../cluster/versions.js';
import { calicoRecordOf, needsBgp, suggestedCalico } from '../components/calico/release.js';
import type { Observed } from '../observe/observed.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import type { World } from './world.js';

/** What a running Calico keeps where the file is silent. Reflectors and peers are then left as they are. */
export function keptCalico({ spec }: Cluster, observed: Observed, running: ControlPlaneRecord): PartialSpec {
  const record = observed.cluster?.calico?.record;
  if (!record) return {};
  const kubernetes = spec.kubernetes?.version ?? running.kubernetes.version;
  const moved = kubernetes === record.kubernetes ? record.version : newest(record.version, suggestedCalico(kubernetes));
  const version = spec.versions?.calico ?? moved;
  const { encapsulation, manifestChecksum, ...options } = record.options;
  const calico = {
    ...options,
    encapsulation: encapsulation === 'vxlan' && needsBgp(spec.network?.calico) ? 'ipip' : encapsulation,
    ...(version === record.version && { manifestChecksum }),
  };
  return { versions: { calico: version }, network: { calico } };
}

export function calicoRefusals({ observed, settings, cluster }: World): Problem[] {
  const state = observed.cluster?.calico;
  if (!state || settings.network.plugin !== 'calico') return [];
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
  return problems;
}
