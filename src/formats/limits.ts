/** Bounds on what one input may make us hold in memory. docs/errors-input.md lists them. */
export const LIMITS = {
  fileBytes: 8 * 1024 * 1024,
  nesting: 64,
  /** Values that aliases may add to one YAML document, or references to one variable. */
  expandedValues: 500_000,
  /** Keys and list items in one file. */
  writtenValues: 500_000,
  /** Keys and list items in the variables of all hosts together. */
  hostValues: 500_000,
  faultyValues: 50_000,
  /** Also bounds the groups. */
  hosts: 20_000,
  regexMs: 5000,
} as const;
