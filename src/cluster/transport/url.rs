//! The URLs of servers and proxies. No error quotes one, as it may hold a password.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;

use crate::secrets;

/// Displays as a clause, to follow the name of the setting that held the URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidUrl {
    #[error("it does not begin with https:// or http://")]
    Scheme,
    #[error("it does not begin with http://, https:// or socks5://")]
    ProxyScheme,
    #[error("it has no valid host (an IPv6 address needs brackets), or a character to escape")]
    Syntax,
    #[error("its port is not a number from 1 to 65535")]
    Port,
    #[error(
        "it has no valid host after its login: write a password's /, ? and # as %2F, %3F and \
         %23, and a path's @ as %40"
    )]
    Ambiguous,
}

/// A host and port, in the one spelling that makes equal addresses compare equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Address {
    /// In lower case; an IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    fn new(host: &str, port: u16) -> Self {
        let host = match ip(host) {
            Some(IpAddr::V6(ip)) => format!("[{ip}]"),
            Some(IpAddr::V4(ip)) => ip.to_string(),
            None => host.to_ascii_lowercase(),
        };
        Self { host, port }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// The address that `host` spells, with or without brackets.
pub(super) fn ip(host: &str) -> Option<IpAddr> {
    let ip: IpAddr = host.trim_matches(['[', ']']).parse().ok()?;
    Some(ip.to_canonical())
}

/// A user name and password. Making one registers the password as a secret.
#[derive(Clone)]
pub(in crate::cluster) struct Login {
    pub user: String,
    pub password: String,
    pub basic_header: Option<HeaderValue>,
}

impl Login {
    pub fn new(user: &str, password: &str) -> Self {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        secrets::register(password);
        Self {
            user: user.into(),
            password: password.into(),
            basic_header: authorization("Basic", &encoded),
        }
    }

    fn in_url(escaped: &str) -> Self {
        let (user, password) = escaped.split_once(':').unwrap_or((escaped, ""));
        secrets::register(password);
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        Self::new(&decoded(user), &decoded(password))
    }
}

/// Registers `secret`. `None` if it holds a control character.
pub(super) fn authorization(scheme: &str, secret: &str) -> Option<HeaderValue> {
    secrets::register(secret);
    let mut header = HeaderValue::try_from(format!("{scheme} {}", secret.trim())).ok()?;
    header.set_sensitive(true);
    Some(header)
}

/// Splits a URL as Go does, into its address, its login and its path.
pub(super) fn parse(
    url: &str,
    default_port: u16,
) -> Result<(Address, Option<Login>, String), InvalidUrl> {
    let uri: Uri = url.parse().map_err(|_| InvalidUrl::Syntax)?;
    let (authority, host) = uri.authority().zip(uri.host()).ok_or(InvalidUrl::Syntax)?;
    let authority = authority.as_str();
    let is_ip = ip(host).is_some();
    // In `https://me:12/34@host` Go takes the user for the host, and shows the password as a path.
    if let Some((before, _)) = url.rsplit_once('@')
        && let Some((_, login)) = before.split_once("://")
        && login.len() >= authority.len()
        && (login.contains(['?', '#']) || (login.contains(':') && !is_ip && host != "localhost"))
    {
        return Err(InvalidUrl::Ambiguous);
    }
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    if host.is_empty() || !(is_ip || host.chars().all(in_name)) {
        return Err(InvalidUrl::Syntax);
    }
    let (login, address) = authority.rsplit_once('@').unzip();
    // `Uri` takes a port that is no number for none at all.
    let port = match address.unwrap_or(authority).strip_prefix(host) {
        Some("" | ":") => Some(default_port),
        _ => uri.port_u16().filter(|port| *port != 0),
    };
    let address = Address::new(host, port.ok_or(InvalidUrl::Port)?);
    let path = uri.path().trim_end_matches('/');
    Ok((address, login.map(Login::in_url), path.into()))
}

/// Where an API server is. Two spellings of one server compare equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerUrl {
    pub(super) address: Address,
    https: bool,
    /// As Rancher and other gateways need; without a trailing slash.
    prefix: String,
}

impl ServerUrl {
    pub(in crate::cluster) fn with_login(url: &str) -> Result<(Self, Option<Login>), InvalidUrl> {
        let url = url.trim();
        let https = match url.to_ascii_lowercase().split_once("://") {
            Some(("https", _)) => true,
            Some(("http", _)) => false,
            _ => return Err(InvalidUrl::Scheme),
        };
        let (address, login, prefix) = parse(url, default_port(https))?;
        let url = Self {
            address,
            https,
            prefix,
        };
        Ok((url, login))
    }

    pub fn is_https(&self) -> bool {
        self.https
    }
}

fn default_port(https: bool) -> u16 {
    if https { 443 } else { 80 }
}

impl FromStr for ServerUrl {
    type Err = InvalidUrl;

    fn from_str(url: &str) -> Result<Self, InvalidUrl> {
        Self::with_login(url).map(|(url, _)| url)
    }
}

impl From<SocketAddr> for ServerUrl {
    fn from(socket: SocketAddr) -> Self {
        Self {
            address: Address::new(&socket.ip().to_string(), socket.port()),
            https: true,
            prefix: String::new(),
        }
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.https { "https" } else { "http" };
        write!(f, "{scheme}://{}", self.address.host)?;
        if self.address.port != default_port(self.https) {
            write!(f, ":{}", self.address.port)?;
        }
        f.write_str(&self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_server_are_equal() {
        for (written, normal) in [
            (" HTTPS://API.Example:443/ ", "https://api.example"),
            ("https://api.example:", "https://api.example"),
            ("http://localhost:443", "http://localhost:443"),
            ("https://[2001:DB8:0::1]:6443", "https://[2001:db8::1]:6443"),
            ("https://[::ffff:192.0.2.1]:6443", "https://192.0.2.1:6443"),
            ("https://a.example/C-1//?x#y", "https://a.example/C-1"),
            ("https://me:p%2F@x@a.example", "https://a.example"),
            ("https://a.example/me@b", "https://a.example/me@b"),
            ("https://[::1]:6443/me@b:1", "https://[::1]:6443/me@b:1"),
        ] {
            let url: ServerUrl = written.parse().unwrap();
            assert_eq!(url.to_string(), normal);
            assert_eq!(url, normal.parse().unwrap());
        }
        let socket: SocketAddr = "[2001:db8::1]:6443".parse().unwrap();
        assert_eq!(
            "https://[2001:db8::1]:6443".parse(),
            Ok(ServerUrl::from(socket))
        );
    }

    #[test]
    fn each_fault_is_named() {
        for (written, fault) in [
            ("api.example:6443", InvalidUrl::Scheme),
            ("ftp://api.example", InvalidUrl::Scheme),
            ("https://", InvalidUrl::Syntax),
            ("https://:6443", InvalidUrl::Syntax),
            ("https://2001:db8::1:6443", InvalidUrl::Syntax),
            ("https://{{ host }}:6443", InvalidUrl::Syntax),
            ("https://api.example/a b", InvalidUrl::Syntax),
            ("https://api.example:65536", InvalidUrl::Port),
            ("https://api.example:0", InvalidUrl::Port),
            ("https://me:pass/word@a.example", InvalidUrl::Ambiguous),
            ("https://me:12/34@a.example", InvalidUrl::Ambiguous),
            ("https://me.too:/word@a.example", InvalidUrl::Ambiguous),
            ("https://me:12?34@a.example", InvalidUrl::Ambiguous),
            ("https://me:#word@a.example", InvalidUrl::Ambiguous),
            ("https://me:p@ss/word@a.example", InvalidUrl::Ambiguous),
            ("https://corp/me:word@a.example", InvalidUrl::Ambiguous),
        ] {
            assert_eq!(written.parse::<ServerUrl>(), Err(fault), "{written}");
        }
    }
}
