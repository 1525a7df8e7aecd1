import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { eventually, type Rig } from '../../support/rig.js';

const CHART = fileURLToPath(new URL('../../fixtures/charts/traefik', import.meta.url));
const PORT = 8088;

/** A web server behind an Ingress, as manifests. */
function writeShop(rig: Rig, nodeSelector: Record<string, string>): string {
  const [metadata, labels] = [{ name: 'shop' }, { app: 'shop' }];
  const container = {
    name: 'web',
    image: 'busybox:lab',
    command: ['sh', '-c', 'mkdir -p /www; echo open >/www/index.html; exec httpd -f -p 80 -h /www'],
    readinessProbe: { tcpSocket: { port: 80 }, periodSeconds: 1 },
  };
  const template = {
    metadata: { labels },
    spec: { nodeSelector, terminationGracePeriodSeconds: 0, containers: [container] },
  };
  const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: 'shop', port: { number: 80 } } } }];
  const items = [
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { selector: { matchLabels: labels }, template } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports: [{ port: 80 }] } },
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'Ingress',
      metadata,
      spec: { ingressClassName: 'edge', rules: [{ http: { paths } }] },
    },
  ];
  writeFileSync(rig.path('shop.json'), JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  return rig.path('shop.json');
}

async function states(rig: Rig): Promise<Record<string, string>> {
  const { addons } = JSON.parse((await rig.kubewright(['status', '-o', 'json'])).stdout);
  return Object.fromEntries(addons.map(({ name, state }: { name: string; state: string }) => [name, state]));
}

/** For a converged cluster with the worker w1. It leaves the file as it was, and the empty namespaces edge and shop. */
export async function addonsScenario(rig: Rig): Promise<void> {
  const original = rig.spec;
  const edge = { chart: CHART, values: { hostPort: PORT, nodeSelector: { 'kubernetes.io/hostname': 'w1' } } };
  const shop = { namespace: 'shop', manifests: [writeShop(rig, { tier: 'nowhere' })], after: ['edge'] };
  rig.edit({ addons: { edge, shop } });

  const failed = await rig.change(['apply']);
  expect(failed.error, failed.all).toMatchObject({
    code: 'workload-unschedulable',
    step: 'addon-shop',
    message: 'Deployment shop/shop cannot run: no node matches its selector tier=nowhere.',
  });
  expect(failed.exitCode).toBe(1);
  expect(await states(rig)).toEqual({ edge: 'Ready', shop: 'half installed' });

  writeShop(rig, {});
  expect((await rig.succeed(['apply'])).started).toEqual(['addon-shop']);
  const get = `exec 3<>/dev/tcp/${rig.address('w1')}/${PORT} && printf 'GET / HTTP/1.0\\r\\nHost: shop.test\\r\\n\\r\\n' >&3 && tail -n 1 <&3`;
  await eventually(async () => (await rig.ssh(rig.admin, 'timeout 3 bash', get)).stdout, 20_000).toBe('open');
  await rig.expectConverged();

  rig.spec = original;
  rig.edit({});
  const { steps, warnings } = await rig.plan();
  expect(steps).toEqual([]);
  expect(warnings.filter(({ code }) => code === 'not-in-file')).toHaveLength(2);
  const pruned = await rig.succeed(['apply', '--prune']);
  expect(pruned.done).toEqual(['remove-addon-shop', 'remove-addon-edge']);
  const left = await rig.kubectl('get deployments,ingresses,ingressclasses -A -o name');
  expect(left).not.toMatch(/\/(traefik|shop|edge)$/m);
  expect(await rig.kubectl('get namespace edge shop -o jsonpath={.items..status.phase}')).toBe('Active Active');
  expect(await states(rig)).toEqual({});
}
