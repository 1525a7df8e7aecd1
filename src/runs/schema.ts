import { z } from 'zod';

// What a log of format 1 must hold. Fields and kinds of event that are added later are passed over.

const time = z.iso.datetime();
const about = { time, id: z.string(), host: z.string().nullable() };

export const problem = z.object({
  code: z.string(),
  message: z.string(),
  file: z.string().optional(),
  line: z.int().optional(),
  host: z.string().optional(),
  step: z.string().optional(),
  evidence: z.array(z.string()).optional(),
  next: z.string().optional(),
});

const step = z.object({
  id: z.string(),
  host: z.string().nullable(),
  title: z.string(),
  reason: z.string(),
  phase: z.string(),
  after: z.array(z.string()),
  diff: z.string().optional(),
  restarts: z.array(z.string()).optional(),
});

export const formatSchema = z.object({ type: z.literal('run'), format: z.int() });

export const headerSchema = z.object({
  id: z.string(),
  time,
  cluster: z.string(),
  intent: z.looseObject({ action: z.string() }),
});

export const eventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('plan'), time, steps: z.array(step) }),
  z.object({
    type: z.literal('step'),
    ...about,
    state: z.enum(['started', 'retrying', 'done', 'failed', 'skipped']),
    error: problem.optional(),
  }),
  z.object({ type: z.literal('activity'), ...about, text: z.string() }),
  z.object({ type: z.literal('log'), ...about, text: z.string() }),
  z.object({ type: z.literal('notice'), time, text: z.string() }),
  z.object({
    type: z.literal('result'),
    time,
    ok: z.boolean(),
    interrupted: z.boolean(),
    error: problem.nullable(),
    done: z.number(),
    total: z.number(),
  }),
]);
