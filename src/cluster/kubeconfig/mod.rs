//! Turns a kubeconfig into access to its cluster, by kubectl's rules.

mod entries;
mod exec;
mod pod;
mod source;
mod user;

use std::sync::Arc;

use kube::config::Cluster;
use tokio::time::Instant;

pub use source::Source;

use super::transport::{
    Caller, Connection, InvalidUrl, Login, Origin, Route, ServerUrl, Trust, detached,
};
use crate::input;
use entries::Entry;
use source::Document;
use user::User;

/// Displays as a full sentence, and never holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("No kubeconfig was found at {0}. Set the kubeconfig option.")]
    NotFound(String),
    #[error(
        "No kubeconfig was found, and this Pod has no ServiceAccount token in {}. Set its automountServiceAccountToken, or the kubeconfig option.",
        pod::FOLDER
    )]
    NoToken,
    #[error("Cannot read the kubeconfig at {path}: {cause}.")]
    Unreadable { path: String, cause: input::Error },
    #[error("Cannot use {subject}: {reason}.")]
    Unusable { subject: String, reason: String },
    #[error("Reading the kubeconfig, or a file that it names, did not end before the timeout.")]
    TimedOut,
}

/// One cluster and the credentials for it.
pub struct Access {
    pub context: String,
    /// Nothing but GETs may be sent.
    pub is_read_only: bool,
    route: Arc<Route>,
    caller: Arc<Caller>,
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
        let reading = detached(move || {
            let documents = source.documents()?;
            let context = entries::context(&documents, context.as_deref())?;
            Ok((read(&documents, &context)?, context))
        });
        let ((route, user, login), context) = tokio::time::timeout_at(deadline, reading)
            .await
            .map_err(|_| Error::TimedOut)?
            .map_err(|error| Error::Unusable {
                subject: "the kubeconfig".into(),
                reason: input::os_reason(&error),
            })??;
        Ok(Self {
            context,
            is_read_only: false,
            route: Arc::new(route),
            caller: Arc::new(user.into_caller(login, deadline).await?),
        })
    }

    pub fn read_only(self) -> Self {
        Self {
            is_read_only: true,
            ..self
        }
    }

    /// The kubeconfig's own server.
    pub fn server(&self) -> &ServerUrl {
        &self.route.server
    }

    /// A fresh pool, which connects at its first request.
    pub fn connect(&self, url: &ServerUrl, origin: Origin) -> Connection {
        Connection::new(self.route.clone(), url.clone(), origin, self.caller.clone())
    }

    /// As [`Self::connect`], with no certificate, token or impersonation.
    pub fn connect_anonymously(&self, url: &ServerUrl, origin: Origin) -> Connection {
        Connection::new(self.route.clone(), url.clone(), origin, Arc::default())
    }
}

/// All that needs files.
fn read(documents: &[Document], context: &str) -> Result<(Route, User, Option<Login>), Error> {
    let (cluster, mut user) = entries::select(documents, context)?;
    let (route, login, authority) = route(&cluster).map_err(|reason| cluster.unusable(reason))?;
    if let Some(plugin) = user.as_mut().and_then(|user| user.fields.exec.as_mut()) {
        plugin.cluster = Some(exec::cluster_info(&cluster.fields, authority));
    }
    let https = route.server.is_https();
    let user = user.map(|user| User::read(user, https)).transpose()?;
    Ok((route, user.unwrap_or_default(), login.filter(|_| https)))
}

/// With the login in the server's URL and the authority's PEM. The error is a clause.
fn route(cluster: &Entry<Cluster>) -> Result<(Route, Option<Login>, Option<String>), String> {
    let fields = &cluster.fields;
    let data = fields.certificate_authority_data.as_deref();
    let authority = cluster.pem("certificate-authority", data, &fields.certificate_authority)?;
    let url = fields.server.as_deref().ok_or("it has no server")?;
    let (server, login) =
        ServerUrl::with_login(url).map_err(|fault| format!("server is not a URL: {fault}"))?;
    // As in kubectl. A bare word would be looked up, and shown, as the proxy's host.
    let proxy = fields
        .proxy_url
        .as_deref()
        .map(|url| match url.contains("://") {
            true => url.parse(),
            false => Err(InvalidUrl::ProxyScheme),
        });
    let proxy = proxy.transpose();
    let insecure = fields.insecure_skip_tls_verify == Some(true);
    let route = Route {
        proxy: proxy.map_err(|fault| format!("proxy-url is not a URL: {fault}"))?,
        trust: Trust::new(authority.as_deref(), insecure, server.is_https())?,
        tls_server_name: fields.tls_server_name.clone(),
        gzip: fields.disable_compression != Some(true),
        server,
    };
    Ok((route, login, authority))
}
