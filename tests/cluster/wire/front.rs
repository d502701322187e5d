//! A server that gives the answers, or shows the certificates, that a real one cannot be made to.

use std::cell::Cell;
use std::io::{self, BufReader, Read, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::{Request, listen};
use crate::support::{Cluster, Module, Value, With, json};

/// How a [`Front`] presents itself.
pub struct Serving {
    pub ip: &'static str,
    pub certificate: CertificateParams,
    pub self_signed: bool,
    /// Demands a client certificate from an authority that nobody has.
    pub refuses_clients: bool,
}

impl Serving {
    pub fn named(name: &str) -> Self {
        Self {
            ip: "127.0.0.1",
            certificate: CertificateParams::new([name.to_owned()]).unwrap(),
            self_signed: false,
            refuses_clients: false,
        }
    }

    /// Its TLS settings, and the PEM of the certificate that vouches for it.
    pub(super) fn tls(&self) -> (Arc<ServerConfig>, String) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, "authority");
        // The sweep makes thousands, and the default curve is far slower.
        let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let authority = CertifiedIssuer::self_signed(authority, new_key());
        let (authority, key) = (authority.unwrap(), new_key());
        let (leaf, trusted) = if self.self_signed {
            let leaf = self.certificate.self_signed(&key).unwrap();
            (CertificateDer::clone(leaf.der()), leaf.pem())
        } else {
            let leaf = self.certificate.signed_by(&key, &authority).unwrap();
            (leaf.into(), authority.pem())
        };
        #[expect(deprecated, reason = "as in the product")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let clients = if self.refuses_clients {
            let mut roots = RootCertStore::empty();
            roots.add(authority.der().clone()).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider))
                .build()
                .unwrap()
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![leaf], PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        (Arc::new(config.unwrap()), trusted)
    }
}

pub trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// One request, and the connection to answer it on.
pub struct Call<'a> {
    pub request: Request,
    pub stream: &'a mut dyn Stream,
    answered: &'a Cell<bool>,
}

impl Call<'_> {
    /// `head` is the status, and any headers on further lines.
    pub fn begin(&mut self, head: &str) -> io::Result<()> {
        let head = format!("HTTP/1.1 {head}\nConnection: close\n\n");
        self.stream.write_all(head.replace('\n', "\r\n").as_bytes())
    }

    /// A whole answer, after which the connection takes the next request.
    pub fn answer(&mut self, head: &str, body: &str) -> io::Result<()> {
        let head = format!("HTTP/1.1 {head}\nContent-Length: {}\n\n", body.len());
        self.answered.set(true);
        self.stream
            .write_all((head.replace('\n', "\r\n") + body).as_bytes())
    }

    /// A refusal as the API server words its own.
    pub fn refuse(&mut self, code: u16, reason: &str, message: &str) -> io::Result<()> {
        let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message});
        self.answer(
            &format!("{code} {reason}\nContent-Type: application/json"),
            &status.to_string(),
        )
    }

    /// As RBAC does, and a starting server to everybody.
    pub fn forbid(&mut self) -> io::Result<()> {
        self.refuse(
            403,
            "Forbidden",
            r#"things is forbidden: User "u" cannot get resource "things""#,
        )
    }

    /// Whether it has this method, and its path ends so.
    pub fn is(&self, method: &str, path: &str) -> bool {
        self.request.method == method && self.request.path().ends_with(path)
    }

    /// Gives what the shared cluster answers its admin.
    pub fn relay(&mut self) -> io::Result<()> {
        self.relay_to(Cluster::shared())
    }

    pub fn relay_to(&mut self, cluster: &Cluster) -> io::Result<()> {
        let (head, body) = self.request.answer_of(cluster);
        self.answer(&head, &body)
    }
}

pub struct Front {
    pub address: SocketAddr,
    /// The PEM to trust.
    pub authority: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Front {
    pub fn start(answer: impl Fn(Call) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self::serving(&Serving::named("127.0.0.1"), answer)
    }

    /// The shared cluster, behind another certificate.
    pub fn relaying(serving: &Serving) -> Self {
        Self::serving(serving, |mut call| call.relay())
    }

    pub fn serving(
        serving: &Serving,
        answer: impl Fn(Call) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let (tls, authority) = serving.tls();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        let address = listen(serving.ip, move |socket| {
            let session = ServerConnection::new(Arc::clone(&tls)).unwrap();
            let mut reader = BufReader::new(StreamOwned::new(session, socket));
            let answered = Cell::new(true);
            while answered.replace(false) {
                let request = match Request::read(&mut reader) {
                    Ok(request) => request,
                    // Closing with bytes unread would send a reset that overtakes the TLS alert.
                    Err(_) => return super::stall(&mut reader.get_mut().sock),
                };
                seen.lock().unwrap().push(request.clone());
                let (stream, answered) = (reader.get_mut(), &answered);
                answer(Call {
                    request,
                    stream,
                    answered,
                })?;
                stream.flush()?;
            }
            Ok(())
        });
        Self {
            address,
            authority,
            requests,
        }
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// A kubeconfig's cluster that trusts it, with `changes`.
    pub fn cluster(&self, changes: Value) -> Value {
        let authority = BASE64_STANDARD.encode(&self.authority);
        json!({"server": self.url(), "certificate-authority-data": authority}).with(changes)
    }

    pub fn kubeconfig(&self, token: &str) -> Value {
        super::kubeconfig(self.cluster(json!({})), json!({"token": token}))
    }

    /// One round through this front, unless `args` says otherwise.
    pub fn module(&self, args: Value) -> Module {
        Module::new(
            json!({"kubeconfig": self.kubeconfig(""), "retries": 0, "timeout": "90s"}).with(args),
        )
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
