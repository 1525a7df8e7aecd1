import type { Problem } from '../../base/errors.js';
import { milliseconds } from '../../cluster/fields.js';
import { ETCD_CLIENT_PKI, KUBELET_PKI } from '../../cluster/layout.js';
import type { Machine } from '../../components/machine.js';
import type { Certificate } from '../../observe/certificates.js';
import type { PlanInputs } from '../inputs.js';
import { foreignCluster } from './ownership.js';

export const DAY_MS = 86_400_000;
const RENEW_WITHIN_DAYS = 30;

export type Held = Certificate & { host: string };

/** Every certificate on the cluster's hosts, the first to expire first. */
export function certificatesOf(inputs: PlanInputs): Held[] {
  return inputs.machines
    .filter((machine) => !foreignCluster(inputs, machine) && !machine.facts.superseded)
    .flatMap(({ name, facts }) => facts.certificates.map((certificate) => ({ ...certificate, host: name })))
    .sort((left, right) => left.notAfter - right.notAfter);
}

/** The files of kubeadm, the kubelet and a dedicated etcd. Others may lie beside them. */
const RENEWABLE =
  /\/(apiserver(-(kubelet|etcd)-client)?|front-proxy-client|etcd\/(server|peer|healthcheck-client|member)|etcd-client\/client|kubelet)\.crt$|\.conf$|kubelet-client-current\.pem$/;

/** What to do about a certificate that Kubewright cannot renew. */
export function otherRemedy(
  { settings }: PlanInputs,
  { path, authority, fingerprint }: Certificate,
): string | undefined {
  if (settings.etcd.mode === 'external' && path.startsWith(ETCD_CLIENT_PKI))
    return 'Replace the files that etcd.caFile and etcd.certFile name, then run kubewright apply.';
  if (fingerprint === undefined && !path.startsWith(KUBELET_PKI))
    return 'Put the file back, or remove the host and add it again.';
  if (authority) return 'Kubewright does not replace a CA; follow the manual rotation in the Kubernetes documentation.';
  if (path.endsWith('kubelet-server-current.pem')) return "Approve the kubelet's certificate signing request.";
  return RENEWABLE.test(path) ? undefined : 'Kubewright did not make this file. Replace it, or delete it.';
}

/** A kubelet replaces these by itself, at the latest when a tenth of their life is left. */
function rotatesInTime({ path, notBefore, notAfter }: Certificate, now: number): boolean {
  return path.endsWith('-current.pem') && notAfter - now > (notAfter - notBefore) / 10;
}

export function isExpiring({ observed }: PlanInputs, certificate: Certificate, days = RENEW_WITHIN_DAYS): boolean {
  return certificate.notAfter - observed.time <= days * DAY_MS && !rotatesInTime(certificate, observed.time);
}

/** Where new certificates would themselves be about to expire, a renewal waits until half of their life is gone. */
export function dueOn(inputs: PlanInputs, machine: Machine): Certificate[] {
  const validityDays = milliseconds(inputs.settings.kubernetes.certificateValidity ?? '8760h') / DAY_MS;
  const days = validityDays > RENEW_WITHIN_DAYS ? RENEW_WITHIN_DAYS : validityDays / 2;
  return machine.facts.certificates
    .filter((certificate) => isExpiring(inputs, certificate, days) && otherRemedy(inputs, certificate) === undefined)
    .sort((left, right) => left.notAfter - right.notAfter);
}

export function describeExpiry({ observed }: PlanInputs, { path, notAfter, fingerprint }: Certificate): string {
  if (fingerprint === undefined) return `${path} cannot be read`;
  const when = new Date(notAfter).toISOString().replace(/T(\d+:\d+).*/, ' $1 UTC');
  return `${path} ${notAfter <= observed.time ? 'expired' : 'expires'} on ${when}`;
}

/** One problem for each remedy, about the first certificate that needs it. */
export function expiryProblems(inputs: PlanInputs, held: Held[], days = RENEW_WITHIN_DAYS): Problem[] {
  const byRemedy = new Map<string, [Held, ...Held[]]>();
  for (const certificate of held.filter((each) => isExpiring(inputs, each, days))) {
    const next = otherRemedy(inputs, certificate) ?? 'Run kubewright certs renew.';
    if (!byRemedy.get(next)?.push(certificate)) byRemedy.set(next, [certificate]);
  }
  return [...byRemedy].map(([next, [first, ...rest]]) => ({
    code: first.notAfter <= inputs.observed.time ? 'certificate-expired' : 'certificate-expiring',
    host: first.host,
    message: `${describeExpiry(inputs, first)}${rest.length > 0 ? `, and ${rest.length} more are due` : ''}.`,
    next,
  }));
}
