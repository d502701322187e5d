//! A server that gives the answers, or shows the certificates, that a real one cannot be made to.

use std::io::{self, BufReader, Read, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::{Request, listen};
use crate::support::{Cluster, Value, With, json};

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
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap());
        let (authority, key) = (authority.unwrap(), KeyPair::generate().unwrap());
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
}

impl Call<'_> {
    /// `head` is the status, and any headers on further lines.
    pub fn begin(&mut self, head: &str) -> io::Result<()> {
        let head = format!("HTTP/1.1 {head}\nConnection: close\n\n");
        self.stream.write_all(head.replace('\n', "\r\n").as_bytes())
    }

    pub fn answer(&mut self, head: &str, body: &str) -> io::Result<()> {
        self.begin(&format!("{head}\nContent-Length: {}", body.len()))?;
        self.stream.write_all(body.as_bytes())
    }

    /// Gives what the shared cluster answers its admin.
    pub fn relay(&mut self) -> io::Result<()> {
        let Request {
            method,
            target,
            body,
            ..
        } = &self.request;
        let body = serde_json::from_slice(body).ok();
        let answer = Cluster::shared().request(method, target, body.as_ref());
        let body = answer
            .body
            .as_str()
            .map_or_else(|| answer.body.to_string(), str::to_owned);
        self.answer(
            &format!("{} Relayed\nContent-Type: application/json", answer.status),
            &body,
        )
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
            let request = match Request::read(&mut reader) {
                Ok(request) => request,
                // Closing with bytes unread would send a reset that overtakes the TLS alert.
                Err(_) => return super::stall(&mut reader.get_mut().sock),
            };
            seen.lock().unwrap().push(request.clone());
            let stream = reader.get_mut();
            answer(Call { request, stream })?;
            stream.flush()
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

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
