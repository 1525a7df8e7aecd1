import { Failure } from '../../../base/errors.js';
import { isMapping } from '../../../base/merge.js';

/** Takes what may be a secret out of a message from Helm, the API server or a container. */
export type Scrub = (text: string) => string;

const HIDDEN = '[hidden]';
/** Shorter text would match everywhere. */
const SHORTEST = 4;

function leavesOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(leavesOf);
  if (isMapping(value)) return Object.values(value).flatMap(leavesOf);
  return typeof value === 'string' || typeof value === 'number' ? [String(value)] : [];
}

/** Nothing says which values are secret, so all of them are hidden: as written, quoted, by line and in base64. */
export function scrubberFor(data: unknown): Scrub {
  const forms = leavesOf(data)
    .filter((leaf) => leaf.length >= SHORTEST)
    .flatMap((leaf) => [
      leaf,
      JSON.stringify(leaf).slice(1, -1),
      Buffer.from(leaf).toString('base64'),
      ...leaf.split('\n').map((line) => line.trim()),
    ]);
  const secrets = [...new Set(forms)].filter((form) => form.length >= SHORTEST).sort((a, b) => b.length - a.length);
  return (text) =>
    secrets.reduce(
      (rest, secret) => rest.replaceAll(secret, HIDDEN),
      // A refused patch comes back whole, with whatever the chart has generated.
      text.replace(/Invalid value: "(\{|map\[)(?:[^"\\]|\\.)*"/g, `Invalid value: ${HIDDEN}`),
    );
}

/** The same failure, with its evidence fit to show. */
export function withScrubbedEvidence({ problem, transient }: Failure, scrub: Scrub): Failure {
  return new Failure(
    { ...problem, evidence: problem.evidence?.map((line) => (/^pod \S+$/.test(line) ? line : scrub(line))) },
    { transient },
  );
}
