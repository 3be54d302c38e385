//! What a user of tokio writes for the I/O calls that only nodeloop has.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::task::spawn_blocking;

pub async fn pipe(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<u64> {
    let count = tokio::io::copy(&mut from, &mut to).await?;
    to.shutdown().await.map(|()| count)
}

pub async fn read_within(stream: tokio::net::UnixStream, limit: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.take(limit as u64).read_to_end(&mut bytes).await.unwrap();
    bytes
}

/// A file that is read and written at positions.
pub struct Positioned(Arc<std::fs::File>);

impl From<std::fs::File> for Positioned {
    fn from(file: std::fs::File) -> Self {
        Positioned(Arc::new(file))
    }
}

impl Positioned {
    pub async fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let file = Arc::clone(&self.0);
        let read = move || {
            let mut bytes = vec![0; length];
            file.read_exact_at(&mut bytes, offset).map(|()| bytes)
        };
        spawn_blocking(read).await?
    }

    pub async fn write_all_at(&self, bytes: Vec<u8>, offset: u64) -> io::Result<()> {
        let file = Arc::clone(&self.0);
        spawn_blocking(move || file.write_all_at(&bytes, offset)).await?
    }
}
