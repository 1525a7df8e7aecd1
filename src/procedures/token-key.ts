import { generateKeyPair } from 'node:crypto';
import { promisify } from 'node:util';
import { sh } from '../base/shell.js';
import { PKI } from '../cluster/layout.js';
import type { ControlPlaneRecord } from '../observe/records.js';
import { keysScript } from './prepare.js';

/** kubeadm would sign service account tokens with ECDSA too, and some who verify them outside know only RSA. */
export async function tokenKeyScript({ kubernetes }: ControlPlaneRecord): Promise<string> {
  if (kubernetes.keyAlgorithm !== 'ECDSA-P256') return '';
  const { publicKey, privateKey } = await promisify(generateKeyPair)('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
  });
  const files = keysScript({ [`${PKI}/sa.pub`]: publicKey, [`${PKI}/sa.key`]: privateKey });
  return sh`if [ ! -f ${PKI}/sa.key ]; then\n` + files + 'fi\n';
}
