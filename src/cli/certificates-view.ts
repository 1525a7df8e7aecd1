import type { CertificateReport } from '../operations/types.js';
import { moment, table } from './format.js';
import { oneLine, type Output } from './output.js';
import { renderProblems } from './problems.js';

export function renderCertificates({ certificates, problems }: CertificateReport, output: Output): string[] {
  const [heading = '', ...rows] = table([
    ['HOST', 'CERTIFICATE', 'EXPIRES', 'STATE'],
    ...certificates.map(({ host, path, expires, state }) => [host, path, moment(expires), state].map(oneLine)),
  ]);
  return [
    ...(rows.length > 0 ? [output.paint('dim', heading), ...rows] : []),
    ...(problems.length > 0 ? ['', ...renderProblems(problems, output)] : []),
  ];
}
