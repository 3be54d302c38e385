//! What a read that was given up leaves to the next one.

use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream as StdStream;
use std::time::Duration;

use futures::{AsyncReadExt, FutureExt, try_join};
use nodeloop::fs::{self, File};
use nodeloop::net::UnixStream;
use nodeloop::{immediate, sleep};

/// Sends `bytes`, and gives up a `read_to_string` once it has taken them.
async fn read_a_part(bytes: &[u8], text: &mut String) -> io::Result<(UnixStream, StdStream)> {
    let (near, mut far) = StdStream::pair()?;
    let mut near = UnixStream::from_std(near)?;
    far.write_all(bytes)?;
    let mut read = near.read_to_string(text);
    for _ in 0..3 {
        (&mut read).now_or_never().transpose()?;
        immediate().await;
    }
    drop(read);
    Ok((near, far))
}

#[nodeloop::test]
async fn read_to_string_keeps_its_whole_characters_and_never_goes_on_inside_one() -> io::Result<()>
{
    let whole = "aé€😀z";
    for cut in 0..=whole.len() {
        let mut text = String::from(">");
        let (mut near, mut far) = read_a_part(&whole.as_bytes()[..cut], &mut text).await?;
        let kept = (0..=cut).rfind(|end| whole.is_char_boundary(*end)).unwrap();
        assert_eq!(text[1..], whole[..kept]);

        far.write_all(&whole.as_bytes()[cut..]).map(|()| drop(far))?;
        match near.read_to_string(&mut text).await {
            Ok(count) => assert_eq!((count, &text[1..]), (whole.len() - cut, whole)),
            Err(_) => assert!(kept < cut && text[1..] == whole[..kept]),
        }
    }
    Ok(())
}

#[nodeloop::test]
async fn it_fails_as_soon_as_it_meets_bytes_that_are_no_text() {
    let mut text = String::from(">");
    let error = read_a_part(b"fine \xff more", &mut text).await.unwrap_err();
    assert_eq!((error.kind(), &*text), (ErrorKind::InvalidData, ">"));
}

#[nodeloop::test]
async fn a_read_of_a_file_is_not_answered_with_what_an_earlier_one_found() -> io::Result<()> {
    for change in ["set_len", "another handle", "fs::write", "std"] {
        let path = tempfile::NamedTempFile::new()?.into_temp_path();
        std::fs::write(&path, "an old text")?;
        let mut file = File::options().read(true).write(true).open(&path).await?;
        assert!(file.read(&mut [0; 64]).now_or_never().is_none());
        // It runs after that read.
        file.metadata().await?;
        match change {
            "set_len" => file.set_len(2).await?,
            "another handle" => File::create(&path).await?.write_all(b"an").await?,
            "fs::write" => fs::write(&path, "an").await?,
            _ => immediate().map(|()| std::fs::write(&path, "an")).await?,
        }
        assert_eq!(file.read(&mut [0; 64]).await?, 2, "after {change}");
    }
    Ok(())
}

#[nodeloop::test]
async fn a_file_that_is_non_blocking_waits_all_the_same() -> io::Result<()> {
    let (near, far) = StdStream::pair()?;
    let [mut near, mut far] = [near, far].map(|end| {
        end.set_nonblocking(true).unwrap();
        File::from(std::fs::File::from(OwnedFd::from(end)))
    });
    let (sent, mut received) = (vec![7; 2 << 20], vec![0; 2 << 20]);
    let write = async {
        sleep(Duration::from_millis(20)).await;
        far.write_all(&sent).await
    };
    try_join!(near.read_exact(&mut received), write)?;
    assert!(sent == received);
    Ok(())
}
