import { Option, type Command } from 'commander';
import type * as LabModule from '../../lab/index.js';
import type { Lab, LabOptions, Service } from '../../lab/index.js';

interface CommonOptions {
  dir: string;
  output?: 'text' | 'json';
}

interface UpOptions extends CommonOptions {
  controlPlanes?: number;
  workers?: number;
  etcd?: number;
  spare?: number;
  kubernetes?: string[];
  artifacts?: string;
  vm?: LabOptions['vm'];
  containerd?: LabOptions['containerd'];
}

const load = (): Promise<typeof LabModule> => import('../../lab/index.js');

const CONTROLS = [
  { name: 'stop', host: 'stopHost', service: ['stopService'], help: 'power a host off at once, keeping its disk' },
  { name: 'start', host: 'startHost', service: ['startService'], help: 'boot a stopped host' },
  { name: 'restart', host: 'restartHost', service: ['stopService', 'startService'], help: 'stop a host and boot it' },
  { name: 'cut', host: 'cutHost', service: undefined, help: 'drop all packets to and from a host' },
  { name: 'mend', host: 'mendHost', service: undefined, help: 'reconnect a host that was cut off' },
  { name: 'wipe', host: 'wipeHost', service: undefined, help: 'make a host a blank machine again' },
] as const;

export function registerLab(program: Command): void {
  const lab = program.command('lab').description('run throwaway hosts on this machine');

  subcommand(lab, 'up', 'start blank hosts and write a cluster file for them')
    .option('--control-planes <count>', 'control-plane hosts (default: 1)', toNumber)
    .option('--workers <count>', 'worker hosts (default: 2)', toNumber)
    .option('--etcd <count>', 'dedicated etcd hosts (default: 0)', toNumber)
    .option('--spare <count>', 'hosts left out of the cluster file (default: 0)', toNumber)
    .option('--kubernetes <versions>', 'versions to serve, comma-separated (default: 1.34.3)', (text) =>
      text.split(','),
    )
    .addOption(
      new Option('--containerd <series>', 'the containerd in the cluster file (default: 2)').choices(['2', '1.7']),
    )
    .addOption(
      new Option('--vm [mode]', 'virtual machines in place of containers; "emulated" never uses KVM')
        .choices(['auto', 'emulated'])
        .preset('auto'),
    )
    .option('--artifacts <folder>', 'also serve the programs in its files/ and the OCI archives in its images/')
    .action(async (_options: unknown, command: Command) => {
      const { dir, output, ...shape } = command.optsWithGlobals<UpOptions>();
      const onProgress = (message: string): void => console.error(message);
      const result = await (await load()).labUp({ ...shape, directory: dir, onProgress });
      print(output, result, [...statusLines(result), '', `Next: kubewright apply -f ${result.clusterFile}`]);
    });

  subcommand(lab, 'down', 'remove the lab and all that it made').action(async (_options: unknown, command: Command) => {
    const { dir, output } = command.optsWithGlobals<CommonOptions>();
    const removed = await (await load()).labDown(dir);
    print(output, { removed }, [removed ? `Removed the lab in ${dir}.` : `There is no lab in ${dir}.`]);
  });

  subcommand(lab, 'status', 'show the hosts and services').action(async (_options: unknown, command: Command) => {
    await printStatus(command.optsWithGlobals<CommonOptions>());
  });

  subcommand(lab, 'image', "put the operator's image in the lab's registry").action(
    async (_options: unknown, command: Command) => {
      const { dir, output } = command.optsWithGlobals<CommonOptions>();
      const image = await (await load()).addOperatorImage(dir, (message) => console.error(message));
      print(output, { image }, [image]);
    },
  );

  for (const control of CONTROLS) {
    subcommand(lab, control.name, control.help)
      .argument('<host...>', control.service ? 'a host, "mirror" or "registry"' : 'a host')
      .action(async (targets: string[], _options: unknown, command: Command) => {
        const options = command.optsWithGlobals<CommonOptions>();
        for (const target of targets) await act(control, options.dir, target);
        await printStatus(options);
      });
  }
}

async function act(control: (typeof CONTROLS)[number], directory: string, target: string): Promise<void> {
  const api = await load();
  if (!control.service || !isService(target)) return api[control.host](directory, target);
  for (const step of control.service) await api[step](directory, target);
}

function subcommand(lab: Command, name: string, description: string): Command {
  return lab
    .command(name)
    .description(description)
    .option('--dir <folder>', "the lab's folder", '.lab')
    .addOption(new Option('-o, --output <format>', 'output format').choices(['text', 'json']));
}

/** The lab refuses what is not a count, with the range that it accepts. */
function toNumber(text: string): number {
  return /^\d+$/.test(text) ? Number(text) : NaN;
}

function isService(name: string): name is Service {
  return name === 'mirror' || name === 'registry';
}

async function printStatus({ dir, output }: CommonOptions): Promise<void> {
  const lab = await (await load()).labStatus(dir);
  print(output, lab, statusLines(lab));
}

function statusLines(lab: Lab): string[] {
  const row = (name: string, state: string, address: string): string =>
    `${name.padEnd(10)}${state.padEnd(9)}${address}`;
  const service = (name: Service): string => row(name, lab[name].running ? 'running' : 'stopped', lab[name].url);
  return [
    ...lab.hosts.map((host) => row(host.name, host.state, host.address)),
    service('mirror'),
    service('registry'),
    '',
    `Log in: ssh -F ${lab.sshConfig} cp1`,
  ];
}

function print(output: CommonOptions['output'], data: object, lines: string[]): void {
  console.log(output === 'json' ? JSON.stringify(data) : lines.join('\n'));
}
