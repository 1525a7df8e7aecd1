import { Failure } from '../../base/errors.js';
import { sh } from '../../base/shell.js';
import { RECORDS } from '../../cluster/layout.js';
import { readyTimeoutMs, write, type Context } from '../context.js';
import { approveServingRequests } from '../serving-requests.js';
import { prove, type Proof } from './prove.js';

/** A new node's pod network and kube-proxy may stop once or twice while the other comes up. */
const DOUBT_MS = 20_000;

/** Proves nodes as part of a run, and notes on each that it has passed. */
export async function proveNodes(
  context: Context,
  nodes: Pick<Proof, 'subjects' | 'witness' | 'machines'>,
): Promise<void> {
  const subjects = nodes.machines.filter(({ name }) => nodes.subjects.includes(name));
  const signs = context.settings.kubernetes.kubelet?.config?.serverTLSBootstrap === true;
  const [first, ...others] = await prove(context, {
    ...nodes,
    patienceMs: readyTimeoutMs(context),
    doubtMs: DOUBT_MS,
    assist: signs ? () => approveServingRequests(context, subjects) : undefined,
  });
  for (const { host, message } of others) context.notice(`Also${host === undefined ? '' : ` on ${host}`}: ${message}`);
  if (first) throw new Failure(first);
  await Promise.all(nodes.subjects.map((host) => write(context, host, sh`rm -f ${RECORDS}/unproven`)));
}
