import { z } from 'zod';
import { Refusal } from '../../base/errors.js';
import { freeNetworks, gatewayAddress, machineAddress } from '../layout.js';
import { ownedName, type LabHost, type LabRecord } from '../record.js';
import { exists, put, run } from '../system.js';

const linksSchema = z.array(z.object({ ifname: z.string(), master: z.string().optional() }));
type Link = z.infer<typeof linksSchema>[number];

const BRIDGE = 'br0';
const UPLINK = 'machine';

// A new namespace inherits forwarding from the machine. Without a rate limit, every DNS query is refused at once.
const SWITCH_SETTINGS = `cd /proc/sys/net
echo 0 > ipv4/ip_forward
echo 0 > ipv4/icmp_ratemask
if [ -d bridge ]; then echo 0 > bridge/bridge-nf-call-iptables; fi`;

function switchName(lab: LabRecord): string {
  return ownedName(lab, 'switch');
}

export function switchNamespace(lab: LabRecord): string {
  return `/run/netns/${switchName(lab)}`;
}

function machineLink(lab: LabRecord): string {
  return `kwlab${lab.id}`;
}

async function onSwitch(lab: LabRecord, commands: string[]): Promise<void> {
  await run('ip', ['-netns', switchName(lab), '-batch', '-'], { input: commands.join('\n') });
}

function hasSwitch(lab: LabRecord): Promise<boolean> {
  return exists(switchNamespace(lab));
}

async function switchLinks(lab: LabRecord): Promise<Link[]> {
  if (!(await hasSwitch(lab))) return [];
  return linksSchema.parse(JSON.parse(await run('ip', ['-netns', switchName(lab), '-json', 'link'])));
}

async function routes(): Promise<{ dst: string; dev?: string }[]> {
  const listing = await run('ip', ['-4', '-json', 'route', 'show', 'table', 'all']);
  return z.array(z.object({ dst: z.string(), dev: z.string().optional() })).parse(JSON.parse(listing));
}

async function unusedNetworks(): Promise<string[]> {
  return freeNetworks((await routes()).map((route) => route.dst));
}

export async function chooseNetwork(): Promise<string> {
  const [network] = await unusedNetworks();
  if (network) return network;
  const message = "This machine's routes cover all of 10.213.0.0/16, where the lab lives.";
  throw new Refusal([{ code: 'lab-no-subnet', message, next: 'Look for the covering route with `ip route`.' }]);
}

export async function isNetworkUp(lab: LabRecord): Promise<boolean> {
  return (await routes()).some((route) => route.dev === machineLink(lab) && route.dst === `${lab.network}.0/24`);
}

/** Makes the bridge and the machine's link to it. The route comes last, so it marks a finished network. */
export async function createNetwork(lab: LabRecord): Promise<void> {
  await removeNetwork(lab);
  if (!(await unusedNetworks()).includes(lab.network)) {
    const message = `Something else on this machine now uses the lab's subnet, ${lab.network}.0/24.`;
    throw new Refusal([{ code: 'lab-no-subnet', message, next: 'Take this lab down, then bring up a new one.' }]);
  }
  const link = machineLink(lab);
  await run('ip', ['netns', 'add', switchName(lab)]);
  await run('ip', ['netns', 'exec', switchName(lab), 'sh', '-ec', SWITCH_SETTINGS]);
  await run('ip', ['link', 'add', link, 'type', 'veth', 'peer', 'name', UPLINK, 'netns', switchName(lab)]);
  await onSwitch(lab, [
    'link set lo up',
    `link add ${BRIDGE} address ${hardwareAddress(gatewayAddress(lab))} type bridge`,
    `address add ${gatewayAddress(lab)}/24 dev ${BRIDGE}`,
    `link set ${BRIDGE} up`,
    `link set ${UPLINK} master ${BRIDGE} up`,
  ]);
  // Even on a machine that routes, nothing from the lab goes further, and no host can advertise an IPv6 route to it.
  await put(`/proc/sys/net/ipv4/conf/${link}/forwarding`, '0');
  if (await exists('/proc/sys/net/ipv6')) await put(`/proc/sys/net/ipv6/conf/${link}/disable_ipv6`, '1');
  await run('ip', ['-batch', '-'], { input: `link set ${link} up\naddress add ${machineAddress(lab)}/24 dev ${link}` });
}

export async function removeNetwork(lab: LabRecord): Promise<void> {
  // The kernel frees a namespace's links some time after the namespace; this one is deleted now.
  if (await exists(`/sys/class/net/${machineLink(lab)}`)) await run('ip', ['link', 'delete', machineLink(lab)]);
  if (await hasSwitch(lab)) await run('ip', ['netns', 'delete', switchName(lab)]);
}

/** Gives a new host its eth0. The hardware address outlives a reboot, so the neighbours' ARP caches stay right. */
export async function plugIn(lab: LabRecord, host: LabHost, pid: number): Promise<void> {
  const port = `${host.name}-${pid}`;
  await onSwitch(lab, [
    `link add ${port} type veth peer name eth0 address ${hardwareAddress(host.address)} netns ${pid}`,
    `link set ${port} master ${BRIDGE} up`,
  ]);
  const commands = [
    'link set lo up',
    `address add ${host.address}/24 dev eth0`,
    'link set eth0 up',
    `route add default via ${gatewayAddress(lab)}`,
  ];
  await run('nsenter', [`--net=/proc/${pid}/ns/net`, 'ip', '-batch', '-'], { input: commands.join('\n') });
}

/** The port that a virtual machine makes on the switch. It goes away with its QEMU. */
export function tapOf(host: LabHost): string {
  return `${host.name}-tap`;
}

export async function plugInTap(lab: LabRecord, host: LabHost): Promise<void> {
  await onSwitch(lab, [`link set ${tapOf(host)} master ${BRIDGE} up`]);
}

async function portsOf(lab: LabRecord, host: LabHost): Promise<Link[]> {
  return (await switchLinks(lab)).filter((link) => link.ifname.startsWith(`${host.name}-`));
}

export async function unplug(lab: LabRecord, host: LabHost): Promise<void> {
  for (const port of await portsOf(lab, host)) {
    try {
      await onSwitch(lab, [`link delete ${port.ifname}`]);
    } catch (error) {
      // The port of a host that has just died goes away by itself.
      if ((await portsOf(lab, host)).some((left) => left.ifname === port.ifname)) throw error;
    }
  }
}

/** A host that is cut off keeps its carrier, and its packets vanish: a partition, not a pulled cable. */
export async function setConnected(lab: LabRecord, host: LabHost, connected: boolean): Promise<void> {
  for (const port of await portsOf(lab, host)) {
    await onSwitch(lab, [`link set ${port.ifname} ${connected ? `master ${BRIDGE}` : 'nomaster'}`]);
  }
}

export async function isConnected(lab: LabRecord, host: LabHost): Promise<boolean> {
  return (await portsOf(lab, host)).some((port) => port.master === BRIDGE);
}

export function hardwareAddress(address: string): string {
  return ['02', '00', ...address.split('.').map((part) => Number(part).toString(16).padStart(2, '0'))].join(':');
}
