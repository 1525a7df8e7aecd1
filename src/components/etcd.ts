import { joinEndpoint } from '../cluster/addresses.js';
import { ETCD_PEER_PORT, ETCD_PKI } from '../cluster/layout.js';
import { etcdUrl } from '../observe/observe.js';
import { BIN, type Component } from './component.js';
import { artifactFor, type Machine } from './machine.js';
import { commandLine, daemon } from './systemd.js';

export const ETCD_UNIT = 'kubewright-etcd.service';
/** The member list that etcd needs for its first start. */
export const ETCD_BOOTSTRAP = `${ETCD_PKI}/bootstrap.env`;

export function peerUrl(address: string): string {
  return `https://${joinEndpoint(address, ETCD_PEER_PORT)}`;
}

/** A member of a dedicated etcd. */
export function etcdComponent(machine: Machine, version: string, member: boolean): Component {
  const artifact = artifactFor(machine, 'etcd', version);
  const [address] = machine.nodeAddresses;
  const tls = (side: string): Record<string, string> => ({
    [`${side}cert-file`]: `${ETCD_PKI}/member.crt`,
    [`${side}key-file`]: `${ETCD_PKI}/member.key`,
    [`${side}trusted-ca-file`]: `${ETCD_PKI}/ca.crt`,
    [`${side}client-cert-auth`]: 'true',
  });
  const flags = {
    name: machine.name,
    'data-dir': '/var/lib/etcd',
    'listen-client-urls': `${etcdUrl(address)},${etcdUrl('127.0.0.1')}`,
    'advertise-client-urls': etcdUrl(address),
    'listen-peer-urls': peerUrl(address),
    'initial-advertise-peer-urls': peerUrl(address),
    'listen-metrics-urls': 'http://127.0.0.1:2381',
    'snapshot-count': '10000',
    ...tls(''),
    ...tls('peer-'),
  };
  return {
    name: 'etcd',
    title: 'etcd',
    programs: [
      { artifact, file: 'etcd', directory: BIN, affects: ETCD_UNIT },
      { artifact, file: 'etcdctl', directory: BIN },
    ],
    files: [
      daemon(ETCD_UNIT, 'etcd', [], {
        EnvironmentFile: `-${ETCD_BOOTSTRAP}`,
        // A member that has lost its data must not start a cluster of its own.
        ExecCondition: `/usr/bin/test -f ${ETCD_BOOTSTRAP} -o -d /var/lib/etcd/member`,
        ExecStart: commandLine(`${BIN}/etcd`, flags),
        LimitNOFILE: 65536,
        OOMScoreAdjust: -999,
      }),
    ],
    units: [{ name: ETCD_UNIT, running: member }],
  };
}
