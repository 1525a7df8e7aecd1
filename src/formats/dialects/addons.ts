import type { Rule } from './dialect.js';
import type { Values } from './values.js';

/** A switch that is off asks for nothing: inventories ship with them off, and that must not remove an add-on. */
function preset(name: string, from: string[], note?: string, isOn?: (values: Values) => boolean): Rule {
  const read = (values: Values): unknown => {
    const anyOn = from.map((each) => values.flag(each)).includes(true);
    return (isOn?.(values) ?? anyOn) ? { enabled: true } : undefined;
  };
  return { from, to: `addons.${name}`, note, read };
}

function nginx(name: string): Rule {
  return preset('ingress', [name], 'Traefik, as ingress-nginx is retired', (values) => {
    if (!values.flag(name)) return false;
    values.adapt(name, 'Traefik takes the place of the retired ingress-nginx; its IngressClass is traefik.');
    return true;
  });
}

function byDefault(name: string, from: string, note: string): Rule {
  return preset(name, [from], `${note}; on unless it is false`, (values) => values.flag(from) ?? true);
}

export const KUBESPRAY_ADDONS: Rule[] = [
  nginx('ingress_nginx_enabled'),
  preset('metrics', ['metrics_server_enabled']),
  preset('logging', ['efk_enabled'], 'VictoriaLogs and Vector'),
  preset('storage', ['local_path_provisioner_enabled']),
];

export const KUBEASZ_ADDONS: Rule[] = [
  nginx('ingress_nginx_install'),
  byDefault('metrics', 'metricsserver_install', 'metrics-server'),
  preset('storage', ['local_path_provisioner_install']),
];

export const OPENSHIFT_ADDONS: Rule[] = [
  byDefault('ingress', 'openshift_hosted_manage_router', 'Traefik, which serves Ingresses and not Routes'),
  preset('metrics', [
    'openshift_metrics_install_metrics',
    'openshift_metrics_server_install',
    'openshift_hosted_metrics_deploy',
  ]),
  preset(
    'logging',
    ['openshift_logging_install_logging', 'openshift_hosted_logging_deploy'],
    'VictoriaLogs and Vector',
  ),
  preset('storage', [], 'Longhorn, when the group `glusterfs` has hosts', ({ reading }) => {
    return reading.members('glusterfs').size > 0;
  }),
  preset(
    'catalog',
    ['openshift_enable_service_catalog', 'openshift_enable_olm'],
    'Operator Lifecycle Manager, when one is set to true',
  ),
];
