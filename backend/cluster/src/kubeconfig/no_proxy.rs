//! Which servers bypass HTTPS_PROXY, read as kubectl reads NO_PROXY.
//!
//! kube's reader refuses a stray comma and misses subdomains; hyper's knows neither ports nor `*.` names.

use std::env;
use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

pub(super) fn exempts(server: &Uri) -> bool {
    let set = |name| env::var(name).ok().filter(|list| !list.is_empty());
    is_exempt(server, &set("NO_PROXY").or_else(|| set("no_proxy")).unwrap_or_default())
}

fn is_exempt(server: &Uri, list: &str) -> bool {
    let host = server.host().unwrap_or_default().to_ascii_lowercase();
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let is_loopback = host == "localhost" || address(&host).is_some_and(|ip| ip.is_loopback());
    is_loopback || list.to_ascii_lowercase().split(',').any(|entry| covers(entry.trim(), &host, port))
}

/// An entry that cannot be understood covers nothing.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|ip| network.contains(&ip));
    }
    let name = match entry.rsplit_once(':') {
        Some((name, only_port)) if address(entry).is_none() => (only_port.parse() == Ok(port)).then_some(name),
        _ => Some(entry),
    };
    entry == "*" || name.is_some_and(|name| names(name, host))
}

fn names(name: &str, host: &str) -> bool {
    if let Some(ip) = address(host) {
        return address(name) == Some(ip);
    }
    let is_under = |domain: &str| host.strip_suffix(domain).is_some_and(|front| front.ends_with('.'));
    match name.strip_prefix("*.").or_else(|| name.strip_prefix('.')) {
        Some(domain) => is_under(domain),
        None => !name.is_empty() && (name == host || is_under(name)),
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::is_exempt;

    fn check(server: &str, covering: &[&str], others: &[&str]) {
        let server = server.parse().unwrap();
        for list in covering {
            assert!(is_exempt(&server, list), "{list:?} must cover {server}");
        }
        for list in others {
            assert!(!is_exempt(&server, list), "{list:?} must not cover {server}");
        }
    }

    #[test]
    fn a_name_is_covered_by_itself_and_by_its_domains() {
        check(
            "https://API.site.example:6443/k8s",
            &["*", "api.site.example", "site.example", ".site.example", "*.Site.example", "site.example:6443"],
            &["", ",", ".", "ite.example", ".api.site.example", "site.example:443", "api.*", "0.0.0.0/0"],
        );
        check("https://site.example", &["site.example:443"], &["site.example:80"]);
    }

    #[test]
    fn an_address_is_covered_by_itself_and_by_its_networks() {
        check(
            "https://192.0.2.7:6443",
            &["*", "192.0.2.7", "192.0.2.7:6443", "192.0.2.0/24", "192.0.2.1/24"],
            &["192.0.2.70", "2.7", "192.0.2.7:443", "192.0.2.8/29", "192.0.2.*"],
        );
        check(
            "https://[2001:db8::7]:6443",
            &["2001:DB8:0::7", "[2001:db8::7]:6443", "2001:db8::/32"],
            &["2001:db8::7:6443", "[2001:db8::7]:443"],
        );
    }

    #[test]
    fn stray_commas_and_nonsense_spoil_no_other_entry() {
        check("https://192.0.2.7", &[",192.0.2.7", "<local>, 10.0.0.0/99,, 192.0.2.0/24 ,", "a.example,*"], &[]);
    }

    #[test]
    fn this_machine_needs_no_entry() {
        for server in ["https://localhost:6443", "https://127.0.0.2", "https://[::1]:6443"] {
            check(server, &[""], &[]);
        }
    }
}
