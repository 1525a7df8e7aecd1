import { usesLocalProxy, type Settings } from '../../cluster/settings.js';
import type { ApiAccess } from './api-access.js';
import { external } from './external/access.js';
import { localProxy } from './local-proxy/access.js';

export function apiAccessOf({ kubernetes }: Settings): ApiAccess {
  return usesLocalProxy(kubernetes) ? localProxy : external;
}
