/** Bounds on what one input may make us hold in memory. docs/errors-input.md lists them. */
export const LIMITS = {
  fileBytes: 8 * 1024 * 1024,
  nesting: 64,
  /** Values that aliases may add to one YAML document, or references to one variable. */
  expandedValues: 500_000,
  hosts: 20_000,
} as const;
