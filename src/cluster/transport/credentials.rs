//! Who we say we are, and when that is renewed.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::url::authorization;
use super::{Error, Identity, ServerUrl};
use crate::secrets;

/// Less than a request is given, so that it is the plugin that gets the blame.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(8);

/// After a renewal that failed or did not help.
const RENEWAL_PAUSE: Duration = Duration::from_secs(5);

/// What proves to a server who we are.
#[derive(Clone, Default)]
pub(in crate::cluster) struct Credential {
    pub identity: Option<Identity>,
    pub authorization: Option<HeaderValue>,
    pub expires: Option<Timestamp>,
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
            expires: None,
        })
    }

    /// A time that has passed already must not cause a renewal for every request.
    pub fn expire_at(&mut self, time: Timestamp) {
        let now = Timestamp::now();
        self.expires = Some(if time > now {
            time
        } else {
            now + RENEWAL_PAUSE
        });
    }

    pub fn proves_the_same(&self, other: &Self) -> bool {
        self.identity == other.identity && self.authorization == other.authorization
    }
}

/// Gives a fresh credential, or a clause about the user that says why not.
pub(in crate::cluster) type Issuer =
    Box<dyn Fn() -> BoxFuture<'static, Result<Credential, String>> + Send + Sync>;

/// One for all the connections of a run. The default is anonymous.
#[derive(Default)]
pub(in crate::cluster) struct Caller {
    pub(super) impersonation: HeaderMap,
    issuer: Option<Issuer>,
    /// Held through a renewal, so that concurrent requests share it.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    credential: Credential,
    /// Why the last renewal failed, and when.
    failure: Option<(Error, Instant)>,
    /// When each server's 401 caused a renewal that has not been seen to help. One server may
    /// refuse every credential while the others take it.
    refusals: HashMap<ServerUrl, Instant>,
}

impl Caller {
    pub fn new(impersonation: HeaderMap, credential: Credential, issuer: Option<Issuer>) -> Self {
        let state = Mutex::new(State {
            credential,
            ..State::default()
        });
        Self {
            impersonation,
            issuer,
            state,
        }
    }

    pub(super) async fn credential(&self) -> Credential {
        let mut state = self.state.lock().await;
        let expires = state.credential.expires;
        if expires.is_some_and(|expires| expires <= Timestamp::now()) {
            // Our clock may be ahead. If the old one is refused, the failure is reported then.
            let _ = self.renew(&mut state).await;
        }
        state.credential.clone()
    }

    /// Another credential than the one to which `server` has answered 401, if there is one.
    pub(super) async fn replace(
        &self,
        refused: &Credential,
        server: &ServerUrl,
    ) -> Result<Option<Credential>, Error> {
        let mut state = self.state.lock().await;
        let is_in_vain = state.refusals.get(server).is_some_and(is_recent);
        if state.credential.proves_the_same(refused) && !is_in_vain {
            self.renew(&mut state).await?;
            state.refusals.insert(server.clone(), Instant::now());
        }
        Ok(Some(state.credential.clone()).filter(|new| !new.proves_the_same(refused)))
    }

    /// `server` has taken a replacement, so its next 401 is worth a renewal at once.
    pub(super) async fn replacement_helped(&self, server: &ServerUrl) {
        self.state.lock().await.refusals.remove(server);
    }

    async fn renew(&self, state: &mut State) -> Result<(), Error> {
        let Some(issuer) = &self.issuer else {
            return Ok(());
        };
        if let Some((error, _)) = state.failure.as_ref().filter(|(_, at)| is_recent(at)) {
            return Err(error.clone());
        }
        let issued = timeout(RENEWAL_TIMEOUT, issuer())
            .await
            .unwrap_or_else(|_| {
                let seconds = RENEWAL_TIMEOUT.as_secs();
                Err(format!(
                    "its exec plugin or tokenFile gave nothing within {seconds} s"
                ))
            });
        state.credential = issued.map_err(|reason| {
            let error = Error::Unreachable(format!(
                "the user's credentials cannot be renewed: {reason}"
            ));
            state.failure = Some((error.clone(), Instant::now()));
            error
        })?;
        Ok(())
    }
}

fn is_recent(at: &Instant) -> bool {
    at.elapsed() < RENEWAL_PAUSE
}
