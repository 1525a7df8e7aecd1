import { hostAsset } from '../base/shell.js';
import { job, type Context } from './context.js';

export async function resetHost(context: Context, host: string): Promise<void> {
  const output = await job(context, host, hostAsset('reset.sh'));
  for (const [, text = ''] of output.matchAll(/^notice (.*)$/gm)) context.notice(`${host}: ${text}`);
}

export async function markLeaving(context: Context, host: string): Promise<void> {
  await job(context, host, 'kw_membership leaving');
}

/** Marks a control plane as leaving, and stops its API server before its etcd member goes. */
export async function retireApiServer(context: Context, host: string): Promise<void> {
  await job(context, host, 'kw_membership leaving\nkw_stop_pods kube-apiserver');
}
