import 'reflect-metadata';
import { Pkcs10CertificateRequest, SubjectAlternativeNameExtension } from '@peculiar/x509';
import { canonical } from '../cluster/addresses.js';
import type { Machine } from '../components/machine.js';
import { pendingServingRequests, SIGNING_REQUESTS } from '../observe/vitals.js';
import type { Context } from './context.js';

/** Whether a request names nothing but the host. What its Node says is the kubelet's own word, so it does not count. */
export function namesOnly(pem: string, { name, nodeAddresses }: Pick<Machine, 'name' | 'nodeAddresses'>): boolean {
  const request = new Pkcs10CertificateRequest(pem);
  const names = request.extensions.flatMap((each) =>
    each instanceof SubjectAlternativeNameExtension ? each.names.items : [],
  );
  return (
    request.subjectName.getField('CN').join() === `system:node:${name}` &&
    request.subjectName.getField('O').join() === 'system:nodes' &&
    names.every(({ type, value }) =>
      type === 'ip' ? nodeAddresses.includes(canonical(value)) : type === 'dns' && value === name,
    )
  );
}

/** Kubernetes approves no kubelet's request for a serving certificate by itself. */
export async function approveServingRequests({ kube }: Context, machines: Machine[]): Promise<void> {
  const pending = await pendingServingRequests(kube);
  for (const machine of machines) {
    const request = pending.get(machine.name);
    if (!request || !namesOnly(atob(request.spec.request), machine)) continue;
    const conditions = [
      { type: 'Approved', status: 'True', reason: 'Kubewright', message: 'It names only its own host.' },
    ];
    const { uid, name } = request.metadata;
    await kube.patch(`${SIGNING_REQUESTS}/${name}/approval`, { metadata: { uid }, status: { conditions } });
  }
}
