#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { registerAzure } from './commands/azure.js';
import { registerBundle } from './commands/bundle.js';
import { registerCerts } from './commands/certs.js';
import { registerChanges } from './commands/changes.js';
import { registerEtcd } from './commands/etcd.js';
import { registerInit } from './commands/init.js';
import { registerLab } from './commands/lab.js';
import { registerOperator } from './commands/operator.js';
import { registerPlaybook } from './commands/playbook.js';
import { registerRuns } from './commands/runs.js';
import { registerCheck } from './commands/check.js';
import { registerStatus } from './commands/status.js';
import { registerValidate } from './commands/validate.js';
import type { ErrorForm } from './exit.js';
import { stderr, stdout } from './output.js';

// To keep `--help` fast, a command imports what it needs when it runs.

/** Read from the raw words, because a command line that cannot be parsed must still be answered in JSON. */
function errorForm(words: string[]): ErrorForm {
  const json = words.some(
    (word, index) =>
      ['-ojson', '--output=json'].includes(word) || (/^(-y?o|--output)$/.test(word) && words[index + 1] === 'json'),
  );
  if (!json) return 'text';
  return words[0] === 'plan' ? 'plan' : 'result';
}

function createProgram(): Command {
  const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8');
  const { version, description } = JSON.parse(manifest) as { version: string; description: string };
  const program = new Command('kubewright')
    .description(description)
    .version(version)
    .enablePositionalOptions()
    .exitOverride()
    // `fail` prints usage errors, in the form of all others.
    .configureOutput({ outputError: () => undefined });
  for (const register of [
    registerInit,
    registerValidate,
    registerChanges,
    registerStatus,
    registerCheck,
    registerEtcd,
    registerCerts,
    registerRuns,
    registerBundle,
    registerPlaybook,
    registerAzure,
    registerOperator,
    registerLab,
  ])
    register(program);
  return program;
}

function usageHint(error: CommanderError, [name]: string[]): string {
  const command = createProgram().commands.find((each) => each.name() === name);
  if (!command) return 'See `kubewright --help`, or `kubewright COMMAND --help`.';
  const help = `\`kubewright ${command.name()} --help\``;
  const takesFile = command.options.some(({ long }) => long === '--file');
  const misplaced = error.code === 'commander.excessArguments' || error.message.includes("unknown option '-i'");
  return takesFile && misplaced ? `A file is given with -f; see ${help}.` : `See ${help}.`;
}

async function fail(error: unknown, words: string[]): Promise<void> {
  if (error instanceof CommanderError && error.exitCode === 0) return;
  const [{ reportError }, { Refusal }] = await Promise.all([import('./exit.js'), import('../base/errors.js')]);
  if (!(error instanceof CommanderError)) {
    reportError(error, errorForm(words));
    return;
  }
  const message = error.code === 'commander.help' ? 'a command is missing' : error.message.replace(/^error: /, '');
  reportError(new Refusal([{ code: 'usage', message, next: usageHint(error, words) }]), errorForm(words));
}

const words = process.argv.slice(2);

process.once('uncaughtException', (error) => {
  void fail(error, words).finally(() => process.exit(1));
});
process.once('beforeExit', () => {
  // A kubeconfig cut short by a full disk must not pass for a good one.
  if (!stdout.fault) return;
  stderr.print(`Could not write the output: ${stdout.fault.message}`);
  process.exitCode ||= 1;
});

try {
  await createProgram().parseAsync(words, { from: 'user' });
} catch (error) {
  await fail(error, words);
}
