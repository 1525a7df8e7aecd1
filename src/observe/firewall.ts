import type { Report } from './report.js';

export interface Zone {
  name: string;
  /** A name that ends in `+` stands for all that begin so. */
  interfaces: string[];
  /** Addresses, ranges and spans such as `a-b`, with those of the IP sets that the zone names. */
  sources: string[];
  services: string[];
}

/** A firewalld that runs. */
export interface Firewalld {
  defaultZone: string;
  zones: Zone[];
  /** The zones as a reload or a boot would leave them. */
  permanentZones: Zone[];
  /** The active policies. Absent before firewalld 0.9, which has none. */
  policies?: string[];
  /** It rejects all destination NAT but its own. */
  strictForwardPorts: boolean;
}

function zonesIn(report: Report, name: string): Zone[] {
  const blocks = report.text(name).split(/\n(?=\S)/);
  return blocks
    .filter((block) => block !== '')
    .map((block) => {
      const words = (key: string): string[] => new RegExp(`^  ${key}:(.*)`, 'm').exec(block)?.[1]?.match(/\S+/g) ?? [];
      return {
        name: /\S+/.exec(block)?.[0] ?? '',
        interfaces: words('interfaces'),
        sources: words('sources').flatMap((source) =>
          source.startsWith('ipset:') ? report.lines(`firewalld-${source}`) : source,
        ),
        services: words('services'),
      };
    });
}

export function firewalldIn(report: Report): Firewalld | undefined {
  const defaultZone = report.text('firewalld-default');
  if (defaultZone === '') return undefined;
  return {
    defaultZone,
    zones: zonesIn(report, 'firewalld-zones'),
    permanentZones: zonesIn(report, 'firewalld-permanent'),
    policies: report.has('firewalld-policies') ? report.matches('firewalld-policies', /^(\S+)/gm).flat() : undefined,
    strictForwardPorts: report.has('firewalld-strict'),
  };
}
