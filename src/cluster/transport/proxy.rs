//! Chooses the proxy for each server by Go's rules, so that we go the way kubectl and kubeadm go.

use std::str::FromStr;

use ipnet::IpNet;

use super::Error;
use super::url::{self, Address, InvalidUrl, Login, ServerUrl, ip};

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
        let url = url.trim();
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (protocol, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (Protocol::Http, 80),
            "https" => (Protocol::Https, 443),
            "socks5" | "socks5h" => (Protocol::Socks5, 1080),
            _ => return Err(InvalidUrl::ProxyScheme),
        };
        let (address, login, path) = url::parse(&format!("{scheme}://{rest}"), default_port)?;
        if path.contains('@') {
            return Err(InvalidUrl::Ambiguous);
        }
        Ok(Self {
            protocol,
            address,
            login,
        })
    }
}

/// As in Go, an empty variable is unset, and a faulty one matters only where it is used.
pub(super) fn from_environment(
    url: &ServerUrl,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, Error> {
    let nonempty = |name: &str| variable(name).filter(|value| !value.is_empty());
    let value = |name: &str| nonempty(name).or_else(|| nonempty(&name.to_lowercase()));
    let target = &url.address;
    let no_proxy = value("NO_PROXY").unwrap_or_default().to_lowercase();
    if target.host == "localhost"
        || ip(&target.host).is_some_and(|ip| ip.is_loopback())
        || no_proxy.split(',').any(|rule| exempts(rule.trim(), target))
    {
        return Ok(None);
    }
    let name = if url.is_https() {
        "HTTPS_PROXY"
    } else {
        "HTTP_PROXY"
    };
    let proxy = value(name).map(|url| url.parse()).transpose();
    proxy.map_err(|fault| Error::Unreachable(format!("{name} is not a URL: {fault}")))
}

/// Whether one entry of `NO_PROXY` covers `target`.
fn exempts(rule: &str, target: &Address) -> bool {
    if rule == "*" {
        return true;
    }
    if let Ok(network) = rule.parse::<IpNet>() {
        return ip(&target.host).is_some_and(|ip| network.contains(&ip));
    }
    let (host, port) = match rule.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, port),
        _ => (rule, ""),
    };
    if host.is_empty() || !(port.is_empty() || port == target.port.to_string()) {
        return false;
    }
    if let Some(address) = ip(&target.host) {
        return ip(host) == Some(address);
    }
    match host.strip_prefix("*.").or(host.strip_prefix('.')) {
        Some(parent) => target.host.ends_with(&format!(".{parent}")),
        None => target.host == host || target.host.ends_with(&format!(".{host}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(variables: &[(&str, &str)], url: &str) -> Option<String> {
        let proxy = from_environment(&url.parse().unwrap(), |name| {
            let found = variables.iter().find(|(key, _)| *key == name);
            found.map(|(_, value)| (*value).to_owned())
        });
        proxy.unwrap().map(|proxy| proxy.address.to_string())
    }

    #[test]
    fn the_variable_follows_the_scheme_and_upper_case_wins() {
        let all = [
            ("HTTPS_PROXY", "upper:1"),
            ("https_proxy", "lower:2"),
            ("HTTP_PROXY", ""),
            ("http_proxy", "socks5://plain"),
        ];
        assert_eq!(chosen(&all, "https://a.example").unwrap(), "upper:1");
        assert_eq!(chosen(&all, "http://a.example").unwrap(), "plain:1080");
        assert_eq!(chosen(&all[2..], "https://a.example"), None);
    }

    #[test]
    fn a_user_name_is_never_taken_for_the_proxy() {
        for url in [
            "me:12/34@proxy:1",
            "http://me:#34@proxy",
            "socks5://corp/me@proxy",
        ] {
            assert_eq!(url.parse::<Proxy>().err(), Some(InvalidUrl::Ambiguous));
        }
    }

    #[test]
    fn no_proxy_follows_go() {
        for (no_proxy, host, is_direct) in [
            ("", "localhost", true),
            ("", "127.0.0.9", true),
            ("", "[::1]", true),
            (",, ,", "a.example", false),
            ("x, * ,", "192.0.2.1", true),
            ("EXAMPLE", "a.example", true),
            ("a.example", "a.example", true),
            ("a.example", "ba.example", false),
            (".a.example", "a.example", false),
            ("*.a.example", "b.a.example", true),
            ("a.example:443", "a.example", true),
            ("a.example:443", "a.example:6443", false),
            ("192.0.2.0/24", "192.0.2.7", true),
            ("192.0.2.9/24", "192.0.2.7", true),
            ("192.0.2.0/30", "192.0.2.7", false),
            ("192.0.2.7:6443", "192.0.2.7:6443", true),
            ("2.7", "192.0.2.7", false),
            ("2001:db8:0::1", "[2001:db8::1]", true),
            ("[2001:db8::1]:1", "[2001:db8::1]", false),
            ("2001:db8::/32", "[2001:db8::1]", true),
        ] {
            let variables = [("HTTPS_PROXY", "proxy:1"), ("no_proxy", no_proxy)];
            let proxy = chosen(&variables, &format!("https://{host}"));
            assert_eq!(proxy.is_none(), is_direct, "{host} with {no_proxy}");
        }
    }
}
