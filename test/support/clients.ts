import { execa } from 'execa';
import { expect } from 'vitest';
import type { Rig } from './rig.js';

/** Runs `request` on a host about ten times a second, and gives the time of each success and failure when stopped. */
function poll(rig: Rig, host: string, request: string) {
  const loop = `while read -t 0.1; [ $? -gt 128 ]; do if ${request}; then echo "ok $EPOCHREALTIME"; else echo "failed $EPOCHREALTIME"; fi; done`;
  const child = execa('ssh', ['-F', rig.lab.sshConfig, host, loop], { reject: false });
  return async () => {
    child.stdin.end();
    const results = (await child).stdout.split('\n').map((line) => line.split(' '));
    const successes = results.filter(([outcome]) => outcome === 'ok').map(([, time]) => Number(time));
    expect(successes.length).toBeGreaterThan(20);
    const edges = [...successes, Number(results.at(-1)![1])];
    const longestGapSeconds = Math.max(...edges.slice(1).map((time, index) => time - edges[index]!));
    return { requests: results.length, failures: results.length - successes.length, longestGapSeconds };
  };
}

export async function pollService(rig: Rig, host: string, service: string) {
  const address = await rig.kubectl(`get service ${service} -o jsonpath={.spec.clusterIP}`);
  return poll(
    rig,
    host,
    `timeout 3 bash -c 'exec 3<>/dev/tcp/${address}/80 && printf "GET / HTTP/1.0\\r\\n\\r\\n" >&3 && grep -q hello <&3' 2>/dev/null`,
  );
}

/** Reads the host's own Node, which goes to etcd, on a new connection through its local proxy. */
export function pollApi(rig: Rig, host: string) {
  const request = `printf 'GET /api/v1/nodes/${host} HTTP/1.0\\r\\n\\r\\n'`;
  const client =
    'timeout 2 openssl s_client -quiet -connect 127.0.0.1:7443 -no-CAfile -no-CApath -no-CAstore -cert /var/lib/kubelet/pki/kubelet-client-current.pem';
  return poll(rig, host, `${request} | ${client} 2>/dev/null | grep -q '^HTTP/1.. 200'`);
}
