import { text } from 'node:stream/consumers';
import type { LimitFunction } from 'p-limit';
import { packageFile } from '../base/paths.js';
import { sh } from '../base/shell.js';
import { retrying } from '../runner/retry.js';
import { loginFailure } from './diagnose.js';
import { skipTo, startChild, stopChild, type Child } from './process.js';
import type { Login } from './target.js';

export interface MasterOptions {
  name: string;
  login: Login;
  /** Gives a fresh path for a control socket. */
  newSocket: () => string;
  connectTimeoutMs: number;
  /** Bounds the handshakes that are under way at once. */
  handshakes: LimitFunction;
  bastion?: Master;
  /** The connection takes no session for itself: the machine is a bastion, or has few sessions to give. */
  sessionless?: boolean;
}

interface Link {
  child: Child;
  socket: string;
}

const READY = 'kubewright-connected\n';
const HANDSHAKE_RETRY_MS = 8000;

const UNTIL_INPUT_ENDS = ['/bin/sh', '-c', 'exec 3<&0; (cat <&3; kill $$) >/dev/null 2>&1 & exec "$@" 3<&-', 'sh'];

const option = (name: string, value: string | number): string[] => ['-o', `${name}=${value}`];

function loginArguments({ configFile, user, port, keyFile, options = {} }: Login): string[] {
  return [
    ...(configFile ? ['-F', configFile] : []),
    ...(user ? ['-l', user] : []),
    ...(port ? ['-p', String(port)] : []),
    ...(keyFile ? ['-i', keyFile] : []),
    ...Object.entries(options).flatMap(([name, value]) => option(name, value)),
  ];
}

/** Options that depend on the user's own configuration, and never weaken it. */
async function tunedOptions(login: Login): Promise<string[]> {
  const child = startChild(['ssh', '-G', ...loginArguments(login), '--', login.address]);
  child.process.stdin.end();
  const [configuration] = await Promise.all([text(child.stdout), child.exited]);
  const strict = /^stricthostkeychecking (true|yes)$/m.test(configuration);
  // Of the allowed ciphers, those that processors have instructions for send programs about twice as fast.
  const ciphers = /^ciphers (\S+)$/m.exec(configuration)?.[1]?.split(',') ?? [];
  const fastFirst = ciphers.toSorted((left, right) => Number(right.includes('-gcm')) - Number(left.includes('-gcm')));
  return [
    ...option('StrictHostKeyChecking', strict ? 'yes' : 'accept-new'),
    ...(ciphers.length > 0 ? option('Ciphers', fastFirst.join(',')) : []),
  ];
}

function passwordEnvironment(password: string): NodeJS.ProcessEnv {
  return {
    ...process.env,
    SSH_ASKPASS: packageFile('assets/host/askpass.sh'),
    SSH_ASKPASS_REQUIRE: 'force',
    // OpenSSH before 8.4 uses SSH_ASKPASS only when there is a display.
    DISPLAY: process.env.DISPLAY ?? 'none',
    KUBEWRIGHT_ASKPASS_ANSWER: password,
  };
}

/** A client of a shared connection. It must never open a connection of its own. */
function clientArguments(socket: string): string[] {
  return ['ssh', '-F', '/dev/null', '-S', socket, ...option('ProxyCommand', 'false')];
}

/** A multiplexed OpenSSH connection to a machine, opened on first use and again after a loss. */
export class Master {
  private link: Promise<Link> | undefined;
  private current: Link | undefined;

  constructor(private readonly options: MasterOptions) {}

  /** The command line that runs `command` on the machine. */
  async commandLine(command: string): Promise<string[]> {
    const { socket } = await this.open();
    return [...clientArguments(socket), '-T', 'host', command];
  }

  close(): void {
    if (this.current) stopChild(this.current.child);
  }

  private open(): Promise<Link> {
    this.link ??= retrying(() => this.connect(), { deadlineMs: HANDSHAKE_RETRY_MS }).then(
      (link) => {
        this.current = link;
        link.child.process.once('exit', () => (this.link = undefined));
        return link;
      },
      (error: unknown) => {
        this.link = undefined;
        throw error;
      },
    );
    return this.link;
  }

  private async connect(): Promise<Link> {
    const { name, login, bastion, connectTimeoutMs, handshakes } = this.options;
    const [jump, tuned] = await Promise.all([bastion?.open(), tunedOptions(login)]);
    const socket = this.options.newSocket();
    const argv = [
      ...['ssh', '-T', '-x', '-a', '-S', socket],
      ...option('ControlMaster', 'yes'),
      ...option('ControlPersist', 'no'),
      ...option('ClearAllForwardings', 'yes'),
      ...option('RemoteCommand', 'none'),
      ...tuned,
      ...(jump ? option('ProxyCommand', sh`${clientArguments(jump.socket)} -W '[%h]:%p' bastion`) : []),
      ...loginArguments(login),
      ...option('ConnectTimeout', Math.max(1, Math.round(connectTimeoutMs / 1000))),
      ...option('ServerAliveInterval', 5),
      ...option('ServerAliveCountMax', 4),
      ...(login.password === undefined ? option('BatchMode', 'yes') : option('NumberOfPasswordPrompts', 1)),
    ];
    // Either way the connection ends when its standard input closes, which is when Kubewright ends.
    const announce = `echo ${READY.trim()}`;
    const command = this.options.sessionless
      ? [
          ...UNTIL_INPUT_ENDS,
          ...argv,
          '-N',
          ...option('PermitLocalCommand', 'yes'),
          ...option('LocalCommand', announce),
          '--',
          login.address,
        ]
      : [...argv, '--', login.address, `/bin/sh -c '${announce}; exec cat >/dev/null'`];
    return handshakes(async () => {
      const child = startChild(command, login.password === undefined ? undefined : passwordEnvironment(login.password));
      const timer = setTimeout(() => stopChild(child), connectTimeoutMs * 3);
      const connected = await skipTo(child, READY);
      clearTimeout(timer);
      if (!connected) throw loginFailure(name, login, child.stderr());
      return { child, socket };
    });
  }
}
