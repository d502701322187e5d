//! Carries one request to one server and brings back whatever it answers.
//!
//! Nothing here retries, follows a redirect or judges a status.

mod dial;
mod proxy;
mod refusal;
mod tls;
mod url;

use std::error::Error as StdError;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;

pub(super) use dial::detached;
pub(super) use proxy::Proxies;
pub(super) use tls::{Identity, Trust};
pub use url::ServerUrl;
pub(super) use url::{Login, authorization};

use crate::{input, limits};
use dial::Dialer;

const AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
pub(super) const IMPERSONATE_USER: &str = "impersonate-user";

/// Large enough that flow control never holds up a list.
const HTTP2_WINDOW: u32 = 16 << 20;

/// How we came to know of a server, which decides how long we try to reach it and which names its
/// certificate may bear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Kubeconfig,
    Listed,
    Discovered,
}

/// Why a request got no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No connection came about: name lookup, TCP, the proxy, or a handshake that stalled.
    #[error("{0}")]
    Unreachable(String),
    /// One side refused the other's certificate.
    #[error("{0}")]
    Untrusted(String),
    /// The connection died after it was made.
    #[error("{0}")]
    Broken(String),
    #[error(
        "the answer is larger than the limit of {}",
        limits::Size(limits::ANSWER_BYTES)
    )]
    TooLarge,
}

/// Who we say we are.
#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub identity: Option<Identity>,
    pub authorization: Option<HeaderValue>,
    pub impersonation: HeaderMap,
}

/// The way to a cluster's servers, as its kubeconfig describes it.
pub(super) struct Route {
    pub server: ServerUrl,
    pub tls_server_name: Option<String>,
    pub trust: Trust,
    pub trusts_host_store: bool,
    pub proxies: Proxies,
}

/// A pool of connections to one server. Over HTTP/2 it holds one, so every request meets the same
/// backend of a load balancer.
#[derive(Clone)]
pub struct Connection(Arc<Pool>);

struct Pool {
    client: Client<Dialer, Full<Bytes>>,
    url: ServerUrl,
    credentials: Credentials,
}

impl Connection {
    pub(super) fn new(
        route: &Arc<Route>,
        url: &ServerUrl,
        origin: Origin,
        mut credentials: Credentials,
    ) -> Self {
        if !url.is_https() {
            credentials.authorization = None;
        }
        let dialer = Dialer {
            route: Arc::clone(route),
            url: url.clone(),
            origin,
            identity: credentials.identity.take(),
        };
        let client = Client::builder(TokioExecutor::new())
            .http2_initial_stream_window_size(HTTP2_WINDOW)
            .http2_initial_connection_window_size(HTTP2_WINDOW)
            .build(dialer);
        Self(Arc::new(Pool {
            client,
            url: url.clone(),
            credentials,
        }))
    }

    /// Sends a request whose URI is a path and query. Only connecting is bounded in time here.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Bytes>, Error> {
        let Pool {
            client,
            url,
            credentials,
        } = &*self.0;
        let mut request = request.map(Full::from);
        *request.uri_mut() = format!("{url}{}", request.uri())
            .parse()
            .map_err(|error| Error::Unreachable(format!("the request has no URL: {error}")))?;
        let headers = request.headers_mut();
        headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        if let Some(authorization) = &credentials.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        if !headers.contains_key(IMPERSONATE_USER) {
            headers.extend(credentials.impersonation.clone());
        }
        let response = client.request(request).await;
        let (head, body) = response.map_err(|error| failure(&error))?.into_parts();
        Ok(Response::from_parts(head, read_body(body).await?))
    }
}

async fn read_body(mut body: Incoming) -> Result<Bytes, Error> {
    let mut bytes = Vec::new();
    loop {
        let announced = body.size_hint().lower();
        if announced.saturating_add(bytes.len() as u64) > limits::ANSWER_BYTES as u64 {
            return Err(Error::TooLarge);
        }
        let Some(frame) = body.frame().await else {
            return Ok(bytes.into());
        };
        if let Some(data) = frame.map_err(|error| failure(&error))?.data_ref() {
            bytes.extend_from_slice(data);
        }
    }
}

fn failure(error: &(dyn StdError + 'static)) -> Error {
    if let Some(ours) = causes(error).find_map(|cause| cause.downcast_ref::<Error>()) {
        return ours.clone();
    }
    let reason = root_cause(error);
    refusal::of_client_certificate(&reason)
        .unwrap_or_else(|| Error::Broken(format!("the connection broke: {reason}")))
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The innermost error says what happened; the outer ones only name the libraries it went through.
fn root_cause(error: &(dyn StdError + 'static)) -> String {
    let reason = input::os_reason(causes(error).last().unwrap_or(error));
    if reason.contains("close_notify") || reason == "tls handshake eof" {
        return "the other side closed it".into();
    }
    reason
}
