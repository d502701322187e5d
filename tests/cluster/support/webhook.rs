//! A real admission webhook, served over TLS from the test's process.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{Namespace, Value, With, crypto, json, service, text, webhook_configuration};

/// What the webhook does with a request.
#[derive(Clone)]
pub enum Reply {
    Allow,
    /// Allows, with a `Warning` header for the client.
    Warn(String),
    /// Denies with this status code and text.
    Deny(u16, String),
    /// Allows, with this JSON patch.
    Mutate(Value),
    /// Says nothing until the API server gives up.
    Hang,
    /// Fails with this HTTP status.
    Http(u16),
    /// Drops the connection.
    Close,
}

struct Server {
    tls: Arc<ServerConfig>,
    behaviour: Box<dyn Fn(&Value) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Value>>,
}

/// Answers until dropped.
pub struct Webhook {
    /// How an API server reaches and trusts it.
    pub client_config: Value,
    address: SocketAddr,
    server: Arc<Server>,
}

impl Webhook {
    /// Serves at a loopback URL. `behaviour` gets the `request` of each AdmissionReview.
    pub fn start(behaviour: impl Fn(&Value) -> Reply + Send + Sync + 'static) -> Self {
        let mut webhook = Self::listen("127.0.0.1", "127.0.0.1", Box::new(behaviour));
        webhook.client_config["url"] = format!("https://{}/", webhook.address).into();
        webhook
    }

    /// Serves at the address of a new [`service`] named `name`, which has no EndpointSlice yet.
    pub fn behind_service(
        namespace: &Namespace,
        name: &str,
        behaviour: impl Fn(&Value) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let service = namespace.apply(service(name));
        let host = format!("{name}.{}.svc", namespace.name);
        let mut webhook = Self::listen(
            text(&service["spec"]["clusterIP"]),
            &host,
            Box::new(behaviour),
        );
        let port = webhook.address.port();
        namespace.patch(&service, json!({"spec": {"ports": [{"port": port}]}}));
        webhook.client_config["service"] =
            json!({"namespace": namespace.name, "name": name, "port": port});
        webhook
    }

    /// A fail-closed configuration that sends `resources` here.
    pub fn validating(&self, name: &str, resources: &[&str]) -> Value {
        webhook_configuration(name, resources, self.client_config.clone())
    }

    pub fn mutating(&self, name: &str, resources: &[&str]) -> Value {
        self.validating(name, resources)
            .with(json!({"kind": "MutatingWebhookConfiguration"}))
    }

    /// The `request` of every review so far.
    pub fn requests(&self) -> Vec<Value> {
        self.server.requests.lock().unwrap().clone()
    }

    fn listen(ip: &str, host: &str, behaviour: Box<dyn Fn(&Value) -> Reply + Send + Sync>) -> Self {
        let identity = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let tls = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into())
            .unwrap();
        let server = Arc::new(Server {
            tls: Arc::new(tls),
            behaviour,
            requests: Mutex::default(),
        });
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let while_alive = Arc::downgrade(&server);
        thread::spawn(move || accept(&listener, &while_alive));
        let client_config = json!({"caBundle": BASE64_STANDARD.encode(identity.cert.pem())});
        Self {
            client_config,
            address,
            server,
        }
    }
}

fn accept(listener: &TcpListener, server: &Weak<Server>) {
    for connection in listener.incoming().flatten() {
        let Some(server) = server.upgrade() else {
            return;
        };
        thread::spawn(move || server.answer(connection));
    }
}

impl Server {
    fn answer(&self, connection: TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let tls = ServerConnection::new(self.tls.clone()).unwrap();
        let mut stream = BufReader::new(StreamOwned::new(tls, connection));
        let review = read_json(&mut stream)?;
        let request = &review["request"];
        self.requests.lock().unwrap().push(request.clone());

        let (status, verdict) = match (self.behaviour)(request) {
            Reply::Allow => (200, json!({})),
            Reply::Warn(warning) => (200, json!({"warnings": [warning]})),
            Reply::Deny(code, message) => (
                200,
                json!({"allowed": false, "status": {"code": code, "message": message}}),
            ),
            Reply::Mutate(patch) => {
                let patch = BASE64_STANDARD.encode(patch.to_string());
                (200, json!({"patchType": "JSONPatch", "patch": patch}))
            }
            Reply::Http(status) => (status, json!({"allowed": false})),
            Reply::Hang => return stream.read_to_end(&mut Vec::new()).map(drop),
            Reply::Close => return Ok(()),
        };
        let response = json!({"uid": request["uid"], "allowed": true}).with(verdict);
        let body = review
            .with(json!({"request": null, "response": response}))
            .to_string();
        let head = format!(
            "Content-Type: application/json\r\nContent-Length: {}",
            body.len()
        );
        let reply = format!("HTTP/1.1 {status} Reply\r\nConnection: close\r\n{head}\r\n\r\n{body}");
        stream.get_mut().write_all(reply.as_bytes())?;
        stream.get_mut().flush()
    }
}

fn read_json(stream: &mut impl BufRead) -> io::Result<Value> {
    let mut length = 0;
    for line in stream.lines() {
        let line = line?.to_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length: ") {
            length = value.parse().unwrap();
        }
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}
