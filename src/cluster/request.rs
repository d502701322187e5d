//! Builds every HTTP request, without I/O. `dry_run` is the only source of one that is not a GET.

use http::{
    Method, Request,
    header::{ACCEPT, CONTENT_TYPE},
};

use crate::model::request::{Target, Verb, Write, escape};

const PAGE_SIZE: usize = 500;

pub const OBJECT: &str = "application/json";
pub const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Narrows a list. An empty selector selects everything.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub labels: String,
    pub fields: String,
    pub metadata_only: bool,
    /// Stop at the first item.
    pub first_only: bool,
}

impl Query {
    pub fn labelled(selector: impl ToString) -> Self {
        Self {
            labels: selector.to_string(),
            ..Self::default()
        }
    }

    pub(super) fn accept(&self) -> &'static str {
        if self.metadata_only {
            METADATA_LIST
        } else {
            OBJECT
        }
    }

    pub(super) fn page(&self, target: &Target, token: &str) -> String {
        let limit = if self.first_only { 1 } else { PAGE_SIZE };
        let parameters = [
            ("labelSelector", &*self.labels),
            ("fieldSelector", &self.fields),
            ("continue", token),
        ];
        let given = parameters
            .into_iter()
            .filter(|(_, value)| !value.is_empty());
        given.fold(
            format!("{}?limit={limit}", target.collection_path()),
            |uri, (name, value)| format!("{uri}&{name}={}", escape(value)),
        )
    }
}

pub fn get(uri: &str, accept: &str) -> http::Result<Request<Vec<u8>>> {
    Request::get(uri).header(ACCEPT, accept).body(vec![])
}

pub fn dry_run(write: &Write) -> http::Result<Request<Vec<u8>>> {
    let target = &write.target;
    let (method, content_type, path) = match write.verb {
        Verb::Create if target.subresource.is_none() => {
            (Method::POST, OBJECT, target.collection_path())
        }
        Verb::Create => (Method::POST, OBJECT, target.path()),
        Verb::Patch => (Method::PATCH, "application/merge-patch+json", target.path()),
        Verb::Apply => (Method::PATCH, "application/apply-patch+yaml", target.path()),
    };
    let force = if write.verb == Verb::Apply {
        "&force=true"
    } else {
        ""
    };
    let timeout = write
        .patience
        .map(|patience| format!("&timeout={}s", patience.as_secs()))
        .unwrap_or_default();
    let mut request = Request::builder()
        .method(method)
        .uri(format!(
            "{path}?dryRun=All&fieldManager={}{force}{timeout}",
            write.field_manager
        ))
        .header(CONTENT_TYPE, content_type)
        .header(ACCEPT, if write.wants_object { OBJECT } else { METADATA });
    if let Some(user) = &write.user {
        request = request.header("Impersonate-User", &user.name);
        for group in user.groups {
            request = request.header("Impersonate-Group", *group);
        }
    }
    let mut body = write.body.clone();
    // Webhooks have acted on evictions that carried only one of the two marks.
    if target.subresource == Some("eviction") {
        body["deleteOptions"]["dryRun"] = ["All"].into();
    }
    request.body(body.to_string().into_bytes())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_name_can_take_the_dry_run_off_a_write(
            [version, resource, namespace, name] in prop::array::uniform4("[a-z?#&/%= é]{1,6}"),
            verb in prop::sample::select(&[Verb::Create, Verb::Patch, Verb::Apply][..]),
        ) {
            let target = Target::new(&version, &resource).within(&namespace).named(&name);
            let request = dry_run(&Write::new("", verb, target, json!({}))).unwrap();
            prop_assert!(request.uri().query().unwrap().starts_with("dryRun=All&"));
        }
    }

    #[test]
    fn an_eviction_carries_both_marks() {
        let target = Target {
            subresource: Some("eviction"),
            ..Target::new("v1", "pods").within("a").named("p")
        };
        let request = dry_run(&Write::new(
            "",
            Verb::Create,
            target,
            json!({"deleteOptions": {"dryRun": []}}),
        ))
        .unwrap();
        assert!(
            request
                .uri()
                .to_string()
                .starts_with("/api/v1/namespaces/a/pods/p/eviction?dryRun=All&")
        );
        assert_eq!(
            serde_json::from_slice::<Value>(request.body()).unwrap()["deleteOptions"]["dryRun"],
            json!(["All"])
        );
    }
}
