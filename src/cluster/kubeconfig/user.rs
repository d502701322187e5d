//! A kubeconfig's user, as credentials. Each error is a clause about that user.

use http::{HeaderMap, HeaderName};
use kube::config::AuthInfo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};

use super::entries::Entry;
use crate::cluster::transport::{Credential, IMPERSONATE_USER, Login};

/// What must be escaped for the key of `as-user-extra` to be part of a header's name.
const NOT_IN_HEADER_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// What the kubeconfig holds, or names a file for.
pub(super) fn stored_credential(user: &Entry<AuthInfo>) -> Result<Credential, String> {
    let fields = &user.fields;
    let (data, path) = (
        fields.client_certificate_data.as_deref(),
        fields.client_certificate.as_deref(),
    );
    let certificate = user.pem("client-certificate", data, path)?;
    let (data, path) = (
        exposed(&fields.client_key_data),
        fields.client_key.as_deref(),
    );
    let key = match certificate {
        Some(_) => user.pem("client-key", data, path)?,
        None => None,
    };
    let mut credential = Credential::new(
        certificate.as_deref(),
        key.as_deref(),
        token(user)?.as_deref(),
    )?;
    if let (None, Some(name)) = (&credential.authorization, &fields.username) {
        let password = exposed(&fields.password).unwrap_or_default();
        credential.authorization = Login::new(name, password).basic_header;
    }
    Ok(credential)
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(ExposeSecret::expose_secret)
}

fn token(user: &Entry<AuthInfo>) -> Result<Option<String>, String> {
    let fields = &user.fields;
    // The file is the fresher of the two, so kubectl prefers it while it can be read.
    let from_file = fields
        .token_file
        .as_ref()
        .map(|path| token_file(user, path));
    match (from_file, exposed(&fields.token), &fields.auth_provider) {
        (Some(Err(_)) | None, Some(token), _) => Ok(Some(token.into())),
        (Some(token), _, _) => token.map(Some),
        (None, None, None) => Ok(None),
        (None, None, Some(provider)) => match provider.config.get("id-token") {
            Some(token) if provider.name == "oidc" => Ok(Some(token.clone())),
            _ => Err(format!(
                "its auth-provider \"{}\" holds no OIDC id-token; use an exec plugin",
                provider.name
            )),
        },
    }
}

fn token_file(user: &Entry<AuthInfo>, path: &str) -> Result<String, String> {
    let token = user.file("tokenFile", path)?;
    if token.trim().is_empty() {
        return Err("its tokenFile is empty".into());
    }
    Ok(token)
}

pub(super) fn impersonation(fields: &AuthInfo) -> Result<HeaderMap, &'static str> {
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
