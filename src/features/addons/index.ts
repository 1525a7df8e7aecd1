// What flows and other features may use of add-ons.
export { addonArtifacts } from './artifacts.js';
export { addonImages } from './bundled-images.js';
export { observeAddons } from './observe.js';
export { planAddons } from './plan.js';
