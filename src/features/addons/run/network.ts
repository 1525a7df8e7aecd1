import { Failure } from '../../../base/errors.js';
import { NODES, type Node } from '../../../kube/objects.js';
import { nodeState } from '../../../observe/api.js';
import type { NodeState } from '../../../observe/observed.js';
import { until, type Context } from '../../../procedures/context.js';
import { awaitDns } from '../../../procedures/core-addons.js';

/** Returns when an add-on's pod network serves every living node, and DNS answers through it. */
export async function awaitPodNetwork(context: Context, addon: string, from: string): Promise<void> {
  let lacking: NodeState[] = [];
  await until(context, {
    what: 'the nodes to have a pod network',
    async check() {
      lacking = (await context.kube.list<Node>(NODES)).map(nodeState).filter(({ awaitsNetwork }) => awaitsNetwork);
      return lacking.length === 0;
    },
    explain: () =>
      new Failure({
        code: 'node-not-ready',
        host: lacking[0]?.name,
        message: `${addon} is installed, but ${lacking.length} of the nodes still lack a pod network.`,
        evidence: lacking.slice(0, 3).map(({ name, reason = '' }) => `${name}: ${reason}`),
        next: `Check that the pods of ${addon} run there and write to /etc/cni/net.d, then run the same command.`,
      }),
  });
  await awaitDns(context, from);
}
