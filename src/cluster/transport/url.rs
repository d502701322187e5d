//! The URLs of servers and proxies. No error quotes one, as it may hold a password.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use http::uri::PathAndQuery;
use percent_encoding::percent_decode_str;

use crate::secrets;

/// Displays as a clause, to follow the name of the setting that held the URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidUrl {
    #[error("it does not begin with https:// or http://")]
    Scheme,
    #[error("it does not begin with http://, https:// or socks5://")]
    ProxyScheme,
    #[error("it has no valid host (an IPv6 address needs brackets)")]
    Host,
    #[error("its port is not a number from 1 to 65535")]
    Port,
    #[error("its path holds a character that a URL cannot")]
    Path,
}

/// A host and port, in the one spelling that makes equal addresses compare equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Address {
    /// In lower case, and without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    fn parse(authority: &str, default_port: u16) -> Result<Self, InvalidUrl> {
        let (host, port) = split_port(authority);
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let host = match host.strip_prefix('[').and_then(|ip| ip.strip_suffix(']')) {
            Some(ip) => {
                let ip: Ipv6Addr = ip.parse().map_err(|_| InvalidUrl::Host)?;
                ip.to_canonical().to_string()
            }
            None if !host.is_empty() && host.chars().all(in_name) => host.to_ascii_lowercase(),
            None => return Err(InvalidUrl::Host),
        };
        let port = match port {
            "" => default_port,
            digits => digits.parse().unwrap_or(0),
        };
        if port == 0 {
            return Err(InvalidUrl::Port);
        }
        Ok(Self { host, port })
    }

    pub fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    fn bracketed_host(&self) -> String {
        match self.ip() {
            Some(IpAddr::V6(ip)) => format!("[{ip}]"),
            _ => self.host.clone(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.bracketed_host(), self.port)
    }
}

/// Splits `host:port`. The port is empty where there is none, as in a bare IPv6 address.
pub(super) fn split_port(authority: &str) -> (&str, &str) {
    match authority.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port),
        _ => (authority, ""),
    }
}

/// A user name and password. Making one registers the password as a secret.
#[derive(Clone)]
pub(in crate::cluster) struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    pub fn new(user: &str, password: &str) -> Self {
        let login = Self {
            user: user.into(),
            password: password.into(),
        };
        secrets::register(password);
        secrets::register(&login.encoded());
        login
    }

    /// The login in front of a URL's host.
    pub fn in_url(url: &str) -> Option<Self> {
        Parts::of(url).login
    }

    fn encoded(&self) -> String {
        BASE64_STANDARD.encode(format!("{}:{}", self.user, self.password))
    }

    pub fn basic_header(&self) -> Option<HeaderValue> {
        let mut header = HeaderValue::try_from(format!("Basic {}", self.encoded())).ok()?;
        header.set_sensitive(true);
        Some(header)
    }
}

/// A URL taken apart, not yet judged.
pub(super) struct Parts<'a> {
    pub scheme: Option<String>,
    pub login: Option<Login>,
    authority: &'a str,
    path: &'a str,
}

impl<'a> Parts<'a> {
    pub fn of(url: &'a str) -> Self {
        let (scheme, rest) = match url.trim().split_once("://") {
            Some((scheme, rest)) => (Some(scheme.to_ascii_lowercase()), rest),
            None => (None, url.trim()),
        };
        // The last `@`, so that no part of a password with a bare `/` or `#` is shown as a host.
        let (login, rest) = match rest.rsplit_once('@') {
            Some((login, rest)) => {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                secrets::register(password);
                let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
                (Some(Login::new(&decoded(user), &decoded(password))), rest)
            }
            None => (None, rest),
        };
        let rest = rest.split(['?', '#']).next().unwrap_or(rest);
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Self {
            scheme,
            login,
            authority,
            path,
        }
    }

    pub fn address(&self, default_port: u16) -> Result<Address, InvalidUrl> {
        Address::parse(self.authority, default_port)
    }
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
        let parts = Parts::of(url);
        let https = match parts.scheme.as_deref() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(InvalidUrl::Scheme),
        };
        let prefix = parts.path.trim_end_matches('/');
        PathAndQuery::try_from(format!("{prefix}/")).map_err(|_| InvalidUrl::Path)?;
        Ok(Self {
            address: parts.address(default_port(https))?,
            https,
            prefix: prefix.into(),
        })
    }
}

impl From<SocketAddr> for ServerUrl {
    fn from(socket: SocketAddr) -> Self {
        Self {
            address: Address {
                host: socket.ip().to_canonical().to_string(),
                port: socket.port(),
            },
            https: true,
            prefix: String::new(),
        }
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.https { "https" } else { "http" };
        write!(f, "{scheme}://{}", self.address.bracketed_host())?;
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
            (
                "https://a.example/k8s/C-1//?x#y",
                "https://a.example/k8s/C-1",
            ),
            ("https://me:p/w#d@x@a.example", "https://a.example"),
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
            ("https://", InvalidUrl::Host),
            ("https://2001:db8::1:6443", InvalidUrl::Host),
            ("https://{{ host }}:6443", InvalidUrl::Host),
            ("https://api.example:65536", InvalidUrl::Port),
            ("https://api.example:0", InvalidUrl::Port),
            ("https://api.example/a b", InvalidUrl::Path),
        ] {
            assert_eq!(written.parse::<ServerUrl>(), Err(fault), "{written}");
        }
    }
}
