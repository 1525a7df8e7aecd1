import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { crashProblem, UNKNOWN } from '../../../src/diagnosis/causes.js';

// These are excerpts of what Kubernetes 1.34, etcd and containerd printed on lab hosts.
const log = (name) => readFileSync(new URL(`../../fixtures/logs/${name}.log`, import.meta.url), 'utf8');
const diagnose = (text) => crashProblem({ code: 'service-unhealthy', host: 'cp1' }, 'It stopped', text);

const STARTS = ['containerd', 'etcd', 'kubelet', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

describe('a real log', () => {
  it.each(STARTS)('of a healthy start of %s has no cause, wherever it is cut off', (program) => {
    const lines = log(`${program}-start`).trimEnd().split('\n');
    // A new scheduler really lacks its rights until the API server has made its roles.
    const from = program === 'kube-scheduler' ? lines.length : 1;
    for (let length = from; length <= lines.length; length += 1) {
      const { message, evidence } = diagnose(lines.slice(0, length).join('\n'));
      expect(message).toBe(`It stopped. ${UNKNOWN}`);
      expect(evidence.length).toBeGreaterThan(0);
    }
  });

  it.each([
    ['containerd-bad-toml', 'failed to unmarshal TOML at row 2 column 9'],
    ['kube-apiserver-bad-plugin', 'plugin "Nonsense" is unknown'],
    ['kube-apiserver-file-missing', '/etc/audit/policy.yaml does not exist'],
    ['kube-apiserver-port-taken', 'Another program listens on port 6443'],
    ['kube-apiserver-wrong-key', 'does not belong to its key'],
    ['kubelet-bad-setting', 'must be less than imageGCHighThresholdPercent'],
  ])('%s gives its cause, also after the noise of any start', (name, cause) => {
    for (const before of ['', ...STARTS.map((program) => log(`${program}-start`))])
      expect(diagnose(before + log(name)).message).toContain(cause);
  });

  it('of several runs of a unit gives the cause of the last one that ended', () => {
    const started = 'Started kubelet.service - kubelet.\n';
    const run = (text) => `${started}${text}kubelet.service: Main process exited, code=exited, status=1/FAILURE\n`;
    const journal = run(log('kubelet-bad-setting')) + run('Killed for no known reason\n') + started;
    expect(diagnose(journal).message).toBe(`It stopped. ${UNKNOWN}`);
  });
});
