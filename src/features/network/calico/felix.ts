import type { CalicoRecord } from './observe.js';

/** Unless told otherwise, Felix reports the cluster's size and versions to its makers every day. */
export function felixSpec({ options }: CalicoRecord): Record<string, unknown> {
  return { usageReportingEnabled: false, ...options.felix };
}

/** Calico writes durations and lists back in its own spelling, so for those only their absence counts. */
export function differingFelixOptions({ options }: CalicoRecord, present: Record<string, unknown> = {}): string[] {
  const isRespelt = (value: unknown): boolean =>
    typeof value === 'object' || (typeof value === 'string' && /^[\d.]+(ms|s|m|h)/.test(value));
  return Object.entries(options.felix ?? {})
    .filter(([name, value]) => (isRespelt(value) ? !(name in present) : (present[name] ?? '') !== value))
    .map(([name]) => name);
}
