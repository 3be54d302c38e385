//! The readers' own `read_to_end` and `read_to_string`.

use std::io::{self, Write};

use futures::{AsyncReadExt, FutureExt, StreamExt};
use nodeloop::fs::{self, File};

use crate::support::*;

#[nodeloop::test]
async fn a_read_to_the_end_that_is_given_up_keeps_what_it_took() -> io::Result<()> {
    let ((mut stream, mut peer), mut bytes) = (pair(), b"old ".to_vec());
    peer.write_all(b"first ")?;
    while bytes.len() < 10 {
        assert!(stream.read_to_end(&mut bytes).now_or_never().is_none());
        turns(1).await;
    }
    let rest = vec![b'x'; 3_000_000];
    let expected = [b"old first ", &rest[..]].concat();
    std::thread::spawn(move || peer.write_all(&rest));
    assert_eq!(stream.read_to_end(&mut bytes).await?, 3_000_000);
    assert!(bytes == expected);
    Ok(())
}

#[nodeloop::test]
async fn a_file_is_read_on_from_where_its_caller_is() -> io::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, "one two é")?;
    let (mut file, mut text) = (File::open(&file).await?, "then ".to_owned());
    assert!(file.read_to_end(&mut Vec::new()).now_or_never().is_none());
    file.read_exact(&mut [0; 4]).await?;
    assert_eq!(file.read_to_string(&mut text).await?, 6);
    assert_eq!(text, "then two é");
    Ok(())
}

#[nodeloop::test]
async fn bytes_that_are_not_text_leave_the_string_as_it_was() -> io::Result<()> {
    let ((mut stream, mut peer), mut text) = (pair(), "old".to_owned());
    peer.write_all(b"\xff")?;
    drop(peer);
    let error = stream.read_to_string(&mut text).await.unwrap_err();
    assert_eq!((error.kind(), text.as_str()), (io::ErrorKind::InvalidData, "old"));
    Ok(())
}

#[nodeloop::test]
async fn a_folder_of_several_batches_gives_each_entry_with_its_type() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    (0..1100).try_for_each(|name| std::fs::write(folder.path().join(name.to_string()), ""))?;
    let is_file = |entry: io::Result<fs::DirEntry>| {
        entry.unwrap().file_type().now_or_never().unwrap().unwrap().is_file()
    };
    let files: Vec<_> = fs::read_dir(&folder).await?.map(is_file).collect().await;
    assert_eq!(files, [true; 1100]);
    Ok(())
}

#[nodeloop::test]
async fn a_long_file_and_a_long_output_arrive_whole() -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("long");
    let bytes: Vec<u8> = (0..(9 << 20) + 13).map(|at| (at % 251) as u8).collect();
    std::fs::write(&path, &bytes)?;

    let (mut file, mut read) = (fs::File::open(&path).await?, vec![0; 5]);
    file.read_exact(&mut read).await?;
    assert_eq!(file.read_to_end(&mut read).await?, bytes.len() - 5);
    assert!(read == bytes);
    #[cfg(unix)]
    assert!(nodeloop::process::Command::new("cat").arg(&path).output().await?.stdout == bytes);
    Ok(())
}

/// `$reader` makes a stream of "0123456789".
macro_rules! assert_limited {
    ($reader:expr) => {{
        let (mut reader, mut bytes, mut rest) = ($reader, b"old ".to_vec(), String::new());
        let error = reader.read_to_end(&mut bytes).limit(3).await.unwrap_err();
        assert_eq!((error.kind(), &bytes[..]), (io::ErrorKind::FileTooLarge, &b"old 0123"[..]));
        assert!(error.to_string().contains("limit of 3 bytes"));
        assert!(reader.read_to_string(&mut rest).limit(0).await.is_err());
        // A stream that ends at the limit is within it.
        assert_eq!(reader.read_to_string(&mut rest).limit(5).await?, 5);
        assert_eq!(rest, "456789");
    }};
}

#[nodeloop::test]
async fn a_limit_refuses_a_longer_stream_and_loses_none_of_it() -> io::Result<()> {
    let (stream, mut peer) = pair();
    peer.write_all(b"0123456789")?;
    drop(peer);
    assert_limited!(stream);

    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, "0123456789")?;
    assert_limited!(File::open(&file).await?);

    #[cfg(unix)]
    {
        use nodeloop::process::{Command, Stdio};
        let cat = Command::new("cat").arg(file.path()).stdout(Stdio::piped()).spawn()?;
        assert_limited!(cat.stdout.unwrap());
    }
    Ok(())
}

#[cfg(unix)]
#[nodeloop::test]
async fn a_limit_ends_the_read_of_an_endless_file() -> io::Result<()> {
    let (mut zeros, mut bytes) = (File::open("/dev/zero").await?, Vec::new());
    assert!(zeros.read_to_end(&mut bytes).limit(5_000_000).await.is_err());
    assert_eq!(bytes.len(), 5_000_001);
    Ok(())
}

#[nodeloop::test]
async fn a_long_file_is_read_whole() -> io::Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let bytes = b"seven b".repeat(1_300_000);
    std::fs::write(&file, &bytes)?;
    assert!(fs::read(&file).await? == bytes);
    Ok(())
}
