import { Refusal } from '../../base/errors.js';

export function badArtifacts(file: string, fault: string, next: string): Refusal {
  return new Refusal([{ code: 'lab-bad-artifacts', message: `${file} ${fault}.`, file, next }]);
}
