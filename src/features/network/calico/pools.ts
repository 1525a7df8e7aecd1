import { isSame } from '../../../base/digest.js';
import { isV6 } from '../../../cluster/addresses.js';
import type { CalicoRecord, Pool } from './observe.js';

const BLOCK_SIZE_V6 = 122;

/** What may change on a pool that is in use. */
type Modes = Required<Omit<Pool['spec'], 'cidr'>>;

export interface WantedPool {
  name: string;
  cidr: string;
  blockSize: number;
  modes: Modes;
}

/** They bear the names that Calico would give them. */
export function poolsOf({ pods, options }: CalicoRecord): WantedPool[] {
  const { encapsulation, crossSubnet, natOutgoing, blockSize } = options;
  const mode = (on: boolean): string => (on ? (crossSubnet ? 'CrossSubnet' : 'Always') : 'Never');
  return pods.map((cidr) => ({
    name: `default-${isV6(cidr) ? 'ipv6' : 'ipv4'}-ippool`,
    cidr,
    blockSize: isV6(cidr) ? BLOCK_SIZE_V6 : blockSize,
    modes: {
      // IP-in-IP carries only IPv4.
      ipipMode: mode(encapsulation === 'ipip' && !isV6(cidr)),
      vxlanMode: mode(encapsulation === 'vxlan'),
      natOutgoing,
    },
  }));
}

export function modesOf({ spec: { ipipMode = 'Never', vxlanMode = 'Never', natOutgoing = false } }: Pool): Modes {
  return { ipipMode, vxlanMode, natOutgoing };
}

/** An administrator who has moved to pools of other names does not get ours back. */
export function missingPools(record: CalicoRecord, present: Pool[]): WantedPool[] {
  return poolsOf(record).filter(({ cidr }) => !present.some(({ spec }) => isV6(spec.cidr) === isV6(cidr)));
}

export function differingPools(record: CalicoRecord, present: Pool[]): WantedPool[] {
  return poolsOf(record).filter(({ name, modes }) =>
    present.some((pool) => pool.metadata.name === name && !isSame(modesOf(pool), modes)),
  );
}
