import { text } from 'node:stream/consumers';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { Failure } from '../base/errors.js';
import { nearest } from '../base/suggest.js';
import type { Settings } from '../cluster/settings.js';
import type { Fetchable } from './catalog.js';
import { downloadFailed } from './failures.js';
import type { Http } from './http.js';
import { shown, sourceOf, type Source } from './sources.js';

interface Lookup {
  artifact: Fetchable;
  /** Where the index is. */
  source: Source;
  sources: Settings['artifacts'];
  signal: AbortSignal;
}

const MAX_INDEX_BYTES = 2 ** 27;

const release = z.object({ version: z.string(), digest: z.string().optional(), urls: z.array(z.string()).optional() });
const index = z.object({ entries: z.record(z.string(), z.array(release)) });

/** An index may have tens of megabytes. In the layout that Helm writes, one chart's part can be cut out first. */
function partFor(chart: string, whole: string): string {
  const heading = `\n  ${chart}:\n`;
  const start = whole.indexOf(heading);
  if (start < 0) return whole;
  const rest = whole.slice(start + heading.length);
  const end = rest.search(/^( {2})?[^\s#-]/m);
  return `entries:${heading}${end < 0 ? rest : rest.slice(0, end)}`;
}

function releaseIn(whole: string, chart: string, { artifact, source }: Lookup): z.output<typeof release> {
  const document = parseDocument(partFor(chart, whole), { schema: 'failsafe' });
  const entries = document.errors.length === 0 ? index.safeParse(document.toJS()).data?.entries : undefined;
  if (!entries)
    throw downloadFailed(source.url, 'it is not the index of a chart repository', "Check the add-on's repo.");
  const releases = Object.hasOwn(entries, chart) ? (entries[chart] ?? []) : [];
  const found = releases.find(({ version }) => version.replace(/^v/, '') === artifact.version);
  if (found) return found;
  const others = releases.slice(0, 5).map(({ version }) => version);
  const guess = nearest(chart, Object.keys(entries));
  throw new Failure({
    code: 'artifact-not-found',
    message: `${shown(source.url)} does not list the chart ${chart} ${artifact.version}.`,
    evidence: others.length > 0 ? [`it lists ${others.join(', ')}`] : guess ? [`it lists the chart ${guess}`] : [],
    next: "Check the add-on's chart and version.",
  });
}

/** Where a repository keeps a chart, and the checksum that its index gives. */
export async function locateChart(http: Http, chart: string, job: Lookup): Promise<{ source: Source; hash: string }> {
  const { artifact, source, signal } = job;
  const whole = await text(http.read(source.url, { signal, maxBytes: MAX_INDEX_BYTES }));
  const { digest = '', urls: [location = ''] = [] } = releaseIn(whole, chart, job);
  const repository = new URL(artifact.url);
  const url = location !== '' && URL.canParse(location, artifact.url) ? new URL(location, repository) : undefined;
  const next = 'Fetch the chart with helm pull, and give its archive as the chart.';
  if (!url || (url.protocol !== 'https:' && url.protocol !== repository.protocol))
    throw downloadFailed(source.url, `it gives no HTTPS address for ${chart} ${artifact.version}`, next);
  const hash = /^(?:sha256:)?([0-9a-f]{64})$/.exec(digest)?.[1];
  if (hash === undefined) {
    const message = `${shown(source.url)} has no checksum for ${chart} ${artifact.version}.`;
    throw new Failure({ code: 'checksum-mismatch', message, next });
  }
  // A password goes only to the server that it was written for.
  if (url.origin === repository.origin)
    Object.assign(url, { username: repository.username, password: repository.password });
  return { hash, source: { url: sourceOf({ ...artifact, url: url.href }, job.sources).url, checksumUrl: source.url } };
}
