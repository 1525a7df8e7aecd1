import { isIP } from 'node:net';
import { z } from 'zod';
import { isRange, splitEndpoint } from './addresses.js';

/** One line of text. Line breaks are refused because such values end up in unit files and command lines. */
export const text = z.string().regex(/^[^\p{Cc}]+$/u, 'must be one line of text and not empty');

export const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);

export const version = z
  .string()
  .regex(
    /^v?(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})$/,
    'must be a full version with three parts, such as 1.34.3',
  )
  .transform((value) => value.replace(/^v/, ''));

export const ipAddress = z
  .string()
  .refine((value) => isIP(value) !== 0 && !value.includes('%'), 'must be an IP address');

/** A leading dash would be read as an option by ssh. */
export const hostAddress = z.string().regex(/^[\w:][\w.:%-]*$/, 'must be an IP address or a host name');

export const dnsName = z
  .string()
  .max(253)
  .regex(
    /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/i,
    'may hold only letters, digits, "-" and "."',
  )
  .transform((value) => value.toLowerCase());

export const endpoint = z
  .string()
  .refine((value) => splitEndpoint(value) !== undefined, 'must be HOST or HOST:PORT, such as api.example.test:6443');

export const url = z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' }).regex(/^[^\s"'\\]+$/);

export const port = z.int().min(1).max(65535);

const range = z.string().refine(isRange, 'must be a network range, such as 10.244.0.0/16');

export const ranges = z
  .union([range, z.array(range).min(1).max(2)])
  .transform((value) => (Array.isArray(value) ? value : [value]));

export const duration = z.string().regex(/^(\d{1,6}[hms]){1,3}$/, 'must be a duration, such as 90s, 5m or 8760h');

export const secret = z
  .union([z.string().min(1), z.strictObject({ env: text }), z.strictObject({ file: text })])
  .describe('The secret itself, or where to find it: { env: NAME } or { file: PATH }');

export const flags = z
  .record(
    z.string().regex(/^[a-z0-9][a-z0-9.-]*$/, 'must be a flag name without its dashes'),
    scalar.pipe(z.string().regex(/^[^\p{Cc}]*$/u, 'must be one line')),
  )
  .describe('Command-line flags, without their dashes');

export const mapping = z.record(z.string(), z.unknown());

const LABEL_NAME = '[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?';
const LABEL_KEY = `(?:[a-z0-9][a-z0-9.-]{0,252}/)?${LABEL_NAME}`;

export const labels = z.record(
  z.string().regex(new RegExp(`^${LABEL_KEY}$`), 'must be a label key'),
  scalar.pipe(z.string().regex(new RegExp(`^(?:${LABEL_NAME})?$`), 'must be a label value')),
);

export const taint = z
  .string()
  .regex(
    new RegExp(`^${LABEL_KEY}(?:=(?:${LABEL_NAME})?)?:(?:NoSchedule|PreferNoSchedule|NoExecute)$`),
    'must be key=value:Effect or key:Effect, with the effect NoSchedule, PreferNoSchedule or NoExecute',
  );

export const word = z.string().regex(/^\w[\w.+:=~-]*$/, 'must be a plain name');

export const absolutePath = text.regex(/^\//, 'must be an absolute path');

export function milliseconds(value: string): number {
  const unit: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000 };
  return [...value.matchAll(/(\d+)([hms])/g)].reduce(
    (sum, [, count, name]) => sum + Number(count) * (unit[name ?? ''] ?? 0),
    0,
  );
}

/** Captures the path with its registry, the tag and the digest. */
export const IMAGE_NAME =
  /^((?:\w[\w.-]*(?::\d+)?\/)?[a-z0-9][a-z0-9._-]*(?:\/[a-z0-9][a-z0-9._-]*)*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$/;
