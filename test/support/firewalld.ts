import { eventually, type Rig } from './rig.js';

export const HOSTS = ['cp1', 'w1'];

export const installFirewalld = (rig: Rig, host: string) => rig.on(host, 'apt-get install -qy firewalld');

export const podAddress = (rig: Rig, host: string) => rig.kubectl(`get pod web-${host} -o 'jsonpath={.status.podIP}'`);

export const fromHost = (rig: Rig, host: string, address: string, port: number) =>
  rig.on(host, `timeout 3 bash -c 'exec 3<>/dev/tcp/${address}/${port}' 2>/dev/null && echo open || echo closed`);

/** A pod with a host port on each node, which answers with the node's name, and a node port for that of w1. */
export async function deployExposedPods(rig: Rig) {
  const pod = (host: string) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `web-${host}`, labels: { host } },
    spec: {
      nodeName: host,
      terminationGracePeriodSeconds: 0,
      containers: [
        {
          name: 'web',
          image: 'busybox:lab',
          command: ['sh', '-c', `printf ${host} >/tmp/index.html; exec httpd -f -h /tmp`],
          ports: [{ containerPort: 80, hostPort: 8080 }],
        },
      ],
    },
  });
  const spec = { type: 'NodePort', selector: { host: 'w1' }, ports: [{ port: 80, nodePort: 30080 }] };
  await rig.create(...HOSTS.map(pod), { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' }, spec });
  await rig.kubectl('wait --for=condition=Ready pod --all --timeout=180s');
}

/** Nodes and pods reach the other node's pod, and this machine reaches the node port and the host ports. */
export async function expectTraffic(rig: Rig) {
  for (const host of HOSTS) {
    const other = HOSTS.find((name) => name !== host)!;
    const fromPod = (target: string) => rig.kubectl(`exec web-${host} -- timeout 3 wget -qO- http://${target} || true`);
    const fromOutside = (port: number) =>
      fetch(`http://${rig.address(host)}:${port}`, { signal: AbortSignal.timeout(3000) }).then(
        (response) => response.text(),
        String,
      );
    await eventually(async () => fromHost(rig, host, await podAddress(rig, other), 80), 240_000).toBe('open');
    await eventually(async () => fromPod(await podAddress(rig, other))).toBe(other);
    await eventually(() => fromPod('web.default.svc.cluster.local')).toBe('w1');
    await eventually(() => fromOutside(30080)).toBe('w1');
    await eventually(() => fromOutside(8080)).toBe(host);
  }
}
