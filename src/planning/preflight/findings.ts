import { causesOf, isRepairable } from '../../diagnosis/causes.js';
import type { Finding } from '../../diagnosis/rule.js';
import { failingPodProblem } from '../../observe/health-findings.js';
import type { Planning } from '../builder.js';
import { waivable } from './waivers.js';

/** With these, a control plane would not run what a plan gives it. */
const BLOCKING = ['manifest-copy', 'named-file-missing'];

/** What was found refuses a host that is about to be installed. Of one in service it warns, unless the plan repairs it. */
export function reportFindings(planning: Planning, fresh: Set<string>): void {
  const { builder, settings, observed } = planning;
  const open = planning.findings.filter(
    (each) => !isRepairable(each) && (each.host === undefined || planning.inLimit(each.host)),
  );
  const blocks = ({ host = '', kind }: Finding): boolean => fresh.has(host) || BLOCKING.includes(kind);
  builder.problems.push(...waivable(causesOf(open.filter(blocks)), settings));
  builder.warnings.push(
    ...causesOf(open.filter((finding) => !blocks(finding))),
    ...(observed.vitals?.failingPods ?? []).map(failingPodProblem),
  );
}
