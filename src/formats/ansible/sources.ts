import { basename, join } from 'node:path';
import { problemOf } from '../../base/errors.js';
import type { Ignored } from '../assemble.js';
import { formatOf, holdsOnlyVariables } from '../detect.js';
import { readSource, refusal, statOf, type Source } from '../source.js';
import { readIni } from './ini.js';
import { Inventory } from './inventory.js';
import { entriesIn } from './var-files.js';
import { isEncrypted, type Vault } from './vault.js';
import { readYamlInventory } from './yaml-inventory.js';

const NEVER = /\.(orig|bak|backup|old|retry|swp|py[co]?|sh|md|txt|rst|creds|gpg|log|tar|t?gz|zip|png|pem|crt|key)$/i;
/** Ansible skips these in a folder, and many a folder keeps the sample's inventory.ini beside the real hosts.yaml. */
const LAST_RESORT = /\.(ini|cfg|example|sample)$/i;
/** What Ansible and the three tools keep beside an inventory. */
const USUAL_FOLDER = /^(group_vars|host_vars|vars_plugins|credentials|artifacts|patches|ssl|yml|backup)$/;

/** The inventory files in a folder: those to read, and what might have held hosts but is not read. */
export async function inventoriesIn(folder: string): Promise<{ sources: Source[]; skipped: Ignored[] }> {
  const found: Source[] = [];
  const skipped: Ignored[] = [];
  for (const name of await entriesIn(folder)) {
    const file = join(folder, name);
    if (NEVER.test(name) || USUAL_FOLDER.test(name) || name === 'ansible.cfg') continue;
    const stats = statOf(file);
    if (stats.isDirectory()) {
      skipped.push({ name: `${name}/`, reason: 'Subfolders are not read; move any inventory files in it up a level.' });
    }
    if (!stats.isFile()) continue;
    const named = /hosts|inventory/i.test(name);
    // What is neither named nor typed like an inventory may be anything, even a binary.
    if (!named && !/\.(ini|cfg|ya?ml|json)$|^[^.]+$/i.test(name)) continue;
    const source = await readSource(file).catch((error: unknown) => {
      if (!named && ['file-not-text', 'input-too-large'].includes(problemOf(error).code)) return undefined;
      throw error;
    });
    if (!source) continue;
    if (isEncrypted(source.text) ? named : formatOf(source.text) !== 'native') found.push(source);
    else if (named) skipped.push({ name, reason: 'It is named like an inventory, but holds no groups.' });
  }
  const preferred = found.filter(({ file }) => !LAST_RESORT.test(file));
  const sources = preferred.some(({ text }) => !holdsOnlyVariables(text)) ? preferred : found;
  const reason = 'As in Ansible, it is passed over for the other inventory in the folder.';
  const passedOver = found.filter((source) => !sources.includes(source));
  return { sources, skipped: [...passedOver.map(({ file }) => ({ name: basename(file), reason })), ...skipped] };
}

/** Reads inventory files into one inventory, without their group_vars and host_vars. */
export async function readInventory(sources: Source[], vault: Vault): Promise<Inventory> {
  const inventory = new Inventory({ file: sources[0]?.file ?? '', line: 1 });
  for (const each of sources) {
    const source = await vault.open(each);
    if (source.text.startsWith('#!')) {
      const next = 'Save its hosts with `ansible-inventory --list --yaml`, and give that file.';
      const message = 'This is a script, and Kubewright runs no dynamic inventories.';
      throw refusal({ code: 'unknown-format', message, file: source.file, line: 1, next });
    }
    (formatOf(source.text) === 'ini' ? readIni : readYamlInventory)(source, inventory);
  }
  return inventory;
}
