// Failures that come from the cluster file or from a dead host, and not from damage to a running cluster.
import { writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { cutHost, mendHost } from '../../src/lab/index.js';
import { checked, expectToName } from '../support/faults.js';
import { eventually, useRig } from '../support/rig.js';

const rig = useRig({ controlPlanes: 1, workers: 1 });

it('names an endpoint that does not resolve before any change', async () => {
  const { problems } = await rig.plan('--set', 'kubernetes.endpoint=api.cluster.invalid');
  expectToName(problems[0], /The name api.cluster.invalid in kubernetes.endpoint does not resolve/);
});

it("approves the kubelets' serving requests, so that logs work", async () => {
  rig.edit({ kubernetes: { kubelet: { config: { serverTLSBootstrap: true } } } });
  await rig.succeed(['apply']);
  expect(await rig.kubectl('get csr --field-selector spec.signerName=kubernetes.io/kubelet-serving')).toContain(
    'Approved,Issued',
  );
  expect(await checked(rig)).toEqual([]);
  await rig.expectConverged();
});

it('names a file that a flag needs and the control plane lacks', async () => {
  const { problems } = await rig.plan(
    '--set',
    'kubernetes.apiServer.args.client-ca-file=/etc/kubernetes/pki/users.crt',
  );
  expectToName(problems[0], /^cp1: .*users.crt does not exist/);
});

it("needs no registry's password for commands that install nothing", async () => {
  const login = ['--set', 'artifacts.registries={images.example.test: {username: shop, password: {env: NOT_SET}}}'];
  for (const command of [
    ['status'],
    ['kubeconfig'],
    ['certs', 'check'],
    ['etcd', 'backup', '--to', rig.path('backup')],
  ]) {
    const { exitCode, all } = await rig.kubewright([...command, ...login]);
    expect(exitCode, all).toBe(0);
  }
  expect((await rig.plan(...login)).problems[0]?.message).toContain('NOT_SET');
});

it('changes an add-on while a worker is dead', async () => {
  writeFileSync(rig.path('note.yaml'), '{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: default}}');
  rig.edit({ addons: { note: { manifests: [rig.path('note.yaml')] } } });
  await cutHost(rig.lab.directory, 'w1');
  expect((await rig.plan()).problems[0]?.next).toMatch(/--limit '!w1'.*remove --force w1/);
  expect((await rig.succeed(['apply', '--addons'])).done).toEqual(['addon-note']);
  await mendHost(rig.lab.directory, 'w1');
  await eventually(() => checked(rig)).toEqual([]);
  await rig.expectConverged();
});
