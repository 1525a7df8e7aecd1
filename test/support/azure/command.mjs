// The built `azure` commands, with a fixed token in place of Azure's sign-in, which would probe a metadata address.
import { Command } from 'commander';
import { registerAzure } from '../../../dist/cli/commands/azure.js';
import { reportError } from '../../../dist/cli/exit.js';

const token = { token: process.env.STAND_IN_TOKEN, expiresOnTimestamp: Date.now() + 3_600_000 };
const program = new Command();
registerAzure(program, async () => ({ credential: { getToken: async () => token } }));
await program.parseAsync().catch((error) => reportError(error, process.argv.includes('json') ? 'result' : 'text'));
