import 'reflect-metadata';
import { webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { verdictOn } from '../../../src/procedures/check/complaints.js';
import { peersOf } from '../../../src/procedures/check/trials.js';
import { namesOnly } from '../../../src/procedures/serving-requests.js';

it('every node reaches others and is reached, with at most two peers each', () => {
  const property = fc.property(fc.integer({ min: 2, max: 300 }), (count) => {
    const nodes = Array.from({ length: count }, (_, index) => `w${index}`);
    const peers = nodes.map((_, index) => peersOf(nodes, index));
    expect(peers.every((list, index) => list.length > 0 && list.length <= 2 && !list.includes(nodes[index]))).toBe(
      true,
    );
    expect(new Set(peers.flat()).size).toBe(count);
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

describe('a verdict', () => {
  const complaint = (symptom, ...hosts) => ({ symptom, hosts, seen: `No ${symptom}.` });
  const complaints = [complaint('dns', 'w1'), complaint('network', 'w1', 'w2'), complaint('network', 'w2', 'cp1')];

  it('tells a cause once, on the host that has it', () => {
    const findings = [{ kind: 'link-down', host: 'w2', details: ['cni0'] }];
    expect(verdictOn(complaints, { findings, failingPods: [] })).toMatchObject({
      explained: true,
      problems: [{ code: 'link-down', host: 'w2' }],
    });
  });

  it('promotes no finding that cannot explain the symptom, and does not guess', () => {
    const findings = [{ kind: 'no-localhost', host: 'w1', details: [] }];
    const { explained, problems } = verdictOn(complaints, { findings, failingPods: [] });
    expect([explained, problems.map(({ message }) => message)]).toEqual([
      false,
      Array(2).fill('No network. The cause is unknown.'),
    ]);
  });
});

it.each([
  ['CN=system:node:w1, O=system:nodes', ['w1', '198.18.2.2'], true],
  ['CN=system:node:w1, O=system:nodes', ['w1', 'kubernetes'], false],
  ['CN=system:node:w1, O=system:nodes', ['198.18.0.2'], false],
  ['CN=system:node:w2, O=system:nodes', ['w1'], false],
  ['CN=system:node:w1, O=system:masters', ['w1'], false],
])('a serving request of %s for %j is approved: %s', async (name, names, approved) => {
  const signingAlgorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(signingAlgorithm, false, ['sign', 'verify']);
  const extension = new x509.SubjectAlternativeNameExtension(
    names.map((value) => ({ type: /^\d/.test(value) ? 'ip' : 'dns', value })),
  );
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name,
    keys,
    signingAlgorithm,
    extensions: [extension],
  });
  expect(namesOnly(request.toString('pem'), { name: 'w1', nodeAddresses: ['198.18.2.2'] })).toBe(approved);
});
