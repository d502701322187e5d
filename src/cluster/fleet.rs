//! Which API servers there are, and whether each is up.

use std::net::SocketAddr;

use futures_util::future::{join, join_all};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use tokio::{task::JoinHandle, time::Instant};

use super::{
    Query, Server,
    kubeconfig::Access,
    request,
    transport::{Origin, ServerUrl},
};
use crate::{
    model::{
        answer::{Answer, Fact, Failure},
        request::Target,
    },
    settings::ApiServers,
};

const MOST_SERVERS: usize = 64;

/// A server at the start of a round, on a fresh connection.
pub struct Greeting {
    pub server: Server,
    pub readiness: Answer<()>,
    pub version: Option<String>,
}

impl Greeting {
    /// A forbidden `/readyz` is no evidence that the server is down.
    pub fn can_be_asked(&self) -> bool {
        self.readiness
            .as_ref()
            .err()
            .is_none_or(|failure| failure.status() == Some(403))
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
    version: Option<String>,
    /// While it is out of reach: why, and an attempt in the background that no round waits for.
    distant: Option<(Failure, JoinHandle<bool>)>,
}

/// Forgets no server: one that restarts takes itself off the cluster's list.
pub struct Fleet {
    access: Access,
    members: Vec<Member>,
    discover: bool,
    deadline: Instant,
}

impl Fleet {
    pub fn new(access: Access, servers: &ApiServers, deadline: Instant) -> Self {
        let own = access.server().clone();
        let mut fleet = Self {
            access,
            members: vec![],
            discover: servers.discover,
            deadline,
        };
        fleet.enrol([own], Origin::Kubeconfig);
        fleet.enrol(servers.listed.clone(), Origin::Listed);
        fleet
    }

    /// Greets every server, the kubeconfig's first, and says how reading the cluster's list went.
    pub async fn greet(&mut self) -> (Vec<Greeting>, Fact<()>) {
        let mut greetings = self.greet_from(0).await;
        let guide = greetings
            .iter()
            .find(|greeting| greeting.can_be_asked())
            .filter(|_| self.discover);
        let discovery = async {
            match guide {
                Some(guide) => listed_by(&guide.server).await,
                None => Fact::Absent,
            }
        };
        let (listed, ()) = join(discovery, learn_versions(&mut self.members, &greetings)).await;
        let known = self.members.len();
        self.enrol(
            listed.found().cloned().unwrap_or_default(),
            Origin::Discovered,
        );
        let newcomers = self.greet_from(known).await;
        learn_versions(&mut self.members[known..], &newcomers).await;
        greetings.extend(newcomers);
        for (greeting, member) in greetings.iter_mut().zip(&self.members) {
            greeting.version = member.version.clone();
        }
        (greetings, listed.map(drop))
    }

    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn enrol(&mut self, urls: impl IntoIterator<Item = ServerUrl>, origin: Origin) {
        for url in urls {
            let has_room = origin != Origin::Discovered || self.members.len() < MOST_SERVERS;
            if has_room && self.members.iter().all(|member| member.url != url) {
                self.members.push(Member {
                    url,
                    origin,
                    version: None,
                    distant: None,
                });
            }
        }
    }

    async fn greet_from(&mut self, first: usize) -> Vec<Greeting> {
        join_all(
            self.members[first..]
                .iter_mut()
                .map(|member| member.greet(&self.access, self.deadline)),
        )
        .await
    }
}

impl Member {
    async fn greet(&mut self, access: &Access, deadline: Instant) -> Greeting {
        let server = Server::new(access, &self.url, self.origin, deadline);
        let still_distant = match self.distant.take() {
            Some((failure, attempt)) if !attempt.is_finished() => Some((failure, attempt)),
            Some((failure, attempt)) => {
                (!attempt.await.unwrap_or(false)).then(|| (failure, self.try_to_reach(access)))
            }
            None => None,
        };
        if let Some((failure, attempt)) = still_distant {
            self.distant = Some((failure.clone(), attempt));
            return Greeting {
                server,
                readiness: Err(failure),
                version: None,
            };
        }
        let started = Instant::now();
        let readiness = server.ready().await;
        // A refused connection costs nothing, so only a silent server is worth not waiting for.
        if let Err(failure @ Failure::Unreachable(_)) = &readiness
            && self.origin == Origin::Discovered
            && started.elapsed().as_millis() > 200
        {
            self.distant = Some((failure.clone(), self.try_to_reach(access)));
        }
        if readiness.is_err() {
            // It may come back upgraded.
            self.version = None;
        }
        Greeting {
            server,
            readiness,
            version: None,
        }
    }

    fn try_to_reach(&self, access: &Access) -> JoinHandle<bool> {
        let connection = access.connect(&self.url, self.origin);
        tokio::spawn(async move {
            let Ok(request) = request::get("/readyz", "*/*") else {
                return false;
            };
            connection.send(request).await.is_ok()
        })
    }
}

async fn learn_versions(members: &mut [Member], greetings: &[Greeting]) {
    let unknown = members
        .iter_mut()
        .zip(greetings)
        .filter(|(member, greeting)| member.version.is_none() && greeting.can_be_asked());
    join_all(
        unknown
            .map(async |(member, greeting)| member.version = greeting.server.version().await.ok()),
    )
    .await;
}

/// The endpoints of the `kubernetes` Service, where each API server enters itself.
async fn listed_by(server: &Server) -> Fact<Vec<ServerUrl>> {
    let target = Target::of::<EndpointSlice>().within("default");
    let slices = server
        .list::<EndpointSlice>(
            &target,
            &Query::labelled("kubernetes.io/service-name=kubernetes"),
        )
        .await;
    slices.map(|slices| slices.iter().filter_map(urls).flatten().collect())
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
