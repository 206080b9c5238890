use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::NamedGroup::{X25519, secp256r1, secp384r1};
use serde_json::{Value, json};
use unstick_cluster::{ClusterError, Connection, Kubeconfig, Limits, decode};
use unstick_lab::{ClosedPort, Server, SilentPort};
use unstick_rules::Side;

use crate::peers::{EXPIRED, Identity, P256, P521, Peer};
use crate::support::{assert_says, connect, connect_within, limits};

#[derive(Clone)]
struct File(Value);

impl File {
    fn of(server: &Server) -> Self {
        Self(decode::documents(server.kubeconfig().as_bytes()).unwrap().remove(0))
    }

    fn to(peer: &Peer, authority: &Identity) -> Self {
        let file = Self(decode::documents(crate::kubeconfig::SAMPLE.as_bytes()).unwrap().remove(0));
        file.cluster("server", format!("https://127.0.0.1:{}", peer.port)).trusting(&authority.certificate)
    }

    fn cluster(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.0["clusters"][0]["cluster"][field] = value.into();
        self
    }

    fn trusting(self, pem: &str) -> Self {
        self.cluster("certificate-authority-data", BASE64_STANDARD.encode(pem))
    }

    fn user(mut self, user: Value) -> Self {
        self.0["users"][0]["user"] = user;
        self
    }

    fn signed_in_as(self, identity: &Identity) -> Self {
        let [certificate, key] = [&identity.certificate, &identity.key].map(|pem| BASE64_STANDARD.encode(pem));
        self.user(json!({ "client-certificate-data": certificate, "client-key-data": key }))
    }

    async fn identity(&self) -> Result<String, ClusterError> {
        let kubeconfig = Kubeconfig::parse(self.0.to_string().as_bytes(), None).unwrap();
        Connection::open(&kubeconfig, &limits())?.identity().await
    }

    async fn failure(&self) -> String {
        self.identity().await.unwrap_err().to_string()
    }
}

#[tokio::test]
async fn an_api_server_accepts_every_usual_key_and_certificate() {
    let server = Server::plain().await;
    for (key_command, key_label, options, version) in [
        ("genrsa -traditional 2048", "RSA PRIVATE KEY", "", 2),
        ("genrsa 2048", "PRIVATE KEY", "-x509v1", 0),
        (P256, "EC PRIVATE KEY", "-x509v1", 0),
        ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256", "PRIVATE KEY", "", 2),
        ("ecparam -name secp384r1 -genkey -noout", "EC PRIVATE KEY", "", 2),
        ("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384", "PRIVATE KEY", "", 2),
    ] {
        let admin = Identity::admin(key_command, options);
        assert_says(&admin.key, &[&format!("BEGIN {key_label}")]);
        let (_, pem) = x509_parser::pem::parse_x509_pem(admin.certificate.as_bytes()).unwrap();
        assert_eq!(pem.parse_x509().unwrap().version().0, version);
        assert_eq!(
            File::of(&server).signed_in_as(&admin).identity().await.unwrap(),
            server.identity(),
            "{key_command}"
        );
    }
    let bundle = format!("{}# the lab\n{}", Identity::authority(P256).certificate, unstick_lab::authority().0);
    assert_eq!(File::of(&server).trusting(&bundle).identity().await.unwrap(), server.identity());

    let mismatched = Identity { key: Identity::admin(P256, "").key, ..Identity::admin(P256, "") };
    assert_says(File::of(&server).signed_in_as(&mismatched).failure().await, &["is not the key of"]);
    assert_says(File::of(&server).signed_in_as(&Identity::admin(P521, "")).failure().await, &["client", "P-521"]);
}

#[tokio::test]
async fn six_failures_give_six_messages() {
    let server = Server::plain().await;
    let (closed, silent) = (ClosedPort::reserve(), SilentPort::reserve());
    let file = || File::of(&server);
    let failures = [
        (file().signed_in_as(&Identity::admin(P256, EXPIRED)).identity().await, "expired on 2021-01-01", false),
        (file().trusting(&Identity::authority(P256).certificate).identity().await, "not signed by", false),
        (file().user(json!({ "token": "hunter2" })).identity().await, "(401)", false),
        (connect(&server.service_account_kubeconfig("default", "nobody").await).identity().await, "(403)", false),
        (connect(&closed.kubeconfig()).identity().await, "refused", true),
        (
            connect_within(&silent.kubeconfig(), &Limits::new(Duration::from_millis(200), 1)).identity().await,
            "no answer within 200ms",
            true,
        ),
    ];
    let signs: BTreeSet<&str> = failures.iter().map(|(_, sign, _)| *sign).collect();
    for (outcome, sign, transient) in failures {
        let error = outcome.unwrap_err();
        let message = error.to_string();
        assert_eq!(Vec::from_iter(signs.iter().filter(|sign| message.contains(**sign))), [&sign], "{message}");
        assert_eq!(error.is_transient(), transient, "{message}");
        assert!(message.contains("https://127.0.0.1:") && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn proxies_carry_the_connection() {
    let (server, closed) = (Server::plain().await, ClosedPort::reserve());
    let behind_proxy = |url: String| {
        File::of(&server).cluster("server", format!("https://127.0.0.1:{}", closed.port())).cluster("proxy-url", url)
    };
    let http = Peer::http_proxy(server.port());
    let file = behind_proxy(format!("http://ann:p%40ss@127.0.0.1:{}", http.port));
    assert_eq!(file.identity().await.unwrap(), server.identity());
    assert_says(http.asked(), &[&format!("CONNECT 127.0.0.1:{}", closed.port()), &BASE64_STANDARD.encode("ann:p@ss")]);

    let socks = Peer::socks_proxy(server.port());
    let file = behind_proxy(format!("socks5://ann:p%40ss@127.0.0.1:{}", socks.port));
    assert_eq!(file.identity().await.unwrap(), server.identity());
    assert_eq!(socks.asked(), format!("ann p@ss {}", closed.port()));

    for scheme in ["http", "socks5"] {
        let message = behind_proxy(format!("{scheme}://ann:hunter2@127.0.0.1:{}", closed.port())).failure().await;
        assert_says(&message, &[&format!("the proxy {scheme}://127.0.0.1:{}", closed.port())]);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn an_https_proxy_gets_its_password_only_if_the_servers_authority_vouches_for_it() {
    let (authority, closed) = (Identity::authority(P256), ClosedPort::reserve());
    let behind = |proxy: &Peer| {
        let file = File::to(proxy, &authority).cluster("server", format!("https://127.0.0.1:{}", closed.port()));
        file.cluster("proxy-url", format!("https://ann:hunter2@127.0.0.1:{}", proxy.port))
    };
    let [trusted, stranger] =
        [&authority, &Identity::authority(P256)].map(|issuer| Peer::https_proxy(&issuer.server("IP:127.0.0.1", "")));
    assert_eq!(behind(&trusted).identity().await.unwrap(), "stand-in");
    let login = BASE64_STANDARD.encode("ann:hunter2");
    assert_says(trusted.asked(), &[&format!("CONNECT 127.0.0.1:{}", closed.port()), &login]);

    assert_says(
        behind(&stranger).failure().await,
        &[&format!("the proxy https://127.0.0.1:{}", stranger.port), "certificate"],
    );
    assert_eq!(stranger.asked(), "");
}

#[tokio::test]
async fn a_server_name_a_path_and_skipped_verification_work() {
    let authority = Identity::authority(P256);
    let peer = Peer::tls_server(&authority.server("DNS:api.shop.test", ""));
    let file = File::to(&peer, &authority);
    assert_says(file.failure().await, &["another name", "tls-server-name"]);

    let rancher = format!("https://127.0.0.1:{}/k8s/clusters/c-1/", peer.port);
    let named = file.clone().cluster("tls-server-name", "api.shop.test").cluster("server", rancher);
    assert_eq!(named.identity().await.unwrap(), "stand-in");
    assert_says(peer.asked(), &["GET /k8s/clusters/c-1/api/v1/namespaces/kube-system ", "Bearer hunter2-token"]);
    assert!(!connect(&named.0.to_string()).skips_tls_verification());

    let no_authority = file.cluster("certificate-authority-data", Value::Null);
    assert_says(no_authority.failure().await, &["not signed by"]);
    let insecure = no_authority.cluster("insecure-skip-tls-verify", true);
    assert_eq!(insecure.identity().await.unwrap(), "stand-in");
    assert!(connect(&insecure.0.to_string()).skips_tls_verification());
}

/// An API server takes the group that is offered first. One built for FIPS has no X25519, and asks for another.
#[tokio::test]
async fn the_cheapest_key_exchange_is_offered_first_and_the_others_work() {
    let authority = Identity::authority(P256);
    let identity = authority.server("IP:127.0.0.1", "");
    for (group, handshake) in [(X25519, "(Full)"), (secp256r1, "HelloRetry"), (secp384r1, "HelloRetry")] {
        let peer = Peer::exchanging_keys_by(&identity, group);
        assert_eq!(File::to(&peer, &authority).identity().await.unwrap(), "stand-in");
        assert_says(peer.asked(), &[handshake]);
    }
}

#[tokio::test]
async fn odd_server_certificates_work_or_are_explained() {
    let authority = Identity::authority(P256);
    let leaf = authority.server("IP:127.0.0.1", "");
    assert_eq!(File::to(&Peer::tls_server(&leaf), &leaf).identity().await.unwrap(), "stand-in");
    let sibling = authority.server("IP:127.0.0.1", "");
    assert_says(File::to(&Peer::tls_server(&sibling), &leaf).failure().await, &["not signed by"]);
    let elsewhere = authority.server("DNS:other.test", "");
    assert_says(File::to(&Peer::tls_server(&elsewhere), &elsewhere).failure().await, &["another name"]);

    let expired = authority.server("IP:127.0.0.1", EXPIRED);
    for trusted in [&authority, &expired] {
        assert_says(
            File::to(&Peer::tls_server(&expired), trusted).failure().await,
            &["server's certificate has expired"],
        );
    }
    let p521 = Identity::authority(P521);
    assert_says(File::to(&Peer::tls_server(&p521.server("IP:127.0.0.1", "")), &p521).failure().await, &["P-521"]);
}

#[tokio::test]
async fn what_another_kind_of_server_says_is_not_repeated() {
    let authority = Identity::authority(P256);
    let identity = authority.server("IP:127.0.0.1", "");
    for (status, says) in
        [("200 OK", "not a Kubernetes API server's"), ("302 Found", "redirect"), ("500 Oops", "(500)")]
    {
        let peer = Peer::answering(&identity, move |_| (status, json!({ "message": "hunter2" })));
        let message = File::to(&peer, &authority).failure().await;
        assert!(message.contains(says) && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn missing_permissions_leave_out_absent_products() {
    let server = Server::plain().await;
    assert_eq!(connect(&server.kubeconfig()).missing_permissions(Side::Management, true).await.unwrap(), []);
    let nobody = connect(&server.service_account_kubeconfig("default", "nobody").await);
    let mut expected = unstick_rules::permissions(Side::Management, true);
    expected.retain(|permission| !permission.group.contains('.') || permission.group.ends_with(".k8s.io"));
    assert!(expected.iter().any(|permission| permission.resource == "nodes"));
    assert_eq!(nobody.missing_permissions(Side::Management, true).await.unwrap(), expected);
}
