//! Lists that keep themselves up to date. The first read of a list starts a watch on it, which runs
//! for as long as it is read again and again. So a rule need not know whether it is being followed.

use std::{
    any::{Any, TypeId},
    borrow::Cow,
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    pin::pin,
    rc::Rc,
    time::Duration,
};

use futures_util::StreamExt;
use kube::{
    Api,
    core::{ApiResource, DynamicResourceScope, ObjectMeta, Resource},
    runtime::watcher::{self, Event, ListSemantic, watcher},
};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use serde_json::value::RawValue;
use tokio::{
    sync::{Mutex, Notify, watch},
    task::{JoinHandle, spawn_local},
    time::{Instant, sleep, timeout},
};

use super::{
    Query,
    body::{decode, unexpected},
    request,
    transport::{self, Connection},
};
use crate::model::{Answer, Failure, Refusal, Target};

/// A server allows 100 streams on a connection, and any more would wait for a free one.
const WATCHES_A_CONNECTION: usize = 80;
/// For so long a watch is kept unread, and a forbidden one is not tried again.
const LINGER: Duration = Duration::from_mins(1);
const RETRY: Duration = Duration::from_secs(2);
/// The server gives up on a list after a minute.
const PAGE: Duration = Duration::from_secs(70);
const FIRST_LIST: Duration = Duration::from_mins(3);

type Decoder = fn(&[u8]) -> Answer<Box<dyn Any>>;

#[derive(Default)]
enum State {
    #[default]
    Listing,
    /// By namespace and name, each as the type that it is read as.
    Live(BTreeMap<(String, String), Box<dyn Any>>),
    /// With when it may be tried again.
    Failed(Failure, Instant),
}

struct Watch {
    state: watch::Receiver<State>,
    task: JoinHandle<()>,
    read_at: Instant,
    _connection: Rc<Connection>,
}

impl Watch {
    /// A look may be slow, so a watch's age is taken at the end of the one before.
    fn is_over(&self, looked_at: Instant) -> bool {
        match &*self.state.borrow() {
            State::Failed(_, retry_at) => *retry_at < Instant::now(),
            _ => self.read_at + LINGER < looked_at,
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Mirror {
    /// Each watch holds the one that it uses. The first is the server's own.
    connections: RefCell<Vec<Rc<Connection>>>,
    watches: RefCell<HashMap<(String, TypeId), Watch>>,
    shared: Rc<Shared>,
    looked_at: Cell<Instant>,
}

#[derive(Default)]
struct Shared {
    changed: Notify,
    /// One list at a time: a server that has just started has no cache, and little to spare.
    listing: Mutex<()>,
}

impl Mirror {
    pub(super) fn new(connection: &Connection) -> Self {
        Self {
            connections: vec![Rc::new(connection.clone())].into(),
            watches: RefCell::default(),
            shared: Rc::default(),
            looked_at: Instant::now().into(),
        }
    }

    /// Ends at once if anything has changed since it last ended.
    pub(super) async fn changed(&self) {
        let looked_at = self.looked_at.replace(Instant::now());
        self.watches
            .borrow_mut()
            .retain(|_, it| !it.is_over(looked_at));
        self.shared.changed.notified().await;
    }

    /// Those beside the server's own that carry a watch.
    pub(super) fn further_connections(&self) -> Vec<Rc<Connection>> {
        let all = self.connections.borrow();
        let used = all.iter().skip(1).filter(|it| Rc::strong_count(it) > 1);
        used.cloned().collect()
    }

    fn free_connection(&self) -> Rc<Connection> {
        let mut all = self.connections.borrow_mut();
        let free = all
            .iter()
            .find(|it| Rc::strong_count(it) <= WATCHES_A_CONNECTION);
        free.cloned().unwrap_or_else(|| {
            let another = Rc::new(all[0].another());
            all.push(Rc::clone(&another));
            another
        })
    }

    pub(super) async fn list<T: DeserializeOwned + Clone + 'static>(
        &self,
        target: &Target,
        query: &Query,
    ) -> Answer<Vec<T>> {
        let decoder: Decoder = |text| Ok(Box::new(decode::<T>(text)?));
        let mut state = self.watch(target, query, TypeId::of::<T>(), decoder);
        let listed = state.wait_for(|it| !matches!(it, State::Listing));
        let listed = timeout(FIRST_LIST, listed).await.ok().and_then(Result::ok);
        match listed.as_deref() {
            Some(State::Live(all)) => Ok(all
                .values()
                .filter_map(|it| it.downcast_ref())
                .cloned()
                .collect()),
            Some(State::Failed(failure, _)) => Err(failure.clone()),
            _ => Err(Failure::Unanswered(FIRST_LIST)),
        }
    }

    fn watch(
        &self,
        target: &Target,
        query: &Query,
        read_as: TypeId,
        decoder: Decoder,
    ) -> watch::Receiver<State> {
        let key = format!("{target:?} {:?} {:?}", query.labels, query.fields);
        let (key, mut watches) = ((key, read_as), self.watches.borrow_mut());
        let watch = watches.entry(key).or_insert_with(|| {
            let connection = self.free_connection();
            let (client, kind) = (connection.reader(), request::resource(target));
            let api = match &target.namespace {
                Some(namespace) => Api::namespaced_with(client, namespace, &kind),
                None => Api::all_with(client, &kind),
            };
            let mut config = watcher::Config {
                label_selector: query.labels.clone(),
                field_selector: query.fields.clone(),
                ..watcher::Config::default()
            };
            // Only the server's cache has an index of the Pods by node, and it answers no list in
            // pages. For any other list the server may read every Pod from etcd.
            if target.resource == "pods" && query.fields.is_some() {
                (config.list_semantic, config.page_size) = (ListSemantic::Any, None);
            }
            let (sender, state) = watch::channel(State::Listing);
            let shared = Rc::clone(&self.shared);
            let task = spawn_local(async move {
                let started = Instant::now();
                if let Err(failure) = follow(api, config, decoder, &sender, &shared).await {
                    // The longer a server laboured in vain, the longer it is spared.
                    let pause = match failure.status() {
                        Some(403) => LINGER,
                        _ if matches!(*sender.borrow(), State::Live(_)) => RETRY,
                        _ => (started.elapsed() * 5).clamp(RETRY, LINGER),
                    };
                    sender.send_replace(State::Failed(failure, Instant::now() + pause));
                    shared.changed.notify_one();
                }
            });
            Watch {
                state,
                task,
                read_at: Instant::now(),
                _connection: connection,
            }
        });
        watch.read_at = Instant::now();
        watch.state.clone()
    }
}

/// Ends at the first error that the watcher does not recover from unharmed.
async fn follow(
    api: Api<Unread>,
    config: watcher::Config,
    decoder: Decoder,
    state: &watch::Sender<State>,
    Shared { changed, listing }: &Shared,
) -> Answer<()> {
    let (mut events, mut listed) = (pin!(watcher(api, config)), BTreeMap::new());
    let change = |key, object: Option<_>| {
        state.send_modify(|state| match (state, object) {
            (State::Live(all), Some(object)) => drop(all.insert(key, object)),
            (State::Live(all), None) => drop(all.remove(&key)),
            _ => {}
        });
        changed.notify_one();
    };
    let mut turn = None;
    loop {
        let event = match turn {
            Some(_) => timeout(PAGE, events.next())
                .await
                .map_err(|_| Failure::Unanswered(PAGE))?,
            None => events.next().await,
        };
        let Some(event) = event else {
            return Ok(());
        };
        match event {
            Ok(Event::Init) => {
                state.send_replace(State::Listing);
                turn = Some(listing.lock().await);
            }
            Ok(Event::InitApply(it)) => drop(listed.insert(it.key(), decoder(it.bytes())?)),
            Ok(Event::InitDone) => {
                turn.take();
                state.send_replace(State::Live(std::mem::take(&mut listed)));
                changed.notify_one();
            }
            Ok(Event::Apply(it)) => change(it.key(), Some(decoder(it.bytes())?)),
            Ok(Event::Delete(it)) => change(it.key(), None),
            // The watcher lists anew.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            // It resumes where the connection was cut.
            Err(watcher::Error::WatchFailed(kube::Error::ReadEvents(_))) => sleep(RETRY / 4).await,
            Err(error) => return Err(failure(&error)),
        }
    }
}

fn failure(error: &watcher::Error) -> Failure {
    use watcher::Error::*;
    match error {
        WatchError(status)
        | InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status)) => Failure::Refused(Refusal {
            status: status.code,
            message: status.message.clone(),
            reason: Some(status.reason.clone()),
            ..Refusal::default()
        }),
        // Its words could quote an object, and so a secret.
        NoResourceVersion
        | InitialListFailed(kube::Error::SerdeError(_))
        | WatchFailed(kube::Error::SerdeError(_)) => unexpected(b"a list that cannot be watched"),
        other => transport::failure(other).into(),
    }
}

/// An object as the server sent it, with the little that the watcher needs of it.
#[derive(Clone, Debug)]
struct Unread {
    metadata: ObjectMeta,
    text: Box<RawValue>,
}

impl Unread {
    fn key(&self) -> (String, String) {
        let ObjectMeta {
            namespace, name, ..
        } = &self.metadata;
        (
            namespace.clone().unwrap_or_default(),
            name.clone().unwrap_or_default(),
        )
    }

    fn bytes(&self) -> &[u8] {
        self.text.get().as_bytes()
    }
}

impl<'de> Deserialize<'de> for Unread {
    fn deserialize<D: Deserializer<'de>>(object: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Names,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Names {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }
        let text = Box::<RawValue>::deserialize(object)?;
        let Head { metadata } = serde_json::from_str(text.get()).map_err(Error::custom)?;
        let metadata = ObjectMeta {
            name: metadata.name,
            namespace: metadata.namespace,
            resource_version: metadata.resource_version,
            ..ObjectMeta::default()
        };
        Ok(Self { metadata, text })
    }
}

impl Resource for Unread {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(of: &ApiResource) -> Cow<'_, str> {
        of.kind.as_str().into()
    }

    fn group(of: &ApiResource) -> Cow<'_, str> {
        of.group.as_str().into()
    }

    fn version(of: &ApiResource) -> Cow<'_, str> {
        of.version.as_str().into()
    }

    fn plural(of: &ApiResource) -> Cow<'_, str> {
        of.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
