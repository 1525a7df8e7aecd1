import { sh } from '../base/shell.js';
import { KUBELET_CONFIG, RECORDS } from '../cluster/layout.js';
import type { Change } from '../components/reconcile.js';
import { inspect, write, type Context } from './context.js';
import { markOldResolver } from './core-addons.js';
import { awaitNode } from './health.js';
import { update } from './install.js';

/** What a node in service is to be given, in one transaction. */
export interface NodeWork {
  changes: Change[];
  /** The kubelet's version afterwards. */
  version: string;
  newKubelet: boolean;
  /** The kubelet's base configuration was edited by hand. */
  restoresConfig?: boolean;
  /** Files of the kubelet that hold for its old settings only. */
  checkpoints?: string[];
  /** Then it must be Ready again, whoever provides its pod network. */
  wasReady?: boolean;
  /** New pods get other name servers, and CoreDNS reads them only when it starts. */
  changesResolver?: boolean;
}

/** kubeadm brings the kubelet's base configuration up to date, and needs the API for it. */
export function kubeletConfigScript({ newKubelet, restoresConfig, checkpoints = [] }: NodeWork): string {
  const copy = `${RECORDS}/kubelet-config.yaml`;
  const begin = sh`kw_begin kubelet\nkw_keep ${KUBELET_CONFIG}\nkw_keep ${copy}\n`;
  const restore = restoresConfig ? sh`kw_write ${KUBELET_CONFIG} 644 <${copy}\n` : '';
  const renew = newKubelet
    ? sh`kubeadm upgrade node phase kubelet-config\nkw_write ${copy} 600 <${KUBELET_CONFIG}\n`
    : '';
  // A kubelet that still ran would write them again. They are kept, because the old settings need the old ones.
  const forget =
    checkpoints.length > 0
      ? sh`systemctl stop kubelet.service\nfor path in ${checkpoints}; do kw_keep "$path"; rm -f "$path"; done\n`
      : '';
  return restore || renew || forget ? begin + restore + renew + forget : '';
}

export function restartsNode({ changes }: NodeWork): boolean {
  return changes.some(({ actions, resumed }) => resumed || actions.some(({ unit }) => !unit.harmless));
}

export async function verifyNode(context: Context, host: string, work: NodeWork, restored: boolean): Promise<void> {
  if (!restartsNode(work)) return;
  context.activity('waiting for the kubelet');
  await inspect(context, host, 'kw_await_kubelet');
  await awaitNode(context, host, {
    version: restored ? undefined : work.version,
    wasReady: work.wasReady,
    finish: true,
  });
  if (!restored) await write(context, host, 'kw_unproven');
}

export async function updateNode(context: Context, host: string, work: NodeWork): Promise<void> {
  if (work.changesResolver) await markOldResolver(context);
  const verify = (restored: boolean): Promise<void> => verifyNode(context, host, work, restored);
  await update(context, { host, changes: work.changes, beforeRestart: kubeletConfigScript(work), verify });
}
