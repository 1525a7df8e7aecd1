// The process of one of the lab's mirrors: `node mirror.js SETTINGS.json`.
import { readFileSync } from 'node:fs';
import { serveMirror } from '../../dist/lab/mirror/server.js';

await serveMirror(JSON.parse(readFileSync(process.argv[2], 'utf8')), console.error);
