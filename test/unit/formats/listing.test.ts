import { Command } from 'commander';
import { expect, it, onTestFinished, vi } from 'vitest';
import { registerChanges } from '../../../src/cli/commands/changes.js';
import { registerPlaybook } from '../../../src/cli/commands/playbook.js';
import { stderr, stdout } from '../../../src/cli/output.js';
import { folderOf, TWO_HOSTS } from './files.js';

// What is listed does not depend on the hosts, so none is asked.
vi.mock('../../../src/operations/index.js', () => ({
  preview: async () => ({ steps: [], problems: [], warnings: [], losses: [] }),
}));

async function run(...words) {
  const [out, err] = [stdout, stderr].map((output) => vi.spyOn(output, 'write').mockImplementation(() => undefined));
  onTestFinished(() => void vi.restoreAllMocks());
  const program = new Command().exitOverride();
  registerChanges(program);
  registerPlaybook(program);
  const folder = folderOf({ hosts: TWO_HOSTS, 'group_vars/all.yml': 'ntp_enabled: true' });
  await program.parseAsync([...words, folder], { from: 'user' });
  return { out: out.mock.calls.join(''), err: err.mock.calls.join('') };
}

it.each([
  ['plan', '-o', 'json', '-f'],
  ['playbook', 'cluster.yml', '--check', '-o', 'json', '-i'],
])('%s names what is ignored, and counts only what the user wrote', async (...words) => {
  const { out, err } = await run(...words);
  expect(err).toMatch(/^Ignored 1 setting:\n {2}ntp_enabled\n {4}Time is not configured/);
  expect(JSON.parse(out)).toMatchObject({
    ignored: [{ name: 'ntp_enabled' }],
    unstated: expect.arrayContaining([{ name: 'enable_nodelocaldns', reason: expect.any(String) }]),
  });
});
