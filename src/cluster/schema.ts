import { z } from 'zod';
import { addon } from './addons/schema.js';
import { azure } from './azure/schema.js';
import * as field from './fields.js';

// The schema holds no defaults: a parsed file is exactly what its author set. Defaults are in settings.ts.

const login = {
  user: z.string().regex(/^\w[\w.@\\$-]*$/, 'must be a user name'),
  port: field.port,
  keyFile: field.text,
  password: field.secret,
};

const ssh = z
  .strictObject({
    ...login,
    sudoPassword: field.secret,
    configFile: field.text.describe('Used in place of ~/.ssh/config'),
    bastion: z
      .union([
        z.string().regex(/^(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\])(:\d{1,5})?$/, 'must be [USER@]HOST[:PORT]'),
        z.strictObject(login).partial().extend({ address: field.hostAddress }),
      ])
      .describe('A jump host'),
    options: z
      .record(z.string().regex(/^[A-Za-z0-9]+$/), field.scalar.pipe(field.text))
      .describe('Further ssh_config options'),
    local: z.boolean().describe('The host is the machine that Kubewright runs on; use no SSH'),
  })
  .partial();

export const ROLES = ['control-plane', 'worker', 'etcd'] as const;

const host = z.strictObject({
  name: field.dnsName.describe('The name of the node, in lower case'),
  address: field.hostAddress.optional().describe('Where SSH goes; the default is the name'),
  nodeAddress: field.ipAddress.optional().describe('Where the cluster talks'),
  nodeAddress6: field.ipAddress.optional().describe('The IPv6 address of a node in a dual-stack cluster'),
  aliases: z.array(field.text).optional().describe('Other names by which commands may refer to the host'),
  roles: z.array(z.enum(ROLES)).min(1),
  labels: field.labels.optional(),
  taints: z.array(field.taint).optional(),
  ssh: ssh.optional(),
});

const controlPlaneComponent = z
  .strictObject({
    args: field.flags,
    volumes: z.array(
      z.strictObject({
        name: field.dnsName,
        hostPath: field.absolutePath,
        mountPath: field.absolutePath,
        readOnly: z.boolean().optional(),
      }),
    ),
  })
  .partial();

const kubernetes = z
  .strictObject({
    endpoint: field.endpoint.describe('A load balancer for the nodes, in place of the local proxy'),
    externalEndpoint: field.endpoint.describe('What exported kubeconfigs use'),
    imageRepository: z.string().regex(/^\w[\w.:/-]*$/, 'must be a registry, with or without a path'),
    certificateNames: z.array(z.string().regex(/^(\*\.)?[\w:][\w.:-]*$/, 'must be a host name or an IP address')),
    certificateValidity: field.duration,
    keyAlgorithm: z.enum(['ECDSA-P256', 'RSA-2048', 'RSA-3072', 'RSA-4096']),
    featureGates: z.record(z.string().regex(/^[A-Za-z0-9]+$/, 'must be the name of a feature gate'), z.boolean()),
    apiServer: controlPlaneComponent,
    controllerManager: controlPlaneComponent,
    scheduler: controlPlaneComponent,
    kubelet: z
      .strictObject({ args: field.flags, config: field.mapping.describe('KubeletConfiguration fields') })
      .partial(),
    kubeProxy: z
      .strictObject({
        mode: z.enum(['iptables', 'ipvs', 'nftables', 'none']),
        config: field.mapping.describe('KubeProxyConfiguration fields'),
      })
      .partial(),
    audit: z
      .strictObject({
        enabled: z.boolean(),
        rules: z.array(field.mapping).min(1).describe('Audit policy rules'),
        maxAgeDays: z.int().min(0),
        maxBackups: z.int().min(0),
        maxSizeMb: z.int().min(1),
      })
      .partial(),
    encryption: z
      .strictObject({
        provider: z.enum(['secretbox', 'aescbc', 'aesgcm', 'identity']),
        key: field.dnsName.describe('The name of the key to write with; a new name makes a new key'),
      })
      .partial(),
  })
  .partial()
  .extend({ version: field.version });

const calico = z
  .strictObject({
    encapsulation: z.enum(['vxlan', 'ipip', 'none']),
    crossSubnet: z.boolean().describe('Encapsulate only between subnets'),
    mtu: z
      .int()
      .min(0)
      .max(65535)
      .refine((mtu) => mtu === 0 || mtu >= 576, 'must be at least 576, or 0 to detect it'),
    blockSize: z.int().min(20).max(32),
    natOutgoing: z.boolean(),
    addressDetection: field.text.describe("Calico's IP_AUTODETECTION_METHOD"),
    imageRepository: z
      .string()
      .regex(/^\w[\w.:/-]*$/, 'must be a registry, with or without a path')
      .describe("Holds Calico's images under their upstream names"),
    manifestChecksum: z
      .string()
      .regex(/^[0-9a-f]{64}$/, 'must be a SHA-256 in lower-case hexadecimal')
      .describe('The SHA-256 of calico.yaml, for a versions.calico that Kubewright does not know'),
    felix: field.mapping.describe("Fields of the default FelixConfiguration's spec"),
    typhaReplicas: z.int().min(0).max(100).describe('0 runs no Typha; the default follows the number of nodes'),
    asNumber: z.int().min(1).max(4294967295),
    routeReflectors: z.array(field.text).describe('Hosts, by any of their names or addresses'),
    clusterId: field.ipAddress,
    peers: z.array(
      z.strictObject({
        address: field.ipAddress,
        asNumber: z.int().min(1).max(4294967295),
        hosts: z.array(field.text).optional(),
      }),
    ),
  })
  .partial();

export const POD_NETWORK_PLUGINS = ['calico', 'bridge', 'none'] as const;

const network = z
  .strictObject({
    plugin: z.enum(POD_NETWORK_PLUGINS),
    pods: field.ranges,
    services: field.ranges,
    nodePrefix: z.int().min(8).max(30).describe("The prefix length of each node's IPv4 pod range"),
    nodePrefix6: z.int().min(32).max(126),
    nodePorts: z.string().regex(/^\d{1,5}-\d{1,5}$/, 'must be a port range, such as 30000-32767'),
    nodeAddressFrom: z.enum(['ssh', 'default-route']).describe('Where a missing nodeAddress comes from'),
    dns: z
      .strictObject({
        domain: field.dnsName,
        upstreams: z.array(field.ipAddress).max(3),
        corefile: z.string(),
        imageRepository: z
          .string()
          .regex(/^\w[\w.:/-]*$/, 'must be a registry, with or without a path')
          .describe('Holds the image coredns'),
      })
      .partial(),
    calico,
  })
  .partial();

const registry = z
  .strictObject({
    mirrors: z.array(field.url.regex(/^[^@]*$/, 'must hold no login; set username and password beside it')),
    caFile: field.text,
    insecure: z.boolean().describe('Do not verify TLS certificates'),
    username: field.text,
    password: field.secret,
    loginFor: z.enum(['mirrors', 'registry']).describe('Who is shown the login of a registry that has mirrors'),
  })
  .partial();

const backup = z
  .strictObject({
    schedule: z
      .string()
      .regex(
        /^(?!(\S+ +){4}\S+$)[\w*][\w*:,./~+ -]*$/,
        'must be a systemd calendar event, such as daily or "*-*-* 03:00"',
      )
      .describe("When each control plane saves a backup, in systemd's OnCalendar form"),
    keep: z.int().min(1).max(100_000),
    directory: field.absolutePath.regex(/^(\/(?!\.\.?(\/|$))[\w.+@-]+)+$/, 'must be a plain absolute path'),
    password: field.secret,
  })
  .partial();

const optionalSections = z
  .strictObject({
    apiVersion: z.literal('kubewright/v1'),
    kind: z.literal('Cluster'),
    ssh,
    azure,
    versions: z
      .strictObject({
        containerd: field.version,
        runc: field.version,
        cniPlugins: field.version,
        etcd: field.version,
        coredns: field.version,
        calico: field.version,
        pause: z.string().regex(/^\d+(\.\d+){1,2}$/, 'must be a tag of the pause image, such as "3.10"'),
      })
      .partial(),
    etcd: z
      .strictObject({
        mode: z.enum(['stacked', 'dedicated', 'external']),
        endpoints: z.array(field.url).min(1),
        caFile: field.text,
        certFile: field.text,
        keyFile: field.text,
        prefix: z
          .string()
          .regex(/^(\/\w[\w.-]*)+\/?$/, 'must be a path below "/", such as /registry')
          .transform((value) => value.replace(/\/$/, '')),
        backup,
      })
      .partial(),
    network,
    containerd: z
      .strictObject({
        config: field.mapping.describe("Merged into containerd's configuration, in the plugin names of 1.7 or 2"),
      })
      .partial(),
    os: z
      .strictObject({
        swap: z.enum(['disable', 'keep']),
        selinux: z.enum(['permissive', 'keep']),
        firewalld: z.enum(['open', 'keep']),
        packages: z.array(field.word),
        modules: z.array(field.word),
        sysctls: z.record(
          z.string().regex(/^\w[\w./-]*$/, 'must be the name of a sysctl'),
          field.scalar.pipe(field.text),
        ),
      })
      .partial(),
    proxy: z
      .strictObject({ http: field.url, https: field.url, noProxy: z.array(z.string().regex(/^[\w.*:/[\]-]+$/)) })
      .partial(),
    artifacts: z
      .strictObject({
        bundle: field.text.describe('An archive from bundle create; apply then downloads nothing'),
        images: z
          .array(z.string().regex(field.IMAGE_NAME, 'must be the name of an image'))
          .describe('More images to put in a bundle, and from there on every node'),
        mirror: field.url.describe('Serves every file at <mirror>/<upstream host>/<upstream path>'),
        rewrites: z.record(field.url, field.url).describe('Replaces the start of upstream URLs; wins over mirror'),
        registries: z.record(z.string().regex(/^\w[\w.-]*(:\d+)?$/, 'must be the host name of a registry'), registry),
      })
      .partial(),
    addons: z.record(z.string().regex(/^[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?$/, 'must be a lower-case name'), addon),
    upgrade: z
      .strictObject({
        batch: z.union([
          z.int().min(1),
          z.string().regex(/^([1-9]\d?|100)%$/, 'must be a count or a percentage, such as 20%'),
        ]),
        via: z.array(field.version).describe('The patch versions to pass through'),
        drain: z
          .strictObject({
            enabled: z.boolean(),
            timeout: field.duration,
            gracePeriod: field.duration.describe("Replaces the pods' own grace periods"),
            whenBlocked: z
              .enum(['fail', 'delete'])
              .describe('What to do when a disruption budget outlasts the time-out'),
            unmanagedPods: z.enum(['fail', 'delete']).describe('What to do with pods that nothing would re-create'),
          })
          .partial(),
      })
      .partial(),
    timeouts: z.strictObject({ connect: field.duration, ready: field.duration, retry: field.duration }).partial(),
    preflight: z.strictObject({ waive: z.array(z.string().regex(/^[\w./-]+$/)) }).partial(),
  })
  .partial();

export const clusterSchema = optionalSections.extend({
  name: z.string().regex(/^[A-Za-z0-9][\w.-]{0,62}$/, 'may hold only letters, digits, "-", "_" and ".", at most 63'),
  kubernetes,
  hosts: z.array(host).min(1),
});

export type ClusterSpec = z.output<typeof clusterSchema>;
export type HostSpec = z.output<typeof host>;
export type SshSpec = z.output<typeof ssh>;
export type RegistrySpec = z.output<typeof registry>;
export type ComponentSpec = z.output<typeof controlPlaneComponent>;
export type Secret = z.output<typeof field.secret>;
export type Role = (typeof ROLES)[number];
