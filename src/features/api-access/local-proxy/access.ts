import { PROXY_PORT } from '../../../cluster/layout.js';
import type { ApiAccess } from '../api-access.js';
import { API_PROXY, API_PROXY_UNIT, apiProxyComponent } from './component.js';

export const localProxy: ApiAccess = {
  needs: {
    packages: { haproxy: 'haproxy' },
    listeners: [{ port: PROXY_PORT, component: API_PROXY }],
    units: [API_PROXY_UNIT],
  },
  component: apiProxyComponent,
};
