//! Enough of a container runtime for the kubelet to get as far as reading its manifests.

use std::{os::unix::net::UnixListener, path::Path, thread};

use bytes::Bytes;
use http::{HeaderMap, Response};

/// Answers each call with an empty message, but leaves the second `Version` open: the kubelet has
/// then started on its manifests, and waits before it does anything to the machine.
pub fn serve(socket: &Path) {
    let listener = UnixListener::bind(socket).unwrap();
    listener.set_nonblocking(true).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()
        .unwrap();
    thread::spawn(move || {
        runtime.block_on(async {
            let listener = tokio::net::UnixListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream));
            }
        });
    });
}

async fn answer(stream: tokio::net::UnixStream) -> Result<(), h2::Error> {
    let mut connection = h2::server::handshake(stream).await?;
    let (mut versions, mut open) = (0, vec![]);
    while let Some((request, mut reply)) = connection.accept().await.transpose()? {
        versions += usize::from(request.uri().path().ends_with("/Version"));
        if versions < 2 {
            let head = Response::builder().header("content-type", "application/grpc");
            let mut body = reply.send_response(head.body(()).unwrap(), false)?;
            body.send_data(Bytes::from_static(&[0; 5]), false)?;
            body.send_trailers(HeaderMap::from_iter([(
                "grpc-status".parse().unwrap(),
                0.into(),
            )]))?;
        }
        open.push((request, reply));
    }
    Ok(())
}
