import { isIPv4 } from 'node:net';
import { z } from 'zod';
import { isRange, isV6 } from '../addresses.js';
import * as field from '../fields.js';

// Names go into the template's expressions, so none of these patterns admits a quote or a square bracket.

const range = z
  .string()
  .refine((value) => isRange(value) && !isV6(value), 'must be an IPv4 range, such as 10.0.0.0/16');
const allow = z.array(range).min(1).describe('The only ranges that may connect');
const resourceGroup = z.string().regex(/^[\p{L}\p{N}_.()-]{0,89}[\p{L}\p{N}_()-]$/u, 'must be a resource group name');
const networkName = z.string().regex(/^[A-Za-z0-9]([\w.-]{0,62}\w)?$/, 'must be the name of a network or subnet');
const size = z.string().regex(/^Standard_[\w-]{1,60}$/i, 'must be a machine size, such as Standard_D4s_v3');

const endpoint = z
  .strictObject({
    privateAddress: z
      .string()
      .refine(isIPv4, 'must be an IPv4 address')
      .describe('Makes the load balancer private, at this address'),
    allow,
  })
  .partial();

const disk = z.strictObject({
  sizeGb: z.int().min(4).max(32767),
  mount: z
    .string()
    .max(200)
    .regex(/^(\/\w[\w.-]*)+$/, 'must be a folder, such as /var/lib/containerd'),
});

const pool = z.strictObject({
  count: z.int().min(0).max(99),
  roles: z
    .array(z.enum(['control-plane', 'worker']))
    .min(1)
    .optional(),
  size: size.optional(),
  osDiskGb: z.int().min(30).max(4095).optional(),
  disks: z.array(disk).max(32).optional(),
  subnet: networkName.optional(),
  labels: field.labels.optional(),
  taints: z.array(field.taint).optional(),
});

export const azure = z
  .strictObject({
    subscription: z.string().regex(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i, 'must be a subscription id'),
    resourceGroup,
    location: z
      .string()
      .regex(/^[A-Za-z][A-Za-z0-9 ]{0,39}$/, 'must be a region, such as westeurope')
      .transform((value) => value.replaceAll(' ', '').toLowerCase()),
    zones: z.array(z.int().min(1).max(9)).min(1).max(9),
    image: z.string().regex(/^[\w.-]+(:[\w.-]+){3}$/, 'must be PUBLISHER:OFFER:SKU:VERSION'),
    tags: z.record(
      z
        .string()
        .regex(/^(?!kubewright-)\w[\w .:-]{0,127}$/i, 'must be a plain name that does not start with kubewright-'),
      field.scalar.pipe(field.text.max(256)),
    ),
    network: z
      .strictObject({
        name: networkName,
        range,
        subnets: z.record(networkName, range),
        existing: z.boolean().describe('Use this network as it is, and never change or delete it'),
        resourceGroup: resourceGroup.describe('Where an existing network is'),
      })
      .partial(),
    api: endpoint,
    ingress: endpoint,
    bastion: z.strictObject({ size, allow }).partial(),
    cloud: z
      .strictObject({
        resourceManager: field.url.regex(/^https:\/\/[^@/?#]+\/?$/, 'must be an https:// URL without a path'),
        dnsSuffix: field.dnsName,
      })
      .partial()
      .describe('For a sovereign cloud'),
  })
  .partial()
  .extend({
    publicKey: z
      .string()
      .regex(
        /^\s*ssh-(rsa|ed25519) +AAAA[A-Za-z0-9+/]{60,4000}={0,2}( [^\n]*)?\s*$/,
        'must be one OpenSSH public key, RSA or Ed25519',
      )
      .transform((value) => value.trim().split(/ +/, 2).join(' ')),
    pools: z.record(
      z.string().regex(/^(?!bastion$)[a-z][a-z0-9-]{0,19}$/, 'must be a short lower-case name other than bastion'),
      pool,
    ),
  });

export type AzureSpec = z.output<typeof azure>;
export type PoolSpec = z.output<typeof pool>;
