//! Values of extra args that a later Kubernetes rejects, though it still has the flag.

use crate::model::Args;
use crate::version::Version;

pub const ID: &str = "value-removed-in-target";
pub const ADVICE: &str = "Take removed feature gates and admission plugins out of the args. Move from a built-in cloud \
                          provider to its external one first.";
/// The last minor version whose removed feature gates are known.
pub const NEWEST_GATES_MINOR: u32 = 34;

/// Names with spaces between them, by the minor version that no longer has them.
type Removals = &'static [(u32, &'static str)];

/// Gates that were alpha or beta in 1.23 or later. Some of those under 1.29 went up to three versions sooner.
const FEATURE_GATES: Removals = &[
    (
        26,
        "CSIMigrationOpenStack CSRDuration DefaultPodTopologySpread DynamicKubeletConfig IndexedJob \
         NonPreemptingPriority PodAffinityNamespaceSelector PodOverhead PreferNominatedNode",
    ),
    (
        27,
        "CSIInlineVolume CSIMigration CSIMigrationAWS CSIMigrationAzureDisk ControllerManagerLeaderMigration \
         DaemonSetUpdateSurge EphemeralContainers ExpandCSIVolumes ExpandInUsePersistentVolumes \
         ExpandPersistentVolumes IdentifyPodOS LocalStorageCapacityIsolation NetworkPolicyEndPort",
    ),
    (
        29,
        "CSIMigrationGCE CSIMigrationvSphere CSIStorageCapacity CronJobTimeZone DelegateFSGroupToCSIDriver \
         DevicePlugins DisableAcceleratorUsageMetrics DownwardAPIHugePages EndpointSliceTerminatingCondition \
         GRPCContainerProbe JobMutableNodeSchedulingDirectives JobTrackingWithFinalizers KubeletCredentialProviders \
         LegacyServiceAccountTokenNoAutoGeneration MixedProtocolLBService MultiCIDRRangeAllocator \
         NetworkPolicyStatus OpenAPIV3 PodHasNetworkCondition PodSecurity ProbeTerminationGracePeriod \
         RetroactiveDefaultStorageClass SeccompDefault ServiceIPStaticSubrange ServiceInternalTrafficPolicy \
         ServiceLBNodePortControl ServiceLoadBalancerClass StatefulSetMinReadySeconds SuspendJob TopologyManager \
         UserNamespacesStatelessPodsSupport WindowsHostProcessContainers",
    ),
    (
        30,
        "CSIMigrationAzureFile ExpandedDNSConfig ExperimentalHostUserNamespaceDefaulting IPTablesOwnershipCleanup \
         KubeletPodResources KubeletPodResourcesGetAllocatable ProxyTerminatingEndpoints RemoveSelfLink \
         SecurityContextDeny",
    ),
    (
        31,
        "APIPriorityAndFairness CSIMigrationRBD CSINodeExpandSecret CustomResourceValidationExpressions \
         InTreePluginAWSUnregister InTreePluginAzureDiskUnregister InTreePluginAzureFileUnregister \
         InTreePluginGCEUnregister InTreePluginOpenStackUnregister InTreePluginRBDUnregister \
         InTreePluginvSphereUnregister JobReadyPods ReadWriteOncePod",
    ),
    (
        32,
        "CloudDualStackNodeIPs DRAControlPlaneController HPAContainerMetrics KMSv2 \
         LegacyServiceAccountTokenCleanUp MinDomainsInPodTopologySpread NewVolumeManagerReconstruction \
         NodeOutOfServiceVolumeDetach PodHostIPs ServerSideFieldValidation StableLoadBalancerNodeSet \
         ValidatingAdmissionPolicy ZeroLimitedNominalConcurrencyShares",
    ),
    (
        33,
        "APIListChunking AdmissionWebhookMatchConditions AggregatedDiscoveryEndpoint AppArmor AppArmorFields \
         CPUManager DisableCloudProviders DisableKubeletCloudCredentialProviders EfficientWatchResumption \
         JobPodFailurePolicy KubeProxyDrainingTerminatingNodes PDBUnhealthyPodEvictionPolicy \
         PersistentVolumeLastPhaseTransitionTime RemainingItemCount VolumeCapacityPriority",
    ),
    (34, "DevicePluginCDIDevices ElasticIndexedJob PodDisruptionConditions StatefulSetStartOrdinal"),
];
const ADMISSION_PLUGINS: Removals =
    &[(25, "PodSecurityPolicy"), (30, "SecurityContextDeny"), (31, "PersistentVolumeLabel")];
const CLOUD_PROVIDERS: Removals = &[(26, "openstack"), (27, "aws"), (30, "azure vsphere"), (31, "gce")];
/// From this minor version on, the providers that are left need a feature gate turned off.
const CLOUD_PROVIDERS_OFF: u32 = 29;

const FLAGS: [(&str, Removals); 4] = [
    ("feature-gates", FEATURE_GATES),
    ("enable-admission-plugins", ADMISSION_PLUGINS),
    ("disable-admission-plugins", ADMISSION_PLUGINS),
    ("cloud-provider", CLOUD_PROVIDERS),
];

/// kubeadm has gates of its own, in `clusterConfiguration.featureGates`.
const KUBEADM_GATES: Removals = &[
    (24, "IPv6DualStack"),
    (26, "UnversionedKubeletConfigMap"),
    (31, "UpgradeAddonsBeforeControlPlane"),
    (33, "EtcdLearnerMode"),
    (35, "WaitForAllControlPlaneComponents"),
    (36, "ControlPlaneKubeletLocalMode"),
    (37, "NodeLocalCRISocket PublicKeysECDSA"),
];

fn minor_of_removal(removals: Removals, name: &str) -> Option<u32> {
    removals.iter().find(|(_, names)| names.split(' ').any(|own| own == name)).map(|(minor, _)| *minor)
}

/// The minor version in which one of kubeadm's gates goes, if that lies after one version and by another.
pub fn kubeadm_gate_removed_between(name: &str, from: Version, to: Version) -> Option<u32> {
    minor_of_removal(KUBEADM_GATES, name).filter(|minor| from.minor < *minor && *minor <= to.minor)
}

/// Each flag and name among the args that goes after one version and by another, with the minor version in which it does.
pub fn removed_between(args: &Args, from: Version, to: Version) -> Vec<(&'static str, &str, u32)> {
    let keeps_providers = args.get("feature-gates").is_some_and(|gates| gates.contains("DisableCloudProviders=false"));
    let mut found = Vec::new();
    for (flag, removals) in FLAGS {
        let entries = args.get(flag).into_iter().flat_map(|value| value.split(','));
        for name in entries.map(|entry| entry.split('=').next().unwrap_or_default().trim()) {
            let removal = minor_of_removal(removals, name);
            let is_off_sooner = flag == "cloud-provider" && !keeps_providers;
            let minor = removal.map(|minor| if is_off_sooner { CLOUD_PROVIDERS_OFF.min(minor) } else { minor });
            let on_the_way = minor.filter(|minor| from.minor < *minor && *minor <= to.minor);
            found.extend(on_the_way.map(|minor| (flag, name, minor)));
        }
    }
    found
}
