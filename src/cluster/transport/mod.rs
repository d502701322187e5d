//! Carries one request to one server and brings back whatever it answers.
//!
//! Nothing here follows a redirect, and a request is sent again only with a renewed credential.

mod credentials;
mod dial;
mod proxy;
mod refusal;
mod tls;
mod url;

use std::error::Error as StdError;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use hyper_util::client::legacy::Client as HttpClient;
use hyper_util::rt::TokioExecutor;
use kube::client::middleware::BaseUriLayer;
use kube::client::{Body, Client};
use tower::{ServiceBuilder, service_fn};
use tower_http::decompression::DecompressionLayer;
use tower_http::set_header::SetRequestHeaderLayer;

pub(super) use credentials::{Caller, Credential, Issuer};
pub(super) use dial::detached;
pub(super) use tls::{Identity, Trust};
pub use url::ServerUrl;
pub(super) use url::{InvalidUrl, Login};

use super::request;
use crate::{input, limits};
use dial::Dialer;
use proxy::Proxy;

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
    /// No connection came about: name lookup, TCP, the proxy, or a handshake that stalled. Or the
    /// credentials were refused and could not be renewed.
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

/// The way to a cluster's servers, as its kubeconfig describes it.
pub(super) struct Route {
    pub server: ServerUrl,
    pub tls_server_name: Option<String>,
    pub trust: Arc<Trust>,
    /// The kubeconfig's `proxy-url`, which knows no exceptions.
    pub proxy: Option<Proxy>,
    pub gzip: bool,
}

/// A pool of connections to one server. Over HTTP/2 it holds one, so every request meets the same
/// backend of a load balancer.
#[derive(Clone)]
pub struct Connection {
    dialer: Arc<Dialer>,
    caller: Arc<Caller>,
    /// Made at the first request, and again after a break or for a renewed credential.
    pool: Arc<Mutex<Option<Arc<Pool>>>>,
}

struct Pool {
    client: Client,
    credential: Credential,
}

/// An answer whose body is yet to be read, and what it comes over.
type Opened = (Arc<Pool>, Response<Body>);

impl Connection {
    pub(super) fn new(
        route: Arc<Route>,
        url: ServerUrl,
        origin: Origin,
        caller: Arc<Caller>,
    ) -> Self {
        Self {
            dialer: Arc::new(Dialer { route, url, origin }),
            caller,
            pool: Arc::default(),
        }
    }

    /// To the same server, with a pool of its own.
    pub(super) fn another(&self) -> Self {
        Self {
            pool: Arc::default(),
            ..self.clone()
        }
    }

    /// Whether it refuses to connect at all, since nobody vouches for the server.
    pub fn is_to_a_stranger(&self) -> bool {
        self.dialer.is_stranger()
    }

    /// Sends a request whose URI is a path and query. Only connecting and renewing are bounded in
    /// time here.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Bytes>, Error> {
        let (pool, response) = self.open(request).await?;
        self.unless_broken(&pool, whole(response).await)
    }

    /// A client for kube's watcher, which can only read. The answer to a watch has no end, and so
    /// no limit.
    pub(super) fn reader(&self) -> Client {
        let connection = self.clone();
        let service = service_fn(move |request| {
            let (connection, request) = (connection.clone(), request::for_watcher(request));
            async move {
                let mut query = request.uri().query().unwrap_or_default().split('&');
                match query.any(|it| it == "watch=true") {
                    true => connection.open(request).await.map(|it| it.1),
                    false => Ok(connection.send(request).await?.map(Body::from)),
                }
            }
        });
        Client::new(service, "default")
    }

    async fn open(&self, mut request: Request<Vec<u8>>) -> Result<Opened, Error> {
        // kube's own layer for these would add a second user to a request that names one.
        if !request.headers().contains_key(IMPERSONATE_USER) {
            request
                .headers_mut()
                .extend(self.caller.impersonation.clone());
        }
        let request = request.map(Bytes::from);
        let url = &self.dialer.url;
        if !url.is_https() {
            return self.send_as(&Credential::default(), request).await;
        }
        let credential = self.caller.credential().await;
        let mut response = self.send_as(&credential, request.clone()).await?;
        if response.1.status() == StatusCode::UNAUTHORIZED
            && let Some(renewed) = self.caller.replace(&credential, url).await?
        {
            response = self.send_as(&renewed, request).await?;
            if response.1.status() != StatusCode::UNAUTHORIZED {
                self.caller.replacement_helped(url).await;
            }
        }
        Ok(response)
    }

    async fn send_as(
        &self,
        credential: &Credential,
        request: Request<Bytes>,
    ) -> Result<Opened, Error> {
        let pool = self.pool_for(credential)?;
        let response = pool.client.send(request.map(Body::from)).await;
        let response = self.unless_broken(&pool, response.map_err(|error| failure(&error)))?;
        Ok((pool, response))
    }

    fn unless_broken<T>(&self, pool: &Arc<Pool>, answer: Result<T, Error>) -> Result<T, Error> {
        if let Err(Error::Broken(_)) = answer {
            // A connection that is being closed can look open for a moment longer.
            self.pool().take_if(|current| Arc::ptr_eq(current, pool));
        }
        answer
    }

    fn pool(&self) -> MutexGuard<'_, Option<Arc<Pool>>> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pool_for(&self, credential: &Credential) -> Result<Arc<Pool>, Error> {
        let mut current = self.pool();
        if let Some(pool) = &*current
            && pool.credential.proves_the_same(credential)
        {
            return Ok(Arc::clone(pool));
        }
        let pool = Pool {
            client: client(&self.dialer, credential)?,
            credential: credential.clone(),
        };
        Ok(Arc::clone(current.insert(Arc::new(pool))))
    }
}

fn client(dialer: &Arc<Dialer>, credential: &Credential) -> Result<Client, Error> {
    let base = dialer.url.to_string().parse();
    let base = base.map_err(|error| Error::Unreachable(format!("it has no URL: {error}")))?;
    let layers = ServiceBuilder::new()
        .layer(BaseUriLayer::new(base))
        .layer(SetRequestHeaderLayer::overriding(
            USER_AGENT,
            HeaderValue::from_static(AGENT),
        ))
        .layer(SetRequestHeaderLayer::overriding(
            AUTHORIZATION,
            credential.authorization.clone(),
        ))
        .layer(DecompressionLayer::new().gzip(dialer.route.gzip));
    let (dialer, identity) = (Arc::clone(dialer), credential.identity.clone());
    let connector = service_fn(move |_| Box::pin(Arc::clone(&dialer).dial(identity.clone())));
    let http = HttpClient::builder(TokioExecutor::new())
        .http2_initial_stream_window_size(HTTP2_WINDOW)
        .http2_initial_connection_window_size(HTTP2_WINDOW)
        .build(connector);
    Ok(Client::new(layers.service(http), "default"))
}

/// The limit counts the bytes that gzip gives, and is met before they are all in memory.
async fn whole(response: Response<Body>) -> Result<Response<Bytes>, Error> {
    let (head, mut body) = response.into_parts();
    let mut bytes = Vec::new();
    loop {
        let announced = body.size_hint().lower();
        if announced.saturating_add(bytes.len() as u64) > limits::ANSWER_BYTES as u64 {
            return Err(Error::TooLarge);
        }
        let Some(frame) = body.frame().await else {
            return Ok(Response::from_parts(head, bytes.into()));
        };
        if let Some(data) = frame.map_err(|error| failure(&error))?.data_ref() {
            bytes.extend_from_slice(data);
        }
    }
}

pub(super) fn failure(error: &(dyn StdError + 'static)) -> Error {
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
    // The last is how HTTP/2 words a graceful GOAWAY.
    let closings = [
        "close_notify",
        "tls handshake eof",
        "not a result of an error",
    ];
    if closings.iter().any(|words| reason.contains(words)) {
        return "the other side closed it".into();
    }
    reason
}
