/** What a check can find wrong with a node. */
export type Symptom = 'start' | 'network' | 'service' | 'dns' | 'logs' | 'write';

/** Something that was seen on a host or in the cluster, with the details that its rule asks for. */
export interface Finding {
  kind: string;
  details: string[];
  host?: string;
}

/**
 * One way from evidence to a cause. In its texts, `$1` stands for the first detail or group, `%1` for the same as a
 * word of shell, and `HOST` for the host.
 */
export interface Rule {
  /** A kind of finding, or a pattern for a line of a log or an error. */
  when: string | RegExp;
  code: string;
  message: string;
  /** Without it, running the command again is the remedy. */
  next?: string;
  /** The symptoms that a finding of this kind accounts for. */
  explains?: Symptom[];
}

export const EVERYTHING: Symptom[] = ['start', 'network', 'service', 'dns', 'logs', 'write'];
export const TRAFFIC: Symptom[] = ['network', 'service', 'dns'];
export const APPLY = 'Run kubewright apply.';

/** Advice that can be followed to the letter. */
export function run(command: string): string {
  return `Run \`${command}\` on HOST, then kubewright apply.`;
}
