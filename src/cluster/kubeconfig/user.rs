//! A kubeconfig's user, as credentials.

use http::{HeaderMap, HeaderName, HeaderValue};
use kube::config::AuthInfo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::time::Instant;

use super::entries::Entry;
use super::material::Material;
use super::{Error, exec};
use crate::cluster::transport::{Credentials, IMPERSONATE_USER, Identity, Login, authorization};
use crate::secrets;

/// What must be escaped for the key of `as-user-extra` to be part of a header's name.
const NOT_IN_HEADER_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Default)]
pub(super) struct User {
    credentials: Credentials,
    /// The entry whose exec plugin has still to run, and what it may be told of the cluster.
    plugin: Option<(Entry<AuthInfo>, Value)>,
}

impl User {
    pub fn read(entry: Entry<AuthInfo>, cluster_info: Value) -> Result<Self, Error> {
        let mut user = Self::without_credentials(&entry)?;
        user.credentials.identity = stored_identity(&entry)?;
        user.credentials.authorization = stored_authorization(&entry)?;
        // As in kubectl, stored credentials make the plugin unnecessary.
        if user.credentials.identity.is_none() && user.credentials.authorization.is_none() {
            user.plugin = Some((entry, cluster_info));
        }
        Ok(user)
    }

    /// For a server on plain http, to which kubectl sends only whom to impersonate.
    pub fn without_credentials(entry: &Entry<AuthInfo>) -> Result<Self, Error> {
        let mut user = Self::default();
        user.credentials.impersonation =
            impersonation(&entry.fields).map_err(|reason| entry.unusable(reason))?;
        Ok(user)
    }

    pub fn fall_back_on(&mut self, login: &Login) {
        let authorization = &mut self.credentials.authorization;
        *authorization = authorization.take().or_else(|| login.basic_header.clone());
    }

    pub async fn credentials(self, deadline: Instant) -> Result<Credentials, Error> {
        let mut credentials = self.credentials;
        if let Some((entry, cluster_info)) = self.plugin
            && let Some(plugin) = &entry.fields.exec
        {
            let refuse = |reason: String| entry.unusable(reason);
            let running = exec::run(plugin, &entry.folder, cluster_info, deadline);
            let issued = running.await.map_err(refuse)?;
            let refuse = |reason| refuse(format!("in its exec plugin's output, {reason}"));
            credentials.identity = identity(issued.certificate, issued.key).map_err(refuse)?;
            if let Some(token) = issued.token {
                credentials.authorization = Some(bearer(&token).map_err(refuse)?);
            }
        }
        Ok(credentials)
    }
}

fn stored_identity(entry: &Entry<AuthInfo>) -> Result<Option<Identity>, Error> {
    let fields = &entry.fields;
    let Some(certificate) = entry.material(Material {
        field: "client-certificate",
        data: fields.client_certificate_data.as_deref(),
        path: fields.client_certificate.as_deref(),
    })?
    else {
        return Ok(None);
    };
    let key = entry.material(Material {
        field: "client-key",
        data: fields
            .client_key_data
            .as_ref()
            .map(ExposeSecret::expose_secret),
        path: fields.client_key.as_deref(),
    })?;
    identity(Some(certificate), key).map_err(|reason| entry.unusable(reason))
}

fn identity(certificate: Option<String>, key: Option<String>) -> Result<Option<Identity>, String> {
    key.as_deref().map(secrets::register);
    match (certificate, key) {
        (Some(certificate), Some(key)) => Identity::from_pem(&certificate, &key).map(Some),
        (Some(_), None) => Err("the client certificate has no key".into()),
        (None, _) => Ok(None),
    }
}

fn stored_authorization(entry: &Entry<AuthInfo>) -> Result<Option<HeaderValue>, Error> {
    let fields = &entry.fields;
    if let Some(token) = stored_token(entry)? {
        return bearer(&token)
            .map(Some)
            .map_err(|reason| entry.unusable(reason));
    }
    let password = fields
        .password
        .as_ref()
        .map_or("", ExposeSecret::expose_secret);
    let login = fields
        .username
        .as_ref()
        .map(|user| Login::new(user, password));
    Ok(login.and_then(|login| login.basic_header))
}

fn stored_token(entry: &Entry<AuthInfo>) -> Result<Option<String>, Error> {
    let fields = &entry.fields;
    let inline = fields
        .token
        .as_ref()
        .map(|token| token.expose_secret().to_owned());
    // The file is the fresher of the two, so kubectl prefers it while it can be read.
    let from_file = fields.token_file.as_ref().map(|path| {
        let token = entry.file("tokenFile", path)?;
        match token.trim() {
            "" => Err(entry.unusable("its tokenFile is empty")),
            _ => Ok(token),
        }
    });
    match (from_file, inline, &fields.auth_provider) {
        (Some(Ok(token)), _, _) | (_, Some(token), _) => Ok(Some(token)),
        (Some(Err(error)), None, _) => Err(error),
        (None, None, None) => Ok(None),
        (None, None, Some(provider)) => match provider.config.get("id-token") {
            Some(token) if provider.name == "oidc" => Ok(Some(token.clone())),
            _ => Err(entry.unusable(format!(
                "its auth-provider \"{}\" holds no OIDC id-token; use an exec plugin",
                provider.name
            ))),
        },
    }
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    authorization("Bearer", token)
        .ok_or("the token holds a line break or another control character".into())
}

fn impersonation(fields: &AuthInfo) -> Result<HeaderMap, &'static str> {
    let mut headers = HeaderMap::new();
    let mut add = |name: &str, value: &String| -> Result<(), &'static str> {
        let header = HeaderName::try_from(name).ok().zip(value.parse().ok());
        let (name, value) = header.ok_or("whom it impersonates holds a control character")?;
        headers.append(name, value);
        Ok(())
    };
    for user in fields.impersonate.iter() {
        add(IMPERSONATE_USER, user)?;
    }
    for uid in fields.impersonate_uid.iter() {
        add("impersonate-uid", uid)?;
    }
    for group in fields.impersonate_groups.iter().flatten() {
        add("impersonate-group", group)?;
    }
    for (key, values) in fields.impersonate_user_extra.iter().flatten() {
        let key = utf8_percent_encode(key, NOT_IN_HEADER_NAME);
        for value in values {
            add(&format!("impersonate-extra-{key}"), value)?;
        }
    }
    if fields.impersonate.is_none() && !headers.is_empty() {
        return Err("as-uid, as-groups and as-user-extra need `as`");
    }
    Ok(headers)
}
