import { isNode, type Settings } from '../../cluster/settings.js';
import type { Machine } from '../../components/machine.js';
import { openingsOf } from '../../components/os.js';
import type { Objection } from './system.js';

/** Whether a rule in `ufw status verbose` lets some source in at an opening such as 2379-2380/tcp. */
function ufwAllows(status: string, opening: string): boolean {
  const [ports = '', protocol] = opening.split('/');
  const targets = [...status.matchAll(/^(.+?) +(?:ALLOW|LIMIT) IN\b/gm)].map(([, target = '']) => target);
  const allows = (target: string, port: number): boolean => {
    const [, list, named = protocol] = /(?:^| )(\d{1,5}(?:[,:]\d{1,5})*)(?:\/(tcp|udp))?(?: |$)/.exec(target) ?? [];
    // A rule without ports opens them all.
    if (list === undefined) return true;
    const spans = list.split(',').map((span) => span.split(':').map(Number));
    return named === protocol && spans.some(([first = 0, last = first]) => first <= port && port <= last);
  };
  return ports.split('-').every((port) => targets.some((target) => allows(target, Number(port))));
}

function closedByUfw(machine: Machine, settings: Settings): Objection {
  const { ufw } = machine.facts;
  if (ufw === undefined || ufw.includes('allow (incoming)')) return false;
  const { nodePorts } = settings.network;
  // Node ports are forwarded, so ufw's rules for incoming traffic do not apply to them.
  const unused = ['10256/tcp', `${nodePorts}/tcp`, `${nodePorts}/udp`, ...machine.needs.idleOpenings];
  const ports = openingsOf(machine, settings).filter((opening) => opening.includes('/') && !unused.includes(opening));
  const closed = ports.filter((port) => !ufwAllows(ufw, port));
  return (
    closed.length > 0 && {
      message: `ufw is active and keeps ports closed that the cluster needs: ${closed.join(', ')}.`,
      next: 'Run ufw allow from NETWORK for the network of the hosts and for network.pods, or run ufw disable.',
    }
  );
}

/** A firewall that would break the cluster, and that Kubewright does not change. */
export function blockingFirewall(machine: Machine, settings: Settings): Objection {
  if (isNode(machine) && machine.facts.firewalld?.strictForwardPorts) {
    return {
      message: 'firewalld has StrictForwardPorts=yes, so it would reject all traffic to Services and host ports.',
      next: 'Set it to no in /etc/firewalld/firewalld.conf, and reload firewalld.',
    };
  }
  return closedByUfw(machine, settings);
}
