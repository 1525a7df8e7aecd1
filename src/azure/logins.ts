import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { Failure } from '../base/errors.js';
import { lastLines } from '../base/shell.js';
import { milliseconds } from '../cluster/fields.js';
import type { Settings } from '../cluster/settings.js';
import { retrying } from '../runner/retry.js';
import type { Reporter } from '../runner/step.js';
import { Connections } from '../ssh/connections.js';
import type { Login, Target } from '../ssh/target.js';

/** What a machine answers while it boots, before it has its name in DNS, its account or its sudo rule. */
const WHILE_BOOTING = ['host-unreachable', 'ssh-denied', 'sudo-password-needed', 'sudo-denied', 'shell-unusable'];

/** A new machine has a new host key, and ssh would refuse it for that of an earlier one of its name. */
export async function forgetHostKey({ address, configFile, port, options = {} }: Login): Promise<void> {
  const flags = [
    ...(configFile ? ['-F', configFile] : []),
    ...(port ? ['-p', String(port)] : []),
    ...Object.entries(options).flatMap(([name, value]) => ['-o', `${name}=${value}`]),
  ];
  const run = async (program: string, words: string[], fine = [0]): Promise<string> => {
    const { exitCode = -1, stdout, stderr, shortMessage = '' } = await execa(program, words, { reject: false });
    if (fine.includes(exitCode)) return stdout;
    const message = `The old SSH host key of ${address} cannot be removed.`;
    const next = 'Correct the SSH configuration or known_hosts, then run the same command.';
    throw new Failure({ code: 'ssh-config', message, evidence: lastLines(stderr || shortMessage), next });
  };
  const configuration = await run('ssh', ['-G', ...flags, '--', address]);
  const setting = (name: string): string | undefined => new RegExp(`^${name} (.+)$`, 'm').exec(configuration)?.[1];
  const [host = address, number] = [setting('hostname'), setting('port')];
  // An alias may be shared with other machines, so it is its owner's to repair.
  if (setting('hostkeyalias') !== undefined) return;
  const name = number === '22' ? host : `[${host}]:${number ?? ''}`;
  for (const file of (setting('userknownhostsfile') ?? '').split(/ (?=[/~])/).filter((path) => existsSync(path))) {
    if (await run('ssh-keygen', ['-F', name, '-f', file], [0, 1])) await run('ssh-keygen', ['-R', name, '-f', file]);
  }
}

/** Waits for new machines, over one connection to the bastion. */
export class Logins {
  private connections?: Connections;

  constructor(private readonly timeouts: Settings['timeouts']) {}

  /** Azure calls a machine created before cloud-init has made its account and let go of apt. */
  async await(target: Target, { signal, activity }: Reporter): Promise<void> {
    const timeoutMs = milliseconds(this.timeouts.ready);
    const connections = (this.connections ??= new Connections(milliseconds(this.timeouts.connect)));
    connections.add(target);
    // Its status only says whether some module failed; preflight judges the host.
    const script = '! command -v cloud-init >/dev/null || cloud-init status --wait';
    const tryOnce = (): Promise<unknown> =>
      connections
        .shell(target.name)
        .exec(script, { timeoutMs, signal })
        .catch((error: unknown) => {
          const isEarly = error instanceof Failure && WHILE_BOOTING.includes(error.problem.code);
          throw isEarly ? new Failure(error.problem, { transient: true, cause: error }) : error;
        });
    await retrying(tryOnce, { deadlineMs: timeoutMs, signal, onRetry: ({ message }) => activity(message) }).catch(
      (error: unknown) => {
        // The wait is over, and the runner must not begin another.
        throw error instanceof Failure ? new Failure(error.problem, { cause: error }) : error;
      },
    );
  }

  close(): void {
    this.connections?.close();
  }
}
