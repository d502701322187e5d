//! Chooses the proxy for each server by Go's rules, so that we go the way kubectl and kubeadm go.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

use super::url::{Address, InvalidUrl, Login, Parts, ServerUrl, split_port};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Http,
    Https,
    Socks5,
}

#[derive(Clone)]
pub(in crate::cluster) struct Proxy {
    pub(super) protocol: Protocol,
    pub(super) address: Address,
    pub(super) login: Option<Login>,
}

impl FromStr for Proxy {
    type Err = InvalidUrl;

    fn from_str(url: &str) -> Result<Self, InvalidUrl> {
        let parts = Parts::of(url);
        let (protocol, default_port) = match parts.scheme.as_deref() {
            None | Some("http") => (Protocol::Http, 80),
            Some("https") => (Protocol::Https, 443),
            Some("socks5" | "socks5h") => (Protocol::Socks5, 1080),
            Some(_) => return Err(InvalidUrl::ProxyScheme),
        };
        Ok(Self {
            protocol,
            address: parts.address(default_port)?,
            login: parts.login,
        })
    }
}

pub(in crate::cluster) enum Proxies {
    /// The kubeconfig's `proxy-url`, which knows no exceptions.
    Always(Proxy),
    Environment {
        https: Option<Proxy>,
        http: Option<Proxy>,
        no_proxy: String,
    },
}

impl Proxies {
    /// As in Go, an empty variable is unset and one that holds no URL is ignored.
    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Self {
        let value = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()];
            let mut values = spellings.iter().filter_map(|name| variable(name));
            values.find(|value| !value.is_empty())
        };
        Self::Environment {
            https: value("HTTPS_PROXY").and_then(|url| url.parse().ok()),
            http: value("HTTP_PROXY").and_then(|url| url.parse().ok()),
            no_proxy: value("NO_PROXY").unwrap_or_default().to_lowercase(),
        }
    }

    pub(super) fn choose(&self, url: &ServerUrl) -> Option<&Proxy> {
        match self {
            Self::Always(proxy) => Some(proxy),
            Self::Environment {
                https,
                http,
                no_proxy,
            } => {
                let target = &url.address;
                let direct = target.host == "localhost"
                    || target.ip().is_some_and(|ip| ip.is_loopback())
                    || no_proxy.split(',').any(|rule| exempts(rule.trim(), target));
                let proxy = if url.is_https() { https } else { http };
                proxy.as_ref().filter(|_| !direct)
            }
        }
    }
}

/// Whether one entry of `NO_PROXY` covers `target`.
fn exempts(rule: &str, target: &Address) -> bool {
    if rule == "*" {
        return true;
    }
    if let Ok(network) = rule.parse::<IpNet>() {
        return target.ip().is_some_and(|ip| network.contains(&ip));
    }
    let (host, port) = split_port(rule);
    if host.is_empty() || !(port.is_empty() || port == target.port.to_string()) {
        return false;
    }
    if let Some(ip) = target.ip() {
        let listed = host.trim_matches(['[', ']']).parse::<IpAddr>();
        return listed.is_ok_and(|listed| listed.to_canonical() == ip);
    }
    match host.strip_prefix("*.").or(host.strip_prefix('.')) {
        Some(parent) => target.host.ends_with(&format!(".{parent}")),
        None => target.host == host || target.host.ends_with(&format!(".{host}")),
    }
}
