import { execa } from 'execa';
import { expect } from 'vitest';
import { eventually, type Rig } from './rig.js';

/** A pod on each node, which answers with the node's name. A DaemonSet's pods stay through a drain. */
export async function deployServers(rig: Rig) {
  const labels = { app: 'server' };
  const container = {
    name: 'server',
    image: 'busybox:lab',
    command: ['sh', '-c', 'mkdir /www; echo $NODE >/www/index.html; exec httpd -f -p 80 -h /www'],
    env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }],
  };
  const spec = { containers: [container], tolerations: [{ operator: 'Exists' }], terminationGracePeriodSeconds: 0 };
  await rig.create(
    {
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata: { name: 'server' },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'server' },
      spec: { selector: labels, ports: [{ port: 80 }] },
    },
  );
  await rig.kubectl('rollout status daemonset/server --timeout=180s');
  const { items } = JSON.parse(await rig.kubectl('get pods -l app=server -o json'));
  const servers: Server[] = items.map(({ metadata, spec, status }) => ({
    pod: metadata.name,
    node: spec.nodeName,
    address: status.podIP,
  }));
  return servers.sort((left, right) => left.node.localeCompare(right.node));
}

export interface Server {
  pod: string;
  node: string;
  address: string;
}

/** What `from` gets from an address, or nothing. */
export function fetchFrom(rig: Rig, from: Server, address: string) {
  return rig.kubectl(`exec ${from.pod} -- timeout 3 wget -qO- http://${address} || true`);
}

/** Every pod reaches every other, and the Service by its name. */
export async function expectConnected(rig: Rig, servers: Server[]) {
  for (const from of servers) {
    for (const to of servers) await eventually(() => fetchFrom(rig, from, to.address), 60_000).toBe(to.node);
    await eventually(() => fetchFrom(rig, from, 'server.default.svc.cluster.local'), 60_000).toBeOneOf(
      servers.map(({ node }) => node),
    );
  }
}

/** Lets one pod call another five times a second, and gives the counts when stopped. */
export function keepCalling(rig: Rig, from: Server, to: Server) {
  const loop = `while read -t 0.2; [ $? -gt 128 ]; do nsenter -t $pid -n timeout 2 bash -c 'exec 3<>/dev/tcp/${to.address}/80' 2>/dev/null && echo ok || echo failed; done`;
  const host = rig.kubectl(`get node ${from.node} -o 'jsonpath={.status.addresses[0].address}'`);
  const started = host.then((address) => ({
    child: execa('ssh', ['-F', rig.lab.sshConfig, address, `pid=$(pgrep -ox httpd); ${loop}`], { reject: false }),
  }));
  return async () => {
    const { child } = await started;
    child.stdin.end();
    const results = (await child).stdout.split('\n');
    expect(results.length).toBeGreaterThan(10);
    return { calls: results.length, failures: results.filter((result) => result !== 'ok').length };
  };
}
