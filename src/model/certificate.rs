//! What is judged of an X.509 certificate.

use std::time::Duration;

use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_cert::{der::Decode, time::Time};

/// How long before its end a certificate is worth a warning.
pub const NOTICE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Certificate {
    pub common_name: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Certificate {
    /// The first in a PEM text: the holder's own, before any chain.
    pub fn leaf(pem: &[u8]) -> Option<Self> {
        Self::parse(&CertificateDer::from_pem_slice(pem).ok()?)
    }

    /// The last to expire: a bundle of CAs holds the old one too while it is rotated.
    pub fn longest_lived(pem: &[u8]) -> Option<Self> {
        let bundle = CertificateDer::pem_slice_iter(pem).map_while(Result::ok);
        let all: Option<Vec<_>> = bundle.map(|der| Self::parse(&der)).collect();
        all?.into_iter().max_by_key(|it| it.not_after)
    }

    fn parse(der: &[u8]) -> Option<Self> {
        let certificate = x509_cert::Certificate::from_der(der).ok()?;
        let signed = certificate.tbs_certificate();
        let moment = |time: Time| {
            let since_epoch = time.to_unix_duration().as_secs().try_into();
            // "No end" is written as the last second of 9999, a day beyond what jiff holds.
            let moment = since_epoch.ok().map(Timestamp::from_second);
            moment.and_then(Result::ok).unwrap_or(Timestamp::MAX)
        };
        let name = signed.subject().common_name().ok().flatten();
        Some(Self {
            common_name: name.map(String::from).unwrap_or_default(),
            not_before: moment(signed.validity().not_before),
            not_after: moment(signed.validity().not_after),
        })
    }
}
