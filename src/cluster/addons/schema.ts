import { z } from 'zod';
import * as field from '../fields.js';

const remoteManifest = z.strictObject({
  url: field.url,
  sha256: z.string().regex(/^[0-9a-f]{64}$/, 'must be a SHA-256 checksum in lower-case hexadecimal'),
});

export const addon = z
  .strictObject({
    enabled: z.boolean().describe('False removes the add-on from the cluster'),
    chart: field.text.describe("A chart's folder or archive; with repo, its name there"),
    repo: field.url.describe('A chart repository, where index.yaml lies'),
    version: z
      .string()
      .regex(/^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/, 'must be an exact chart version, such as 1.2.3')
      .describe("The chart's version in the repository"),
    namespace: z.string().regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'must be the name of a namespace'),
    values: field.mapping.describe("The chart's values; they win over valuesFiles"),
    valuesFiles: z.array(field.text),
    manifests: z
      .array(z.union([field.text, remoteManifest]))
      .describe('Files, folders, or { url, sha256 }; applied after the chart'),
    after: z.array(field.text).describe('Add-ons that must be ready first'),
    podNetwork: z.boolean().describe('This add-on is the pod network; needs network.plugin none'),
    wait: z.boolean().describe('False does not wait for its workloads'),
  })
  .partial();

export type AddonSpec = z.output<typeof addon>;
export type RemoteManifest = z.output<typeof remoteManifest>;
