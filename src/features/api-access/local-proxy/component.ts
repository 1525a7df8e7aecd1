import { joinEndpoint } from '../../../cluster/addresses.js';
import { API_PORT, CONFIG, PROXY_PORT } from '../../../cluster/layout.js';
import { file, type Component } from '../../../components/component.js';
import { OS_UNIT } from '../../../components/os.js';
import { daemon } from '../../../components/systemd.js';
import type { NodeEndpoint } from '../../../observe/access.js';

export const API_PROXY = 'api-proxy';
export const API_PROXY_UNIT = 'kubewright-api-proxy.service';
const CONFIG_FILE = `${CONFIG}/haproxy.cfg`;

/** Keeps to what HAProxy 1.8 knows. */
function configuration(servers: NodeEndpoint[]): string {
  const sorted = servers.toSorted((left, right) => (left.name < right.name ? -1 : 1));
  return `global
  maxconn 2000
  nbthread 1
  user nobody

defaults
  mode tcp
  option srvtcpka
  option redispatch 1
  retries 3
  timeout connect 1s
  timeout check 3s
  # Watches and exec sessions may be silent for long.
  timeout client 24h
  timeout server 24h

listen api
  bind 127.0.0.1:${PROXY_PORT}
  balance leastconn
  option httpchk GET /readyz
  # 401 is how a server without anonymous access says that it is up.
  http-check expect rstatus ^(200|401)$
  default-server check check-ssl verify none inter 2s fastinter 300ms downinter 500ms fall 2 rise 1 tcp-ut 10s
${sorted.map(({ name, address }) => `  server ${name} ${joinEndpoint(address, API_PORT)}\n`).join('')}`;
}

/** The node's own way to whichever API server is healthy. */
export function apiProxyComponent(servers: NodeEndpoint[]): Component {
  return {
    name: API_PROXY,
    title: 'the API proxy',
    programs: [],
    files: [
      file(CONFIG_FILE, configuration(servers), API_PROXY_UNIT),
      daemon(API_PROXY_UNIT, 'Local proxy for the Kubernetes API', [OS_UNIT], {
        Type: 'notify',
        ExecStart: `/usr/sbin/haproxy -Ws -f ${CONFIG_FILE}`,
        ExecReload: [`/usr/sbin/haproxy -c -q -f ${CONFIG_FILE}`, '/bin/bash -c "kill -USR2 $MAINPID"'],
        KillMode: 'mixed',
        SuccessExitStatus: 143,
        LimitNOFILE: 8192,
      }),
    ],
    units: [{ name: API_PROXY_UNIT, running: true, reloads: true }],
  };
}
