import { expect, it } from 'vitest';
import { Failure } from '../../../src/base/errors.js';
import { Informer } from '../../../src/operator/client/informer.js';
import type { Stored } from '../../../src/operator/resources/schema.js';

const object = (name: string, version: number): Stored => ({
  metadata: { name, uid: name, resourceVersion: String(version), creationTimestamp: '' },
});

/** Each round is the pages of a list, then the events of its watch. Gives what was known at the end of each. */
async function follow(rounds: { pages: Stored[][]; events?: [string, Stored][]; breaks?: boolean }[]) {
  const stop = new AbortController();
  const known: string[] = [];
  const log: string[] = [];
  const connection = {
    send({ path }: { path: string }) {
      const { pages } = rounds[known.length]!;
      const page = Number(new URLSearchParams(path.split('?')[1]).get('continue'));
      const metadata = { resourceVersion: '1', continue: page + 1 < pages.length ? String(page + 1) : undefined };
      return Promise.resolve({ status: 200, body: JSON.stringify({ items: pages[page], metadata }) });
    },
    async *lines() {
      const { events = [], breaks } = rounds[known.length]!;
      for (const [type, object] of events) yield JSON.stringify({ type, object });
      known.push(
        informer
          .all()
          .map(({ metadata }) => metadata.name + metadata.resourceVersion)
          .join(' '),
      );
      if (known.length === rounds.length) stop.abort();
      if (breaks) throw new Failure({ code: 'api-unavailable', message: 'reset' });
    },
  };
  const informer = new Informer<Stored>(connection, { path: '/things', onChange: () => undefined });
  await informer.run(stop.signal, (line) => log.push(line));
  return { known, log };
}

it('follows events, and never goes back to an older version', async () => {
  const events: [string, Stored][] = [
    ['MODIFIED', object('a', 10)],
    ['MODIFIED', object('a', 9)],
    ['DELETED', object('b', 11)],
    ['ADDED', object('c', 12)],
  ];
  expect((await follow([{ pages: [[object('a', 1)], [object('b', 2)]], events }])).known).toEqual(['a10 c12']);
});

it('learns from the next list what a broken watch missed', async () => {
  const { known, log } = await follow([
    { pages: [[object('a', 1), object('b', 2)]], breaks: true },
    { pages: [[object('b', 5)], [object('c', 6)]] },
  ]);
  expect(known).toEqual(['a1 b2', 'b5 c6']);
  expect(log).toEqual(['A watch failed and starts again: reset']);
});
