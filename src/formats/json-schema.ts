import { z } from 'zod';
import { clusterSchema } from '../cluster/schema.js';

export type JsonSchema = z.core.JSONSchema.BaseSchema;

/** The JSON Schema of the cluster file, for editors and for tidying what people type. */
export function clusterJsonSchema(): JsonSchema {
  const schema = z.toJSONSchema(clusterSchema.partial({ hosts: true }), { io: 'input', target: 'draft-7' });
  return { title: 'Kubewright cluster file', ...schema, oneOf: [{ required: ['hosts'] }, { required: ['azure'] }] };
}
