import type { ApiAccess } from '../api-access.js';

/** A load balancer of the user's, which Kubewright neither reads nor changes. */
export const external: ApiAccess = { needs: {}, afterLoss: 'Take them out of your load balancer.' };
