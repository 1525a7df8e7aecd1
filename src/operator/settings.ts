/** What `operator run` is told, and `operator manifests` passes on to it. */
export interface OperatorSettings {
  namespace: string;
  /** Kubewright's own image. */
  image: string;
  imagePullSecret?: string;
  /** How many clusters may have an operation running. */
  parallel: number;
  /** How many finished operations each cluster keeps. */
  history: number;
  /** Seconds that a container may take to start. */
  startTimeout: number;
}

export type Log = (text: string) => void;
