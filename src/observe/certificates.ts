import { X509Certificate } from 'node:crypto';
import { canonical } from '../cluster/addresses.js';

/** A certificate in a file on a host. One that cannot be read has no fingerprint and counts as expired. */
export interface Certificate {
  path: string;
  authority: boolean;
  notBefore: number;
  notAfter: number;
  fingerprint?: string;
  /** The host names and addresses that it is valid for. */
  names?: string[];
}

export function readCertificate(path: string, content: Buffer | string): Certificate {
  try {
    const { validFrom, validTo, fingerprint256, subjectAltName = '' } = new X509Certificate(content);
    return {
      path,
      authority: /[/-]ca\.crt$/.test(path),
      notBefore: Date.parse(validFrom),
      notAfter: Date.parse(validTo),
      fingerprint: fingerprint256,
      names: subjectAltName.split(', ').map((entry) => canonical(entry.replace(/^[^:]*:/, ''))),
    };
  } catch (error) {
    if (!(error instanceof Error && 'library' in error)) throw error;
    return { path, authority: false, notBefore: 0, notAfter: 0 };
  }
}

/** The probe gives a line for each file: its path, and the base64 of its first certificate as DER or PEM. */
export function certificatesIn(lines: string[]): Certificate[] {
  return lines.map((line) => {
    const [path = '', content = ''] = line.split(' ');
    return readCertificate(path, Buffer.from(content, 'base64'));
  });
}
