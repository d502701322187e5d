//! Enough of a container runtime for the kubelet to get as far as reading its manifests.
//!
//! It frames HTTP/2 by hand: older kubelets send the socket's path as the authority, which the
//! libraries refuse.

use std::{
    io::{self, Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    thread,
};

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const ACK: u8 = 1;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;
const OK: &[u8] = b"\x88\0\x0ccontent-type\x10application/grpc";
const TRAILERS: &[u8] = b"\0\x0bgrpc-status\x010";

/// Answers each call with an empty message, but leaves open the one that names an API version: the
/// kubelet has then started on its manifests, and waits before it does anything to the machine.
pub fn serve(socket: &Path) {
    let listener = UnixListener::bind(socket).unwrap();
    thread::spawn(move || {
        for connection in listener.incoming().map_while(Result::ok) {
            thread::spawn(move || answer(&connection));
        }
    });
}

fn answer(mut connection: &UnixStream) -> io::Result<()> {
    let mut out = connection;
    let mut send = |kind: u8, flags: u8, stream: &[u8], body: &[u8]| {
        out.write_all(&[&[0, 0, body.len() as u8, kind, flags], stream, body].concat())
    };
    let (mut preface, mut head) = ([0; 24], [0; 9]);
    connection.read_exact(&mut preface)?;
    send(SETTINGS, 0, &[0; 4], &[])?;
    loop {
        connection.read_exact(&mut head)?;
        let mut body = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        connection.read_exact(&mut body)?;
        let stream = &head[5..];
        match (head[3], head[4]) {
            (SETTINGS, 0) => send(SETTINGS, ACK, stream, &[])?,
            (DATA, _) if !body.is_empty() && !body.ends_with(b"0.1.0") => {
                send(HEADERS, END_HEADERS, stream, OK)?;
                send(DATA, 0, stream, &[0; 5])?;
                send(HEADERS, END_HEADERS | END_STREAM, stream, TRAILERS)?;
            }
            _ => {}
        }
    }
}
