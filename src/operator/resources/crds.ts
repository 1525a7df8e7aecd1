import { z } from 'zod';
import { FORMAT_ANNOTATION, GROUP, VERSION } from './names.js';
import { clusterSpec, clusterStatus, FORMAT, operationSpec, operationStatus } from './schema.js';

const QUANTITY = String.raw`^[+-]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?(\d+\.?\d*|\.\d+))?$`;

/** Kubernetes takes only "structural" schemas, which close no object and have one kind of union. */
function structural(schema: z.ZodType): object {
  return z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => {
      delete jsonSchema.minimum;
      delete jsonSchema.maximum;
      if (!jsonSchema.anyOf) return;
      jsonSchema.anyOf = [{ type: 'integer' }, { type: 'string' }];
      Object.assign(jsonSchema, { 'x-kubernetes-int-or-string': true, pattern: QUANTITY });
    },
  });
}

function column(name: string, jsonPath: string, type = 'string'): object {
  return { name, jsonPath, type };
}

const AGE = column('Age', '.metadata.creationTimestamp', 'date');

function definition(kind: string, [spec, status]: [z.ZodType, z.ZodType], columns: object[]): object {
  const singular = kind.toLowerCase();
  const properties = {
    apiVersion: { type: 'string' },
    kind: { type: 'string' },
    metadata: { type: 'object' },
    spec: structural(spec),
    status: structural(status),
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${singular}s.${GROUP}`, annotations: { [FORMAT_ANNOTATION]: String(FORMAT) } },
    spec: {
      group: GROUP,
      names: { kind, listKind: `${kind}List`, plural: `${singular}s`, singular },
      scope: 'Cluster',
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: columns,
          schema: { openAPIV3Schema: { type: 'object', required: ['spec'], properties } },
        },
      ],
    },
  };
}

export const DEFINITION_NAMES = [`clusters.${GROUP}`, `clusteroperations.${GROUP}`];

export function definitions(): object[] {
  return [
    definition(
      'Cluster',
      [clusterSpec, clusterStatus],
      [
        column('Operation', '.status.operation'),
        column('Status', '.status.status'),
        column('Queued', '.status.queued', 'integer'),
        AGE,
      ],
    ),
    definition(
      'ClusterOperation',
      [operationSpec, operationStatus],
      [
        column('Cluster', '.spec.cluster'),
        column('Action', '.status.action'),
        column('Status', '.status.status'),
        column('Progress', '.status.progress'),
        AGE,
        column('Message', '.status.message'),
      ],
    ),
  ];
}
