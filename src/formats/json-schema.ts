import { z } from 'zod';
import { clusterSchema } from '../cluster/schema.js';

export type JsonSchema = z.core.JSONSchema.BaseSchema;

/** The JSON Schema of the cluster file, for editors and for tidying what people type. */
export function clusterJsonSchema(): JsonSchema {
  return { title: 'Kubewright cluster file', ...z.toJSONSchema(clusterSchema, { io: 'input', target: 'draft-7' }) };
}
