//! TLS that takes what Go takes wherever ring can, and says in plain words what it refuses.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_rustls::TlsConnector;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::Error;
use super::dial::Link;
use super::refusal::{self, KEY_TYPES};

/// Whose word we take for a server's certificate.
#[derive(Debug)]
pub(in crate::cluster) struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    pub is_the_hosts: bool,
    /// The kubeconfig's `insecure-skip-tls-verify`.
    pub skips_verification: bool,
}

impl Trust {
    /// The error is a clause about the cluster.
    pub fn new(
        authority: Option<&str>,
        skips_verification: bool,
        https: bool,
    ) -> Result<Arc<Self>, &'static str> {
        let is_the_hosts = authority.is_none() && !skips_verification && https;
        let certificates = match authority.map(certificates) {
            Some(_) if skips_verification => {
                return Err("it has both a certificate-authority and insecure-skip-tls-verify");
            }
            Some(found) if found.is_empty() => {
                return Err("its certificate-authority is not a PEM certificate");
            }
            None if is_the_hosts => rustls_native_certs::load_native_certs().certs,
            found => found.unwrap_or_default(),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Ok(Arc::new(Self {
            certificates,
            roots,
            is_the_hosts,
            skips_verification,
        }))
    }
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .flatten()
        .collect()
}

/// A client certificate with its key.
#[derive(Clone)]
pub(in crate::cluster) struct Identity(Arc<CertifiedKey>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl Identity {
    /// The error is a clause.
    pub fn from_pem(certificate: &str, key: &str) -> Result<Self, String> {
        let chain = certificates(certificate);
        let leaf = chain
            .first()
            .ok_or("the client certificate is not a PEM certificate")?;
        if key.contains("ENCRYPTED PRIVATE KEY-") || key.contains("Proc-Type: 4,ENCRYPTED") {
            return Err("the client key is encrypted with a passphrase".into());
        }
        let labelled = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| "the client key is not a PEM private key")?;
        // Go tells the format from the bytes, whatever the label says.
        let key = PrivateKeyDer::try_from(labelled.secret_der())
            .ok()
            .and_then(|der| ring::sign::any_supported_type(&der).ok())
            .ok_or(format!("the client key is damaged or is not {KEY_TYPES}"))?;
        // rustls's own comparison parses the certificate, and so refuses X.509 version 1.
        let in_leaf = |public: &[u8]| leaf.windows(public.len()).any(|bytes| bytes == public);
        if key.public_key().is_some_and(|public| !in_leaf(&public)) {
            return Err("the client key does not belong to the client certificate".into());
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, key))))
    }
}

pub(super) enum Peer {
    Server(Option<Identity>),
    Proxy,
}

/// Asks for the first of `names`, and takes a certificate that is valid for any of them.
pub(super) async fn handshake(
    link: Box<dyn Link>,
    trust: &Arc<Trust>,
    names: &[&str],
    peer: Peer,
) -> Result<Box<dyn Link>, Error> {
    let names: Vec<_> = names.iter().filter_map(|name| server_name(name)).collect();
    let asked_for = names.first().cloned().ok_or_else(|| {
        Error::Untrusted("the server's name is not one that a certificate can bear".into())
    })?;
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is small and cross-compiles"
    )]
    let provider = ring::default_provider();
    let verifier = Verifier {
        trust: Arc::clone(trust),
        names,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Unreachable(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &peer {
        Peer::Server(Some(Identity(key))) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(Arc::clone(key))))
        }
        Peer::Server(None) | Peer::Proxy => builder.with_no_client_auth(),
    };
    config.resumption = Resumption::disabled();
    if let Peer::Server(_) = peer {
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    }
    let connector = TlsConnector::from(Arc::new(config));
    match connector.connect(asked_for, link).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => Err(refusal::of_handshake(&error)),
    }
}

fn server_name(name: &str) -> Option<ServerName<'static>> {
    ServerName::try_from(name.trim_matches(['[', ']']).to_owned()).ok()
}

#[derive(Debug)]
struct Verifier {
    trust: Arc<Trust>,
    names: Vec<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        asked_for: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.trust.skips_verification {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(leaf)?;
        if self.trust.certificates.contains(leaf) {
            // As in Go, a certificate that is itself trusted needs no issuer.
            verify_dates(leaf, now)?;
        } else {
            let (roots, algorithms) = (&self.trust.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        let bears = |name| verify_server_name(&parsed, name);
        if !self.names.iter().any(|name| bears(name).is_ok()) {
            verify_server_name(&parsed, asked_for)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.trust.skips_verification {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.trust.skips_verification {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn verify_dates(leaf: &CertificateDer<'_>, now: UnixTime) -> Result<(), CertificateError> {
    let certificate = Certificate::from_der(leaf).map_err(|_| CertificateError::BadEncoding)?;
    let validity = certificate.tbs_certificate().validity();
    let not_before = UnixTime::since_unix_epoch(validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
    match now {
        time if time < not_before => Err(CertificateError::NotValidYetContext { time, not_before }),
        time if time > not_after => Err(CertificateError::ExpiredContext { time, not_after }),
        _ => Ok(()),
    }
}
