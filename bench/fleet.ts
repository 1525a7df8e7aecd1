/** A cluster file of three control planes and many workers. Their addresses count up from `network`.1.1. */
export function fleetFile(count: number, network: string, ssh?: object): string {
  const hosts = Array.from({ length: count }, (_, index) => ({
    name: index < 3 ? `cp${index + 1}` : `w${index - 2}`,
    address: `${network}.${1 + Math.floor(index / 250)}.${1 + (index % 250)}`,
    roles: [index < 3 ? 'control-plane' : 'worker'],
  }));
  return JSON.stringify({
    apiVersion: 'kubewright/v1',
    kind: 'Cluster',
    name: 'fleet',
    kubernetes: { version: '1.34.3' },
    network: { plugin: 'bridge', pods: '10.0.0.0/10' },
    ssh,
    hosts,
  });
}
