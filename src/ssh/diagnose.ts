import { Failure } from '../base/errors.js';
import { lastLines } from '../base/shell.js';
import type { Login } from './target.js';

interface Diagnosis {
  pattern: RegExp;
  code: string;
  message: string;
  next: string;
  transient?: boolean;
}

function failureFrom(diagnoses: Diagnosis[], host: string, stderr: string): Failure | undefined {
  const found = diagnoses.find(({ pattern }) => pattern.test(stderr));
  if (!found) return undefined;
  const { code, message, next, transient } = found;
  const evidence = lastLines(stderr.replace(/^(@|Warning: Permanently added).*$/gm, ''), 5);
  return new Failure({ code, host, message, evidence, next }, { transient });
}

const NO_SESSIONS = {
  code: 'ssh-no-sessions',
  message: 'sshd accepts the login, but lets it run no command.',
  next: "Set MaxSessions to 1 or more in the host's sshd_config.",
};

export function noSessions(host: string): Failure {
  return new Failure({ ...NO_SESSIONS, host });
}

/** What ssh says when sshd allows no further session on a shared connection. */
export function isSessionRefusal(stderr: string): boolean {
  return stderr.includes('session request failed: Session open refused by peer');
}

/** Why ssh could not log in. */
export function loginFailure(host: string, login: Login, stderr: string): Failure {
  const place = login.address + (login.port ? ` port ${login.port}` : '');
  const unreachable = {
    code: 'host-unreachable',
    message: `SSH cannot reach ${place}.`,
    next: 'Check that the host is up and that its address and port are right.',
  };
  const diagnoses: Diagnosis[] = [
    {
      pattern: /HOST IDENTIFICATION HAS CHANGED|REVOKED HOST KEY/,
      code: 'host-key-changed',
      message: `The SSH host key of ${place} has changed, so this may be another machine.`,
      next: 'If the host was reinstalled, remove its old key with ssh-keygen -R, then run the same command.',
    },
    {
      pattern: /Host key verification failed/,
      code: 'host-key-unknown',
      message: `The SSH host key of ${place} is not known, and your SSH configuration accepts no new keys.`,
      next: 'Add the key to known_hosts.',
    },
    {
      pattern: /Permission denied \(|Permission denied, please|Too many authentication failures/,
      code: 'ssh-denied',
      message: `${place} refused the login${login.user ? ` of ${login.user}` : ''}.`,
      next: 'Check ssh.user and ssh.keyFile. Load a key that has a passphrase with ssh-add, or give a password with --ask-pass.',
    },
    {
      pattern: /Bad configuration option|Can't open user config|bad configuration options|^command-line/m,
      code: 'ssh-config',
      message: 'ssh does not accept its configuration.',
      next: 'Correct ssh.configFile or ssh.options.',
    },
    // A bastion that may not pass the connection on gives the same reason, and then says that forwarding failed.
    { pattern: /^(?![^]*forwarding)[^]*open failed: connect failed: open failed/, ...NO_SESSIONS },
    { pattern: /open failed|forwarding failed|refused by peer/, ...unreachable },
    // What sshd does to handshakes beyond MaxStartups.
    { pattern: /kex_exchange_identification|Connection (reset|closed) by/, ...unreachable, transient: true },
  ];
  return failureFrom(diagnoses, host, stderr) ?? new Failure({ ...unreachable, host, evidence: lastLines(stderr, 3) });
}

const ELEVATION: Diagnosis[] = [
  {
    pattern: /incorrect (password|authentication attempt)|Sorry, try again|Authentication failed/i,
    code: 'sudo-password-wrong',
    message: 'sudo refused the password.',
    next: 'Correct ssh.sudoPassword, or type it with --ask-sudo-pass.',
  },
  {
    pattern: /a password is required|interactive authentication is required/,
    code: 'sudo-password-needed',
    message: 'sudo wants a password, and none was given.',
    next: 'Set ssh.sudoPassword, or type it with --ask-sudo-pass.',
  },
  {
    pattern: /must have a tty/,
    code: 'sudo-denied',
    message: 'sudo is set to run only from a terminal.',
    next: 'Remove requiretty from sudoers, or log in as root.',
  },
  {
    pattern: /not in the sudoers|not allowed to|may not run |afraid I can't do that|sudo: (command )?not found/,
    code: 'sudo-denied',
    message: 'The SSH user is not root and may not use sudo.',
    next: 'Give the user sudo rights for all commands, or log in as root.',
  },
];

/** Why a command never got as far as its first line. */
export function startFailure(host: string, stderr: string): Failure {
  return (
    failureFrom(ELEVATION, host, stderr) ??
    new Failure({
      code: 'shell-unusable',
      host,
      message: 'The login worked, but bash could not be started as root.',
      evidence: lastLines(stderr),
      next: 'Check that the user has a working login shell, and that /bin/bash exists.',
    })
  );
}

export function connectionLost(host: string, stderr = ''): Failure {
  return new Failure(
    {
      code: 'connection-lost',
      host,
      message: `The SSH connection to ${host} was lost.`,
      evidence: lastLines(stderr, 3),
      next: 'Run the same command when the host is back.',
    },
    { transient: true },
  );
}
