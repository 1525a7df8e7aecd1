export const TAG_FORMAT = '1';

/** What Kubewright writes on the resources that it makes. */
export const TAGS = {
  format: 'kubewright-format',
  cluster: 'kubewright-cluster',
  /** The resource's own name. A clone or a restored backup has the same tags under another name, and is not ours. */
  name: 'kubewright-name',
  /** A digest of what the resource was made from. */
  inputs: 'kubewright-inputs',
  /** On machines: a digest of what cannot differ from the file. */
  fixed: 'kubewright-fixed',
  /** On machines: `control-plane`, `worker` or `bastion`. */
  role: 'kubewright-role',
} as const;
