import type { Rig } from './rig.js';

/** What any running system changes by itself, and the cache of the tests' own kubectl. */
const VOLATILE =
  /^\/(var\/log\/(journal|lastlog|wtmp|btmp)|var\/lib\/(systemd|sudo)|var\/cache|root\/\.kube(\/cache| d)|tmp|var\/tmp|run\/(lab|motd\.dynamic|systemd|user|sshd|log|lock|utmp|mount|sudo|dbus|credentials))/;
/** What docs/hosts.md says a reset leaves: the OS packages with their traces, and the lock's folder. */
const DOCUMENTED =
  /haproxy|^\/(var\/(lib|log)\/(dpkg|apt)|etc\/(passwd|group|shadow|gshadow|ld\.so\.cache|subuid|subgid)|run\/(kubewright|xtables\.lock|adduser|netns$)|var\/log\/dpkg\.log)/;

const SECTIONS = {
  files: String.raw`find / /run /var/lib/containerd -xdev -mindepth 1 \( -type f -printf '%p %s %m %T@\n' -o -printf '%p %y %l\n' \)`,
  units:
    'systemctl list-units --all --plain --no-legend --state=active,failed,activating --type=service,slice,scope | cut -d " " -f 1 | grep -v session-',
  processes: 'ps -eo stat=,comm= | grep -v ^Z | cut -c6- | grep -vE "sshd|bash|ps|grep|cut|sort|systemd|sd-pam"',
  mounts: 'findmnt -rn -o TARGET | grep -vE "^/run/(user|netns$)"',
  interfaces: 'ls /sys/class/net',
  addresses: 'ip -o -4 address | cut -d " " -f 2-7',
  routes: 'ip route',
  tables: 'nft list tables | grep -vE " (filter|nat|mangle|raw)$"',
  sets: 'ipset list -n 2>/dev/null',
  rules: 'iptables-save 2>/dev/null | grep -E "^-A|^:.* - "; ip6tables-save 2>/dev/null | grep -E "^-A|^:.* - "; true',
  packaged: 'cat /var/lib/dpkg/info/*.list',
};

export async function hostState(rig: Rig, host: string) {
  const output = await rig.on(
    host,
    Object.values(SECTIONS)
      .map((script) => `{ ${script}; } | sort -u`)
      .join('; echo ===; '),
  );
  const parts = output.split(/^===$/m).map((part) => part.trim().split('\n'));
  const state = Object.fromEntries(Object.keys(SECTIONS).map((name, index) => [name, parts[index]!]));
  return { ...state, files: state.files!.filter((line) => !VOLATILE.test(line)) } as Record<
    keyof typeof SECTIONS,
    string[]
  >;
}

type State = Awaited<ReturnType<typeof hostState>>;

/** Lines that came or went. With `afterReset`, what a reset is documented to leave does not count. */
export function differences(before: State, after: State, afterReset = false) {
  const old = new Set(before.packaged);
  const installed = new Set(after.packaged.filter((path) => !old.has(path)).flatMap((path) => [path, `/usr${path}`]));
  const excused = (line: string) =>
    afterReset && (DOCUMENTED.test(line.split(' ')[0]!) || installed.has(line.split(' ')[0]!));
  const missingFrom = (lines: string[], others: string[]) => {
    const known = new Set(others);
    return lines.filter((line) => !known.has(line) && !excused(line));
  };
  const sections = Object.keys(SECTIONS).filter((name) => name !== 'packaged') as (keyof State)[];
  return sections.flatMap((name) => [
    ...missingFrom(before[name], after[name]).map((line) => `${name} - ${line}`),
    ...missingFrom(after[name], before[name]).map((line) => `${name} + ${line}`),
  ]);
}
