import { eventually, type Rig } from './rig.js';

export const budget = (name: string, minAvailable: number) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name },
  spec: { minAvailable, selector: { matchLabels: { app: name } } },
});

/** A web server behind a Service, which stops as a well-made application does. */
export async function deployWeb(rig: Rig, name: string, replicas: number, node?: string) {
  const labels = { app: name };
  const container = {
    name: 'web',
    image: 'busybox:lab',
    command: [
      'sh',
      '-c',
      'mkdir -p /www; echo hello >/www/index.html; trap exit TERM; httpd -p 80 -h /www; while :; do sleep 1 & wait; done',
    ],
    readinessProbe: { tcpSocket: { port: 80 }, periodSeconds: 1 },
    lifecycle: { preStop: { exec: { command: ['sleep', '4'] } } },
  };
  const spread = [
    {
      maxSkew: 1,
      topologyKey: 'kubernetes.io/hostname',
      whenUnsatisfiable: 'ScheduleAnyway',
      labelSelector: { matchLabels: labels },
    },
  ];
  const spec = {
    containers: [container],
    topologySpreadConstraints: spread,
    nodeSelector: node ? { 'kubernetes.io/hostname': node } : {},
  };
  await rig.create(
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name },
      spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    },
    { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { selector: labels, ports: [{ port: 80 }] } },
  );
  await rig.kubectl(`rollout status deployment/${name} --timeout=120s`);
}

/** A pod on `node` fetches the Service by its DNS name. */
export async function expectServiceReachable(rig: Rig, service: string, node: string) {
  const overrides = JSON.stringify({ spec: { nodeName: node, terminationGracePeriodSeconds: 0 } });
  await rig.kubectl(`run client --image=busybox:lab --overrides='${overrides}' -- sleep 3600`);
  await rig.kubectl('wait --for=condition=Ready pod/client --timeout=120s');
  await eventually(
    () => rig.kubectl(`exec client -- timeout 3 wget -qO- http://${service}.default.svc.cluster.local || true`),
    60_000,
  ).toBe('hello');
  await rig.kubectl('delete pod client');
}
