import { Failure, messageOf } from '../base/errors.js';
import { shown } from './sources.js';

const TRANSIENT_CODES = new Set([
  'ECONNRESET',
  'ECONNABORTED',
  'EPIPE',
  'ETIMEDOUT',
  'UND_ERR_SOCKET',
  'UND_ERR_CONNECT_TIMEOUT',
  'UND_ERR_HEADERS_TIMEOUT',
  'UND_ERR_BODY_TIMEOUT',
  'UND_ERR_RES_CONTENT_LENGTH_MISMATCH',
]);

const CHECK_ROUTE = 'Check that this machine can reach the server, or set artifacts.mirror or proxy.';

function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || status >= 500;
}

export function downloadFailed(url: URL, cause: string, next: string): Failure {
  return new Failure({
    code: 'download-failed',
    message: `Could not download ${shown(url)}.`,
    evidence: [cause],
    next,
  });
}

/** `answeredBy` differs from `url` after a redirect. */
export function statusFailure(url: URL, answeredBy: URL, status: number): Failure {
  const evidence = [`${answeredBy.host} answered HTTP ${status}`];
  if (status === 404 || status === 410) {
    return new Failure({
      code: 'artifact-not-found',
      message: `There is no file at ${shown(url)}.`,
      evidence,
      next: 'Check that this version exists and, with a mirror, that it holds the file and its checksum.',
    });
  }
  const next = [401, 403, 407].includes(status)
    ? 'Check the user and password in the URL of the mirror or proxy, and that it allows this file.'
    : CHECK_ROUTE;
  return new Failure(
    { code: 'download-failed', message: `Could not download ${shown(url)}.`, evidence, next },
    { transient: isTransientStatus(status) },
  );
}

export function networkFailure(url: URL, error: unknown): Failure {
  // A name with several addresses fails with one error for each, and no message of its own.
  const root: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const code = root instanceof Error && 'code' in root ? String(root.code) : '';
  const message = messageOf(root).trim();
  const tunnelStatus = /Proxy response \((\d+)\)/.exec(message)?.[1];
  const next = /CERT|TLS|SSL|SIGNATURE/.test(code)
    ? "Check the server's certificate; NODE_EXTRA_CA_CERTS names a file with a private CA."
    : CHECK_ROUTE;
  return new Failure(
    {
      code: 'download-failed',
      message: `Could not download ${shown(url)}.`,
      evidence: [message.includes(code) ? message : `${message} (${code})`],
      next,
    },
    { transient: tunnelStatus ? isTransientStatus(Number(tunnelStatus)) : TRANSIENT_CODES.has(code), cause: error },
  );
}
