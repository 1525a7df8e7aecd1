import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { causesOf } from '../../../src/diagnosis/causes.js';
import { byCulprit, droppingRules, iptablesBlock, nftBlock, nftChains } from '../../../src/diagnosis/firewall.js';
import { conflictingRoutes, stoppingRules } from '../../../src/diagnosis/routes.js';

const KUBELET = {
  chain: 'INPUT',
  what: 'the kubelet',
  source: '198.18.0.2',
  destination: '198.18.2.2',
  port: 10250,
  interfaces: ['eth0'],
};
const PODS = {
  chain: 'FORWARD',
  what: 'pods',
  source: '10.244.0.0/16',
  destination: '10.244.0.0/16',
  interfaces: ['eth0'],
};
const BASELINE = [
  '-A INPUT -i lo -j ACCEPT',
  '-A INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT',
  '-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT',
];

describe('iptables', () => {
  it.each([
    [['-P INPUT DROP', ...BASELINE], KUBELET, 'policy-drops'],
    [[...BASELINE, '-A INPUT -j REJECT --reject-with icmp-host-prohibited'], KUBELET, 'port-closed'],
    [
      ['-N site', '-A INPUT -j site', '-A site -p tcp -m multiport --dports 80,10000:11000 -j DROP'],
      KUBELET,
      'port-closed',
    ],
    [['-A INPUT ! -s 192.0.2.0/24 -j DROP'], KUBELET, 'port-closed'],
    [['-A FORWARD -d 10.0.0.0/8 -j DROP'], PODS, 'rule-drops'],
    [['-P INPUT DROP', '-A INPUT -s 198.18.0.0/16 -j ACCEPT'], KUBELET, undefined],
    [['-P INPUT DROP', '-A INPUT -m set --match-set nodes src -j ACCEPT'], KUBELET, undefined],
    [['-A INPUT -m conntrack --ctstate INVALID -j DROP', '-A INPUT -s 192.0.2.7/32 -j DROP'], KUBELET, undefined],
    [['-A INPUT -m comment --comment "-j DROP" -j LOG'], KUBELET, undefined],
    [['-P FORWARD DROP', '-A FORWARD -s 10.244.3.7/32 -j DROP'], PODS, undefined],
  ])('%j', (rules, packet, kind) => {
    expect(iptablesBlock(rules, packet)?.kind).toBe(kind);
  });

  it("advises opening the cluster's ports to its own network, and deleting no rule that guards others", () => {
    const packet = { ...KUBELET, opening: { range: '198.18.0.0/24', ports: [10250, 2379] } };
    for (const rules of [['-P INPUT DROP'], ['-A INPUT -j REJECT']]) {
      const [{ next }] = causesOf([iptablesBlock(rules, packet)]);
      expect(next).toContain('`iptables -I INPUT -s 198.18.0.0/24 -p tcp -m multiport --dports 10250,2379 -j ACCEPT`');
    }
  });

  it('blames nothing that comes after a rule which lets the packet in', () => {
    const rule = fc.constantFrom(
      '-A INPUT -j DROP',
      '-A INPUT -p tcp -j REJECT',
      '-A INPUT -j site',
      '-N site',
      '-A site -j DROP',
      '-A site -j site',
      '-P INPUT DROP',
    );
    const property = fc.property(fc.array(rule, { maxLength: 5 }), (rules) => {
      expect(iptablesBlock(['-A INPUT -p tcp -m tcp --dport 10250 -j ACCEPT', ...rules], KUBELET)).toBeUndefined();
    });
    fc.assert(property, { seed: 1 });
  });

  it('names the rules whose counters rise, but not those that drop for good reasons', () => {
    const saved = (count) =>
      [
        '*raw',
        `[${count}:0] -A PREROUTING -d 10.244.0.0/16 -j DROP`,
        '*filter',
        '[4:0] -A FORWARD -p udp -j DROP',
        `[${count}:0] -A KUBE-FORWARD -j DROP`,
        `[${count}:0] -A INPUT -j DROP`,
        `[${count}:0] -A FORWARD -s 192.0.2.0/24 -j DROP`,
        `[${count}:0] -A FORWARD -m set --match-set blocklist src -j DROP`,
      ].join('\n');
    expect(droppingRules(saved(1), saved(5), false, ['10.244.0.0/16']).map(({ details }) => details.slice(1))).toEqual([
      ['raw', 'PREROUTING', '-d 10.244.0.0/16 -j DROP', 'iptables'],
    ]);
  });

  it('may be a policy in the other kind of iptables', () => {
    const saved = (count) =>
      `@iptables\n*filter\n@iptables-legacy\n*filter\n:INPUT DROP [${count}:0]\n:FORWARD DROP [${count}:0]`;
    expect(droppingRules(saved(1), saved(5), true, ['10.244.0.0/16'])).toMatchObject([
      { kind: 'chain-drops', details: ["the check's packets", 'filter', 'FORWARD', 'iptables-legacy'] },
    ]);
    const blocked = (...rules) => iptablesBlock(['-P FORWARD DROP', ...rules], PODS, 'iptables-legacy')?.kind;
    expect([blocked(), blocked('-A FORWARD -j KUBE-FORWARD'), blocked('-A FORWARD -j ACCEPT')]).toEqual([
      'chain-drops',
      undefined,
      undefined,
    ]);
  });
});

it.each([
  ['drop', ['iif "lo" accept', 'ct state established,related accept', 'tcp dport 22 accept'], true],
  ['accept', ['tcp dport 10250 counter packets 0 bytes 0 drop'], true],
  ['drop', ['ip saddr @nodes accept'], false],
  ['accept', ['tcp dport 23 drop'], false],
])('an nftables chain with the policy %s and %j', (policy, rules, blocks) => {
  const body = [`type filter hook input priority filter; policy ${policy};`, ...rules]
    .map((line) => `\t\t${line}\n`)
    .join('');
  expect(nftBlock(nftChains(`table inet site {\n\tchain in {\n${body}\t}\n}\n`), KUBELET) !== undefined).toBe(blocks);
});

describe("a node's calls to itself", () => {
  const LOCAL = { ...KUBELET, source: '127.0.0.1', destination: '127.0.0.1', port: 10248, interfaces: ['lo'] };
  const RANGE = '-A INPUT -p tcp -m tcp --dport 10000:11000 -j REJECT';

  it("are not taken for a peer's calls to an address on lo", () => {
    const found = iptablesBlock(['-P INPUT DROP', '-A INPUT -i lo -j ACCEPT'], { ...KUBELET, interfaces: ['lo'] });
    expect(found?.details.at(-1)).toContain('-s 198.18.0.2');
  });

  it('pass where loopback is accepted first', () => {
    expect(iptablesBlock(['-P INPUT DROP', '-A INPUT -i lo -j ACCEPT', RANGE], LOCAL)).toBeUndefined();
    const chain = { table: 'inet site', name: 'in', hook: 'input', dropsRest: true, rules: ['iif "lo" accept'] };
    expect(nftBlock([chain], LOCAL)).toBeUndefined();
    expect(nftBlock([{ ...chain, rules: [] }], LOCAL)?.details[3]).toBe('nft insert rule inet site in iif lo accept');
  });

  it.each([RANGE, '-P INPUT DROP'])("are opened by the same command as the kubelet's port: %s", (rule) => {
    const found = byCulprit([KUBELET, LOCAL, LOCAL].map((packet) => iptablesBlock([rule], packet)));
    expect(found.map(({ details }) => details.at(-1))).toEqual([
      'iptables -I INPUT -s 198.18.0.2 -p tcp -m multiport --dports 10250 -j ACCEPT && iptables -I INPUT -i lo -j ACCEPT',
    ]);
  });
});

it('advises nftables rules whose words stay words in a shell', () => {
  const chains = [{ table: 'inet a;b', name: 'in', hook: 'input', dropsRest: true, rules: [] }];
  expect(nftBlock(chains, KUBELET)?.details[3]).toBe(
    "nft insert rule inet 'a;b' in ip saddr 198.18.0.2 tcp dport '{' 10250 '}' accept",
  );
});

it('only routes and routing rules inside the pod range conflict with it', () => {
  const pods = ['10.244.0.0/16'];
  const routes = [
    '10.0.0.0/8 via 198.18.0.1 dev eth0',
    'blackhole 10.244.1.0/25',
    '10.244.9.0/24 via 198.18.0.9 dev eth0 onlink',
  ];
  expect(conflictingRoutes(routes, pods).map(({ details }) => details[0])).toEqual([
    'blackhole 10.244.1.0/25',
    '10.244.9.0/24 via 198.18.0.9 dev eth0',
  ]);
  const rules = [
    '0:\tfrom all lookup local',
    '50:\tfrom all to 10.244.0.0/16 prohibit',
    '60:\tfrom all to 192.0.2.0/24 prohibit',
  ];
  expect(stoppingRules(rules, pods).map(({ details }) => details[0])).toEqual(['50']);
});
