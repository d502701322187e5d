//! Certificates, keys and tokens, which a kubeconfig holds itself or names a file for.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Error;
use super::entries::Entry;
use crate::{input, limits, secrets};

/// A pair of fields such as `client-key-data` and `client-key`.
pub(super) struct Material<'a> {
    pub field: &'static str,
    pub data: Option<&'a str>,
    pub path: Option<&'a str>,
}

impl<T> Entry<T> {
    /// The text of whichever of the two fields is set. The data wins.
    pub fn material(&self, material: Material<'_>) -> Result<Option<String>, Error> {
        let Material { field, data, path } = material;
        let Some(data) = data else {
            return path.map(|path| self.file(field, path)).transpose();
        };
        let unwrapped: String = data.split_whitespace().collect();
        let bytes = BASE64_STANDARD
            .decode(unwrapped)
            .map_err(|_| self.unusable(format!("{field}-data is not base64")))?;
        input::read_text(&bytes[..], limits::KUBECONFIG_BYTES)
            .map(Some)
            .map_err(|_| self.unusable(format!("{field}-data is not the base64 of PEM text")))
    }

    pub fn file(&self, field: &str, path: &str) -> Result<String, Error> {
        let located = self.folder.join(path);
        input::read_file(&located, limits::KUBECONFIG_BYTES).map_err(|cause| {
            self.unusable(match secrets::shown_path(&self.folder, path.as_ref()) {
                Some(path) => format!("its {field} {path} cannot be read: {cause}"),
                None => format!("{field} must be a file's path, and may hold a secret: {cause}"),
            })
        })
    }
}
