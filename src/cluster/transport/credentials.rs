//! Who we say we are.

use http::{HeaderMap, HeaderValue};

use super::Identity;
use super::url::authorization;
use crate::secrets;

/// What proves to a server who we are.
#[derive(Clone, Default)]
pub(in crate::cluster) struct Credential {
    pub identity: Option<Identity>,
    pub authorization: Option<HeaderValue>,
}

impl Credential {
    /// Registers the secrets. The error is a clause.
    pub fn new(
        certificate: Option<&str>,
        key: Option<&str>,
        token: Option<&str>,
    ) -> Result<Self, String> {
        key.map(secrets::register);
        let identity = certificate.map(|certificate| {
            Identity::from_pem(certificate, key.ok_or("the client certificate has no key")?)
        });
        let bearer = token.map(|token| {
            authorization("Bearer", token)
                .ok_or("the token holds a line break or another control character")
        });
        Ok(Self {
            identity: identity.transpose()?,
            authorization: bearer.transpose()?,
        })
    }
}

/// One for all the connections of a run. The default is anonymous.
#[derive(Default)]
pub(in crate::cluster) struct Caller {
    pub impersonation: HeaderMap,
    pub credential: Credential,
}
