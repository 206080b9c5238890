//! The flags that Kubernetes' components have lost, and where a cluster sets each component's args.

use crate::model::{Args, Kubeadm, Pool, PoolTopology};
use crate::view::View;

/// The last minor version whose removals are known.
pub const NEWEST_MINOR: u32 = 37;

pub struct Component {
    pub name: &'static str,
    /// Its place in a kubeadm configuration.
    pub field: &'static str,
    /// TKG's variable for the control plane, and the one for workers.
    pub variables: [Option<&'static str>; 2],
    pub args: fn(&Kubeadm) -> &Args,
    /// Flags, by the minor version that no longer has them.
    pub removed: &'static [(u32, &'static [&'static str])],
}

impl Component {
    /// Whether the variable that reaches a pool sets this flag.
    pub fn is_set_for(&self, view: &View, pool: &Pool, flag: &str) -> bool {
        let name = self.variables[usize::from(!pool.is_control_plane())];
        let variable = |wanted: &'_ PoolTopology| Some(view.topology()?.effective(wanted, name?)?.args());
        view.wanted(pool).and_then(variable).is_some_and(|args| args.contains_key(flag))
    }
}

const KLOG: (u32, &[&str]) = (
    26,
    &[
        "add-dir-header",
        "alsologtostderr",
        "log-backtrace-at",
        "log-dir",
        "log-file",
        "log-file-max-size",
        "logtostderr",
        "one-output",
        "skip-headers",
        "skip-log-headers",
        "stderrthreshold",
    ],
);
const SANITIZATION: (u32, &[&str]) = (24, &["experimental-logging-sanitization"]);
const INSECURE_SERVING: (u32, &[&str]) = (24, &["address", "port"]);
const DOCKERSHIM: (u32, &[&str]) = (
    24,
    &[
        "cni-bin-dir",
        "cni-cache-dir",
        "cni-conf-dir",
        "docker",
        "docker-endpoint",
        "docker-env-metadata-whitelist",
        "docker-only",
        "docker-root",
        "docker-tls",
        "docker-tls-ca",
        "docker-tls-cert",
        "docker-tls-key",
        "image-pull-progress-deadline",
        "network-plugin",
        "network-plugin-mtu",
        "non-masquerade-cidr",
    ],
);
const CADVISOR: (u32, &[&str]) = (
    37,
    &[
        "application-metrics-count-limit",
        "boot-id-file",
        "container-hints",
        "containerd",
        "containerd-namespace",
        "enable-load-reader",
        "event-storage-age-limit",
        "event-storage-event-limit",
        "global-housekeeping-interval",
        "log-cadvisor-usage",
        "machine-id-file",
        "storage-driver-buffer-duration",
        "storage-driver-db",
        "storage-driver-host",
        "storage-driver-password",
        "storage-driver-secure",
        "storage-driver-table",
        "storage-driver-user",
    ],
);

pub const COMPONENTS: &[Component] = &[
    Component {
        name: "kubelet",
        field: "kubeletExtraArgs",
        variables: [Some("controlPlaneKubeletExtraArgs"), Some("workerKubeletExtraArgs")],
        args: |kubeadm| &kubeadm.kubelet,
        removed: &[
            DOCKERSHIM,
            SANITIZATION,
            (24, &["dynamic-config-dir", "experimental-check-node-capabilities-before-mount"]),
            (25, &["experimental-kernel-memcg-notification"]),
            KLOG,
            (27, &["container-runtime", "master-service-namespace"]),
            (30, &["azure-container-registry-config"]),
            (31, &["iptables-drop-bit", "iptables-masquerade-bit", "keep-terminated-pod-volumes"]),
            (34, &["cloud-config", "register-schedulable"]),
            (35, &["pod-infra-container-image"]),
            CADVISOR,
        ],
    },
    Component {
        name: "kube-apiserver",
        field: "apiServer",
        variables: [Some("apiServerExtraArgs"), None],
        args: |kubeadm| &kubeadm.api_server,
        removed: &[
            INSECURE_SERVING,
            SANITIZATION,
            (24, &["enable-swagger-ui", "experimental-encryption-provider-config", "target-ram-mb"]),
            (24, &["insecure-bind-address", "insecure-port"]),
            (25, &["service-account-api-audiences"]),
            KLOG,
            (26, &["identity-lease-duration-seconds", "identity-lease-renew-interval-seconds"]),
            (27, &["master-service-namespace"]),
            (31, &["cloud-provider-gce-l7lb-src-cidrs", "cloud-provider-gce-lb-src-cidrs"]),
            (33, &["cloud-config", "cloud-provider"]),
        ],
    },
    Component {
        name: "kube-controller-manager",
        field: "controllerManager",
        variables: [Some("kubeControllerManagerExtraArgs"), None],
        args: |kubeadm| &kubeadm.controller_manager,
        removed: &[
            INSECURE_SERVING,
            SANITIZATION,
            (25, &["deleting-pods-burst", "deleting-pods-qps", "register-retry-count"]),
            (25, &["experimental-cluster-signing-duration"]),
            KLOG,
            (27, &["enable-taint-manager", "pod-eviction-timeout"]),
            (31, &["cloud-provider-gce-lb-src-cidrs", "volume-host-allow-local-loopback", "volume-host-cidr-denylist"]),
            (31, &["horizontal-pod-autoscaler-downscale-delay", "horizontal-pod-autoscaler-upscale-delay"]),
        ],
    },
    Component {
        name: "kube-scheduler",
        field: "scheduler",
        variables: [Some("kubeSchedulerExtraArgs"), None],
        args: |kubeadm| &kubeadm.scheduler,
        removed: &[INSECURE_SERVING, SANITIZATION, KLOG, (28, &["lock-object-name", "lock-object-namespace"])],
    },
];
