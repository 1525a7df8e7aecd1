import { join } from 'node:path';
import { execa } from 'execa';
import { expect, it } from 'vitest';
import { ADMISSION_PLUGINS } from '../../../src/cluster/versions/admission-plugins.js';
import { FEATURE_GATES } from '../../../src/cluster/versions/feature-gates.js';
import * as flags from '../../../src/cluster/versions/flags.js';
import { namesIn } from '../../../src/cluster/versions/history.js';
import { BuildCache } from '../../../src/lab/build/cache.js';
import { kubernetesPrograms } from '../../../src/lab/build/packages.js';

it.skipIf(process.getuid?.() !== 0 || process.arch !== 'x64').each([
  ['kube-apiserver', flags.API_SERVER_FLAGS],
  ['kube-controller-manager', flags.CONTROLLER_MANAGER_FLAGS],
  ['kube-scheduler', flags.SCHEDULER_FLAGS],
  ['kubelet', flags.KUBELET_FLAGS],
])('the tables accept all that the real %s 1.34.3 offers', { timeout: 900_000 }, async (program, history) => {
  const folder = await kubernetesPrograms(new BuildCache(console.log), '1.34.3');
  const { stdout } = await execa(join(folder, program), ['--help']);
  const listed = (pattern) => [...stdout.matchAll(pattern)].map(([, name]) => name);
  const offered = [
    [history, listed(/^ {2}(?:-\w, | {4})--([\w-]+)/gm)],
    [FEATURE_GATES, listed(/(\w+)=true\|false \(/g)],
  ];
  for (const [table, names] of offered) {
    expect(names.length).toBeGreaterThan(50);
    expect(namesIn(table, 34)).toEqual(expect.arrayContaining(names));
  }
  for (const plugins of listed(/list of admission plugins: ([^.]+)/g))
    expect(namesIn(ADMISSION_PLUGINS, 34).sort()).toEqual(plugins.split(', '));
});
