//! Opens one connection: name lookup, TCP, the proxy's tunnel, TLS.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::{io, thread, vec};

use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, Uri};
use hyper::upgrade::Upgraded;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio_rustls::client::TlsStream;
use tower::{Service, ServiceExt, service_fn};

use super::proxy::{self, Protocol, Proxy};
use super::tls::{self, Identity};
use super::url::{Address, Login};
use super::{Error, Origin, Route, ServerUrl, root_cause};
use crate::limits;

/// In every serving certificate that kubeadm, K3s and their kin issue.
const IN_CLUSTER_NAME: &str = "kubernetes.default.svc";

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// A stream of bytes to a server, whatever it runs over.
pub(super) trait Link: AsyncRead + AsyncWrite + Send + Unpin {
    fn speaks_http2(&self) -> bool {
        false
    }
}

impl Link for TcpStream {}

impl Link for TokioIo<Upgraded> {}

impl Link for TlsStream<Box<dyn Link>> {
    fn speaks_http2(&self) -> bool {
        self.get_ref().1.alpn_protocol() == Some(b"h2")
    }
}

impl Connection for Box<dyn Link> {
    fn connected(&self) -> Connected {
        if self.speaks_http2() {
            Connected::new().negotiated_h2()
        } else {
            Connected::new()
        }
    }
}

pub(super) struct Dialer {
    pub route: Arc<Route>,
    pub url: ServerUrl,
    pub origin: Origin,
}

impl Dialer {
    /// Nobody vouches for it: the user did not name it, and its certificate would not be verified.
    pub fn is_stranger(&self) -> bool {
        self.origin == Origin::Discovered && self.route.trust.skips_verification
    }

    pub async fn dial(
        self: Arc<Self>,
        identity: Option<Identity>,
    ) -> Result<TokioIo<Box<dyn Link>>, Error> {
        // Not even without credentials: a dry run's body may be a Secret.
        if self.is_stranger() {
            return Err(Error::Untrusted("it cannot be verified".into()));
        }
        let patience = match self.origin {
            Origin::Discovered => limits::CONNECT_DISCOVERED,
            Origin::Kubeconfig | Origin::Listed => limits::CONNECT,
        };
        let deadline = tokio::time::Instant::now() + patience;
        let late = move |what: &str| format!("no {what} within {} s", patience.as_secs());

        let proxy = match &self.route.proxy {
            Some(proxy) => Some(proxy.clone()),
            None => proxy::from_environment(&self.url, |name| std::env::var(name).ok())?,
        };
        let link = tokio::time::timeout_at(deadline, self.reach(proxy.as_ref()))
            .await
            .unwrap_or_else(|_| Err(late("connection").into()))
            .map_err(|error| {
                let reason = root_cause(&*error);
                Error::Unreachable(match proxy {
                    Some(proxy) => format!("through the proxy {}: {reason}", proxy.address),
                    None => reason,
                })
            })?;
        if !self.url.is_https() {
            return Ok(TokioIo::new(link));
        }
        let names = self.certificate_names();
        let peer = tls::Peer::Server(identity);
        let handshake = tls::handshake(link, &self.route.trust, &names, peer);
        tokio::time::timeout_at(deadline, handshake)
            .await
            .unwrap_or_else(|_| Err(Error::Unreachable(late("TLS handshake"))))
            .map(TokioIo::new)
    }

    /// The names of which the certificate must bear one. The first is the one we ask for.
    fn certificate_names(&self) -> Vec<&str> {
        let own = self.url.address.host.as_str();
        let cluster = self.route.server.address.host.as_str();
        let configured = self.route.tls_server_name.as_deref();
        match self.origin {
            Origin::Kubeconfig => vec![configured.unwrap_or(own)],
            Origin::Listed => vec![configured.unwrap_or(own), own, cluster],
            // Every cluster bears the in-cluster name, so only this one's authority may vouch for it.
            Origin::Discovered if self.route.trust.is_the_hosts => {
                vec![configured.unwrap_or(cluster), own]
            }
            Origin::Discovered => vec![configured.unwrap_or(cluster), own, IN_CLUSTER_NAME],
        }
    }

    async fn reach(&self, proxy: Option<&Proxy>) -> Result<Box<dyn Link>, AnyError> {
        let target = &self.url.address;
        let Some(proxy) = proxy else {
            return Ok(Box::new(tcp(target).await?));
        };
        let stream = tcp(&proxy.address).await?;
        let login = proxy.login.as_ref();
        match proxy.protocol {
            Protocol::Socks5 => socks_tunnel(stream, target, login).await,
            Protocol::Http => http_tunnel(Box::new(stream), target, login).await,
            Protocol::Https => {
                let (trust, names) = (&self.route.trust, [proxy.address.host.as_str()]);
                let link = tls::handshake(Box::new(stream), trust, &names, tls::Peer::Proxy);
                http_tunnel(link.await?, target, login).await
            }
        }
    }
}

fn uri(address: &Address) -> Result<Uri, AnyError> {
    Ok(format!("tcp://{address}").parse()?)
}

async fn tcp(address: &Address) -> Result<TcpStream, AnyError> {
    let mut connector = HttpConnector::new_with_resolver(service_fn(look_up));
    connector.enforce_http(false);
    connector.set_nodelay(true);
    Ok(connector.oneshot(uri(address)?).await?.into_inner())
}

async fn http_tunnel(
    link: Box<dyn Link>,
    target: &Address,
    login: Option<&Login>,
) -> Result<Box<dyn Link>, AnyError> {
    let mut request = Request::connect(target.to_string()).header(HOST, target.to_string());
    if let Some(header) = login.and_then(|login| login.basic_header.clone()) {
        request = request.header(PROXY_AUTHORIZATION, header);
    }
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(link))
        .await?;
    tokio::spawn(connection.with_upgrades());
    let request = request.body(String::new())?;
    let response = sender.send_request(request).await?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()).into());
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
}

async fn socks_tunnel(
    stream: TcpStream,
    target: &Address,
    login: Option<&Login>,
) -> Result<Box<dyn Link>, AnyError> {
    let mut stream = Some(TokioIo::new(stream));
    let mut take = move || {
        stream
            .take()
            .ok_or(io::Error::from(io::ErrorKind::NotConnected))
    };
    let connected = service_fn(move |_: Uri| std::future::ready(take()));
    let mut socks = SocksV5::new(Uri::default(), connected);
    if let Some(login) = login {
        socks = socks.with_auth(login.user.clone(), login.password.clone());
    }
    Ok(Box::new(socks.call(uri(target)?).await?.into_inner()))
}

async fn look_up(name: Name) -> io::Result<vec::IntoIter<SocketAddr>> {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    use_built_in_resolvers();
    let host = name.as_str().to_owned();
    let addresses = detached(move || (host, 0).to_socket_addrs()).await?;
    addresses.map_err(|error| {
        let text = error.to_string().to_lowercase();
        let reason = text.rsplit(": ").next().unwrap_or_default();
        io::Error::other(format!("the name {name} does not resolve: {reason}"))
    })
}

/// A static glibc would load the NSS modules that the host's nsswitch.conf names, which belong to
/// another glibc and can abort the process. These two are compiled in.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
#[expect(unsafe_code)]
fn use_built_in_resolvers() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        // SAFETY: both strings are static and end in NUL, and `ONCE` holds back every lookup.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    });
}

/// Runs work that may block for ever. Unlike `spawn_blocking`, it cannot hold up the runtime's end.
pub(in crate::cluster) async fn detached<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = oneshot::channel();
    let thread = thread::Builder::new().stack_size(limits::STACK_BYTES);
    thread.spawn(move || sender.send(work()).is_ok())?;
    receiver.await.map_err(io::Error::other)
}
