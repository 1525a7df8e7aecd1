import { causesOf, isMendable } from '../diagnosis/causes.js';
import type { Finding } from '../diagnosis/rule.js';
import { casualtyProblem } from '../observe/ailments.js';
import { waivable } from './preflight-host.js';
import type { World } from './world.js';

/** With these, a control plane would not run what a plan gives it. */
const BLOCKING = ['manifest-copy', 'named-file-missing'];

/** What was found refuses a host that is about to be installed. Of one in service it warns, unless the plan mends it. */
export function reportFindings(world: World, fresh: Set<string>): void {
  const { draft, settings, observed } = world;
  const open = world.findings.filter(
    (each) => !isMendable(each) && (each.host === undefined || world.inLimit(each.host)),
  );
  const blocks = ({ host = '', kind }: Finding): boolean => fresh.has(host) || BLOCKING.includes(kind);
  draft.problems.push(...waivable(causesOf(open.filter(blocks)), settings));
  draft.warnings.push(
    ...causesOf(open.filter((finding) => !blocks(finding))),
    ...(observed.vitals?.casualties ?? []).map(casualtyProblem),
  );
}
