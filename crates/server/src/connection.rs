//! Accepts sockets, and tells each call which connection it came on and whether that is still open.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::Stream;
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::Connected;

use crate::clients::Key;
use crate::log;

/// The pause after a failure to accept, such as a lack of file descriptors, which would otherwise repeat at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(200);

pub(crate) struct Connection {
    pub(crate) peer: SocketAddr,
    pub(crate) closed: CancellationToken,
    /// The client of the calls that name none.
    pub(crate) client: Mutex<Option<Key>>,
}

pub(crate) struct Socket {
    stream: TcpStream,
    connection: Arc<Connection>,
}

pub(crate) fn accept(listener: TcpListener) -> impl Stream<Item = Result<Socket, Infallible>> {
    futures::stream::unfold(listener, async |listener| {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    // Without it, small answers wait for acknowledgements. It fails only on a broken connection.
                    let _ = stream.set_nodelay(true);
                    let connection = Connection { peer, closed: CancellationToken::new(), client: Mutex::default() };
                    return Some((Ok(Socket { stream, connection: Arc::new(connection) }), listener));
                }
                Err(error) => {
                    log::event("notice", json!({ "message": format!("cannot accept a connection: {error}") }));
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    })
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.connection.closed.cancel();
    }
}

impl Connected for Socket {
    type ConnectInfo = Arc<Connection>;

    fn connect_info(&self) -> Arc<Connection> {
        Arc::clone(&self.connection)
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
