import { fingerprint } from '../../base/digest.js';
import { isControlPlanePool, machinesOf, type Pool } from '../../cluster/azure/pools.js';
import { refer, type Named, type Resource } from '../resource.js';
import { TAGS } from '../tags.js';
import { balancersOf, privateBalancers, publicAddress, referToBackend } from './network.js';
import { bastionSecurity, membersOf, poolSecurity } from './security.js';
import { networkNeeds, referToSubnet, type Site } from './site.js';

/** These older sizes boot only images of generation 1. */
const FIRST_GENERATION = /^Standard_[ADEFG]\d+[mi]?(_v[23])?(_Promo)?$/i;
/** Sizes with an S in their family or among their features can use premium disks. */
const PREMIUM_SIZE = /^Standard_(DS|GS|[A-Z]+[\d-]+[a-z]*s)/i;

interface Machine extends Pick<Pool, 'size' | 'osDiskGb' | 'disks' | 'subnet'> {
  name: string;
  role: 'control-plane' | 'worker' | 'bastion';
  security: Named;
  zone?: number;
  availabilitySet?: Named;
  balancers: Named[];
  address?: Named;
}

function networkInterface(site: Site, { name, role, subnet, security, balancers, address }: Machine): Resource {
  const members = membersOf(site, role === 'bastion' ? role : 'nodes');
  const configuration = {
    subnet: referToSubnet(site, subnet),
    privateIPAllocationMethod: 'Dynamic',
    applicationSecurityGroups: [refer(members)],
    ...(address
      ? { publicIPAddress: refer(address) }
      : { loadBalancerBackendAddressPools: balancers.map(referToBackend) }),
  };
  const properties = {
    networkSecurityGroup: refer(security),
    ipConfigurations: [{ name: 'primary', properties: configuration }],
    // A network's own DNS servers would not know the machines' names.
    ...(address && site.azure.network?.existing && { dnsSettings: { dnsServers: ['AzureProvidedDNS'] } }),
  };
  // Private load balancers come first, or an interface might be given their address.
  const needs = [...networkNeeds(site), security, members, ...balancers, ...privateBalancers(site)];
  if (address) needs.push(address);
  return { kind: 'networkInterfaces', name: `${name}-nic`, needs, body: { properties } };
}

function storageProfile({ azure }: Site, { name, size, osDiskGb, disks }: Machine): unknown {
  const ubuntu = `Canonical:ubuntu-24_04-lts:server${FIRST_GENERATION.test(size) ? '-gen1' : ''}:latest`;
  const [publisher, offer, sku, version] = (azure.image ?? ubuntu).split(':');
  const managedDisk = { storageAccountType: PREMIUM_SIZE.test(size) ? 'Premium_LRS' : 'StandardSSD_LRS' };
  const common = { managedDisk, deleteOption: 'Delete' };
  return {
    imageReference: { publisher, offer, sku, version },
    osDisk: { name: `${name}-os`, createOption: 'FromImage', diskSizeGB: osDiskGb, caching: 'ReadWrite', ...common },
    dataDisks: disks.map(({ sizeGb }, lun) => ({
      name: `${name}-data${lun}`,
      lun,
      createOption: 'Empty',
      diskSizeGB: sizeGb,
      caching: 'None',
      ...common,
    })),
  };
}

function machineResources(site: Site, machine: Machine): Resource[] {
  const { name, role, size, zone, availabilitySet, disks, subnet } = machine;
  const nic = networkInterface(site, machine);
  const publicKeys = [{ path: `/home/${site.user}/.ssh/authorized_keys`, keyData: site.azure.publicKey }];
  const properties = {
    hardwareProfile: { vmSize: size },
    ...(availabilitySet && { availabilitySet: refer(availabilitySet) }),
    osProfile: {
      computerName: name,
      adminUsername: site.user,
      linuxConfiguration: { disablePasswordAuthentication: true, ssh: { publicKeys } },
    },
    storageProfile: storageProfile(site, machine),
    networkProfile: { networkInterfaces: [refer(nic)] },
    diagnosticsProfile: { bootDiagnostics: { enabled: true } },
  };
  const fixed = [site.network.name, subnet, zone, role, site.user, disks.map(({ mount }) => mount)];
  const tags = { [TAGS.role]: role, [TAGS.fixed]: fingerprint(fixed) };
  const body = { ...(zone !== undefined && { zones: [String(zone)] }), properties };
  const needs = availabilitySet ? [nic, availabilitySet] : [nic];
  return [nic, { kind: 'virtualMachines', name, needs, tags, body }];
}

export function bastion(site: Site): Resource[] {
  const [security, address] = [bastionSecurity(site), publicAddress(site, 'bastion')];
  const machine: Machine = {
    name: `${site.name}-bastion`,
    role: 'bastion',
    size: site.azure.bastion?.size ?? 'Standard_D2s_v3',
    osDiskGb: 64,
    disks: [],
    subnet: site.pools.find(isControlPlanePool)?.subnet ?? '',
    balancers: [],
    ...{ security, address },
  };
  return [security, address, ...machineResources(site, machine)];
}

export function poolResources(site: Site, pool: Pool): Resource[] {
  const security = poolSecurity(site, pool);
  // Nearly every region has two fault domains, and only some have three.
  const body = { sku: { name: 'Aligned' }, properties: { platformFaultDomainCount: 2, platformUpdateDomainCount: 5 } };
  const sets: Resource[] = site.azure.zones
    ? []
    : [{ kind: 'availabilitySets', name: `${site.name}-${pool.name}-set`, needs: [], body }];
  const role = isControlPlanePool(pool) ? 'control-plane' : 'worker';
  const shared = { role, security, availabilitySet: sets[0], balancers: balancersOf(site, pool) } as const;
  const machines = machinesOf(site.name, site.azure).filter((machine) => machine.pool.name === pool.name);
  return [
    security,
    ...sets,
    ...machines.flatMap(({ name, zone }) => machineResources(site, { ...pool, ...shared, name, zone })),
  ];
}
