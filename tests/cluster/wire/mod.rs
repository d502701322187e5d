//! What can stand between the product and an API server, all on loopback.

mod front;
mod proxy;

use std::io::{self, BufRead, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

pub use front::{Call, Front, Serving};
pub use proxy::{Protocol, Proxy};

use crate::support::{Cluster, Value, With, json};

/// A kubeconfig with one cluster and one user, which have these fields.
pub fn kubeconfig(cluster: Value, user: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    })
}

/// A user whose exec plugin is this shell script.
pub fn plugin(script: &str) -> Value {
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable",
        "command": "/bin/sh", "args": ["-c", script],
    }})
}

/// What a plugin prints.
pub fn exec_credential(status: Value) -> Value {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"})
        .with(json!({"status": status}))
}

/// Serves each connection on a thread of its own, for as long as the tests run.
pub fn listen(
    ip: &str,
    serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind((ip, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    let serve = Arc::new(serve);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = Arc::clone(&serve);
            thread::spawn(move || stream.set_nodelay(true).and_then(|()| serve(stream)));
        }
    });
    address
}

/// Says yes so many times, from whichever thread, and then no.
pub fn first(times: usize) -> impl Fn() -> bool {
    let asked = AtomicUsize::new(0);
    move || asked.fetch_add(1, Ordering::SeqCst) < times
}

/// Says nothing until the other side gives up.
pub fn stall(stream: &mut impl Read) -> io::Result<()> {
    io::copy(stream, &mut io::sink()).map(drop)
}

/// An HTTP/1.1 request.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = stream.by_ref().lines();
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let mut words = first.split(' ').map(str::to_owned);
        let headers = lines.map_while(|line| {
            let line = line.ok()?;
            let (name, value) = line.split_once(": ")?;
            Some((name.to_lowercase(), value.to_owned()))
        });
        let mut request = Self {
            method: words.next().unwrap_or_default(),
            target: words.next().unwrap_or_default(),
            headers: headers.collect(),
            body: Vec::new(),
        };
        let length = request
            .header("content-length")
            .map_or(0, |it| it.parse().unwrap());
        stream.take(length).read_to_end(&mut request.body)?;
        Ok(request)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    /// The head and body that `cluster` answers its admin, for [`Call::answer`].
    pub fn answer_of(&self, cluster: &Cluster) -> (String, String) {
        let is_kept = |name: &str| {
            ["accept", "content-type"].contains(&name) || name.starts_with("impersonate-")
        };
        let start = http::Request::builder()
            .method(&*self.method)
            .uri(&self.target);
        let kept = self.headers.iter().filter(|(name, _)| is_kept(name));
        let answer = cluster.forward(
            kept.fold(start, |request, (name, value)| request.header(name, value)),
            &self.body,
        );
        let mut head = answer.status().to_string();
        for name in ["content-type", "retry-after"] {
            head.extend(
                answer
                    .headers()
                    .get(name)
                    .map(|it| format!("\n{name}: {}", it.to_str().unwrap())),
            );
        }
        (head, answer.into_body())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    }
}
