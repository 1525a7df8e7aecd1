// The lab's file mirror: `node mirror.js SETTINGS.json`. It serves a folder laid out as <upstream host>/<path>, and
// fetches what it lacks from the listed upstreams. It is plain JavaScript because it runs as a process of its own,
// whether the lab was started from the compiled package or from its sources.
import { randomUUID } from 'node:crypto';
import { appendFileSync, createReadStream, createWriteStream, existsSync, readFileSync, statSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { dirname, join, normalize } from 'node:path';
import { pipeline } from 'node:stream/promises';

const { address, port, folder, accessLog, upstreams } = JSON.parse(readFileSync(process.argv[2], 'utf8'));

async function pullThrough(path, file) {
  const [, host, ...rest] = path.split('/');
  const upstream = upstreams.find((url) => new URL(url).host === host);
  if (!upstream) return;
  const { EnvHttpProxyAgent, fetch } = await import('undici');
  const answer = await fetch(`${upstream}/${rest.join('/')}`, { dispatcher: new EnvHttpProxyAgent() });
  if (answer.status === 404) return;
  if (!answer.ok) throw new Error(`${upstream} answered ${answer.status}`);
  const draft = `${file}.${randomUUID()}`;
  await mkdir(dirname(file), { recursive: true });
  try {
    await pipeline(answer.body, createWriteStream(draft));
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}

async function serve(request, response) {
  if (request.method !== 'GET' && request.method !== 'HEAD') return begin(request, response, 405).end();
  // The path starts with a slash, so normalising it cannot lead out of the folder.
  const path = normalize(decodeURIComponent(new URL(request.url, 'http://mirror').pathname));
  const file = join(folder, path);
  if (!existsSync(file)) await pullThrough(path, file);
  const found = existsSync(file) ? statSync(file) : undefined;
  if (!found?.isFile()) return begin(request, response, 404).end();
  begin(request, response, 200, found.size);
  return request.method === 'HEAD' ? response.end() : pipeline(createReadStream(file), response);
}

// Logged before the answer, so a client that has its file also finds its line.
function begin(request, response, status, length = 0) {
  const fields = [new Date().toISOString(), request.socket.remoteAddress, request.method, request.url, status];
  appendFileSync(accessLog, `${fields.join(' ')}\n`);
  return response.writeHead(status, { 'content-length': length });
}

appendFileSync(accessLog, '');
createServer((request, response) => {
  serve(request, response).catch((error) => {
    console.error(request.url, error);
    if (response.headersSent) response.destroy();
    else begin(request, response, error instanceof URIError ? 400 : 502).end();
  });
}).listen(port, address);
