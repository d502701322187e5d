//! Puts a failed TLS handshake into words that name the cause.

use std::io;
use std::time::{Duration, UNIX_EPOCH};

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError};

use super::{Error, root_cause};
use crate::secrets;

pub(super) const KEY_TYPES: &str = "RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519";

/// The alerts with which a server turns down a client certificate, or the lack of one.
const CLIENT_REFUSED: [AlertDescription; 8] = [
    AlertDescription::AccessDenied,
    AlertDescription::BadCertificate,
    AlertDescription::CertificateExpired,
    AlertDescription::CertificateRequired,
    AlertDescription::CertificateRevoked,
    AlertDescription::CertificateUnknown,
    AlertDescription::UnknownCA,
    AlertDescription::UnsupportedCertificate,
];

pub(super) fn of_handshake(error: &io::Error) -> Error {
    use rustls::Error as Tls;
    let reason = root_cause(error);
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Tls::InvalidCertificate(fault)) => Error::Untrusted(certificate_fault(fault)),
        Some(Tls::InvalidMessage(_)) => {
            Error::Unreachable("what answers on that port does not speak TLS".into())
        }
        Some(
            Tls::PeerIncompatible(_)
            | Tls::AlertReceived(
                AlertDescription::HandshakeFailure | AlertDescription::ProtocolVersion,
            ),
        ) => Error::Untrusted(format!(
            "the server shares no TLS version, cipher or key type with us, or wants a client \
             certificate; we need TLS 1.2 or later and {KEY_TYPES}"
        )),
        _ => of_client_certificate(&reason).unwrap_or_else(|| {
            Error::Unreachable(format!(
                "the connection broke in the TLS handshake: {reason}"
            ))
        }),
    }
}

/// In TLS 1.3 this refusal comes after the handshake, and HTTP/2 passes on only its text.
pub(super) fn of_client_certificate(reason: &str) -> Option<Error> {
    let is_alert = |alert| reason == rustls::Error::AlertReceived(alert).to_string();
    CLIENT_REFUSED.into_iter().any(is_alert).then(|| {
        Error::Untrusted(
            "the server wants a client certificate that it trusts, and got none".into(),
        )
    })
}

fn certificate_fault(fault: &CertificateError) -> String {
    use CertificateError as Fault;
    let fault = match fault {
        Fault::UnknownIssuer | Fault::BadSignature => {
            "is not signed by an authority that the kubeconfig trusts".into()
        }
        Fault::ExpiredContext { not_after, .. } => format!("expired at {}", date(*not_after)),
        Fault::NotValidYetContext { not_before, .. } => {
            format!("is not valid until {}; check the clocks", date(*not_before))
        }
        Fault::NotValidForNameContext {
            expected,
            presented,
        } => {
            let names: Vec<_> = presented.iter().map(|name| bare_name(name)).collect();
            let mut expected = expected.to_str();
            if secrets::could_be_a_password(&expected) && !expected.contains(':') {
                expected = "the kubeconfig's tls-server-name or host".into();
            }
            format!(
                "is not valid for {expected}, only for [{}]",
                names.join(", ")
            )
        }
        Fault::InvalidPurposeContext { .. } => "is not meant for a server".into(),
        Fault::UnsupportedSignatureAlgorithmContext { .. }
        | Fault::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            format!("is not signed with SHA-2 and {KEY_TYPES}")
        }
        other => match other.to_string() {
            name if name.contains("CaUsedAsEndEntity") => {
                "is an authority's own, and is not itself in the kubeconfig".into()
            }
            name if name.contains("UnsupportedCertVersion") => {
                "is of X.509 version 1, which names no host".into()
            }
            name => format!("is not valid: {name}"),
        },
    };
    format!("the server's certificate {fault}")
}

/// webpki lists names as `DnsName("a.example")` and `IpAddress(10.0.0.1)`.
fn bare_name(listed: &str) -> &str {
    let inner = listed.split_once('(').map_or(listed, |(_, inner)| inner);
    inner.trim_matches(['"', ')'])
}

fn date(time: UnixTime) -> humantime::Rfc3339Timestamp {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
}
