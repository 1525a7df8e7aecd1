export { addOperatorImage } from './build/operator.js';
export { cutHost, mendHost, restartHost, startHost, startService, stopHost, stopService, wipeHost } from './control.js';
export type { Service } from './control.js';
export { labDown } from './down.js';
export { labStatus, type HostStatus, type Lab } from './status.js';
export { labUp, type LabOptions } from './up.js';
