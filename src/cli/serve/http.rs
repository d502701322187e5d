//! The three paths.

use std::{cell::RefCell, convert::Infallible, net::Ipv4Addr, rc::Rc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, task::spawn_local, time::sleep};

use super::{latest::Latest, log};
use crate::{input::os_reason, render::metrics};

const TEXT: &str = "text/plain; charset=utf-8";
const HTML: &str = "text/html; charset=utf-8";

pub async fn listen(address: &str) -> Result<TcpListener, String> {
    let bad = || "Bad value for \"listen\": expected an IP address and a port, such as 127.0.0.1:9791, or :9791 for every address.";
    // As in Go, a port alone stands for every address.
    let whole = address.starts_with(':').then(|| format!("[::]{address}"));
    let whole = whole.unwrap_or(address.replace("localhost:", "127.0.0.1:"));
    let wanted: std::net::SocketAddr = whole.parse().map_err(|_| bad())?;
    let listener = match TcpListener::bind(wanted).await {
        // The kernel may have no IPv6.
        Err(_) if wanted.ip().is_unspecified() => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, wanted.port())).await
        }
        bound => bound,
    };
    let listener =
        listener.map_err(|error| format!("Cannot listen on {wanted}: {}.", os_reason(&error)))?;
    log(&format!(
        "Serving on http://{}\n",
        listener.local_addr().unwrap_or(wanted)
    ));
    Ok(listener)
}

pub async fn answer(listener: TcpListener, latest: &Rc<RefCell<Latest>>) -> Infallible {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // It is out of descriptors, until an idle connection times out.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let latest = Rc::clone(latest);
        let service =
            service_fn(move |request| std::future::ready(route(&request, &latest.borrow())));
        let mut server = http1::Builder::new();
        spawn_local(
            server
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}

fn route<B>(request: &Request<B>, latest: &Latest) -> http::Result<Response<Full<Bytes>>> {
    let (status, kind, body) = match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => (
            StatusCode::METHOD_NOT_ALLOWED,
            TEXT,
            "Only GET and HEAD are answered.\n".into(),
        ),
        // Only that it lives: a restart would not bring an API server back.
        "/healthz" => (StatusCode::OK, TEXT, "ok\n".into()),
        "/metrics" => (StatusCode::OK, metrics::CONTENT_TYPE, latest.metrics()),
        "/" => match latest.page() {
            Ok(page) => (StatusCode::OK, HTML, page),
            Err(words) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, words),
        },
        _ => (
            StatusCode::NOT_FOUND,
            TEXT,
            "There are /, /metrics and /healthz.\n".into(),
        ),
    };
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, kind)
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .body(body.into())
}
