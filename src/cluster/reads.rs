//! Objects, lists and discovery. Only the API server's own word makes anything absent.

use std::{rc::Rc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    APIGroupList, APIResource, APIResourceList, ListMeta,
};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::Instant;

use super::{
    Query, Server,
    body::{decode, unexpected},
    kubeconfig::Access,
    request,
    server::READ_TIMEOUT,
    transport::Origin,
};
use crate::model::{Answer, Fact, Failure, Target};

const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// Ten times the Pods of the largest supported cluster.
const MOST_ITEMS: usize = 1_500_000;
const MOST_RESTARTS: usize = 3;

/// A type that objects are read as.
pub trait Readable: DeserializeOwned + Clone + 'static {}

impl<T: DeserializeOwned + Clone + 'static> Readable for T {}

/// The start of a list, or all of it.
#[derive(Clone)]
pub struct Pages<T> {
    pub items: Vec<T>,
    /// The token for the rest.
    pub next: Option<String>,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self {
            items: vec![],
            next: None,
        }
    }
}

impl Server {
    /// One object from the kubeconfig's own server, outside any round.
    pub async fn get_once<T: Readable>(
        access: Access,
        target: &Target,
        deadline: Instant,
    ) -> Fact<T> {
        let url = access.server().clone();
        let server = Self::new(&access.read_only(), &url, Origin::Kubeconfig, deadline);
        server.get(target, false).await
    }

    pub(super) async fn get<T: Readable>(&self, target: &Target, metadata_only: bool) -> Fact<T> {
        if !request::can_exist(target) {
            return Fact::Absent;
        }
        // A watch would bring the whole of what may be a Secret.
        if let Some(mirror) = self.mirror.as_ref().filter(|_| !metadata_only) {
            // The one subresource that is read is `scale`, whose count its object has too.
            let mut all = target.clone();
            all.subresource = None;
            let query = Query::field("metadata.name", &all.name.take().unwrap_or_default());
            let listed = Box::pin(mirror.list(&all, &query)).await;
            return self.fact(target, listed).await.and_then(|mut it| it.pop());
        }
        match self
            .read(|| request::get(target, metadata_only), READ_TIMEOUT)
            .await
        {
            Err(failure) if failure.is_status(404, "NotFound") => Fact::Absent,
            answer => {
                self.fact(target, answer.and_then(|body| decode(&body)))
                    .await
            }
        }
    }

    /// Goes on from `pages`, or from the start if the server has forgotten them.
    pub(super) async fn list<T: Readable>(
        &self,
        target: &Target,
        query: &Query,
        pages: Pages<T>,
    ) -> Fact<Pages<T>> {
        match self.pages(target, query, pages).await {
            Err(failure) if query.is_spare && failure.is_forbidden() => Fact::Unreadable(failure),
            answer => self.fact(target, answer).await,
        }
    }

    async fn pages<T: Readable>(
        &self,
        target: &Target,
        query: &Query,
        mut pages: Pages<T>,
    ) -> Answer<Pages<T>> {
        #[derive(Deserialize)]
        struct Page<T> {
            metadata: ListMeta,
            #[serde(default)]
            kind: String,
            items: Option<Vec<T>>,
        }
        if !request::can_exist(target) {
            return Ok(pages);
        }
        if let Some(mirror) = &self.mirror {
            let listed = Box::pin(mirror.list(target, query)).await;
            return listed.map(|items| Pages { items, next: None });
        }
        let mut restarts = 0;
        loop {
            let request = || request::list(target, query, pages.next.as_deref());
            let page: Page<T> = match self.read(request, PAGE_TIMEOUT).await {
                Err(expired) if expired.status() == Some(410) && restarts < MOST_RESTARTS => {
                    (pages, restarts) = (Pages::default(), restarts + 1);
                    continue;
                }
                // No object has a label that the server refuses even to look for.
                Err(refusal)
                    if refusal.is_status(400, "BadRequest")
                        && query.labels.is_some()
                        && pages.next.is_none() =>
                {
                    return Ok(pages);
                }
                answer => decode(&answer?)?,
            };
            // 1.30 leaves the items out of some empty lists, so only the kind tells one from another object.
            if page.items.is_none() && !page.kind.ends_with("List") {
                return Err(unexpected(b"an object that is no list"));
            }
            let next = page.metadata.continue_.filter(|token| !token.is_empty());
            if (next.is_some() && next == pages.next) || pages.items.len() > MOST_ITEMS {
                return Err(unexpected(b"a list that does not end"));
            }
            pages.items.extend(page.items.into_iter().flatten());
            pages.next = next;
            if pages.next.is_none() || (query.first.is_some() && !pages.items.is_empty()) {
                return Ok(pages);
            }
        }
    }

    /// A gateway says 404 in the same words as an API server that lacks a kind. Discovery tells.
    async fn fact<T>(&self, target: &Target, answer: Answer<T>) -> Fact<T> {
        if answer
            .as_ref()
            .is_err_and(|failure| failure.status() == Some(404))
            && let Fact::Absent = self.serves(target).await
        {
            self.traffic.borrow_mut().served = true;
            return Fact::Absent;
        }
        let mut traffic = self.traffic.borrow_mut();
        match &answer {
            Ok(_) => traffic.served = true,
            Err(failure) => {
                let failures = traffic.unread.entry(target.resource.clone());
                failures.or_default().push(failure.clone());
            }
        }
        answer.into()
    }

    pub(super) async fn serves(&self, target: &Target) -> Fact<()> {
        self.discover(&target.api_version(), |it| it.name == target.resource)
            .await
            .map(drop)
    }

    /// As this one server knows it.
    pub async fn resource(&self, api_version: &str, kind: &str) -> Fact<APIResource> {
        self.discover(api_version, |it| it.kind == kind && !it.name.contains('/'))
            .await
    }

    /// Asks for one group and version, so that another's broken aggregated API does not matter.
    async fn discover(
        &self,
        api_version: &str,
        wanted: impl Fn(&APIResource) -> bool,
    ) -> Fact<APIResource> {
        if !request::can_exist(&Target::new(api_version, "any")) {
            return Fact::Absent;
        }
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        match self
            .document::<APIResourceList>(format!("/{root}/{api_version}"))
            .await
        {
            Ok(served) => Fact::Found(served)
                .and_then(|it| it.resources.iter().find(|it| wanted(it)).cloned()),
            Err(failure) if failure.status() == Some(404) && api_version != "v1" => {
                self.unless_listed(api_version, failure).await
            }
            Err(failure) => Fact::Unreadable(failure),
        }
    }

    async fn unless_listed<T>(&self, api_version: &str, not_found: Failure) -> Fact<T> {
        let may_list = |all: &APIGroupList| {
            let mut versions = all.groups.iter().flat_map(|group| &group.versions);
            all.groups.is_empty() || versions.any(|it| it.group_version == api_version)
        };
        match self.document("/apis".into()).await {
            Ok(all) if may_list(&all) => Fact::Unreadable(not_found),
            Ok(_) => Fact::Absent,
            Err(failure) => Fact::Unreadable(failure),
        }
    }

    async fn document<T: DeserializeOwned + 'static>(&self, path: String) -> Answer<Rc<T>> {
        let read = async { decode(&self.get_path(&path).await?) };
        self.discovery.once(path.clone(), read).await
    }
}
