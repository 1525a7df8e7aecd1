import type { Cluster } from '../cluster/cluster.js';
import type { LocalFiles } from '../components/local-files.js';
import { imageSourceOf } from '../features/images/index.js';
import { nodeNeedsOf } from '../features/index.js';
import { podNetworkOf } from '../features/network/index.js';
import type { Observed } from '../observe/observed.js';
import { effectiveSettings } from '../planning/effective-settings.js';
import { joinInputs, type PlanInputs } from '../planning/inputs.js';

/** Puts the file and the observation together, with what the cluster's features add to them. */
export function planInputs(
  cluster: Cluster,
  observed: Observed,
  localFiles: LocalFiles,
  limit: Set<string> | undefined,
): PlanInputs {
  const { stock } = imageSourceOf(localFiles);
  const { settings, warnings } = effectiveSettings(cluster, observed, {
    saved: localFiles.backup?.record,
    stock,
    keptByNetwork: (running) => podNetworkOf(running).keptSettings?.(cluster, observed, running),
  });
  return joinInputs({ cluster, observed, localFiles, settings, stock, warnings }, nodeNeedsOf(settings), limit);
}
