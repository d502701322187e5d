//! Builds every HTTP request, without I/O. `dry_run` is the only source of one that is not a GET.

use http::{HeaderValue, Uri, header::ACCEPT};
use kube::core::{
    ApiResource, DynamicObject, Resource,
    params::{GetParams, ListParams, Patch, PatchParams, PostParams},
    request::Error,
};

use super::transport::IMPERSONATE_USER;
use crate::model::{Target, User, Verb, Write};

pub type Request = http::Request<Vec<u8>>;
pub type Built = Result<Request, Error>;

const PAGE_SIZE: u32 = 500;

/// With a second choice, since an aggregated API may not know the first.
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Narrows a list.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub metadata_only: bool,
    /// Stop at the first page that has any item, and ask for no more than this.
    pub first: Option<u32>,
    /// The verdict does not rest on it, so it leaves no gap if it is forbidden.
    pub is_spare: bool,
}

impl Query {
    pub fn labelled(selector: impl ToString) -> Self {
        Self {
            labels: Some(selector.to_string()).filter(|selector| !selector.is_empty()),
            ..Self::default()
        }
    }

    pub fn field(path: &str, value: &str) -> Self {
        let value = value.replace('\\', r"\\");
        let value = value.replace(',', r"\,").replace('=', r"\=");
        Self {
            fields: Some(format!("{path}={value}")),
            ..Self::default()
        }
    }

    pub fn metadata_only(self) -> Self {
        Self {
            metadata_only: true,
            ..self
        }
    }
}

/// Whether a server could store anything there. Nothing validates the names by which objects refer
/// to each other, such as an owner's, so they may be any text.
pub fn can_exist(target: &Target) -> bool {
    const LONGEST: usize = 4096;
    let is_segment = |name: &String| {
        !["", ".", ".."].contains(&name.as_str())
            && !name.contains(['/', '%', '\0'])
            && name.len() <= LONGEST
    };
    // kube escapes a name and a namespace, but none of these.
    let is_plain = |part: &String| {
        part.chars()
            .all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
    };
    let group = Some(&target.group).filter(|it| !it.is_empty());
    let mut kind = [&target.version, &target.resource].into_iter().chain(group);
    kind.all(|it| is_segment(it) && is_plain(it))
        && target.namespace.iter().chain(&target.name).all(is_segment)
}

pub fn resource(target: &Target) -> ApiResource {
    ApiResource {
        group: target.group.clone(),
        version: target.version.clone(),
        api_version: target.api_version(),
        kind: String::new(),
        plural: target.resource.clone(),
    }
}

fn collection(target: &Target) -> kube::core::Request {
    let path = DynamicObject::url_path(&resource(target), target.namespace.as_deref());
    kube::core::Request::new(path)
}

/// What is sent for a request of kube's watcher: a GET, whatever it was.
pub fn for_watcher<B>(asked: http::Request<B>) -> Request {
    let mut request = Request::new(vec![]);
    let (head, _) = asked.into_parts();
    (*request.uri_mut(), *request.headers_mut()) = (head.uri, head.headers);
    accepting(request, None)
}

fn accepting(mut request: Request, metadata: Option<&'static str>) -> Request {
    let accept = HeaderValue::from_static(metadata.unwrap_or("application/json"));
    request.headers_mut().insert(ACCEPT, accept);
    request
}

/// For what is no object, such as `/readyz`.
pub fn path(path: &str) -> Built {
    let request = http::Request::get(path).header(ACCEPT, "application/json, */*");
    request.body(vec![]).map_err(unbuildable)
}

pub fn get(target: &Target, metadata_only: bool) -> Built {
    let name = target.name.as_deref().unwrap_or_default();
    let request = match target.subresource {
        Some(subresource) => collection(target).get_subresource(subresource, name),
        None => collection(target).get(name, &GetParams::default()),
    };
    Ok(accepting(request?, metadata_only.then_some(METADATA)))
}

pub fn list(target: &Target, query: &Query, token: Option<&str>) -> Built {
    let request = collection(target).list(&ListParams {
        label_selector: query.labels.clone(),
        field_selector: query.fields.clone(),
        limit: Some(query.first.unwrap_or(PAGE_SIZE)),
        continue_token: token.map(str::to_owned),
        ..ListParams::default()
    });
    Ok(accepting(
        request?,
        query.metadata_only.then_some(METADATA_LIST),
    ))
}

pub fn impersonating(mut request: Request, user: &User) -> Built {
    let value = |text: &str| HeaderValue::from_str(text).map_err(unbuildable);
    let headers = request.headers_mut();
    headers.append(IMPERSONATE_USER, value(&user.name)?);
    for group in user.groups {
        headers.append("impersonate-group", value(group)?);
    }
    Ok(request)
}

fn unbuildable(error: impl Into<http::Error>) -> Error {
    Error::BuildRequest(error.into())
}

/// Marks a request whose `Warning` headers go into the result.
#[derive(Clone)]
pub struct WantsWarnings;

pub fn dry_run(write: &Write) -> Built {
    let (target, collection) = (&write.target, collection(&write.target));
    // Such a name could lead to another path, or displace the mark of a dry run.
    if !can_exist(target) {
        return Err(Error::Validation("nothing can have that name".into()));
    }
    let name = target.name.as_deref().unwrap_or_default();
    let mut body = write.body.clone();
    // Webhooks have acted on evictions that carried only one of the two marks.
    if target.is_eviction() {
        body["deleteOptions"]["dryRun"] = ["All"].into();
    }
    let post = PostParams {
        dry_run: true,
        field_manager: Some(write.field_manager.into()),
    };
    let patch = PatchParams::apply(write.field_manager).dry_run();
    let mut request = match (write.verb, target.subresource) {
        (Verb::Create, None) => collection.create(&post, body.to_string().into()),
        (Verb::Create, Some(sub)) => {
            collection.create_subresource(sub, name, &post, body.to_string().into())
        }
        (Verb::Patch, _) => collection.patch(name, &patch, &Patch::Merge(body)),
        (Verb::Apply, _) => collection.patch(name, &patch.force(), &Patch::Apply(body)),
    }?;
    if write.wants_warnings {
        request.extensions_mut().insert(WantsWarnings);
    }
    if let Some(timeout) = write.timeout {
        let uri = format!("{}&timeout={}s", request.uri(), timeout.as_secs());
        *request.uri_mut() = uri.parse::<Uri>().map_err(unbuildable)?;
    }
    let request = accepting(request, (!write.wants_object).then_some(METADATA));
    match &write.user {
        Some(user) => impersonating(request, user),
        None => Ok(request),
    }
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
            if let Ok(request) = dry_run(&Write::new("", verb, target, json!({}))) {
                let mut pairs = request.uri().query().unwrap().split('&');
                prop_assert_eq!(pairs.find(|pair| !pair.is_empty()), Some("dryRun=All"));
            }
        }
    }

    #[test]
    fn a_name_stays_in_its_place_or_names_nothing() {
        for (name, escaped) in [
            ("a.b:c", Some("a.b:c")),
            ("a?b#c d", Some("a%3Fb%23c%20d")),
            ("...", Some("...")),
            ("a%zz", None),
            ("a/b", None),
            ("..", None),
            ("", None),
        ] {
            let pods = || Target::new("v1", "pods");
            for (target, path) in [
                (pods().within("n").named(name), "n/pods/{}"),
                (pods().within(name).named("p"), "{}/pods/p"),
            ] {
                let asked =
                    can_exist(&target).then(|| get(&target, false).unwrap().uri().to_string());
                let path =
                    escaped.map(|it| format!("/api/v1/namespaces/{}", path.replace("{}", it)));
                assert_eq!(asked, path);
            }
        }
        assert!(!can_exist(&Target::new("a?b/v1", "pods")));
        let query = Query::field("metadata.name", r"a,b=c\");
        assert_eq!(query.fields.unwrap(), r"metadata.name=a\,b\=c\\");
    }

    #[test]
    fn the_watcher_cannot_write() {
        let delete = http::Request::delete("/api/v1/nodes/a").body("{}").unwrap();
        let sent = for_watcher(delete);
        assert_eq!((sent.method().as_str(), sent.body().len()), ("GET", 0));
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
        assert_eq!(request.uri().path(), "/api/v1/namespaces/a/pods/p/eviction");
        assert!(request.uri().query().unwrap().contains("dryRun=All&"));
        assert_eq!(
            serde_json::from_slice::<Value>(request.body()).unwrap()["deleteOptions"]["dryRun"],
            json!(["All"])
        );
    }
}
