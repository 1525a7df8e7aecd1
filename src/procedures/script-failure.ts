import { Failure, type Problem } from '../base/errors.js';
import { lastLines } from '../base/shell.js';
import { causeIn, crashProblem, evidenceIn, exitReasonIn, UNKNOWN } from '../diagnosis/causes.js';
import type { Output } from '../ssh/shell.js';

const SAME_COMMAND = 'then run the same command.';

const TRANSIENT =
  /etcdserver: (request timed out|leader changed|no leader|too many requests|unhealthy cluster)|context deadline exceeded|connection reset by peer|unexpected EOF|TLS handshake timeout|i\/o timeout|http2: client connection lost|[Tt]oo [Mm]any [Rr]equests|the server is currently unable|the server was unable to return|\b50[0234] (Internal|Bad|Service|Gateway)|(7443|6443)[^\n]*(connection refused|EOF)|the object has been modified|Transaction .* is destructive/;

const BUS_TROUBLE =
  /Connection (timed out|reset by peer|refused)|Transport endpoint is not connected|Failed to (activate service|connect to .*bus)|disconnected from message bus|Remote peer disconnected|D-Bus connection terminated|Did not receive a reply|DBus\.Error\.(NoReply|Time)/;

const tellingLines = (text: string): string[] => evidenceIn(text.replace(/^(unit|pod)-failed .*\n/gm, ''));

function crashed(host: string, kind: string, subject: string, log: string): Problem {
  const name = subject.replace(/^kubewright-|\.service$/g, '');
  const code =
    kind === 'pod' ? 'control-plane-unhealthy' : name === 'kubelet' ? 'kubelet-unhealthy' : 'service-unhealthy';
  const where = kind === 'pod' ? `/var/log/pods/kube-system_${subject}-*` : `journalctl -u ${subject}`;
  const next = `Fix the cause (the full log is in ${where} on ${host}), ${SAME_COMMAND}`;
  return crashProblem({ code, host, next }, `${name} does not start`, log.replace(/^(unit|pod)-failed .*\n/gm, ''));
}

interface Known {
  pattern: RegExp;
  describe: (match: string[], rest: string, host: string) => Problem;
  transient?: (text: string) => boolean;
}

const KNOWN: Known[] = [
  {
    pattern: /^.*No space left on device.*$/im,
    describe: ([line = ''], _rest, host) => ({
      code: 'disk-full',
      message: causeIn(line)?.message ?? 'A disk is full.',
      evidence: [line],
      next: `Free space on ${host}, ${SAME_COMMAND}`,
    }),
  },
  {
    // The script has not run, or has stopped at a request that may be repeated.
    pattern: /^(?:job-not-started|systemd-silent)$/m,
    describe: (_match, rest, host) => ({
      code: 'systemd-unavailable',
      message: `systemd did not take a request: ${lastLines(rest, 1).join('').replace(/\.$/, '')}.`,
      evidence: lastLines(rest, 3),
      next: `Look at the load and at systemctl status on ${host}, ${SAME_COMMAND}`,
    }),
    transient: (text) => /^systemd-silent$/m.test(text) || BUS_TROUBLE.test(text) || TRANSIENT.test(text),
  },
  {
    pattern: /^(unit|pod)-failed (\S+)$/m,
    describe: ([, kind = '', subject = ''], rest, host) => crashed(host, kind, subject, rest),
    // firewall-cmd also asks over D-Bus.
    transient: (text) => /^unit-failed kubewright-os/m.test(text) && BUS_TROUBLE.test(text),
  },
  {
    pattern: /^still-mounted (\S+)$/m,
    describe: ([, directory = ''], rest, host) => ({
      code: 'mount-busy',
      message: `Something is still mounted inside ${directory}, so nothing there was deleted.`,
      evidence: lastLines(rest),
      next: `Stop what uses it and unmount it on ${host}, ${SAME_COMMAND}`,
    }),
  },
  {
    pattern: /^reset-incomplete$/m,
    describe: (_match, rest) => ({
      code: 'reset-incomplete',
      message: 'Some of the cluster is still on the host.',
      evidence: lastLines(rest),
      next: `Restart the host, ${SAME_COMMAND}`,
    }),
  },
  {
    pattern: /^.*(Could not get lock|already locked by|Failed to obtain the transaction lock).*$/m,
    describe: ([line = '']) => ({
      code: 'package-lock',
      message: `Another program holds the package lock: ${line.replace(/^E: /, '')}`,
      next: `Let it finish, ${SAME_COMMAND}`,
    }),
    transient: () => true,
  },
  {
    pattern: /^packages-failed (.*)$/m,
    describe: ([, names = ''], rest, host) => ({
      code: 'package-failed',
      message: `The packages ${names} cannot be installed.`,
      evidence: tellingLines(rest),
      next: `Fix the package sources of ${host} or install them by hand, ${SAME_COMMAND}`,
    }),
  },
  {
    pattern: /^pull-failed (\S+)$/m,
    describe: ([, image = ''], rest) => ({
      code: 'image-pull-failed',
      // kubeadm pulls several images, and says which of them failed.
      message: `The image ${/failed to pull image "?([^\s"]+[^\s":])/.exec(rest)?.[1] ?? image} cannot be pulled${/not found|NotFound/i.test(rest) ? ': the registry does not have it' : ''}.`,
      evidence: lastLines(rest.replace(/^time="[^"]*" /gm, ''), 3),
      next:
        rest.includes('/coredns/coredns:') && /not found|NotFound/i.test(rest)
          ? `If the mirror has REPO/coredns, set network.dns.imageRepository to REPO; or check versions.coredns, ${SAME_COMMAND}`
          : `Check versions, kubernetes.imageRepository and artifacts.registries, ${SAME_COMMAND}`,
    }),
    transient: (text) => TRANSIENT.test(text) && !/not found|NotFound|dial tcp/i.test(text),
  },
  {
    pattern: /\[ERROR ([^\]]+)\]: (.*)/,
    describe: ([, check = '', reason = ''], rest) => ({
      code: 'kubeadm-preflight',
      message: `kubeadm's check ${check} failed: ${reason}`,
      evidence: lastLines(
        rest
          .split('\n')
          .filter((line) => line.includes('[ERROR'))
          .join('\n'),
      ),
      next: `Fix the cause or add ${check} to preflight.waive, ${SAME_COMMAND}`,
    }),
  },
];

/** Names the cause of a script's failure from what it printed. */
export function scriptFailure(host: string, { status, stdout, stderr }: Output): Failure {
  for (const { pattern, describe, transient } of KNOWN) {
    const match = pattern.exec(stderr);
    if (!match) continue;
    const problem = describe([...match], stderr.slice(match.index + match[0].length), host);
    return new Failure({ host, ...problem }, { transient: transient?.(stderr) });
  }
  const text = stderr.trim() === '' ? stdout : stderr;
  const evidence = tellingLines(text);
  // A script stops at its first error, so what it said last is why.
  const reason = exitReasonIn(text) ?? (stderr.trim() === '' ? undefined : evidence.at(-1)?.replace(/\.$/, ''));
  const message = reason === undefined ? `A command ended with status ${status}. ${UNKNOWN}` : `${reason}.`;
  const { next = `Fix the cause, ${SAME_COMMAND}`, ...cause } = causeIn(reason ?? '', host) ?? {};
  return new Failure(
    { code: 'command-failed', host, message, evidence, ...cause, next },
    { transient: TRANSIENT.test(stderr) },
  );
}
