import { isMapping } from '../../base/merge.js';
import { nearest } from '../../base/suggest.js';
import { minorOf } from '../versions.js';
import type { Finding } from './finding.js';

interface Kind {
  expected: string;
  fits: (value: unknown) => boolean;
}

const oneOf = (...choices: string[]): Kind => ({
  expected: `one of ${choices.join(', ')}`,
  fits: (value) => choices.some((choice) => choice === value),
});
const all = (kind: Kind, names: string): [string, Kind][] => names.split(/\s+/).map((name) => [name, kind]);

/** The fields of FelixConfiguration in Calico 3.30 to 3.32, less those that `RESERVED` covers. */
const OPTIONS = new Map([
  ...all(
    { expected: 'true or false', fits: (value) => typeof value === 'boolean' },
    `allowIPIPPacketsFromWorkloads allowVXLANPacketsFromWorkloads debugDisableLogDropping disableConntrackInvalidCheck
    endpointReportingEnabled flowLogsCollectorDebugTrace genericXDPEnabled prometheusGoMetricsEnabled
    prometheusMetricsEnabled prometheusProcessMetricsEnabled prometheusWireGuardMetricsEnabled removeExternalRoutes
    requireMTUFile routeSyncDisabled sidecarAccelerationEnabled usageReportingEnabled wireguardEnabled
    wireguardEnabledV6 wireguardHostEncryptionEnabled wireguardThreadingEnabled xdpEnabled`,
  ),
  ...all(
    { expected: 'a whole number', fits: Number.isInteger },
    `debugPort deviceRouteProtocol goGCThreshold goMaxProcs goMemoryLimitMB healthPort iptablesMarkMask
    ipv4ElevatedRoutePriority ipv4NormalRoutePriority ipv6ElevatedRoutePriority ipv6NormalRoutePriority istioDSCPMark
    logActionRateLimitBurst maxIpsetSize nftablesMarkMask prometheusMetricsPort vxlanMTUV6 vxlanPort vxlanVNI
    wireguardListeningPort wireguardListeningPortV6 wireguardMTUV6 wireguardRoutingRulePriority`,
  ),
  ...all(
    { expected: 'text', fits: (value) => typeof value === 'string' },
    `cgroupV2Path debugHost debugMemoryProfilePath deviceRouteSourceAddress deviceRouteSourceAddressIPv6
    endpointStatusPathPrefix flowLogsGoldmaneServer healthHost interfaceExclude interfacePrefix iptablesLockFilePath
    iptablesNATOutgoingInterfaceFilter logActionRateLimit logDebugFilenameRegex logFilePath logPrefix mtuIfacePattern
    natOutgoingAddress policySyncPathPrefix prometheusMetricsCAFile prometheusMetricsCertFile prometheusMetricsClientAuth
    prometheusMetricsHost prometheusMetricsKeyFile wireguardInterfaceName wireguardInterfaceNameV6`,
  ),
  ...all(
    {
      expected: 'a list such as ChecksumOffloadBroken=true,SNATFullyRandom=false',
      fits: (value) => typeof value === 'string' && /^([\w-]+=[^=,]*(,|$))*$/.test(value),
    },
    'featureDetectOverride featureGates',
  ),
  ...all(
    {
      expected: 'a duration, such as 90s',
      fits: (value) => typeof value === 'string' && /^(\d+(\.\d+)?(ms|s|m|h))+$/.test(value),
    },
    `endpointReportingDelay flowLogsFlushInterval interfaceRefreshInterval ipsetsRefreshInterval
    iptablesLockProbeInterval iptablesLockTimeout iptablesPostWriteCheckInterval iptablesRefreshInterval
    liveMigrationRouteConvergenceTime netlinkTimeout nftablesRefreshInterval reportingInterval reportingTTL
    routeRefreshInterval usageReportingInitialDelay usageReportingInterval wireguardKeepAlive xdpRefreshInterval`,
  ),
  ...all(
    { expected: 'a list', fits: Array.isArray },
    `externalNodesList failsafeInboundHostPorts failsafeOutboundHostPorts healthTimeoutOverrides kubeNodePortRanges
    routeTableRanges`,
  ),
  ...all({ expected: 'a mapping', fits: isMapping }, 'routeTableRange'),
  ...all({ expected: 'a port or MIN:MAX', fits: (value) => /^\d+(:\d+)?$/.test(String(value)) }, 'natPortRange'),
  ...all(oneOf('Enabled', 'Disabled'), 'floatingIPs flowLogsLocalReporter ipForwarding istioAmbientMode'),
  ...all(
    oneOf('Accept', 'Return'),
    'iptablesFilterAllowAction iptablesMangleAllowAction nftablesFilterAllowAction nftablesMangleAllowAction',
  ),
  ...all(oneOf('Drop', 'Reject'), 'iptablesFilterDenyAction nftablesFilterDenyAction'),
  ...all(
    oneOf('Trace', 'Debug', 'Info', 'Warning', 'Error', 'Fatal'),
    'logSeverityFile logSeverityScreen logSeveritySys',
  ),
  ...all(oneOf('DoNothing', 'Enable', 'Disable'), 'awsSrcDstCheck'),
  ...all(oneOf('Insert', 'Append'), 'chainInsertMode'),
  ...all(oneOf('Accept', 'Drop', 'Return'), 'defaultEndpointToHostAction'),
  ...all(oneOf('None', 'Continuous'), 'flowLogsPolicyEvaluationMode'),
  ...all(oneOf('Auto', 'Legacy', 'NFT'), 'iptablesBackend'),
  ...all(oneOf('IPPoolsOnly', 'IPPoolsAndHostIPs'), 'natOutgoingExclusions'),
  ...all(oneOf('Auto', 'Enabled', 'Disabled'), 'nftablesMode'),
  ...all(oneOf('CalicoIPAM', 'WorkloadIPs'), 'routeSource'),
  ...all(oneOf('Drop', 'Reject', 'Disabled'), 'serviceLoopPrevention'),
  ...all(oneOf('Disabled', 'Any'), 'workloadSourceSpoofing'),
]);

/** The minor versions of Calico that have an option, where not all do. */
const LIFETIMES: { names: RegExp; from?: number; to?: number }[] = [
  { names: /^(natOutgoingExclusions|requireMTUFile)$/, from: 31 },
  { names: /^(ipv[46]\w+RoutePriority$|istio|liveMigration|prometheusMetrics(\w+File|ClientAuth)$)/, from: 32 },
  { names: /^iptablesLock(FilePath|Timeout)$/, to: 31 },
];
const NEWEST_KNOWN = 32;

/** Options that another setting decides, and that Felix would ignore or break the network with. */
const RESERVED: [RegExp, string][] = [
  [/^(ipip|vxlan|wireguard)MTU$/, 'Set network.calico.mtu.'],
  [/^((ipip|vxlan)Enabled|programClusterRoutes)$/, 'Set network.calico.encapsulation.'],
  [/^ipv6Support$/, 'Give network.pods an IPv6 range.'],
  [/^healthEnabled$/, "Remove it: the pods' probes need Felix's health port."],
  [/^bpf/, "Remove it: Calico's eBPF data plane is not set up."],
];

function faultOf(name: string, value: unknown, minor: number): Pick<Finding, 'message' | 'next'> | undefined {
  const [, instead] = RESERVED.find(([names]) => names.test(name)) ?? [];
  if (instead !== undefined) return { message: `The Felix option ${name} cannot be set here.`, next: instead };
  const kind = OPTIONS.get(name);
  // The API server checks the options of a Calico that is newer than this table.
  if (!kind && minor > NEWEST_KNOWN) return undefined;
  if (!kind) {
    const meant = nearest(name, OPTIONS.keys());
    const next = meant ? `Did you mean ${meant}?` : "Use a field of FelixConfiguration's spec.";
    return { message: `Kubewright knows no Felix option ${name}.`, next };
  }
  const { from = minor, to = minor } = LIFETIMES.find(({ names }) => names.test(name)) ?? {};
  if (minor < from || minor > to) {
    const next = minor < from ? `Remove it, or use Calico 3.${from} or later.` : 'Remove it.';
    return { message: `Calico 3.${minor} has no Felix option ${name}.`, next };
  }
  if (kind.fits(value)) return undefined;
  return { message: `The Felix option ${name} must be ${kind.expected}.`, next: 'Correct the value.' };
}

/** The API server would refuse these too, but only after the hosts have been changed. */
export function checkFelix(options: Record<string, unknown>, calicoVersion: string): Finding[] {
  return Object.entries(options).flatMap(([name, value]) => {
    const fault = faultOf(name, value, minorOf(calicoVersion));
    return fault ? { code: 'calico-settings', ...fault, path: ['network', 'calico', 'felix', name] } : [];
  });
}
