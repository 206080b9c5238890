//! What a failure of the network means, in an operator's words and not the socket's.

use std::error::Error;
use std::io::{self, ErrorKind};

use crate::error::Cause;

const CUT: &str = "the server, or a load balancer or firewall on the way, closed it";

/// For an error below HTTP that TLS does not explain.
pub(super) fn cause(error: &(dyn Error + 'static)) -> Cause {
    // hyper keeps the type of these errors to itself.
    let says = |text: &str| chain(error).any(|error| error.to_string().starts_with(text));
    let unreachable = |why: &str| Cause::Unreachable(why.to_owned());
    if says("dns error") {
        return unreachable("its host name is not found in DNS");
    }
    if find::<hyper::Error>(error).is_some_and(hyper::Error::is_parse) {
        return Cause::Garbled("it is not HTTP");
    }
    let io = chain(error).filter_map(|error| error.downcast_ref::<io::Error>()).last();
    match io.map(io::Error::kind) {
        Some(ErrorKind::ConnectionRefused) => Cause::Refused,
        Some(ErrorKind::HostUnreachable) => unreachable("no machine answers at its address"),
        Some(ErrorKind::NetworkUnreachable | ErrorKind::NetworkDown | ErrorKind::AddrNotAvailable) => {
            unreachable("there is no route from here to its network")
        }
        Some(ErrorKind::PermissionDenied) => unreachable("a firewall or network policy here forbids the connection"),
        Some(ErrorKind::TimedOut) => unreachable("it is down, or a firewall drops the traffic"),
        _ if says("tcp open error") => unreachable("Unstick cannot open another socket; raise its limit on open files"),
        Some(ErrorKind::InvalidData | ErrorKind::InvalidInput) => Cause::Broken("data was damaged on the way"),
        _ => Cause::Broken(CUT),
    }
}

/// Why a proxy gave no tunnel.
pub(super) fn of_proxy(error: &(dyn Error + 'static)) -> String {
    if let Some(tls) = find::<rustls::Error>(error) {
        return format!("the TLS handshake with it failed: {tls}");
    }
    let said = error.to_string();
    let why = match said.split_once(": ").map_or("", |(_, reason)| reason) {
        "proxy authorization required" => "it wants a user and a password, or does not accept these",
        "unsuccessful" => "it does not allow the connection, or cannot reach the server either",
        "failed to create underlying connection" if error.source().is_none() => "it cannot be reached",
        "unexpected end of file" => "it closed the connection",
        // What a SOCKS proxy replies is a cause already: "host unreachable".
        reason if error.source().is_none() && !reason.is_empty() => reason,
        _ => return cause(error).to_string(),
    };
    why.to_owned()
}

/// `io::Error::source` skips the error that it wraps.
fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
}

pub(super) fn find<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    chain(error).find_map(|error| error.downcast_ref())
}
