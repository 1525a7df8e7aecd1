import stripJsonComments from 'strip-json-comments';
import { Refusal } from '../../base/errors.js';
import type { Draft } from '../assemble.js';
import { refusal, type Source } from '../source.js';
import { childOf, scalar, treeOf, type Mapping, type Scalar } from '../tree.js';
import { readNetwork, type PoolName } from './network.js';
import { Parameters } from './parameters.js';

const ROLE = 'node-role.kubernetes.io/';
const DISK_GB = { from: 32, to: 2048 };
const GLUSTER_DISKS = 3;
/** Only the templates for 3.9 and 3.10 have these. */
const OLD_PARAMETERS = ['openshiftPassword', 'keyVaultSecret', 'defaultSubDomainType', 'masterPrivateClusterDns'];

const TELLING_NAME = /"(openshiftClusterPrefix|masterInstanceCount|sshPublicKey)"\s*:/i;

const REASONS: [RegExp, string][] = [
  [/^rhsm|osImage/i, 'It is for Red Hat Enterprise Linux 7; the machines run azure.image, Ubuntu by default.'],
  [/^keyVault/i, 'No secret is kept on Azure: SSH uses your own key.'],
  [/^(enableAzure|aadClient)/i, 'No cloud controller is installed, so the cluster holds no login for Azure.'],
  [/^storageKind$/i, 'Disks are always managed.'],
  [/^cns/i, 'enableCNS is off.'],
  [/^existingCns/i, 'It is used only with enableCNS on an existing network.'],
  [/subnet|^virtualNetwork|^addressPrefixes$/i, 'It is not used with this virtualNetworkNewOrExisting.'],
  [/PrivateClusterIp$/i, 'The load balancer is public.'],
  [/dns|domain|CertType$/i, "Kubewright makes no DNS record, and the API's certificate is from the cluster's own CA."],
  [/^_artifacts|^minorVersion$|^openshift|^customHeader/i, 'It is for OpenShift, and this is plain Kubernetes.'],
];

function readPools(parameters: Parameters, subnets: Partial<Record<PoolName, Scalar>>, storage: boolean): unknown {
  const osDiskGb = parameters.number('osDiskSize', 64, DISK_GB);
  const runtime = { sizeGb: parameters.number('dataDiskSize', 64, DISK_GB), mount: '/var/lib/containerd' };
  const pool = (name: PoolName, count: Scalar, size: string, role?: string): Record<string, unknown> => ({
    count,
    size: parameters.textOr(`${name}VmSize`, size),
    ...(role ? { labels: { [ROLE + role]: 'true' } } : { roles: ['control-plane'] }),
    osDiskGb,
    disks: [runtime],
    subnet: subnets[name],
  });
  const storagePool = (): unknown => {
    const { value, at } = parameters.number('cnsGlusterDiskSize', 128, DISK_GB);
    // Longhorn uses one folder on a node, so one disk has the room of GlusterFS's three.
    const replicas = { sizeGb: scalar(Number(value) * GLUSTER_DISKS, at), mount: '/var/lib/longhorn' };
    const count = parameters.number('cnsInstanceCount', 3, [3, 4, 5]);
    return { ...pool('cns', count, 'Standard_E4s_v3', 'storage'), disks: [runtime, replicas] };
  };
  return {
    master: pool('master', parameters.number('masterInstanceCount', 3, [1, 3, 5]), 'Standard_E2s_v3'),
    infra: pool('infra', parameters.number('infraInstanceCount', 3, [1, 2, 3]), 'Standard_D4s_v3', 'infra'),
    node: pool('node', parameters.number('nodeInstanceCount', 2, { from: 1, to: 30 }), 'Standard_D4s_v3', 'compute'),
    cns: storage ? storagePool() : undefined,
  };
}

function readEndpoint(parameters: Parameters, name: string, address: string): unknown {
  const isPrivate = parameters.choice(`${name}ClusterType`, ['public', 'private']) === 'private';
  return { privateAddress: isPrivate ? parameters.textOr(`${name}PrivateClusterIp`, address) : undefined };
}

function customApiName(parameters: Parameters): Scalar[] | undefined {
  const isCustom = parameters.choice('masterClusterDnsType', ['default', 'custom']) === 'custom';
  const name = isCustom ? parameters.text('masterClusterDns') : undefined;
  return name && [name];
}

function parametersIn(file: Mapping): Parameters {
  const entries = childOf(file, 'parameters');
  const isOurs = (name: string): boolean => TELLING_NAME.test(`"${name}":`);
  if (entries?.kind === 'mapping' && !childOf(file, 'resources') && [...entries.entries.keys()].some(isOurs))
    return new Parameters(entries);
  const message = 'This file is for Azure, but is not the parameters of the OpenShift templates 3.9 to 3.11.';
  throw refusal({ code: 'unknown-format', message, ...file.at, next: 'Give your azuredeploy.parameters.json.' });
}

/** Azure's tools allow comments in the parameters, which YAML would take for a part of the next name. Lines stay put. */
export function withoutParameterComments(source: Source): Source {
  const isParameters = /^\s*[{/]/.test(source.text) && TELLING_NAME.test(source.text);
  return isParameters ? { ...source, text: stripJsonComments(source.text) } : source;
}

/** Reads azuredeploy.parameters.json. What it leaves out has the default of its template. */
export function readParametersDraft(file: Mapping): Draft {
  const parameters = parametersIn(file);
  const isOld = OLD_PARAMETERS.some((name) => parameters.has(name));
  const storage = parameters.isOn('enableCNS', isOld);
  const pools: PoolName[] = ['master', 'infra', 'node', ...(storage ? (['cns'] as const) : [])];
  const { subscription, network, subnets } = readNetwork(parameters, pools, isOld);
  const addon = (isOn: boolean): unknown => (isOn ? { enabled: true } : undefined);
  const certificateNames = customApiName(parameters);
  const content = {
    name: parameters.textOr('openshiftClusterPrefix', 'mycluster'),
    kubernetes: certificateNames && { certificateNames },
    ssh: { user: parameters.textOr('adminUsername', 'ocpadmin') },
    os: storage ? { packages: ['open-iscsi'] } : undefined,
    addons: {
      ingress: addon(true),
      metrics: addon(parameters.isOn('enableMetrics')),
      logging: addon(parameters.isOn('enableLogging')),
      storage: addon(storage),
    },
    azure: {
      subscription,
      location: parameters.text('location'),
      publicKey: parameters.text('sshPublicKey'),
      network,
      api: readEndpoint(parameters, 'master', '10.1.0.200'),
      ingress: readEndpoint(parameters, 'router', isOld ? '10.1.0.201' : '10.2.0.200'),
      pools: readPools(parameters, subnets, storage),
    },
  };
  parameters.reportSlips();
  // Checks of a draft with holes in it would name settings that the user has never seen.
  if (parameters.problems.length > 0) throw new Refusal(parameters.problems);
  const ignored = parameters.unused().map((name) => ({
    name,
    reason: REASONS.find(([pattern]) => pattern.test(name))?.[1] ?? 'It is not a parameter of 3.9 to 3.11.',
  }));
  const outer = [...file.entries.keys()].filter((key) => !/^(\$schema|contentVersion|parameters)$/i.test(key));
  for (const name of [...parameters.unusedKeys(), ...outer])
    ignored.push({ name, reason: 'Only the values of parameters are read.' });
  return {
    tree: treeOf(content, file.at),
    problems: [],
    inventory: {
      dialect: 'azuredeploy',
      overrides: [],
      obstacles: [],
      defaults: {},
      groups: {},
      ignored,
      switches: {},
    },
  };
}
