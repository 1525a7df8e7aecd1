import { Failure, type Problem } from '../base/errors.js';
import { lastLines } from '../base/shell.js';
import type { Output } from '../ssh/shell.js';

const SAME_COMMAND = 'then run the same command.';

const TRANSIENT =
  /etcdserver: (request timed out|leader changed|no leader|too many requests|unhealthy cluster)|context deadline exceeded|connection reset by peer|unexpected EOF|TLS handshake timeout|i\/o timeout|http2: client connection lost|[Tt]oo [Mm]any [Rr]equests|the server is currently unable|the server was unable to return|\b50[0234] (Internal|Bad|Service|Gateway)|(7443|6443)[^\n]*(connection refused|EOF)|the object has been modified|Transaction .* is destructive/;

const BUS_TROUBLE =
  /Connection (timed out|reset by peer|refused)|Transport endpoint is not connected|Failed to (activate service|connect to .*bus)|disconnected from message bus|Remote peer disconnected|D-Bus connection terminated|Did not receive a reply|DBus\.Error\.(NoReply|Time)/;

/** Lines that look like errors, or else the last ones, without their log prefixes. */
function tellingLines(text: string, count = 4): string[] {
  const lines = text
    .split('\n')
    .filter(
      (line) => !/^To see the stack trace|^(unit|pod)-failed |^Flag --\S+ has been deprecated|^\s+--?\w/.test(line),
    );
  const errors = lines.filter(
    (line) =>
      /^[EF]\d{4} |\berror\b|\bfailed\b|fatal|invalid|unknown|cannot|could not|^E: /i.test(line) &&
      !/^[IW]\d{4} |level=(info|warn)|\[WARNING/.test(line),
  );
  const plain = (errors.length > 0 ? errors : lines).map((line) =>
    line.replace(/^[A-Z]\d{4} [\d:.]+\s+\d+ \S+\] |^time="[^"]*" /, ''),
  );
  return lastLines(plain.join('\n'), count);
}

function causeIn(evidence: string[]): string {
  const last = evidence.at(-1) ?? 'it wrote nothing to its log';
  return (/\berr="((?:[^"\\]|\\.)*)"/.exec(last)?.[1] ?? last).replace(/^(Error|error|ctr): /, '').replace(/\.$/, '');
}

function crashed(host: string, kind: string, subject: string, log: string): Problem {
  const name = subject.replace(/^kubewright-|\.service$/g, '');
  const evidence = tellingLines(log);
  const code =
    kind === 'pod' ? 'control-plane-unhealthy' : name === 'kubelet' ? 'kubelet-unhealthy' : 'service-unhealthy';
  if (/running with swap on|Swap is on/.test(log)) {
    return {
      code,
      evidence,
      message: 'Swap is on, and the kubelet refuses to run with it.',
      next: `Turn swap off on ${host}, or set os.swap to keep, ${SAME_COMMAND}`,
    };
  }
  const where = kind === 'pod' ? `/var/log/pods/kube-system_${subject}-*` : `journalctl -u ${subject}`;
  return {
    code,
    evidence,
    message: `${name} does not start: ${causeIn(evidence)}.`,
    next: `Mend the cause (the full log is in ${where} on ${host}), ${SAME_COMMAND}`,
  };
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
      message: 'A disk is full.',
      evidence: [line],
      next: `Free space on ${host}, ${SAME_COMMAND}`,
    }),
  },
  {
    // The script has not run, or has stopped at a request that may be repeated.
    pattern: /^(?:job-not-started|systemd-silent)$/m,
    describe: (_match, rest, host) => ({
      code: 'systemd-unavailable',
      message: `systemd did not take a request: ${causeIn(lastLines(rest, 1))}.`,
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
      next: `Mend the package sources of ${host} or install them by hand, ${SAME_COMMAND}`,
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
      next: `Mend the cause or add ${check} to preflight.waive, ${SAME_COMMAND}`,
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
  const evidence = tellingLines(stderr.trim() === '' ? stdout : stderr);
  const message = evidence.length > 0 ? `${causeIn(evidence)}.` : `A command ended with status ${status}.`;
  return new Failure(
    { code: 'command-failed', host, message, evidence, next: `Mend the cause, ${SAME_COMMAND}` },
    { transient: TRANSIENT.test(stderr) },
  );
}
