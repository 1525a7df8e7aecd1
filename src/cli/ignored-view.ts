import type { Cluster, Ignored } from '../cluster/cluster.js';
import { count, groupBy } from './format.js';
import { oneLine, stderr, type Output } from './output.js';

function section(heading: string, entries: Ignored[], output: Output): string[] {
  if (entries.length === 0) return [];
  const alike = groupBy(entries, ({ reason }) => reason).flatMap((group) => [
    `  ${oneLine(group.map(({ name }) => name).join(', '))}`,
    `    ${output.paint('dim', oneLine(group[0].reason))}`,
  ]);
  return [heading, ...alike, ''];
}

export function renderIgnored({ ignored = [], unstated = [] }: Partial<Cluster>, output: Output): string[] {
  const [wholly, partly] = [ignored.filter((each) => !each.partly), ignored.filter((each) => each.partly)];
  return [
    ...section(`Ignored ${count(wholly.length, 'setting')}:`, wholly, output),
    ...section('Used with a difference:', partly, output),
    ...section("Defaults of the inventory's tool that are not kept:", unstated, output),
  ];
}

/** Lists what the user wrote and is not acted on. It goes to standard error, which leaves the answer alone. */
export function mentionIgnored({ ignored }: Cluster): void {
  stderr.print(renderIgnored({ ignored }, stderr));
}
