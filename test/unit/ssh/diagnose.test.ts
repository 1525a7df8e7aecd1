import { describe, expect, it } from 'vitest';
import { loginFailure, startFailure } from '../../../src/ssh/diagnose.js';

const login = { address: 'w1.example.test', user: 'ops', port: 2222 };

describe('a failed login', () => {
  it.each([
    ['ssh: connect to host w1.example.test port 2222: Connection refused', 'host-unreachable', false],
    ['ssh: Could not resolve hostname w1.example.test: Name or service not known', 'host-unreachable', false],
    ['kex_exchange_identification: read: Connection reset by peer', 'host-unreachable', true],
    ['channel 0: open failed: connect failed\nConnection closed by UNKNOWN port 65535', 'host-unreachable', false],
    ['channel 0: open failed: connect failed: open failed', 'ssh-no-sessions', false],
    ['channel 0: open failed: connect failed: open failed\nstdio forwarding failed', 'host-unreachable', false],
    ['ops@w1.example.test: Permission denied (publickey,password).', 'ssh-denied', false],
    ['Received disconnect from 198.18.2.2 port 2222:2: Too many authentication failures', 'ssh-denied', false],
    ['No ED25519 host key is known for w1.example.test\nHost key verification failed.', 'host-key-unknown', false],
    ['command-line: line 0: Bad configuration option: nonsense', 'ssh-config', false],
  ])('reads %j as %s', (stderr, code, transient) => {
    expect(loginFailure('w1', login, `${stderr}\r\n`)).toMatchObject({
      transient,
      problem: { code, host: 'w1', evidence: stderr.split('\n') },
    });
  });

  it('tells a changed host key from an unknown one, without the banner', () => {
    const stderr =
      '@@@@@@\n@ WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED! @\n@@@@@@\nHost key verification failed.\n';
    expect(loginFailure('w1', login, stderr).problem).toMatchObject({
      code: 'host-key-changed',
      message: expect.stringContaining('w1.example.test port 2222'),
      evidence: ['Host key verification failed.'],
    });
  });
});

describe('a failure to become root', () => {
  it.each([
    ['sudo: a password is required', 'sudo-password-needed'],
    ['sudo-rs: interactive authentication is required', 'sudo-password-needed'],
    ['[sudo] password for ops: Sorry, try again.\nsudo: 1 incorrect password attempt', 'sudo-password-wrong'],
    ["sudo-rs: I'm sorry ops. I'm afraid I can't do that", 'sudo-denied'],
    ['sudo: Sorry, user ops may not run /bin/bash on w1.', 'sudo-denied'],
    ['sudo-rs: Maximum 3 incorrect authentication attempts', 'sudo-password-wrong'],
    ['sudo: Incorrect authentication attempt', 'sudo-password-wrong'],
    ['ops is not in the sudoers file.', 'sudo-denied'],
    ['sudo: sorry, you must have a tty to run sudo', 'sudo-denied'],
    ['sh: 1: exec: sudo: not found', 'sudo-denied'],
    ['This account is currently not available.', 'shell-unusable'],
  ])('reads %j as %s, and is not retried', (stderr, code) => {
    expect(startFailure('w1', stderr)).toMatchObject({ transient: false, problem: { code, host: 'w1' } });
  });
});
