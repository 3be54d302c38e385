//! The programs of `stored.rs`. They use only what the first release had.

use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt, StreamExt};
use nodeloop::net::{TcpListener, TcpStream};
use nodeloop::testing::Log;
use nodeloop::{fs, set_immediate, set_timeout, spawn, spawn_blocking};

fn timer(log: &Log, millis: u64) {
    set_timeout(Duration::from_millis(millis), log.later(format!("{millis} ms")));
}

fn report(log: &Log, name: &str, work: impl Future + 'static) {
    let report = log.later(name);
    spawn(async move { (work.await, report()).1 });
}

pub async fn run(name: &str, log: Log) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    std::fs::write(&path, "text").unwrap();
    match name {
        "timers" => {
            [3, 1, 2].into_iter().for_each(|millis| timer(&log, millis));
            set_immediate(log.later("immediate"));
        }
        "pool" => {
            report(&log, "job", spawn_blocking(|| {}));
            report(&log, "stat", fs::metadata("."));
            timer(&log, 2);
            set_immediate(log.later("immediate"));
            log.push(fs::read_to_string(&path).await.unwrap());
        }
        "file" => {
            timer(&log, 3);
            let (mut file, mut text) = (fs::File::open(&path).await.unwrap(), String::new());
            set_immediate(log.later("immediate"));
            AsyncReadExt::read_to_string(&mut file, &mut text).await.unwrap();
            drop(file);
            log.push(text);
            fs::write(&path, "more").await.unwrap();
            log.push(fs::read_to_string(&path).await.unwrap());
        }
        "folder" => {
            (0..70)
                .for_each(|name| std::fs::write(folder.path().join(name.to_string()), "").unwrap());
            let entries = fs::read_dir(folder.path()).await.unwrap();
            timer(&log, 1);
            set_immediate(log.later("immediate"));
            log.push(entries.count().await);
        }
        "sockets" => {
            let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
            let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let (mut server, _) = listener.accept().await.unwrap();
            [1, 2].into_iter().for_each(|millis| timer(&log, millis));
            set_immediate(log.later("immediate"));
            client.write_all(b"ping").await.unwrap();
            log.push(server.read(&mut [0; 8]).await.unwrap());
            server.write_all(b"pong!").await.unwrap();
            log.push(client.read(&mut [0; 8]).await.unwrap());
        }
        _ => panic!("there is no program {name}"),
    }
}
