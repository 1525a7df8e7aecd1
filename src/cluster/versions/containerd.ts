import { compareVersions, minorOf, releaseOf } from '../versions.js';

/** The release to pass through in each line. */
const INTERMEDIATE_VERSIONS: Record<string, string> = {
  '1.7': '1.7.34',
  '2.0': '2.0.11',
  '2.1': '2.1.9',
  '2.2': '2.2.7',
  '2.3': '2.3.4',
};

/** Each long-term line may go straight to the next one. */
const NEXT_LONG_TERM: Record<string, string> = { '1.7': '2.3' };

/** The major and minor version, such as 2.3. */
export function lineOf(version: string): string {
  return version.split('.').slice(0, 2).join('.');
}

function nextLine(line: string): string {
  if (line === '1.7') return '2.0';
  return `${parseInt(line, 10)}.${minorOf(line) + 1}`;
}

export function acceptsContainerd(kubernetes: string, containerd: string): boolean {
  return compareVersions(lineOf(containerd), releaseOf(minorOf(kubernetes)).oldestContainerd) >= 0;
}

/** Whether upstream has, or may come to have, such a line. */
export function isContainerdLine(version: string): boolean {
  return /^(1\.[0-7]|2\.\d+)\./.test(version);
}

/**
 * The releases between those that nodes run and the target, such that each node only ever goes to the next minor
 * version or from one long-term line to the next.
 */
export function intermediateContainerdVersions(running: string[], target: string): string[] {
  const goal = lineOf(target);
  const isBefore = (left: string, right: string): boolean => compareVersions(left, right) < 0;
  const lines = running.map(lineOf).toSorted(compareVersions);
  const after = (line: string): string => {
    const leap = NEXT_LONG_TERM[line];
    const mayLeap =
      leap !== undefined &&
      !isBefore(goal, leap) &&
      !lines.some((each) => isBefore(line, each) && isBefore(each, leap));
    return mayLeap ? leap : nextLine(line);
  };
  const stops: string[] = [];
  if (![target, ...running].every(isContainerdLine)) return stops;
  for (let line = after(lines[0] ?? goal); isBefore(line, goal); line = after(line))
    stops.push(INTERMEDIATE_VERSIONS[line] ?? `${line}.0`);
  return stops;
}
