// Builds the package when npm installs or packs it.
//
// For `npm install --global git+URL`, npm prepares its temporary clone with another `npm install`, which inherits
// --global. That one installs no build tools, and replaces the folder that the package is going to with a link to the
// clone, which is then deleted. This script makes up for both. The one entry in bundleDependencies makes npm finish
// with this package before it unpacks the dependencies into that folder.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';

const { npm_config_global_prefix: prefix, npm_execpath: npmPath, npm_package_name: name } = process.env;

function npm(...args) {
  execFileSync(process.execPath, [npmPath, ...args, '--global=false', '--location=project'], { stdio: 'inherit' });
}

if (!existsSync('node_modules/typescript')) npm('ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
npm('run', 'build');

const clone = realpathSync('.');
const installed = join(prefix, 'lib/node_modules', name);
const isLinked = existsSync(installed) && lstatSync(installed).isSymbolicLink() && realpathSync(installed) === clone;
if (isLinked && basename(clone).startsWith('git-clone')) {
  rmSync(installed);
  mkdirSync(installed);
}
