import type { History } from './history.js';

export const ADMISSION_PLUGINS: History = {
  completeUntil: 36,
  changes: {
    31: {
      added: `
        AlwaysAdmit AlwaysDeny AlwaysPullImages CertificateApproval CertificateSigning
        CertificateSubjectRestriction ClusterTrustBundleAttest DefaultIngressClass DefaultStorageClass
        DefaultTolerationSeconds DenyServiceExternalIPs EventRateLimit ExtendedResourceToleration
        ImagePolicyWebhook LimitPodHardAntiAffinityTopology LimitRanger MutatingAdmissionWebhook
        NamespaceAutoProvision NamespaceExists NamespaceLifecycle NodeRestriction
        OwnerReferencesPermissionEnforcement PersistentVolumeClaimResize PodNodeSelector PodSecurity
        PodTolerationRestriction Priority ResourceQuota RuntimeClass ServiceAccount StorageObjectInUseProtection
        TaintNodesByCondition ValidatingAdmissionPolicy ValidatingAdmissionWebhook`,
      removed: `
        DenyEscalatingExec DenyExecOnPrivileged Initializers PersistentVolumeLabel PodPreset PodSecurityPolicy
        SecurityContextDeny`,
    },
    32: {
      added: 'MutatingAdmissionPolicy',
    },
    33: {
      added: 'PodTopologyLabels',
    },
    35: {
      added: 'NodeDeclaredFeatureValidator',
    },
    36: {
      added: 'JobValidation PodGroupProtection PodGroupWorkloadExists PodResizeValidator',
    },
  },
};
