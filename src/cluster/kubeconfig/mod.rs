//! Turns a kubeconfig into access to its cluster, by kubectl's rules.

mod entries;
mod exec;
mod material;
mod source;
mod user;

use std::sync::Arc;

use kube::config::Cluster;
use tokio::time::Instant;

pub use source::Source;

use super::transport::{
    Connection, Credentials, Login, Origin, Proxies, Route, ServerUrl, Trust, detached,
};
use crate::input;
use entries::{Entry, Selection};
use material::Material;
use user::User;

/// Displays as a full sentence, and never holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("No kubeconfig was found at {0}. Set the kubeconfig option.")]
    NotFound(String),
    #[error("Cannot read the kubeconfig at {path}: {cause}.")]
    Unreadable { path: String, cause: input::Error },
    #[error("Cannot use {subject}: {reason}.")]
    Unusable { subject: String, reason: String },
    #[error("Reading the kubeconfig, or a file that it names, did not end before the timeout.")]
    TimedOut,
}

/// One cluster and the credentials for it.
pub struct Access {
    route: Arc<Route>,
    credentials: Credentials,
}

impl Access {
    /// Reads the kubeconfig and the files it names, runs its exec plugin if it has one, and
    /// registers every secret among them. `context` defaults to the current one.
    pub async fn load(
        source: &Source,
        context: Option<&str>,
        deadline: Instant,
    ) -> Result<Self, Error> {
        let (source, context) = (source.clone(), context.map(str::to_owned));
        // Any of the files may be a pipe, or on a mount that hangs.
        let reading = detached(move || read(&source, context.as_deref()));
        let (route, user) = tokio::time::timeout_at(deadline, reading)
            .await
            .map_err(|_| Error::TimedOut)?
            .map_err(|error| Error::Unusable {
                subject: "the kubeconfig".into(),
                reason: input::os_reason(&error),
            })??;
        Ok(Self {
            route: Arc::new(route),
            credentials: user.credentials(deadline).await?,
        })
    }

    /// The kubeconfig's own server.
    pub fn server(&self) -> &ServerUrl {
        &self.route.server
    }

    /// A fresh pool, which connects at its first request.
    pub fn connect(&self, url: &ServerUrl, origin: Origin) -> Connection {
        Connection::new(&self.route, url, origin, self.credentials.clone())
    }

    /// As [`Self::connect`], with no certificate, token or impersonation.
    pub fn connect_anonymously(&self, url: &ServerUrl, origin: Origin) -> Connection {
        Connection::new(&self.route, url, origin, Credentials::default())
    }
}

fn read(source: &Source, context: Option<&str>) -> Result<(Route, User), Error> {
    let Selection { cluster, user } = entries::select(&source.documents()?, context)?;
    let authority = cluster.material(Material {
        field: "certificate-authority",
        data: cluster.fields.certificate_authority_data.as_deref(),
        path: cluster.fields.certificate_authority.as_deref(),
    })?;
    let (route, login) = route(&cluster, authority.as_deref())?;
    let mut user = match user {
        Some(user) if route.server.is_https() => User::read(
            user,
            exec::cluster_info(&cluster.fields, authority.as_deref()),
        )?,
        Some(user) => User::without_credentials(&user)?,
        None => User::default(),
    };
    if let Some(login) = login.filter(|_| route.server.is_https()) {
        user.fall_back_on(&login);
    }
    Ok((route, user))
}

fn route(
    cluster: &Entry<Cluster>,
    authority: Option<&str>,
) -> Result<(Route, Option<Login>), Error> {
    let fields = &cluster.fields;
    let insecure = fields.insecure_skip_tls_verify == Some(true);
    let url = fields.server.as_deref();
    let url = url.ok_or_else(|| cluster.unusable("it has no server"))?;
    let (server, login) = ServerUrl::with_login(url)
        .map_err(|fault| cluster.unusable(format!("server is not a URL: {fault}")))?;
    let trust = match authority {
        Some(_) if insecure => {
            Err("it has both a certificate-authority and insecure-skip-tls-verify")
        }
        Some(pem) => {
            Trust::from_pem(pem).ok_or("its certificate-authority is not a PEM certificate")
        }
        None if insecure => Ok(Trust::Anyone),
        None if server.is_https() => Ok(Trust::system()),
        None => Ok(Trust::nobody()),
    };
    let proxies = match &fields.proxy_url {
        Some(url) => url
            .parse()
            .map(Proxies::Always)
            .map_err(|fault| cluster.unusable(format!("proxy-url is not a URL: {fault}")))?,
        None => Proxies::from_environment(|name| std::env::var(name).ok()),
    };
    let route = Route {
        server,
        tls_server_name: fields.tls_server_name.clone(),
        trust: trust.map_err(|reason| cluster.unusable(reason))?,
        trusts_host_store: authority.is_none(),
        proxies,
    };
    Ok((route, login))
}
