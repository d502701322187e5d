//! One API server for one round. Every request is bounded in time, and sent again where
//! client-go would send it again.

use std::{
    cell::{Cell, Ref, RefCell},
    time::Duration,
};

use bytes::Bytes;
use futures_util::future::{join, join_all};
use jiff::Timestamp;
use serde_json::Value;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout_at},
};

use super::{
    body::{decode, expect_ok, unexpected},
    kubeconfig::Access,
    memo::Memo,
    mirror::Mirror,
    request::{self, Built, Request},
    traffic::Traffic,
    transport::{self, Connection, Origin, ServerUrl},
};
use crate::model::{Answer, Failure, Refusal, User, Write};

pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Lets the server's own 504 arrive before we give up on it.
const WRITE_MARGIN: Duration = Duration::from_secs(1);
/// A write cut off by the deadline still gets its follow-up reads, within this.
const FOLLOW_UP_MARGIN: Duration = Duration::from_millis(400);
/// A request that had less time than this says nothing against the server.
const FAIR_WAIT: Duration = Duration::from_millis(250);
/// As in client-go.
const MOST_RESENDS: usize = 10;
/// kubectl tries an eviction again after any 429, with or without `Retry-After`.
const EVICTION_PAUSE: Duration = Duration::from_secs(1);

pub struct Admitted {
    pub object: Value,
    pub took: Duration,
}

pub struct Server {
    pub url: ServerUrl,
    pub origin: Origin,
    connection: Connection,
    anonymous: Connection,
    pub deadline: Instant,
    pub is_read_only: bool,
    pub(super) traffic: RefCell<Traffic>,
    /// `/readyz` has only ever been forbidden to us.
    pub(super) hides_readyz: Cell<bool>,
    pub(super) discovery: Memo,
    /// While it is followed, its objects are read from here.
    pub(super) mirror: Option<Box<Mirror>>,
    /// The latest answer of `/readyz`, and when it was asked for.
    readyz: Mutex<Option<(Instant, Answer<()>)>>,
}

impl Server {
    pub(super) fn new(access: &Access, url: &ServerUrl, origin: Origin, deadline: Instant) -> Self {
        Self {
            url: url.clone(),
            origin,
            connection: access.connect(url, origin),
            anonymous: access.connect_anonymously(url, origin),
            deadline,
            is_read_only: access.is_read_only,
            traffic: RefCell::default(),
            hides_readyz: Cell::new(false),
            discovery: Memo::default(),
            mirror: None,
            readyz: Mutex::default(),
        }
    }

    /// From now on its objects are read by watches. It must run in a `LocalSet`.
    pub fn follow(&mut self) {
        self.mirror = Some(Box::new(Mirror::new(&self.connection)));
    }

    /// Ends when something that is watched has changed since this last ended.
    pub async fn changed(&self) {
        match &self.mirror {
            Some(mirror) => mirror.changed().await,
            None => std::future::pending().await,
        }
    }

    /// It is sent nothing: the user did not name it, and it cannot be verified.
    pub fn is_stranger(&self) -> bool {
        self.connection.is_to_a_stranger()
    }

    pub fn traffic(&self) -> Ref<'_, Traffic> {
        self.traffic.borrow()
    }

    /// By the server's clock, which is the one that its objects' times compare with.
    pub fn now(&self) -> Timestamp {
        self.traffic().now()
    }

    /// Never an answer to a request that went out before this call; calls that wait share one.
    pub async fn ready(&self) -> Answer<()> {
        let called = Instant::now();
        let mut latest = self.readyz.lock().await;
        if let Some((_, answer)) = latest.as_ref().filter(|(asked, _)| *asked >= called) {
            return answer.clone();
        }
        let asked = Instant::now();
        let answer = self.readyz_over(&self.connection).await;
        latest.insert((asked, answer)).1.clone()
    }

    /// Over each connection that carries a watch, which so shows whether it is alive.
    pub(super) async fn ready_for_watches(&self) -> Answer<()> {
        let further = self.mirror.iter().flat_map(|it| it.further_connections());
        let further = join_all(further.map(async |it| self.readyz_over(&it).await));
        let (own, further) = join(self.ready(), further).await;
        further.into_iter().fold(own, Result::and)
    }

    /// For when it is our credentials that the server refuses.
    pub async fn ready_for_anyone(&self) -> Answer<()> {
        self.readyz_over(&self.anonymous).await
    }

    async fn readyz_over(&self, connection: &Connection) -> Answer<()> {
        let request = request::path("/readyz");
        expect_ok(&self.fetch(connection, request, READ_TIMEOUT).await?)
    }

    /// A server that has yet to load its roles forbids everything. So a 403 counts only if it comes
    /// again after `/readyz` has said that the start is over.
    pub async fn past_start_up<T>(
        &self,
        send: impl AsyncFn() -> Answer<T>,
        is_forbidden: impl Fn(&Failure) -> bool,
    ) -> Answer<T> {
        let refusal = match send().await {
            Err(failure) if is_forbidden(&failure) => failure,
            answer => return answer,
        };
        self.traffic.borrow_mut().forbade = true;
        match self.ready().await {
            Ok(()) => send().await,
            Err(failure) if failure.is_forbidden() && self.hides_readyz.get() => send().await,
            Err(failure) if failure.is_forbidden() || failure.status() == Some(500) => {
                Err(Failure::NotReady(format!("{refusal}\n/readyz: {failure}")))
            }
            Err(failure) => Err(failure),
        }
    }

    /// The text at a path that is no object's, such as `/version`.
    pub async fn get_path(&self, path: &str) -> Answer<Bytes> {
        self.read(|| request::path(path), READ_TIMEOUT).await
    }

    /// What the most harmless request gets when it is sent as `user`.
    pub async fn try_impersonation(&self, user: &User) -> Answer<()> {
        let request = request::path("/version").and_then(|it| request::impersonating(it, user));
        self.fetch(&self.connection, request, READ_TIMEOUT).await?;
        Ok(())
    }

    pub(super) async fn read(
        &self,
        request: impl Fn() -> Built,
        timeout: Duration,
    ) -> Answer<Bytes> {
        let send = async || self.fetch(&self.connection, request(), timeout).await;
        let answer = Box::pin(self.past_start_up(send, Failure::is_forbidden)).await;
        // A check may do without a read, and then no finding tells of the outage.
        self.traffic.borrow_mut().dropped_out |= answer.as_ref().is_err_and(|failure| {
            matches!(failure, Failure::Unreachable(_) | Failure::NotReady(_))
                || matches!(failure.status(), Some(502 | 503))
        });
        answer
    }

    /// The only way to send anything but a GET.
    pub async fn dry_run(&self, write: &Write) -> Answer<Admitted> {
        if self.is_read_only {
            return Err(Failure::Withheld);
        }
        let started = Instant::now();
        let timeout = write.timeout.unwrap_or(Write::SERVERS_TIMEOUT);
        let limit = (started + timeout + WRITE_MARGIN).min(self.deadline);
        let (body, took) = match self
            .resend(&self.connection, request::dry_run(write), limit)
            .await
        {
            // When its time is up, the server now and then resets the stream instead of saying 504.
            Err(Failure::Unreachable(_)) if started.elapsed() >= timeout => {
                Err(Failure::Unanswered(timeout))
            }
            answer => answer,
        }?;
        let object: Value = decode(&body)?;
        // Something that is not an API server can answer 200 too.
        let is_object = match object["kind"].as_str() {
            Some("Status") => object["status"] == "Success",
            kind => kind.is_some(),
        };
        if !is_object {
            return Err(unexpected(&body));
        }
        self.traffic.borrow_mut().served = true;
        Ok(Admitted { object, took })
    }

    async fn fetch(
        &self,
        connection: &Connection,
        request: Built,
        timeout: Duration,
    ) -> Answer<Bytes> {
        let now = Instant::now();
        let limit = if now < self.deadline {
            self.deadline.min(now + timeout)
        } else {
            self.deadline + FOLLOW_UP_MARGIN
        };
        Ok(self.resend(connection, request, limit).await?.0)
    }

    /// A success, and how long its own attempt took. Reads and dry runs are both safe to repeat.
    async fn resend(
        &self,
        connection: &Connection,
        request: Built,
        limit: Instant,
    ) -> Answer<(Bytes, Duration)> {
        // The server would say the same of it, and is not to blame.
        let request = request
            .map_err(|error| Failure::Refused(Refusal::new(400, error.to_string().as_bytes())))?;
        let (mut earlier, mut resends) = (None, 0);
        loop {
            let started = Instant::now();
            let (failure, pause) =
                match Box::pin(self.attempt(connection, request.clone(), limit)).await {
                    Ok(body) => return Ok((body, started.elapsed())),
                    // Neither says more than the failure that made us send again.
                    Err((Failure::Unreachable(_) | Failure::OutOfTime, None))
                        if let Some(earlier) = earlier =>
                    {
                        return Err(earlier);
                    }
                    Err(failed) => failed,
                };
            // A pause must leave the next attempt time enough to mean something.
            let left = limit.saturating_duration_since(Instant::now() + WRITE_MARGIN);
            match pause.filter(|pause| *pause < left && resends < MOST_RESENDS) {
                Some(pause) => sleep(pause).await,
                None => {
                    let mut traffic = self.traffic.borrow_mut();
                    traffic.retry_after = traffic.retry_after.max(pause);
                    return Err(failure);
                }
            }
            (earlier, resends) = (Some(failure), resends + 1);
        }
    }

    /// A failure comes with the pause after which it is worth another attempt, if it is.
    async fn attempt(
        &self,
        connection: &Connection,
        request: Request,
        limit: Instant,
    ) -> Result<Bytes, (Failure, Option<Duration>)> {
        let (started, is_write) = (Instant::now(), !request.method().is_safe());
        let wants_warnings = request
            .extensions()
            .get::<request::WantsWarnings>()
            .is_some();
        let is_eviction = is_write && request.uri().path().ends_with("/eviction");
        let allowed = limit.saturating_duration_since(started);
        if allowed.is_zero() {
            return Err((Failure::OutOfTime, None));
        }
        self.traffic.borrow_mut().requests += 1;
        let response = match timeout_at(limit, connection.send(request)).await {
            Ok(Ok(response)) => response,
            Ok(Err(broken @ transport::Error::Broken(_))) => {
                return Err((broken.into(), Some(Duration::ZERO)));
            }
            Ok(Err(error)) => return Err((error.into(), None)),
            Err(_)
                if limit >= self.deadline
                    && allowed < FAIR_WAIT.max(self.traffic().slowest * 3 / 2) =>
            {
                return Err((Failure::OutOfTime, None));
            }
            Err(_) => return Err((Failure::Unanswered(allowed), None)),
        };
        let mut traffic = self.traffic.borrow_mut();
        if wants_warnings {
            traffic.note_warnings(response.headers());
        }
        let Some(refusal) = traffic.note(&response, started.elapsed()) else {
            return Ok(response.into_body());
        };
        traffic.served |=
            refusal.reason.is_some() && [400, 404, 409, 422].contains(&refusal.status);
        let pause = pause_after(&refusal, is_eviction);
        Err((Failure::Refused(refusal), pause))
    }
}

fn pause_after(refusal: &Refusal, is_eviction: bool) -> Option<Duration> {
    match refusal.status {
        _ if refusal.is_verdict() => None,
        429 => refusal
            .retry_after
            .or(is_eviction.then_some(EVICTION_PAUSE)),
        500.. => refusal.retry_after,
        _ => None,
    }
}
