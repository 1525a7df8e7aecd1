import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { causesIn } from '../../../src/azure/causes.js';
import { failureOf } from '../../../src/azure/failure.js';
import { idOf, type AzureError } from '../../support/azure/cloud.js';
import { fixture, SEED } from '../formats/files.js';

const REPORTS = fixture('../../../shared/reports');
const MACHINE = idOf({ type: 'Microsoft.Compute/virtualMachines', name: 'shop-bastion' });

/** The three levels that each deployment adds, one of them as JSON in a message. */
function deployed(inner: AzureError, target?: string): AzureError {
  const error = { code: 'ResourceDeploymentFailure', message: 'It ended as Failed.', target, details: [inner] };
  const details = [{ code: 'Conflict', message: JSON.stringify({ status: 'Failed', error }, null, 1) }];
  return { code: 'DeploymentFailed', message: 'At least one operation failed.', details };
}

const problemOf = (error: unknown) => failureOf(causesIn(error)).problem;

describe('nested errors', () => {
  const log = [
    'ok: [master-0]\n'.repeat(200),
    'failed: [master-0] => {"msg": {"returncode": 1, "stderr": "etcdserver: request timed out\\n", "stdout": ""}}',
    'PLAY RECAP\n[stderr]\n[WARNING]: Could not create a retry file',
  ].join('\n');
  const message = `A failure when processing extension 'install'. Terminated with exit status=2\n[stdout]\n${log}`;
  const seven = deployed(deployed({ code: 'VMExtensionProvisioningError', message }, MACHINE));

  it('come out of seven levels as the resource and the innermost cause', () => {
    expect(problemOf(seven)).toEqual({
      code: 'azure-failed',
      message:
        'shop-bastion, extension install: exit status 2: etcdserver: request timed out (VMExtensionProvisioningError)',
      evidence: [],
      next: 'Fix the cause, then run the same command.',
    });
  });

  it('still give the cause when their escaping is broken', () => {
    const damaged = JSON.stringify(seven).replaceAll('\\\\', '\\');
    expect(() => JSON.parse(damaged)).toThrow(SyntaxError);
    expect(problemOf(damaged).message).toMatch(/extension install: exit status 2: etcdserver: request timed out/);
  });

  it.skipIf(!existsSync(REPORTS))('of a public report are one line each (skipped without the public data)', () => {
    const report = readFileSync(
      join(
        REPORTS,
        readdirSync(REPORTS).find((name) => name.startsWith('004_'))!,
      ),
      'utf8',
    );
    expect(report.match(/\{"code":"DeploymentFailed".*/g)!.map(problemOf)).toMatchObject([
      { message: expect.stringMatching(/^extension deployOpenShift: .{0,120}etcdserver: request timed out \(\w+\)$/) },
      { message: expect.stringMatching(/^extension deployOpenShift: .{0,80} failed on mycluster-master-0 \(\w+\)$/) },
    ]);
  });

  it('give every leaf once, in order, however they are wrapped', () => {
    const leaf = fc.record({ code: fc.stringMatching(/^[A-Z][a-z]{1,8}$/), message: fc.stringMatching(/^[\w "\\]+$/) });
    const wrappers = [
      (inner: object[]) => ({ code: 'Outer', message: 'See the details.', details: inner }),
      (inner: object[]) => ({ status: 'Failed', error: { Code: 'Outer', Message: 'Capitals.', Details: inner } }),
      (inner: object[]) => ({ code: 'Outer', message: 'It failed.', innererror: { details: inner } }),
      (inner: object[]) => ({ code: 'Conflict', message: `It said: ${JSON.stringify({ details: inner })}.` }),
    ];
    const wrapped = (inner: object[], chain: typeof wrappers) => chain.reduce((all, wrap) => [wrap(all)], inner);
    const chain = fc.array(fc.constantFrom(...wrappers), { maxLength: 4 });
    fc.assert(
      fc.property(fc.array(fc.tuple(leaf, chain), { minLength: 1, maxLength: 4 }), chain, (branches, trunk) => {
        const inner = branches.flatMap(([each, own]) => wrapped([each], own));
        expect(causesIn(wrapped(inner, trunk))).toEqual(branches.map(([each]) => each));
      }),
      { seed: SEED },
    );
  });

  it('fit a few short lines whatever Azure sends', () => {
    const cause = fc.record({
      code: fc.constant('Odd'),
      message: fc.oneof(fc.json(), fc.string({ maxLength: 3000, size: 'max' })),
    });
    fc.assert(
      fc.property(fc.oneof(fc.jsonValue(), fc.string(), fc.array(cause, { maxLength: 9 })), (error) => {
        const { message: first, evidence = [] } = problemOf(error);
        expect(evidence.length).toBeLessThanOrEqual(6);
        for (const line of [first, ...evidence]) expect(line).toMatch(/^.{1,450}$/);
      }),
      { seed: SEED, numRuns: 40 },
    );
  });
});

describe('the next step', () => {
  it.each([
    ['QuotaExceeded', 'Too many cores.', 'azure-quota', /Quotas/],
    ['OperationNotAllowed', 'It exceeds the approved Cores quota.', 'azure-quota', /Quotas/],
    ['PublicIPCountLimitReached', 'Too many addresses.', 'azure-quota', /Quotas/],
    ['SkuNotAvailable', 'Not in this region.', 'azure-size', /list-skus/],
    ['InvalidParameter', 'The value is not a valid VM size.', 'azure-size', /list-skus/],
    ['LinkedAuthorizationFailed', 'It may not join the subnet.', 'azure-permission', /Network Contributor/],
    ['MissingSubscriptionRegistration', 'Not registered.', 'azure-permission', /provider register/],
    ['RequestDisallowedByPolicy', 'This VM size is not allowed.', 'azure-policy', /exemption/],
    ['InUseSubnetCannotBeDeleted', 'It is in use.', 'azure-in-use', /what uses it/],
  ])('for %s', (code, message, ours, next) => {
    expect(problemOf(deployed({ code, message }, MACHINE))).toMatchObject({
      code: ours,
      message: `shop-bastion: ${message} (${code})`,
      next: expect.stringMatching(next),
    });
  });

  it('is that of a cause with a remedy, and the others follow once each', () => {
    const odd = { code: 'Odd', message: 'Odd.' };
    expect(problemOf([odd, odd, { code: 'QuotaExceeded', message: 'Too many.' }])).toMatchObject({
      code: 'azure-quota',
      evidence: ['Odd. (Odd)'],
    });
  });

  it('is a retry only for a passing fault, and never after a deployment has ended', () => {
    const busy = [{ code: 'AnotherOperationInProgress', message: 'Busy.' }];
    const failures = [failureOf(busy), failureOf(busy, { final: true }), failureOf([{ code: 'Odd', message: 'Odd.' }])];
    expect(failures.map(({ transient }) => transient)).toEqual([true, false, false]);
  });
});
