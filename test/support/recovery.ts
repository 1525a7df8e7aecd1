import { expect } from 'vitest';
import { eventually, type Rig } from './rig.js';

/** Questions and steps that the recovery scenarios share. */
export function recoveryTools(rig: Rig) {
  const json = async (...args: string[]) => {
    const { exitCode, stdout } = await rig.kubewright([...args, '-o', 'json']);
    return { exitCode, ...JSON.parse(stdout) };
  };
  const status = () => json('status');
  return {
    json,
    status,
    members: async () => (await status()).etcd.members.map(({ name, health }) => `${name} ${health}`).sort(),
    note: (name: string) => rig.kubectl(`create configmap ${name} -n kube-node-lease`),
    notes: async () => (await rig.kubectl('get configmaps -n kube-node-lease -o name')).match(/note-\w+/g),
    secret: async () => atob(await rig.kubectl('get secret kept -o jsonpath={.data.word}')),

    async refusal(args: string[], env?: Record<string, string>) {
      const { exitCode, error, started, all } = await rig.change(args, env);
      expect([exitCode, started], all).toEqual([2, []]);
      return error!;
    },

    async expectHealthy() {
      await eventually(async () => (await status()).problems).toEqual([]);
      await rig.expectConverged();
    },

    /** Issues certificates that last a short while, and waits until the API is down because of them. */
    async letCertificatesExpire(seconds: number) {
      await rig.succeed(['certs', 'renew', '--set', `kubernetes.certificateValidity=${seconds}s`]);
      const expiring = async () =>
        (await json('certs', 'check')).certificates.filter(({ state }) => state === 'expiring');
      await expect.poll(expiring, { timeout: (seconds + 60) * 1000, interval: 5000 }).toEqual([]);
      const { stderr } = await rig.ssh(rig.admin, 'kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes');
      expect(stderr).toContain('certificate has expired');
    },

    /** The days left of the certificate that a port serves. */
    async servedDays(host: string, port: number) {
      const script = `openssl s_client -connect ${rig.address(host)}:${port} </dev/null 2>/dev/null | openssl x509 -noout -enddate`;
      return Math.round((Date.parse((await rig.on(host, script)).replace('notAfter=', '')) - Date.now()) / 86_400_000);
    },
  };
}
