import assert from 'node:assert/strict';
import type { Site } from './site.js';

/** Asks the cluster's DNS Service for kubernetes.default.svc.cluster.local, and prints the reply's flags. */
const DNS_QUERY = String.raw`exec 3<>/dev/udp/10.96.0.10/53
  printf 'id\1\0\0\1\0\0\0\0\0\0\12kubernetes\7default\3svc\7cluster\5local\0\0\1\0\1' | dd iflag=fullblock status=none >&3
  timeout 2 head -c 4 <&3 | od -An -j 2 -tx1`;

export async function assertDnsAnswers(site: Site, host: string): Promise<void> {
  assert.match(await site.on(host, DNS_QUERY), /^ 8. .0$/, `DNS gives ${host} no answer`);
}

/** What both sides must have reached when their clock stops. It is looked at once, with no waiting. */
export async function assertWorking(site: Site, nodes: string[], version: string): Promise<void> {
  const listing = await site.on('cp1', 'kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes --no-headers');
  const rows = listing.split('\n').map((row) => row.split(/\s+/));
  assert.deepEqual(
    rows.map(([name, state, , , kubelet]) => [name, state, kubelet]),
    nodes.toSorted().map((name) => [name, 'Ready', `v${version}`]),
  );
  await assertDnsAnswers(site, 'cp1');
}

export async function assertBlank(site: Site, hosts: string[]): Promise<void> {
  const leftovers = `pgrep -l 'kube|containerd|etcd|haproxy|coredns'
    ls -d /etc/kubernetes /var/lib/kubelet /var/lib/etcd /opt/kubewright 2>/dev/null; true`;
  for (const host of hosts) assert.equal(await site.on(host, leftovers), '', `${host} is not blank`);
}

/** Runs `work`, during which nobody may log in to the hosts. */
export async function withoutLogins<T>(site: Site, hosts: string[], work: () => Promise<T>): Promise<T> {
  const count = "journalctl --sync; journalctl -q -u ssh | grep -c 'Accepted publickey'";
  const logins = (): Promise<number[]> => Promise.all(hosts.map(async (host) => Number(await site.on(host, count))));
  const before = await logins();
  const result = await work();
  // The second count is itself a login.
  const expected = before.map((number) => number + 1);
  assert.deepEqual(await logins(), expected, `${hosts.join(' or ')} was contacted`);
  return result;
}
