//! One API server for one round: reads and dry runs, each bounded in time.

use std::{
    cell::{Ref, RefCell},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList, ListMeta};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{
    sync::OnceCell,
    time::{Instant, timeout_at},
};

use super::{
    body::{decode, expect_ok, successful, unexpected},
    kubeconfig::Access,
    ledger::Ledger,
    request::{self, METADATA, OBJECT, Query},
    transport::{Connection, Origin, ServerUrl},
};
use crate::model::{
    answer::{Answer, Fact, Failure},
    objects::Partial,
    request::{Target, Write},
};

const READ_PATIENCE: Duration = Duration::from_secs(10);
const LIST_PATIENCE: Duration = Duration::from_secs(30);

/// Lets the server's own 504 arrive before we give up on it.
const WRITE_MARGIN: Duration = Duration::from_secs(1);
/// A write cut off by the deadline still gets its follow-up reads, within this.
const LAST_WORDS: Duration = Duration::from_millis(400);
/// Larger answers are not kept for the round.
const SMALL_ANSWER: usize = 256 * 1024;
/// Ten times the Pods of the largest supported cluster.
const MOST_ITEMS: usize = 1_500_000;

pub struct Admitted {
    pub object: Value,
    pub took: Duration,
}

type SharedRead = Rc<OnceCell<Answer<Bytes>>>;

pub struct Server {
    pub url: ServerUrl,
    pub origin: Origin,
    connection: Connection,
    anonymous: Connection,
    deadline: Instant,
    ledger: RefCell<Ledger>,
    /// Many refusals need the same follow-up read.
    reads: RefCell<HashMap<(String, &'static str), SharedRead>>,
}

impl Server {
    pub(super) fn new(access: &Access, url: &ServerUrl, origin: Origin, deadline: Instant) -> Self {
        Self {
            url: url.clone(),
            origin,
            connection: access.connect(url, origin),
            anonymous: access.connect_anonymously(url, origin),
            deadline,
            ledger: RefCell::default(),
            reads: RefCell::default(),
        }
    }

    pub fn ledger(&self) -> Ref<'_, Ledger> {
        self.ledger.borrow()
    }

    /// By the server's clock, which is the one that its objects' times compare with.
    pub fn now(&self) -> Timestamp {
        self.ledger().now()
    }

    pub(super) async fn ready(&self) -> Answer<()> {
        self.readyz(&self.connection).await
    }

    /// For when it is our credentials that the server refuses.
    pub async fn ready_for_anyone(&self) -> Answer<()> {
        self.readyz(&self.anonymous).await
    }

    /// A second look at `/readyz`: the server may have restarted since the round began.
    pub async fn still_ready(&self) -> Answer<()> {
        expect_ok(&self.read("/readyz", "*/*", READ_PATIENCE).await?)
    }

    pub(super) async fn version(&self) -> Answer<String> {
        #[derive(Deserialize)]
        struct Version {
            #[serde(rename = "gitVersion")]
            text: String,
        }
        decode::<Version>(&self.read("/version", OBJECT, READ_PATIENCE).await?)
            .map(|version| version.text)
    }

    pub async fn get<T: DeserializeOwned>(&self, target: &Target) -> Fact<T> {
        self.object(&target.path(), OBJECT).await
    }

    /// Safe for any kind: a Secret's data stays on the server.
    pub async fn get_metadata(&self, target: &Target) -> Fact<Partial> {
        self.object(&target.path(), METADATA).await
    }

    /// Asks for one group and version, so that another's broken aggregated API does not matter.
    pub async fn resource(&self, api_version: &str, kind: &str) -> Fact<APIResource> {
        let served: Fact<APIResourceList> = self
            .object(&Target::new(api_version, "").group_path(), OBJECT)
            .await;
        served.and_then(|served| {
            served
                .resources
                .into_iter()
                .find(|found| found.kind == kind && !found.name.contains('/'))
        })
    }

    pub async fn list<T: DeserializeOwned>(&self, target: &Target, query: &Query) -> Fact<Vec<T>> {
        self.pages(target, query).await.into()
    }

    pub async fn dry_run(&self, write: &Write) -> Answer<Admitted> {
        let started = Instant::now();
        let patience = write.patience.unwrap_or(Write::SERVERS_PATIENCE);
        let limit = (started + patience + WRITE_MARGIN).min(self.deadline);
        let response = match self
            .exchange(&self.connection, request::dry_run(write), limit)
            .await
        {
            // When its time is up, the server now and then resets the stream instead of saying 504.
            Err(Failure::Unreachable(_)) if started.elapsed() >= patience => {
                Err(Failure::Unanswered(patience))
            }
            answer => answer,
        }?;
        self.ledger.borrow_mut().note_warnings(response.headers());
        let body = successful(response)?;
        let object: Value = decode(&body)?;
        // Something that is not an API server can answer 200 too.
        let is_object = match object["kind"].as_str() {
            Some("Status") => object["status"] == "Success",
            kind => kind.is_some(),
        };
        if !is_object {
            return Err(unexpected(&body));
        }
        Ok(Admitted {
            object,
            took: started.elapsed(),
        })
    }

    async fn pages<T: DeserializeOwned>(&self, target: &Target, query: &Query) -> Answer<Vec<T>> {
        #[derive(Deserialize)]
        struct Page<T> {
            metadata: ListMeta,
            items: Option<Vec<T>>,
        }
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let page: Page<T> = decode(
                &self
                    .read(&query.page(target, &token), query.accept(), LIST_PATIENCE)
                    .await?,
            )?;
            items.extend(page.items.into_iter().flatten());
            let next = page.metadata.continue_.unwrap_or_default();
            if next.is_empty() || (query.first_only && !items.is_empty()) {
                return Ok(items);
            }
            if next == token || items.len() > MOST_ITEMS {
                return Err(unexpected(b"a list that does not end"));
            }
            token = next;
        }
    }

    async fn object<T: DeserializeOwned>(&self, uri: &str, accept: &'static str) -> Fact<T> {
        self.read(uri, accept, READ_PATIENCE)
            .await
            .and_then(|body| decode(&body))
            .into()
    }

    async fn readyz(&self, connection: &Connection) -> Answer<()> {
        let response = self
            .exchange(
                connection,
                request::get("/readyz", "*/*"),
                self.read_limit(READ_PATIENCE),
            )
            .await?;
        expect_ok(&successful(response)?)
    }

    async fn read(&self, uri: &str, accept: &'static str, patience: Duration) -> Answer<Bytes> {
        let key = (uri.to_owned(), accept);
        let shared = Rc::clone(self.reads.borrow_mut().entry(key.clone()).or_default());
        let fetch = async || {
            successful(
                self.exchange(
                    &self.connection,
                    request::get(uri, accept),
                    self.read_limit(patience),
                )
                .await?,
            )
        };
        let answer = shared.get_or_init(fetch).await.clone();
        if uri.contains("&continue=") || answer.as_ref().is_ok_and(|body| body.len() > SMALL_ANSWER)
        {
            self.reads.borrow_mut().remove(&key);
        }
        answer
    }

    fn read_limit(&self, patience: Duration) -> Instant {
        let now = Instant::now();
        if now < self.deadline {
            self.deadline.min(now + patience)
        } else {
            self.deadline + LAST_WORDS
        }
    }

    async fn exchange(
        &self,
        connection: &Connection,
        request: http::Result<Request<Vec<u8>>>,
        limit: Instant,
    ) -> Answer<Response<Bytes>> {
        let request = request.map_err(|error| {
            Failure::Unreachable(format!("the request cannot be sent: {error}"))
        })?;
        let waited = limit.saturating_duration_since(Instant::now());
        if waited.is_zero() {
            return Err(Failure::Unanswered(waited));
        }
        self.ledger.borrow_mut().requests += 1;
        let response = timeout_at(limit, connection.send(request))
            .await
            .map_err(|_| Failure::Unanswered(waited))??;
        self.ledger.borrow_mut().note(&response);
        Ok(response)
    }
}
