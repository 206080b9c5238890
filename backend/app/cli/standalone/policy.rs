//! `unstick policy`: ValidatingAdmissionPolicies for the faults that a manifest shows by itself.

use unstick_rules::{AdmissionOptions, admission_policies, to_yaml, validate_label};

use super::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// Refuse a faulty write; without this it passes with a warning
    #[arg(long)]
    deny: bool,
    /// The management cluster's TKG; one that keeps <, > and & intact needs no policy against them
    #[arg(long, value_name = "VERSION")]
    tkg_version: Option<String>,
    /// Also judge this service account's writes, such as those of Argo CD or a pipeline; it repeats
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = service_account)]
    check_account: Vec<String>,
    /// A version of Cluster API in which the management cluster serves ClusterClasses
    #[arg(long, value_name = "VERSION", default_value = "v1beta1", value_parser = ["v1beta1", "v1beta2"])]
    class_version: String,
}

/// The user name that Kubernetes gives a service account.
fn service_account(account: &str) -> Result<String, &'static str> {
    // A namespace and a name are written like the two halves of a label key.
    let parts = account.split_once('/').filter(|_| validate_label(account, "").is_ok());
    let (namespace, name) = parts.ok_or("write a service account, such as argocd/argocd-application-controller")?;
    Ok(format!("system:serviceaccount:{namespace}:{name}"))
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let Options { deny, tkg_version, check_account: checked_accounts, class_version } = options;
    let effect = if deny { "refuse" } else { "warn of" };
    let mut text =
        format!("# Unstick's policies, which {effect} faulty manifests. They need Kubernetes 1.30 or later.\n");
    for manifest in admission_policies(&AdmissionOptions { deny, tkg_version, class_version, checked_accounts })? {
        text += &format!("---\n{}", to_yaml(&manifest));
    }
    terminal::print(&text)
}
