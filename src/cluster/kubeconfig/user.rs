//! A kubeconfig's user, as credentials. An error that is text is a clause about that user.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, HeaderName};
use jiff::Timestamp;
use kube::config::AuthInfo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

use super::entries::Entry;
use super::{Error, exec};
use crate::cluster::transport::{Caller, Credential, IMPERSONATE_USER, Issuer, Login, detached};
use crate::input;

/// What must be escaped for the key of `as-user-extra` to be part of a header's name.
const NOT_IN_HEADER_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// As in client-go. A server takes a Pod's replaced token for a year, and counts each use as stale.
const TOKEN_FILE_LIFE: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct User {
    impersonation: HeaderMap,
    credential: Credential,
    /// The entry, if it has an exec plugin or else a token file to get credentials from again.
    renewable: Option<Arc<Entry<AuthInfo>>>,
}

impl User {
    pub fn read(mut entry: Entry<AuthInfo>, https: bool) -> Result<Self, Error> {
        let mut user = Self {
            impersonation: impersonation(&entry.fields).map_err(|reason| entry.unusable(reason))?,
            ..Self::default()
        };
        // To a server on plain http, kubectl sends only whom to impersonate.
        if !https {
            return Ok(user);
        }
        user.credential = stored_credential(&entry).map_err(|reason| entry.unusable(reason))?;
        // As in kubectl, stored credentials make the plugin unnecessary.
        if user.credential.identity.is_some() || user.credential.authorization.is_some() {
            entry.fields.exec = None;
        }
        // A pipe gives its token only once.
        let token_file = entry.fields.token_file.as_ref();
        if entry.fields.exec.is_some()
            || token_file.is_some_and(|path| entry.folder.join(path).is_file())
        {
            user.renewable = Some(Arc::new(entry));
        }
        Ok(user)
    }

    /// Runs the exec plugin, if there is one. `login` is that in the server's URL.
    pub async fn into_caller(
        mut self,
        login: Option<Login>,
        deadline: Instant,
    ) -> Result<Caller, Error> {
        if let Some(entry) = &self.renewable
            && entry.fields.exec.is_some()
        {
            let issued = issue(Arc::clone(entry), None, deadline).await;
            self.credential = issued.map_err(|reason| entry.unusable(reason))?;
        }
        let credential = or_login(self.credential, login.clone());
        let issuer = self.renewable.map(|entry| -> Issuer {
            Box::new(move || Box::pin(issue(Arc::clone(&entry), login.clone(), deadline)))
        });
        Ok(Caller::new(self.impersonation, credential, issuer))
    }
}

async fn issue(
    user: Arc<Entry<AuthInfo>>,
    login: Option<Login>,
    deadline: Instant,
) -> Result<Credential, String> {
    let credential = match &user.fields.exec {
        Some(plugin) => exec::run(plugin, &user.folder, deadline).await?,
        None => detached(move || stored_credential(&user))
            .await
            .map_err(|error| input::os_reason(&error))??,
    };
    Ok(or_login(credential, login))
}

fn or_login(mut credential: Credential, login: Option<Login>) -> Credential {
    let basic = login.and_then(|login| login.basic_header);
    credential.authorization = credential.authorization.or(basic);
    credential
}

/// What the kubeconfig holds, or names a file for.
fn stored_credential(user: &Entry<AuthInfo>) -> Result<Credential, String> {
    let fields = &user.fields;
    let data = fields.client_certificate_data.as_deref();
    let certificate = user.pem("client-certificate", data, &fields.client_certificate)?;
    let key = match certificate {
        Some(_) => user.pem(
            "client-key",
            exposed(&fields.client_key_data),
            &fields.client_key,
        )?,
        None => None,
    };
    let mut credential = Credential::new(
        certificate.as_deref(),
        key.as_deref(),
        token(user)?.as_deref(),
    )?;
    if fields.token_file.is_some() {
        credential.expire_at(Timestamp::now() + TOKEN_FILE_LIFE);
    }
    let password = exposed(&fields.password).unwrap_or_default();
    let login = fields
        .username
        .as_ref()
        .map(|name| Login::new(name, password));
    Ok(or_login(credential, login))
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
            _ => Err("its auth-provider holds no OIDC id-token; use an exec plugin".into()),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::kubeconfig::{Source, entries};

    #[test]
    fn only_a_token_from_a_file_is_due_to_be_read_again() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "rotating-token").unwrap();
        for (user, expires) in [
            (json!({"tokenFile": file.path()}), true),
            (json!({"token": "lasting-token"}), false),
        ] {
            let source = Source::Inline(json!({
                "clusters": [{"name": "a"}],
                "users": [{"name": "a", "user": user}],
                "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            }));
            let (_, user) = entries::select(&source.documents().unwrap(), "a").unwrap();
            let credential = stored_credential(&user.unwrap()).unwrap();
            assert_eq!(credential.expires.is_some(), expires);
        }
    }
}
