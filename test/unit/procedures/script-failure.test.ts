import { describe, expect, it } from 'vitest';
import { scriptFailure } from '../../../src/procedures/script-failure.js';

const failureOf = (...lines) => scriptFailure('w1', { status: 1, stdout: '', stderr: `${lines.join('\n')}\n` });
const PULL = 'pull-failed registry.example.test/pause:3.10';

describe('a failed script', () => {
  it.each([
    {
      what: 'a kubelet that exits',
      lines: [
        'unit-failed kubelet.service',
        'Flag --node-ip has been deprecated, use the config file',
        'E0102 10:00:01.000001     812 run.go:72] "command failed" err="failed to parse kubelet flag: unknown flag: --old"',
        'I0102 10:00:02.000001     812 server.go:10] "Shutting down after an error"',
      ],
      code: 'kubelet-unhealthy',
      cause: 'kubelet does not start: failed to parse kubelet flag: unknown flag: --old.',
    },
    {
      what: 'swap',
      lines: ['unit-failed kubelet.service', 'failed to run Kubelet: running with swap on is not supported'],
      code: 'kubelet-unhealthy',
      cause: 'Swap is on',
    },
    {
      what: 'a static pod that exits',
      lines: ['pod-failed kube-apiserver', 'Error: unknown flag: --nonsense'],
      code: 'control-plane-unhealthy',
      cause: 'kube-apiserver does not start: unknown flag: --nonsense.',
    },
    {
      what: 'a full disk behind a failed unit',
      lines: ['unit-failed containerd.service', 'write /var/lib/containerd/meta.db: no space left on device'],
      code: 'disk-full',
      cause: 'disk is full',
    },
    {
      what: 'a busy mount',
      lines: ['umount: target is busy.', 'still-mounted /var/lib/kubelet', '/var/lib/kubelet/pods/1/volumes/data'],
      code: 'mount-busy',
      cause: 'nothing there was deleted',
    },
    {
      what: 'a missing image',
      lines: [PULL, 'ctr: failed to resolve reference "registry.example.test/pause:3.10": not found'],
      code: 'image-pull-failed',
      cause: 'the registry does not have it',
    },
    {
      what: 'a missing package',
      lines: ['packages-failed haproxy', 'E: Unable to locate package haproxy'],
      code: 'package-failed',
      cause: 'haproxy',
    },
    {
      what: 'a check of kubeadm',
      lines: ['[preflight] Some fatal errors occurred:', '\t[ERROR Port-10250]: Port 10250 is in use'],
      code: 'kubeadm-preflight',
      cause: 'Port 10250 is in use',
    },
    { what: 'no output at all', lines: [], code: 'command-failed', cause: 'status 1' },
  ])('leads with the cause of $what, and is not retried', ({ lines, code, cause }) => {
    expect(failureOf(...lines)).toMatchObject({
      transient: false,
      problem: { code, host: 'w1', message: expect.stringContaining(cause), next: expect.any(String) },
    });
  });

  it.each([
    'error execution phase upload-config: etcdserver: request timed out',
    'error: rpc error: code = Unavailable desc = etcdserver: leader changed',
    'error: Get "https://127.0.0.1:7443/api": dial tcp 127.0.0.1:7443: connect: connection refused',
    'packages-failed haproxy\nmetadata already locked by 1234',
    `${PULL}\nctr: unexpected status from HEAD request: 503 Service Unavailable`,
    `${PULL}\nctr: unexpected status from GET request: 429 Too Many Requests`,
  ])('is retried after: %s', (text) => {
    expect(failureOf(text).transient).toBe(true);
  });

  it('waits for the package lock, and names its holder', () => {
    const held = 'E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 611 (unattended-upgr)';
    expect(failureOf('packages-failed haproxy', held)).toMatchObject({
      transient: true,
      problem: { code: 'package-lock', message: expect.stringContaining('611 (unattended-upgr)') },
    });
  });

  it('fits on a screen however much was printed', () => {
    const { problem } = failureOf(...Array.from({ length: 500 }, (_, index) => `error ${index} ${'x'.repeat(2000)}`));
    expect(JSON.stringify(problem).length).toBeLessThan(2000);
  });
});

describe('a systemd that does not answer', () => {
  it.each([
    ['job-not-started', 'Failed to start transient service unit: Connection timed out'],
    ['job-not-started', 'Failed to connect to system scope bus via local transport: No such file or directory'],
    ['systemd-silent', 'Failed to reload daemon: Transport endpoint is not connected'],
  ])('is asked again after %s: %s', (marker, line) => {
    expect(failureOf(marker, line)).toMatchObject({
      transient: true,
      problem: { code: 'systemd-unavailable', message: expect.stringContaining(line) },
    });
  });

  it('is not taken for a refusal, or for a server that does not answer', () => {
    expect(failureOf('job-not-started', 'Failed to start transient service unit: Access denied').transient).toBe(false);
    expect(failureOf('unit-failed kubelet.service', 'error: Connection timed out').transient).toBe(false);
  });
});
