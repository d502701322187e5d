//! A proxy that leads to the shared cluster, whatever it is asked for.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::{Request, Serving, listen};
use crate::support::Cluster;

#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Protocol {
    Http,
    Https,
    Socks5,
}

pub struct Proxy {
    /// With the login that it demands.
    pub url: String,
    /// The PEM to trust, for [`Protocol::Https`].
    pub authority: String,
    targets: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    pub const PASSWORD_IN_URL: &str = "planted%2Fproxy%40password";
    pub const PASSWORD: &str = "planted/proxy@password";

    pub fn start(protocol: Protocol) -> Self {
        let (tls, authority) = Serving::named("127.0.0.1").tls();
        let targets = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&targets);
        let address = listen("127.0.0.1", move |socket| {
            socket.set_nonblocking(true)?;
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_io()
                .build()?;
            runtime.block_on(async {
                let client = TcpStream::from_std(socket)?;
                let Protocol::Https = protocol else {
                    return tunnel(client, protocol, &seen).await;
                };
                let client = TlsAcceptor::from(Arc::clone(&tls)).accept(client).await?;
                tunnel(client, protocol, &seen).await
            })
        });
        let url = format!("{protocol}://user:{}@{address}", Self::PASSWORD_IN_URL);
        Self {
            url,
            authority,
            targets,
        }
    }

    pub fn connections(&self) -> usize {
        self.targets.lock().unwrap().len()
    }

    /// Each `host:port` that it was asked for since the last call, once.
    pub fn take_targets(&self) -> Vec<String> {
        let mut targets = std::mem::take(&mut *self.targets.lock().unwrap());
        targets.sort();
        targets.dedup();
        targets
    }
}

trait Client: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Client for T {}

async fn tunnel(
    mut client: impl Client,
    protocol: Protocol,
    seen: &Mutex<Vec<String>>,
) -> io::Result<()> {
    let target = match protocol {
        Protocol::Socks5 => socks(&mut client).await?,
        Protocol::Http | Protocol::Https => connect(&mut client).await?,
    };
    let Some(target) = target else { return Ok(()) };
    seen.lock().unwrap().push(target);
    let server = Cluster::shared().url().trim_start_matches("https://");
    let mut server = TcpStream::connect(server).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server)
        .await
        .map(drop)
}

async fn connect(client: &mut impl Client) -> io::Result<Option<String>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    let request = Request::read(&mut &head[..])?;
    let login = BASE64_STANDARD.encode(format!("user:{}", Proxy::PASSWORD));
    let given = request.header("proxy-authorization").unwrap_or_default();
    if given != format!("Basic {login}") {
        let echo = format!(
            "HTTP/1.1 407 {given}\r\nContent-Length: {}\r\n\r\n{given}",
            given.len()
        );
        return client.write_all(echo.as_bytes()).await.map(|()| None);
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(Some(request.target))
}

async fn socks(client: &mut impl Client) -> io::Result<Option<String>> {
    const BY_PASSWORD: u8 = 2;
    let _version = client.read_u8().await?;
    let _methods = counted(client).await?;
    client.write_all(&[5, BY_PASSWORD]).await?;
    let _version = client.read_u8().await?;
    let login = (counted(client).await?, counted(client).await?);
    let refused = login != ("user".into(), Proxy::PASSWORD.into());
    client.write_all(&[1, refused.into()]).await?;
    if refused {
        return Ok(None);
    }
    let host = match client.read_u32().await?.to_be_bytes() {
        [.., 1] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [.., 4] => format!("[{}]", Ipv6Addr::from(client.read_u128().await?)),
        _ => counted(client).await?,
    };
    let port = client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(Some(format!("{host}:{port}")))
}

/// SOCKS puts a length before each string.
async fn counted(client: &mut impl Client) -> io::Result<String> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
