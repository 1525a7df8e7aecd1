import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFile, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { packageFile } from '../dist/base/paths.js';
import type { Preview } from '../dist/index.js';
import { BuildCache } from '../dist/lab/build/cache.js';
import { hostImage } from '../dist/lab/build/host-image.js';
import { installPrerequisites, requireRoot } from '../dist/lab/prerequisites.js';
import type { Suite } from './cases.js';
import { fleetFile } from './fleet.js';
import { measure, type Measurement } from './measure.js';
import { inScratchFolder, KUBEWRIGHT } from './paths.js';

const HOSTS = { kubewright: 200, baseline: 20 };
const NETWORK = '10.214';
const BASTION = `${NETWORK}.0.2`;

interface Fleet {
  folder: string;
  /** A process in the network namespace from which the hosts can be reached. */
  pid: number;
}

async function withHosts(folder: string, work: (fleet: Fleet) => Promise<void>): Promise<void> {
  requireRoot();
  await installPrerequisites(console.error);
  const image = join(await hostImage(new BuildCache(console.error)), 'root');
  const script = ['bash', packageFile('bench/sshd-hosts.sh'), folder, image, String(HOSTS.kubewright)];
  const hosts = execa('unshare', ['--net', '--pid', '--fork', '--kill-child', '--mount-proc', ...script]);
  try {
    await Promise.race([once(hosts.stdout, 'data'), hosts]);
    assert(hosts.pid !== undefined);
    await work({ folder, pid: hosts.pid });
  } finally {
    hosts.stdin.end();
    await hosts;
  }
}

/** Every host must be planned for, after exactly one login, and no sshd may have turned a connection away. */
async function measurePlan({ folder, pid }: Fleet, count: number, bastion?: string): Promise<Measurement> {
  const [file, log] = [join(folder, 'cluster.yaml'), `/proc/${pid}/root${folder}/root/sshd.log`];
  await writeFile(file, fleetFile(count, NETWORK, { configFile: './ssh_config', bastion }));
  await truncate(log);
  const plan = [...KUBEWRIGHT, 'plan', '-f', file, '-o', 'json'];
  const planned = await measure(['nsenter', `--net=/proc/${pid}/ns/net`, ...plan]);
  const { steps, warnings } = JSON.parse(planned.output) as Preview;
  assert.deepEqual(warnings, []);
  assert.equal(steps.filter(({ id }) => id.endsWith('/ready')).length, count);
  const logged = await readFile(log, 'utf8');
  assert.equal(logged.split(`Accepted publickey for root from ${bastion ?? `${NETWORK}.0.1`} `).length - 1, count);
  assert.doesNotMatch(logged, /MaxStartups|no more sessions/);
  return planned;
}

export const sshdHosts: Suite = {
  cases: ['plan-200', 'plan-200-bastion'],
  run: ({ wants, sides, record }) =>
    inScratchFolder((folder) =>
      withHosts(folder, async (fleet) => {
        for (const name of sshdHosts.cases.filter(wants)) {
          for (const side of sides)
            record(name, side, await measurePlan(fleet, HOSTS[side], name === 'plan-200' ? undefined : BASTION));
        }
      }),
    ),
};
