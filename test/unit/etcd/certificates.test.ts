import { createPrivateKey, X509Certificate } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { createAuthority, issue } from '../../../src/etcd/certificates.js';

const [SERVER, CLIENT] = ['1.3.6.1.5.5.7.3.1', '1.3.6.1.5.5.7.3.2'];
const DAY_MS = 86_400_000;

const authority = await createAuthority('etcd-ca');
const ca = new X509Certificate(authority.cert);
const pair = await issue(authority, { name: 'e1', serves: ['e1', '198.18.1.2', '2001:db8::2'], lifetimeMs: DAY_MS });
const member = new X509Certificate(pair.cert);

describe('certificates of a dedicated etcd', () => {
  it('come from their own CA and no other of that name', async () => {
    const other = new X509Certificate((await createAuthority('etcd-ca')).cert);
    expect([ca.ca, ca.verify(ca.publicKey), member.ca]).toEqual([true, true, false]);
    expect([member.checkIssued(ca), member.verify(ca.publicKey)]).toEqual([true, true]);
    expect(member.verify(other.publicKey)).toBe(false);
  });

  it('match their keys', () => {
    expect(ca.checkPrivateKey(createPrivateKey(authority.key))).toBe(true);
    expect(member.checkPrivateKey(createPrivateKey(pair.key))).toBe(true);
  });

  it('let a member serve under its own names, and call its peers', () => {
    expect(member.checkHost('e1')).toBe('e1');
    for (const address of ['198.18.1.2', '2001:db8::2']) expect(member.checkIP(address)).toBe(address);
    expect(member.checkIP('198.18.1.3')).toBeUndefined();
    expect(member.keyUsage.toSorted()).toEqual([SERVER, CLIENT]);
  });

  it('let a client serve nothing', async () => {
    const { cert } = await issue(authority, { name: 'api', serves: [], lifetimeMs: DAY_MS });
    expect(new X509Certificate(cert)).toMatchObject({ keyUsage: [CLIENT], subjectAltName: undefined });
  });

  it('are valid on a host whose clock is behind, and last as long as asked', () => {
    const [from, to] = [member.validFrom, member.validTo].map(Date.parse);
    expect(from).toBeLessThan(Date.now() - 5 * 60_000);
    expect((to - from) / DAY_MS).toBeCloseTo(1, 1);
  });
});
