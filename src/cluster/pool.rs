//! Which API servers there are, and whether each is up.

use std::net::SocketAddr;

use futures_util::future::{join, join_all};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use serde::Deserialize;
use tokio::{task::JoinHandle, time::Instant};

use super::{
    Query, Server,
    body::decode,
    kubeconfig::Access,
    memo::Memo,
    reads::Pages,
    request,
    transport::{Origin, ServerUrl},
};
use crate::model::{Answer, Fact, Failure, Target};

const MOST_SERVERS: usize = 64;

/// A server at the start of a round, on a fresh connection.
pub struct ServerStatus {
    pub server: Server,
    pub readiness: Answer<()>,
    pub version: Fact<String>,
    /// The cluster lists it, and no other.
    pub is_the_only_one: bool,
    /// The cluster lists others, to which this address leads, as a load balancer's does.
    pub is_alias: bool,
}

impl ServerStatus {
    /// For a server that is followed: forgets all but its watches, and asks again.
    pub async fn refresh(&mut self) {
        self.server.traffic.take();
        self.server.discovery = Memo::default();
        (self.readiness, self.version) =
            join(self.server.ready_for_watches(), version(&self.server)).await;
    }

    /// A forbidden `/readyz` is no evidence that the server is down.
    pub fn can_be_asked(&self) -> bool {
        self.readiness
            .as_ref()
            .err()
            .is_none_or(Failure::is_forbidden)
    }

    /// A discovered server may be behind a firewall, or take other credentials, and serve the
    /// cluster well.
    pub fn is_out_of_reach(&self) -> bool {
        let barred = |failure: &Failure| {
            matches!(failure, Failure::Unreachable(_) | Failure::Untrusted(_))
                || failure.status() == Some(401)
        };
        self.server.origin == Origin::Discovered && self.readiness.as_ref().is_err_and(barred)
    }
}

struct Member {
    url: ServerUrl,
    origin: Origin,
    version: Fact<String>,
    /// Whether we were ever let at its `/readyz`.
    showed_readyz: bool,
    /// While it is out of reach: why, and an attempt in the background that no round waits for.
    silent: Option<(Failure, JoinHandle<bool>)>,
}

/// The API servers to ask beside the kubeconfig's.
#[derive(Debug, PartialEq)]
pub struct ApiServers {
    pub discover: bool,
    pub listed: Vec<ServerUrl>,
}

/// Forgets no server: one that restarts takes itself off the cluster's list.
pub struct ServerPool {
    access: Access,
    members: Vec<Member>,
    discover: bool,
    deadline: Instant,
}

impl ServerPool {
    pub fn new(access: Access, servers: &ApiServers, deadline: Instant) -> Self {
        let own = access.server().clone();
        let mut pool = Self {
            access,
            members: vec![],
            discover: servers.discover,
            deadline,
        };
        pool.add([own], Origin::Kubeconfig);
        pool.add(servers.listed.clone(), Origin::Listed);
        pool
    }

    /// Asks every server whether it is ready, the kubeconfig's first, and says how reading the cluster's list went.
    pub async fn poll(&mut self) -> (Vec<ServerStatus>, Fact<()>) {
        let mut statuses = self.poll_from(0).await;
        let first = statuses
            .iter()
            .find(|status| status.can_be_asked())
            .filter(|_| self.discover);
        let discovery = async {
            match first {
                Some(first) => listed_by(&first.server).await,
                None => Fact::Absent,
            }
        };
        let (listed, ()) = join(discovery, learn_versions(&mut self.members, &statuses)).await;
        let known = self.members.len();
        self.add(
            listed.found().cloned().unwrap_or_default(),
            Origin::Discovered,
        );
        let newcomers = self.poll_from(known).await;
        learn_versions(&mut self.members[known..], &newcomers).await;
        statuses.extend(newcomers);
        for (status, member) in statuses.iter_mut().zip(&self.members) {
            status.version = member.version.clone();
            let listed = listed.found().map(Vec::as_slice);
            status.is_the_only_one = matches!(listed, Some([only]) if *only == member.url);
            status.is_alias = member.origin != Origin::Discovered
                && listed.is_some_and(|all| !all.is_empty() && !all.contains(&member.url));
        }
        (statuses, listed.map(drop))
    }

    /// A server can be replaced between two rounds, or be another behind its load balancer.
    pub fn forget_versions(&mut self) {
        self.members
            .iter_mut()
            .for_each(|it| it.version = Fact::Absent);
    }

    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn add(&mut self, urls: impl IntoIterator<Item = ServerUrl>, origin: Origin) {
        for url in urls {
            let has_room = origin != Origin::Discovered || self.members.len() < MOST_SERVERS;
            if has_room && self.members.iter().all(|member| member.url != url) {
                self.members.push(Member {
                    url,
                    origin,
                    version: Fact::Absent,
                    showed_readyz: false,
                    silent: None,
                });
            }
        }
    }

    async fn poll_from(&mut self, first: usize) -> Vec<ServerStatus> {
        let poll = async |member: &mut Member| {
            let server = Server::new(&self.access, &member.url, member.origin, self.deadline);
            ServerStatus {
                readiness: member.readiness(&server, &self.access).await,
                server,
                version: Fact::Absent,
                is_the_only_one: false,
                is_alias: false,
            }
        };
        join_all(self.members[first..].iter_mut().map(poll)).await
    }
}

impl Member {
    async fn readiness(&mut self, server: &Server, access: &Access) -> Answer<()> {
        if let Some((failure, attempt)) = &mut self.silent {
            if !attempt.is_finished() {
                return Err(failure.clone());
            }
            if !attempt.await.unwrap_or(false) {
                let failure = failure.clone();
                self.silent = Some((failure.clone(), self.try_to_reach(access)));
                return Err(failure);
            }
        }
        self.silent = None;
        let started = Instant::now();
        let readiness = match server.ready().await {
            // It has restarted, and has yet to load its roles.
            Err(failure) if failure.is_forbidden() && self.showed_readyz => Err(Failure::NotReady(
                format!("/readyz, which was open before: {failure}"),
            )),
            readiness => readiness,
        };
        self.showed_readyz |= readiness.is_ok();
        server
            .hides_readyz
            .set(readiness.as_ref().is_err_and(Failure::is_forbidden));
        // A refused connection costs nothing, so only a silent server is worth not waiting for.
        if let Err(failure @ Failure::Unreachable(_)) = &readiness
            && self.origin == Origin::Discovered
            && started.elapsed().as_millis() > 200
        {
            self.silent = Some((failure.clone(), self.try_to_reach(access)));
        }
        if readiness.is_err() {
            // It may come back upgraded.
            self.version = Fact::Absent;
        }
        readiness
    }

    fn try_to_reach(&self, access: &Access) -> JoinHandle<bool> {
        let connection = access.connect(&self.url, self.origin);
        tokio::spawn(async move {
            let Ok(request) = request::path("/readyz") else {
                return false;
            };
            connection.send(request).await.is_ok()
        })
    }
}

async fn version(server: &Server) -> Fact<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        git_version: String,
    }
    let answer = server.get_path("/version").await;
    Fact::from(answer.and_then(|body| decode(&body))).map(|it: Version| it.git_version)
}

async fn learn_versions(members: &mut [Member], statuses: &[ServerStatus]) {
    let unknown = members
        .iter_mut()
        .zip(statuses)
        .filter(|(member, status)| member.version.found().is_none() && status.can_be_asked());
    join_all(unknown.map(async |(member, status)| {
        member.version = version(&status.server).await;
    }))
    .await;
}

/// The endpoints of the `kubernetes` Service, where each API server enters itself.
async fn listed_by(server: &Server) -> Fact<Vec<ServerUrl>> {
    let target = Target::of::<EndpointSlice>().within("default");
    let query = Query::labelled("kubernetes.io/service-name=kubernetes");
    let slices = server.list(&target, &query, Pages::default()).await;
    slices.map(|slices| slices.items.iter().filter_map(urls).flatten().collect())
}

fn urls(slice: &EndpointSlice) -> Option<Vec<ServerUrl>> {
    let ports = slice.ports.as_ref()?;
    let https = ports
        .iter()
        .find(|port| port.name.as_deref() == Some("https"))
        .or(ports.first())?;
    let port = u16::try_from(https.port?).ok()?;
    let addresses = slice
        .endpoints
        .iter()
        .filter_map(|endpoint| endpoint.addresses.first()?.parse().ok());
    Some(
        addresses
            .map(|address| SocketAddr::new(address, port).into())
            .collect(),
    )
}
