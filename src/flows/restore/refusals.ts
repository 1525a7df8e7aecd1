import type { Backup } from '../../backup/format.js';
import { isSame } from '../../base/digest.js';
import type { Problem } from '../../base/errors.js';
import { ENCRYPTION_CONFIG, PKI } from '../../cluster/layout.js';
import { minorOf } from '../../cluster/versions.js';
import { readCertificate } from '../../observe/certificates.js';
import type { PlanInputs } from '../../planning/inputs.js';
import { controlPlanesOf } from '../../planning/members.js';
import { nameList } from '../../planning/name-list.js';

export const EXTERNAL_ETCD: Problem = {
  code: 'etcd-external',
  message: 'This cluster uses an external etcd, which may hold other data too, and which Kubewright never replaces.',
  next: 'Have whoever runs it stop the API servers and restore it with etcdutl. A backup is a tar archive, and its snapshot.db is the file for that.',
};

/** Why the data is not this cluster's. A bare snapshot has no id, and is known by its CA alone. */
export function foreignBackup(inputs: PlanInputs, backup: Backup): Problem | undefined {
  const { name } = backup.record;
  const authority = readCertificate('', backup.authority).fingerprint;
  const present = controlPlanesOf(inputs)[0]?.facts.certificates.find(({ path }) => path === `${PKI}/ca.crt`);
  const otherId = backup.clusterId !== undefined && backup.clusterId !== inputs.clusterId;
  const otherAuthority = present !== undefined && present.fingerprint !== authority;
  if (name === inputs.settings.name && !otherId && !otherAuthority) return undefined;
  return {
    code: 'backup-foreign',
    file: backup.path,
    message:
      name === inputs.settings.name
        ? `The backup has another ${otherId ? 'id' : 'CA'} than this cluster, although both are named "${name}".`
        : `The backup is of the cluster "${name}", not of "${inputs.settings.name}".`,
    evidence:
      otherId && name === inputs.settings.name
        ? [`backup: ${backup.clusterId ?? ''}`, `hosts: ${inputs.clusterId}`]
        : [],
    next: "Use this cluster's backup. To put the other cluster on these hosts, reset them first, and give the file its name.",
  };
}

const mismatch = ({ path }: Backup, message: string, next: string): Problem => ({
  code: 'backup-mismatch',
  file: path,
  message,
  next,
});

/** What the running control planes could not read. */
export function runningMismatches({ running }: PlanInputs, backup: Backup): Problem[] {
  if (!running) return [];
  const { kubernetes, versions, keys } = backup.record;
  const rebuild = 'Run kubewright reset, and restore onto the blank hosts.';
  const lacking = keys.filter((key) => key.provider !== 'identity' && !running.keys.some((own) => isSame(own, key)));
  const isLater =
    minorOf(kubernetes.version) > minorOf(running.kubernetes.version) ||
    minorOf(versions.etcd) > minorOf(running.versions.etcd);
  const later = `The backup is of Kubernetes ${kubernetes.version} with etcd ${versions.etcd}, which is later than what runs.`;
  return [
    ...(isLater ? [mismatch(backup, later, `Upgrade first. Or: ${rebuild}`)] : []),
    ...(lacking.length > 0
      ? [mismatch(backup, `The control planes lack its encryption key ${nameList(lacking)}.`, rebuild)]
      : []),
  ];
}

/** What stands in the way of building the backup's cluster on blank control planes. */
export function rebuildMismatches(inputs: PlanInputs, backup: Backup): Problem[] {
  const { kubernetes, versions, keys } = backup.record;
  const { settings } = inputs;
  const problems: Problem[] = [];
  if (
    kubernetes.version !== settings.kubernetes.version ||
    minorOf(versions.etcd) !== minorOf(settings.versions.etcd)
  ) {
    const message = `The backup is of Kubernetes ${kubernetes.version} with etcd ${versions.etcd}, and the file asks for ${settings.kubernetes.version} with ${settings.versions.etcd}.`;
    problems.push(
      mismatch(
        backup,
        message,
        `Restore with --set kubernetes.version=${kubernetes.version} --set versions.etcd=${versions.etcd}, then upgrade with apply.`,
      ),
    );
  }
  const given = backup.keys[ENCRYPTION_CONFIG] ?? '';
  const lacking = keys.filter(({ provider, name }) => provider !== 'identity' && !given.includes(JSON.stringify(name)));
  if (lacking.length > 0) {
    const message = `The snapshot's Secrets need the encryption key ${nameList(lacking)}, which it does not hold.`;
    problems.push(
      mismatch(backup, message, 'Add --encryption-keys with the encryption.json that the reset saved beside it.'),
    );
  }
  const nodes = inputs.machines.filter(({ facts }) => facts.membership === 'joined');
  if (backup.clusterId === undefined && nodes.length > 0) {
    const message = `A bare snapshot holds no CA key, so ${nameList(nodes)} could not reach the new control planes.`;
    problems.push(mismatch(backup, message, 'Use a file from kubewright etcd backup, or reset these hosts first.'));
  }
  return problems;
}

/** A member or control plane that goes on with the old data would make a second cluster. */
export function leftRunning(inputs: PlanInputs): Problem[] {
  const { cluster, etcd } = inputs.observed;
  return inputs.hosts
    .filter(({ unlisted, host: { name } }) => {
      const node = cluster?.nodes.get(name);
      return (
        unlisted &&
        ((node?.controlPlane === true && node.ready) ||
          etcd.members.some((member) => member.name === name && member.health !== 'unknown'))
      );
    })
    .map(({ host: { name } }) => ({
      code: 'control-plane-left',
      host: name,
      message: `${name} is not in the file, and would go on running with the present data.`,
      next: 'Add it to the file, remove it, or power it off.',
    }));
}
