//! Faults, each by itself.

use std::io;

use futures::{AsyncReadExt, AsyncWriteExt};
use nodeloop::net::{TcpListener, TcpStream, UdpSocket};
use nodeloop::testing::{Explorer, Faults, Log};
use nodeloop::{fs, now, timeout};

use crate::{all, any_port, connection, ms};

/// The outputs under these faults alone. Each must replay on an explorer that was told of none.
#[track_caller]
fn under(faults: Faults, program: impl AsyncFn(Log)) -> Vec<String> {
    let orders = Explorer::new().slack(ms(0)).delays(0).faults(faults).explore(&program);
    for order in &orders {
        assert_eq!(&Explorer::new().replay(&order.token, &program), order);
    }
    all(orders)
}

fn outcome<T>(result: io::Result<T>) -> String {
    match result {
        Ok(_) => "ok".to_owned(),
        Err(error) if error.raw_os_error() == Some(if cfg!(unix) { 5 } else { 1117 }) => {
            "I/O".to_owned()
        }
        Err(error) => format!("{:?}", error.kind()),
    }
}

#[test]
fn latency_delays_by_its_limit_or_by_half() {
    let outputs = under(Faults::new().latency(ms(300)), async |log| {
        let (mut client, mut server) = connection().await;
        let began = now();
        client.write_all(b"x").await.unwrap();
        server.read_exact(&mut [0]).await.unwrap();
        log.push((now() - began).as_millis());
    });
    assert_eq!(outputs, ["0", "150", "300"]);
}

#[test]
fn a_reset_comes_before_a_write_or_a_read_and_both_ends_hear_it() {
    let outputs = under(Faults::new().resets(), async |log| {
        let (mut client, mut server) = connection().await;
        log.push(outcome(client.write_all(b"x").await));
        let read = server.read_exact(&mut [0]).await;
        let has_failed = read.is_err();
        log.push(outcome(read));
        if has_failed {
            log.push(outcome(client.read_exact(&mut [0]).await));
        }
    });
    let expected = [
        "ConnectionReset, ConnectionReset, UnexpectedEof",
        "ok, ConnectionReset, ConnectionReset",
        "ok, ok",
    ];
    assert_eq!(outputs, expected);
}

#[test]
fn the_budget_limits_the_refusals_of_a_run() {
    let program = async |log: Log| {
        let listener = TcpListener::bind(any_port()).unwrap();
        let mut refusals = 0;
        while TcpStream::connect(listener.local_addr().unwrap()).await.is_err() {
            refusals += 1;
        }
        log.push(refusals);
    };
    assert_eq!(under(Faults::new().refusals(), program), ["0", "1"]);
    assert_eq!(under(Faults::new().refusals().budget(3), program), ["0", "1", "2", "3"]);
    assert_eq!(under(Faults::all().budget(0), program), ["0"]);
}

#[test]
fn a_short_write_sends_what_it_says() {
    let outputs = under(Faults::new().short_writes(), async |log| {
        let (mut client, mut server) = connection().await;
        log.push(client.write(b"123456").await.unwrap());
        drop(client);
        log.push(server.read_to_end(&mut Vec::new()).await.unwrap());
    });
    assert_eq!(outputs, ["1, 1", "3, 3", "5, 5", "6, 6"]);
}

#[test]
fn a_datagram_is_lost_or_overtaken() {
    let program = async |log: Log| {
        let [sender, receiver] = [(); 2].map(|()| UdpSocket::bind(any_port()).unwrap());
        for message in [b"a", b"b"] {
            sender.send_to(message, receiver.local_addr().unwrap()).await.unwrap();
        }
        drop(sender);
        let mut message = [0];
        while timeout(ms(1000), receiver.recv(&mut message)).await.is_ok() {
            log.push(char::from(message[0]));
        }
    };
    assert_eq!(under(Faults::new().lost_datagrams(), program), ["a", "a, b", "b"]);
    assert_eq!(under(Faults::new().reordered_datagrams(), program), ["a, b", "b, a"]);
}

#[test]
fn any_file_operation_can_fail_and_a_full_disk_tears_a_write() {
    let program = async |log: Log| {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut text) = (folder.path().join("file"), String::new());
        let steps = async {
            fs::write(&path, "abcd").await?;
            let mut file = fs::File::options().read(true).append(true).open(&path).await?;
            file.read_to_string(&mut text).await?;
            file.write_all(b"efgh").await?;
            fs::remove_file(&path).await
        };
        log.push(outcome(steps.await));
        log.push(std::fs::read_to_string(&path).unwrap_or("gone".into()));
    };
    let full = ["StorageFull, ab", "StorageFull, abcdef", "ok, gone"];
    assert_eq!(under(Faults::new().full_disk(), program), full);
    let broken = ["I/O, ", "I/O, abcd", "I/O, abcdefgh", "ok, gone"];
    assert_eq!(under(Faults::new().io_errors(), program), broken);
}

#[test]
fn a_full_disk_tears_an_append_and_stops_no_removal() {
    let program = async |log: Log| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        log.push(outcome(fs::append(&path, "abcd").await));
        log.push(std::fs::read_to_string(&path).unwrap());
        let permissions = path.metadata().unwrap().permissions();
        fs::set_permissions(&path, permissions.clone()).await.unwrap();
        let file = fs::File::from(std::fs::File::create(&path).unwrap());
        file.set_permissions(permissions).await.unwrap();
        file.destroy().await;
        fs::remove_dir_all(folder.path()).await.unwrap();
    };
    assert_eq!(under(Faults::new().full_disk(), program), ["StorageFull, ab", "ok, abcd"]);
}

#[test]
fn a_peer_outside_the_loop_meets_no_fault() {
    let orders = Explorer::new().faults(Faults::all()).explore(async |log| {
        let outside = std::net::TcpListener::bind(any_port()).unwrap();
        let mut client = TcpStream::connect(outside.local_addr().unwrap()).await.unwrap();
        log.push(client.write(b"whole").await.unwrap());
    });
    assert_eq!(orders.outputs(), [["5"]]);
    assert!(
        orders.unvaried()[0].starts_with("the outside peer of the TcpStream at tests"),
        "{orders}"
    );
}

#[test]
fn a_fault_in_a_call_through_a_trait_names_the_line_that_opened_the_file() {
    let line = line!() + 2;
    let orders = Explorer::new().faults(Faults::new().io_errors()).explore(async |_| {
        let Ok(mut file) = fs::File::open(crate::A_FILE).await else { return };
        file.read_exact(&mut [0]).await.unwrap();
    });
    let cause = format!("the File::read at {}:{line} met an I/O error", file!());
    assert_eq!(orders.failure().unwrap().causes, [cause]);
}
