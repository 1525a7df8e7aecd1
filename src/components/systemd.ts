import { file, type ManagedFile } from './component.js';

type Section = Record<string, string | number | string[] | undefined>;

export const UNIT_DIRECTORY = '/etc/systemd/system';

/** One word of a unit file, safe from its specifiers and escapes. */
export function unitWord(text: string): string {
  const escaped = text.replaceAll('%', '%%');
  return /^[\w%./:=,@+-]+$/.test(escaped) ? escaped : JSON.stringify(escaped);
}

export function commandLine(program: string, flags: Record<string, string>): string {
  const words = Object.entries(flags).map(([name, value]) => unitWord(`--${name}=${value}`.replaceAll('$', '$$$$')));
  return [program, ...words].join(' \\\n  ');
}

export function unitText(sections: Record<string, Section>): string {
  const lines = (section: Section): string[] =>
    Object.entries(section).flatMap(([key, values]) => [values ?? []].flat().map((value) => `${key}=${value}\n`));
  return Object.entries(sections)
    .map(([title, section]) => `[${title}]\n${lines(section).join('')}`)
    .join('\n');
}

export function unitFile(name: string, sections: { Unit: Section; Service: Section }): ManagedFile {
  return file(`${UNIT_DIRECTORY}/${name}`, unitText({ ...sections, Install: { WantedBy: 'multi-user.target' } }), name);
}

/** A service that comes back by itself, however often it fails. */
export function daemon(name: string, description: string, after: string[], service: Section): ManagedFile {
  const needs = ['network-online.target', ...after].join(' ');
  return unitFile(name, {
    Unit: { Description: description, Wants: needs, After: needs, StartLimitIntervalSec: 0 },
    Service: { Restart: 'always', RestartSec: 2, ...service },
  });
}
