import type { SourceTree } from './addon.js';

// These projects have no chart repository. Each checksum is that of the file in the project's release tag.

// prettier-ignore
export const LOCAL_PATH: Record<string, SourceTree> = {
  '0.0.37': {
    base: 'https://raw.githubusercontent.com/rancher/local-path-provisioner/v0.0.37/deploy/chart/local-path-provisioner',
    files: {
      'templates/_helpers.tpl': '969a2111f26361d3df23c06a7b9a103df8fc33e6443d23f8da4c7947896e6138',
      'templates/clusterrole.yaml': '01913a9775411cce90290f65cf000bd40ca88b94f5c95bd40458124dde491675',
      'templates/clusterrolebinding.yaml': 'f916f84f164b68f245bf293f42c463a40cc7a41f4ec9ac20e25e770d7a4e4477',
      'templates/configmap.yaml': '6d69ebc8ea39649429954e2f29aba5e283253162630e2d6747c0d0746705c5bc',
      'templates/deployment.yaml': '67cc88f6e875a7449927412372e5969ccc217ea26532e93f079eae03dddc7708',
      'templates/pdb.yaml': 'd9f496d66e3438fffb17db83553fc4feb098df19d1878dbe19bcdae2ae740c67',
      'templates/registry-secret.yaml': 'eae8556df7387b59910ab7718f2c44b3e6c8a80a3c64f971980dc82b11e6b580',
      'templates/role.yaml': '0b8bba9f257b14a86f746a94c9097d1147fe2588b714507fc93169bd58a6ba3f',
      'templates/rolebinding.yaml': '2ab12a3404f9d9a19f0dbf89d56519f2896ddda5760900200b91552bc6a4a9a4',
      'templates/serviceaccount.yaml': 'f3e58c20119696eaa95703f5702c97687ddb5ee8ecfcac4d3cc24943301d82ec',
      'templates/storageclass.yaml': 'e9c59ae0db58cbea24ffc7e55e8a3e8edf04e215b3dba4392d8f2540ebfe5b26',
      'values.yaml': '11fb91325026e1dbb4d92fa21e735ee9163bb2562d41a79eeea2440ee122b70a',
    },
  },
};

// prettier-ignore
export const OLM: Record<string, SourceTree> = {
  '0.46.0': {
    base: 'https://raw.githubusercontent.com/operator-framework/operator-lifecycle-manager/v0.46.0/deploy/chart',
    files: {
      'crds/0000_50_olm_00-catalogsources.crd.yaml': 'b17a955fd10453f61f62d57f8d898e0bb564c4c39f906743049216a35e9818ac',
      'crds/0000_50_olm_00-clusterserviceversions.crd.yaml': '931be19938daf0f8dcb09e23924993b1082271154d1c3074881257a6a9b2cac6',
      'crds/0000_50_olm_00-installplans.crd.yaml': 'eba78c7b52003e7b11f9c0bab193b286ede7b604fd25ed5c3ed47777309f9fde',
      'crds/0000_50_olm_00-olmconfigs.crd.yaml': '6b0a16e3f4cbc3322934f8f2b1dbb4ad2df7bcdb18bb599caeccfffc81d5e92e',
      'crds/0000_50_olm_00-operatorconditions.crd.yaml': 'a612a88823cbd4fc1083a3c876f07338f2a421d8e172de732766ddc897453e89',
      'crds/0000_50_olm_00-operatorgroups.crd.yaml': 'dbde712a47a115c4522728645cc02eba6e099f17c3d17dda84dbafcf6fd2935c',
      'crds/0000_50_olm_00-operators.crd.yaml': '0296ba0537801fa4ae9901b05c4a59716968f29c274bea008277ad7a615c1a82',
      'crds/0000_50_olm_00-subscriptions.crd.yaml': 'ef3f881564f0a89e8a637cb417d7a4d3e9c465099d34bf27db2187f603cadd59',
      'templates/0000_50_olm_00-namespace.yaml': 'aa8b1d156f1f70e3a523ec798df31ced5d815e1fca86ce75678f114dcf9cfe86',
      'templates/0000_50_olm_01-networkpolicies.yaml': '6ecf0baaa9f79619b4da82121c2b513d739fc64887759e2db066b580d66ac3f2',
      'templates/0000_50_olm_02-olm-operator.serviceaccount.yaml': 'f342a78715d7cfb96d28f8a4702c656d53530877e2d74dc20324c8a0e2511370',
      'templates/0000_50_olm_03-olmconfig.yaml': '0a7cf2446281c309a93e0b29f5f7cc0f09ed42a27dc1177399ce377c294391ca',
      'templates/0000_50_olm_03-services.yaml': 'd751c42c5c1d9d3d36d54d670e33c375d6835fb117d9c6bdbdb6ec26add26b9b',
      'templates/0000_50_olm_04-cert-manager.yaml': 'a55e2c4a5dd64a5e216151e98d865366e22f8dc5c0855d07e0bb8c67045f4e05',
      'templates/0000_50_olm_07-olm-operator.deployment.yaml': '156a18e79b8a1c4612989fecd867def3bd742a37364835bf995e2b288c057002',
      'templates/0000_50_olm_08-catalog-operator.deployment.yaml': 'ddf71273065ffb6b45665a285ce2d33d385a113ee561ecafe94eb67a21d05276',
      'templates/0000_50_olm_09-aggregated.clusterrole.yaml': '9cbe0b702c80576199689dd9e878ad202813aa851f1b71e72a842903c18261be',
      'templates/0000_50_olm_13-operatorgroup-default.yaml': '8f8b8b8bf3672b26ff36f8abeeabc4dde460928898ec503f49e360587dc449ec',
      'templates/0000_50_olm_15-packageserver.clusterserviceversion.yaml': 'eaeb93c0e1ca06cf6fe903349415ed7be6d2c4f0274a40339598846f21aada08',
      'templates/0000_50_olm_17-upstream-operators.catalogsource.yaml': '6d48e385cb2cc39c615cc0d8f750a903be6f6bba148e701819f8847b19eca762',
      'templates/0000_50_olm_99-operatorstatus.yaml': '76dfbff83e759aeaa62cd7482118be34a3f127a0ef6ac2ff0db61b6db1b85dc5',
      'templates/0000_90_olm_00-service-monitor.yaml': '394b65ffcfafd1eddeb1d46dbc8a10690252ee181e643abbe7b48b5f1104d1bd',
      'templates/0000_90_olm_01-prometheus-rule.yaml': 'cd28bc7973acaa35430c8ad95aa13ff03d4b0cfedd4a37915e6092f7ff72e18a',
      'templates/_helpers.tpl': '48309effa03746af2bc9c7790d6e1d1d5925c9daabb637c76d889e82289389b2',
      'templates/_packageserver.clusterserviceversion.yaml': '6589bc368a98ece678d35db625c1fb2381e09a04e4652ca3c641b62ad79a062b',
      'templates/_packageserver.deployment-spec.yaml': '068c79797f8a704d78c70fd1175ce8a5aea45eaebaadae8f0cda3dd22a1b75b2',
      'templates/_packageserver.package.yaml': 'be9a99fe609ad69edf55d3c62cc693e628371f060041ee73e975f42babab0747',
      'values.yaml': 'a09f8d49530431a42db386ca31cf735c80156666ac9dab8b3340442b3542f0f1',
    },
  },
};
