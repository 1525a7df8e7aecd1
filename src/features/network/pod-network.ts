import type { Fetchable } from '../../artifacts/catalog.js';
import type { Problem } from '../../base/errors.js';
import type { Cluster, PartialSpec } from '../../cluster/cluster.js';
import type { Settings } from '../../cluster/settings.js';
import type { Component } from '../../components/component.js';
import type { Machine } from '../../components/machine.js';
import type { NodeNeeds } from '../../components/node-needs.js';
import type { FeatureObserver } from '../../observe/api.js';
import type { ClusterState, Observed } from '../../observe/observed.js';
import type { ControlPlaneRecord } from '../../observe/records.js';
import type { After, Planning, StepRef } from '../../planning/builder.js';
import type { PlanInputs } from '../../planning/inputs.js';
import type { NetworkPreflight } from '../../planning/preflight/preflight.js';
import type { Stage } from '../../planning/upgrade-path.js';
import type { Context, NetworkAgent } from '../../procedures/context.js';

/** A pod network's steps in one plan, in the order in which a flow asks for them. Each gives what to wait for. */
export interface NetworkSteps {
  /** Comes right after the API is up, because no node is Ready without a network. */
  install?: (after: After) => StepRef | undefined;
  /** The downloads of an upgrade, so that nothing is stopped while one is still missing. */
  fetch?: (stages: Stage[]) => After;
  /** Follows the control planes of each stage. The version is undefined at the last one. */
  upgrade?: (intermediateVersion: string | undefined, after: After, suffix: string) => StepRef | undefined;
  /** Comes once all nodes have joined, and before any leaves. */
  route?: (leaving: ReadonlySet<string>, after: After) => After;
  /** Comes once the nodes are Ready. */
  settle?: (after: After) => void;
}

/** All that the flows know of a pod network. What a network leaves out, it does not need. */
export interface PodNetwork extends NetworkPreflight {
  agent: NetworkAgent;
  needs?: (settings: Settings) => Partial<NodeNeeds>;
  /** The CNI plugins, and whatever else the network puts on a node. */
  component: (machine: Machine, settings: Settings, joined: boolean) => Component;
  downloads?: (settings: Settings) => Fetchable[];
  images?: (settings: Settings) => string[];
  /** Gives the settings of an intermediate version the network's own version at that point. */
  onTheWay?: (settings: Settings, target: Settings) => Settings;
  observe?: FeatureObserver;
  /** What a running network keeps where the file is silent. */
  keptSettings?: (cluster: Cluster, observed: Observed, running: ControlPlaneRecord) => PartialSpec;
  steps?: (planning: Planning) => NetworkSteps;
  /** For a network that may not carry a node's traffic yet when the node is Ready. */
  readiness?: {
    /** Why the node must be waited for, if it must. */
    lack: (cluster: ClusterState | undefined, node: string) => string | undefined;
    wait: (context: Context, node: string) => Promise<void>;
  };
  /** The steps that `remove` must run before these nodes leave. */
  beforeRemoval?: (planning: Planning, leaving: ReadonlySet<string>) => After;
  /** What `status` reports. */
  problems?: (inputs: PlanInputs) => Problem[];
}
