export { checkCertificates } from './certificates.js';
export { change, preview, type Outcome } from './change.js';
export { check } from './check.js';
export { kubeconfig } from './kubeconfig.js';
export { status } from './status.js';
