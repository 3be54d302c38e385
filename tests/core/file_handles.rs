//! Appending, positions, clones, modes and locks.

use std::io::{Read, Result};

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, poll};
use nodeloop::fs::File;
use tempfile::{TempDir, tempdir};

use crate::support::*;

async fn open(folder: &TempDir) -> Result<File> {
    File::options().read(true).write(true).create(true).open(folder.path().join("file")).await
}

#[nodeloop::test]
async fn appends_make_the_file_and_each_lands_whole() -> Result<()> {
    let folder = tempdir()?;
    let (path, line) = (folder.path().join("log"), |n: u8| vec![n; 5000]);
    futures::future::try_join_all((0..50).map(|n| fs::append(&path, line(n)))).await?;
    let mut lines: Vec<_> = fs::read(path).await?.chunks(5000).map(<[u8]>::to_vec).collect();
    lines.sort();
    assert!(lines.into_iter().eq((0..50).map(line)));
    Ok(())
}

#[nodeloop::test]
async fn calls_with_an_offset_keep_call_order_and_the_position() -> Result<()> {
    let folder = tempdir()?;
    let mut file = open(&folder).await?;
    file.write_all(b"ab").await?;
    let (before, write) = (file.read_at(0, 10), file.write_all_at(b"yz", 4));
    let after = file.read_at(1, usize::MAX);
    assert_eq!((after.await?, write.await?, before.await?), (b"b\0\0yz".into(), (), b"ab".into()));
    file.write_all(b"c").await?;
    assert_eq!((file.read_at(0, 3).await?, file.read_at(99, 3).await?), (b"abc".into(), vec![]));

    // A read that was given up must not bring back the bytes from before the write.
    assert!(poll!(file.read(&mut [0; 8])).is_pending());
    file.write_all_at(b"!", 3).await?;
    let mut rest = String::new();
    file.read_to_string(&mut rest).await?;
    assert_eq!(rest, "!yz");

    let long = Vec::from_iter((0..3_000_000_u32).map(|n| (n % 251) as u8));
    file.write_all_at(&long, 0).await?;
    assert!(file.read_at(7, 2_500_000).await? == long[7..2_500_007]);
    Ok(())
}

#[nodeloop::test]
async fn a_clone_and_std_s_file_go_on_where_the_caller_was() -> Result<()> {
    let folder = tempdir()?;
    let mut file = open(&folder).await?;
    AsyncWriteExt::write_all(&mut file, b"one ").await?;
    file.try_clone().await?.write_all(b"two").await?;
    assert!(!file.is_terminal());

    let mut file = open(&folder).await?;
    file.read_exact(&mut [0; 2]).await?;
    assert!(poll!(file.read(&mut [0; 8])).is_pending());
    let mut rest = String::new();
    file.into_std().await?.read_to_string(&mut rest)?;
    assert_eq!(rest, "e two");
    Ok(())
}

#[nodeloop::test]
async fn into_std_reports_a_write_that_has_failed() -> Result<()> {
    let mut read_only = File::open("Cargo.toml").await?;
    AsyncWriteExt::write_all(&mut read_only, b"x").await?;
    assert!(read_only.into_std().await.is_err());
    Ok(())
}

#[cfg(unix)]
#[nodeloop::test]
async fn a_new_file_has_its_mode() -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempdir()?;
    let file = File::options().write(true).create(true).mode(0o400).open(folder.path().join("key"));
    assert_eq!(file.await?.metadata().await?.permissions().mode() & 0o777, 0o400);
    Ok(())
}

#[test]
fn a_wait_for_a_lock_takes_no_pool_thread_and_can_be_given_up() -> Result<()> {
    let folder = tempdir()?;
    virtually().pool_size(1).block_on(async {
        let [first, second, third] =
            [open(&folder).await?, open(&folder).await?, open(&folder).await?];
        first.lock_shared().await?;
        assert_eq!((second.try_lock().await?, second.try_lock_shared().await?), (false, true));
        assert!(timeout(ms(500), third.lock()).await.is_err());
        let release = async {
            sleep(ms(100)).await;
            first.unlock().await.and(second.unlock().await)
        };
        futures::try_join!(third.lock(), release)?;
        assert!(!first.try_lock_shared().await?);

        drop(third.unlock());
        assert!(third.try_lock_shared().now_or_never().is_none());
        third.metadata().await?;
        assert!(first.try_lock().await?);
        Ok(())
    })
}
