//! Probes that cannot be tried.

use crate::{
    findings::{Code, Finding},
    model::{Object, Outlook::Unknown, Target},
    settings::Manifest,
};

/// An operator that is being installed brings its CRDs in time.
pub fn kind_missing(api_version: &str, kind: &str, subject: &str) -> Finding {
    let message =
        format!("The server does not serve {kind} ({api_version}), the kind of {subject}.");
    Finding::blocker(Code::ProbeKindMissing, Unknown, message)
        .about(Object::global(
            "CustomResourceDefinition",
            &format!("{kind} ({api_version})"),
        ))
        .seen(format!("Discovery of {api_version} does not list {kind}."))
        .remedy("Install its CRD, or correct the probe's apiVersion and kind.")
        .command("kubectl api-resources")
}

pub fn defines(definition: &Manifest, manifest: &Manifest) -> bool {
    let spec = &definition.body["spec"];
    definition.kind == "CustomResourceDefinition"
        && spec["names"]["kind"] == manifest.kind
        && spec["group"] == Target::new(&manifest.api_version, "").group
}
