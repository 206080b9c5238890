//! What stands between a client and an API server: certificates, proxies, and a server that only does TLS.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{NamedGroup, ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

pub const P256: &str = "ecparam -name prime256v1 -genkey";
pub const P521: &str = "ecparam -name secp521r1 -genkey";
pub const EXPIRED: &str = "-not_before 20200101000000Z -not_after 20210101000000Z";

impl Identity {
    /// From OpenSSL, which makes shapes that rcgen cannot. With no issuer it signs itself.
    pub fn new(key_command: &str, options: &str, issuer: Option<&Identity>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let openssl = |arguments: &str| {
            let mut command = Command::new(unstick_lab::tools::find("openssl", "openssl"));
            let output = command.args(arguments.split_whitespace()).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        };
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        let key = openssl(key_command);
        write("key", &key);
        write("empty.cnf", "");
        let signer = issuer.map_or("", |issuer| {
            write("ca", &issuer.certificate);
            write("ca-key", &issuer.key);
            "-CA ca -CAkey ca-key"
        });
        Self { certificate: openssl(&format!("req -config empty.cnf -new -x509 -key key {signer} {options}")), key }
    }

    pub fn authority(key_command: &str) -> Self {
        Self::new(key_command, "-subj /CN=authority -addext basicConstraints=critical,CA:TRUE", None)
    }

    pub fn server(&self, name: &str, options: &str) -> Self {
        Self::new(P256, &format!("-subj /CN=server -addext subjectAltName={name} {options}"), Some(self))
    }

    /// One that the lab's API servers take for an admin.
    pub fn admin(key_command: &str, options: &str) -> Self {
        let (certificate, key) = unstick_lab::authority();
        let lab = Self { certificate: certificate.to_owned(), key: key.to_owned() };
        Self::new(key_command, &format!("-subj /O=system:masters/CN=tester {options}"), Some(&lab))
    }

    fn serving(&self, takes: impl Fn(NamedGroup) -> bool) -> Arc<ServerConfig> {
        unstick_cluster::install_crypto();
        let mut provider = CryptoProvider::get_default().unwrap().as_ref().clone();
        provider.kx_groups.retain(|group| takes(group.name()));
        let certificate = CertificateDer::from_pem_slice(self.certificate.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        let builder =
            ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
        Arc::new(builder.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap())
    }
}

/// Listens on loopback, and keeps what each connection asked for.
pub struct Peer {
    pub port: u16,
    asked: Arc<Mutex<Vec<String>>>,
}

type Note<'a> = &'a dyn Fn(String);

impl Peer {
    fn serve(handle: impl Fn(TcpStream, Note) -> io::Result<()> + Clone + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let peer = Self { port: listener.local_addr().unwrap().port(), asked: Arc::default() };
        let asked = peer.asked.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (handle, asked) = (handle.clone(), asked.clone());
                thread::spawn(move || handle(stream, &|text| asked.lock().unwrap().push(text)));
            }
        });
        peer
    }

    pub fn asked(&self) -> String {
        self.asked.lock().unwrap().join("\n")
    }

    /// Answers every request with a namespace whose UID is `stand-in`.
    pub fn tls_server(identity: &Identity) -> Self {
        Self::answering(identity, stand_in)
    }

    /// `answer` gives the status and the body for a path.
    pub fn answering(
        identity: &Identity,
        answer: impl Fn(&str) -> (&'static str, Value) + Clone + Send + 'static,
    ) -> Self {
        Self::answering_with(identity.serving(|_| true), answer)
    }

    /// As `tls_server`, with only this group for the key exchange.
    pub fn exchanging_keys_by(identity: &Identity, only: NamedGroup) -> Self {
        Self::answering_with(identity.serving(|group| group == only), stand_in)
    }

    fn answering_with(
        config: Arc<ServerConfig>,
        answer: impl Fn(&str) -> (&'static str, Value) + Clone + Send + 'static,
    ) -> Self {
        Self::serve(move |socket, note| answer_once(over_tls(&config, socket), &answer, note))
    }

    /// A proxy that is reached over TLS, and is itself the `tls_server` at the end of each tunnel.
    pub fn https_proxy(identity: &Identity) -> Self {
        let config = identity.serving(|_| true);
        Self::serve(move |socket, note| {
            let mut tunnel = over_tls(&config, socket);
            note(head(&mut tunnel)?);
            tunnel.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            answer_once(over_tls(&config, tunnel), stand_in, note)
        })
    }

    /// Whatever it is asked for, it leads to this loopback port.
    pub fn http_proxy(to: u16) -> Self {
        Self::serve(move |mut client, note| {
            note(head(&mut client)?);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            relay(client, to)
        })
    }

    /// The same, and it demands a user and a password.
    pub fn socks_proxy(to: u16) -> Self {
        Self::serve(move |mut client, note| {
            let take = |client: &mut TcpStream, count: u8| {
                let mut bytes = vec![0; count.into()];
                client.read_exact(&mut bytes).map(|()| bytes)
            };
            let counted = |client: &mut TcpStream| take(client, 1).and_then(|count| take(client, count[0]));
            take(&mut client, 1)?;
            counted(&mut client)?;
            client.write_all(&[5, 2])?;
            take(&mut client, 1)?;
            let (user, password) = (counted(&mut client)?, counted(&mut client)?);
            client.write_all(&[1, 0])?;
            let ipv4_request = take(&mut client, 10)?;
            let port = u16::from_be_bytes([ipv4_request[8], ipv4_request[9]]);
            note(format!("{} {} {port}", String::from_utf8_lossy(&user), String::from_utf8_lossy(&password)));
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
            relay(client, to)
        })
    }
}

fn over_tls<S: Read + Write>(config: &Arc<ServerConfig>, socket: S) -> StreamOwned<ServerConnection, S> {
    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket)
}

fn answer_once(
    mut stream: StreamOwned<ServerConnection, impl Read + Write>,
    answer: impl Fn(&str) -> (&'static str, Value),
    note: Note,
) -> io::Result<()> {
    let head = head(&mut stream)?;
    let (status, body) = answer(head.split([' ', '?']).nth(1).unwrap_or_default());
    let body = body.to_string();
    note(format!("{head}{:?}", stream.conn.handshake_kind()));
    write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    stream.flush()
}

fn stand_in(_path: &str) -> (&'static str, Value) {
    ("200 OK", json!({ "metadata": { "uid": "stand-in" } }))
}

fn head(stream: &mut impl Read) -> io::Result<String> {
    let (mut reader, mut head) = (BufReader::with_capacity(1, stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    Ok(head)
}

fn relay(mut client: TcpStream, port: u16) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
    thread::spawn(move || io::copy(&mut from_client, &mut to_server).and_then(|_| to_server.shutdown(Shutdown::Both)));
    io::copy(&mut server, &mut client).map(drop)
}
