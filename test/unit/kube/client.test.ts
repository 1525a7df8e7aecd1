import { expect, it } from 'vitest';
import { Kube } from '../../../src/kube/client.js';

const answering = (reason: string) =>
  new Kube([{ send: async () => ({ status: 409, body: JSON.stringify({ reason }) }) }]);

it('takes an object that exists for created, and a collision on a quota for worth another try', async () => {
  await expect(answering('AlreadyExists').create('/api/v1/secrets', {})).resolves.toBeUndefined();
  await expect(answering('Conflict').create('/api/v1/secrets', {})).rejects.toMatchObject({ transient: true });
});
