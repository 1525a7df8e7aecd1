import { execa } from 'execa';
import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { wipeHost } from '../../src/lab/index.js';
import { checked, expectToName, follow, runAsAdmin, tryFault, type Fault } from '../support/faults.js';
import { eventually, useRig } from '../support/rig.js';
import { BEFORE_JOINING, CERTIFICATES, CONTROL_PLANE, DISK, LEFTOVERS, NETWORK, RUNTIME } from './faults/hosts.js';
import { ADMITTING, CORE_ADDONS, RBAC } from './faults/objects.js';

const rig = useRig({ controlPlanes: 1, workers: 2 });
beforeAll(() => rig.succeed(['apply']));

// A fault that is left would fail all later ones.
afterEach(async ({ task }) => {
  if (task.result?.state !== 'fail') return;
  for (const { name } of rig.lab.hosts) await wipeHost(rig.lab.directory, name);
  await rig.succeed(['apply']);
});

const named = (faults: Fault[]) => faults.map((fault) => [fault.name, fault] as const);

it('passes 20 times running on a healthy cluster whose processors are busy', async () => {
  const load = ['cp1', 'w1'].map((host) =>
    execa('ssh', ['-F', rig.lab.sshConfig, host, 'exec yes'], { stdout: 'ignore', reject: false }),
  );
  try {
    for (let round = 0; round < 20; round += 1) expect(await checked(rig)).toEqual([]);
  } finally {
    for (const each of load) each.kill();
  }
});

it('leaves nothing behind when it is killed', async () => {
  const objects = () =>
    rig.kubectl('-n kube-system get pods,services,jobs,networkpolicies -l kubewright.io/check -o name');
  const run = rig.kubewright(['check']);
  await expect.poll(objects, { interval: 20, timeout: 30_000 }).toContain('pod/');
  run.kill('SIGKILL');
  await eventually(objects, 60_000).toBe('');
});

describe.each(
  Object.entries({ NETWORK, DISK, CERTIFICATES, RUNTIME, LEFTOVERS, RBAC, CORE_ADDONS, ADMITTING, CONTROL_PLANE }),
)('%s', (_kind, faults) => {
  it.each(named(faults))('%s', (_name, fault) => tryFault(rig, fault));
});

// It comes late, because the upstream stays in the file.
it("restarts CoreDNS once the file names a resolver in place of the hosts' own loopback one", async () => {
  for (const { name } of rig.lab.hosts) await rig.on(name, 'echo nameserver 127.0.0.53 >/etc/resolv.conf');
  await rig.kubectl('-n kube-system delete pod -l k8s-app=kube-dns');
  await eventually(async () => (await checked(rig))[0]?.next).toContain('Set network.dns.upstreams');
  rig.edit({ network: { dns: { upstreams: [rig.address('cp1')] } } });
  // The nodes have changed by then, so only the mark on CoreDNS tells the next run.
  const run = rig.start(['apply']);
  await run.reaches(/^dns$/);
  await run.kill();
  expect((await rig.succeed(['apply'])).done).toContain('dns');
  expect(await checked(rig)).toEqual([]);
});

describe('a host that is about to join', () => {
  it.each(named(BEFORE_JOINING))('%s', async (_name, fault) => {
    await rig.succeed(['remove', 'w2']);
    await runAsAdmin(rig, fault.host, fault.inject);
    const [problem] = (await rig.plan()).problems;
    expectToName(problem, fault.cause);
    await follow(rig, problem, fault);
    expect(await checked(rig)).toEqual([]);
  });
});
