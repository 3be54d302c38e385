//! What the explorer varies about sockets, and what the virtual clock waits for.

use std::io::IoSliceMut;

use futures::{AsyncRead, AsyncReadExt, AsyncWriteExt, join};
use nodeloop::net::{TcpListener, UdpSocket};
use nodeloop::testing::{Ending, Explorer, Log, assert_fixed_order, explore, hold_clock};
use nodeloop::{immediate, now, set_immediate, spawn, spawn_blocking, timeout};

use crate::{all, any_port, connection, ms};

/// Logs the length of each read, up to the end.
async fn log_reads(log: &Log, mut stream: impl AsyncRead + Unpin) {
    while let count @ 1.. = stream.read(&mut [0; 16]).await.unwrap() {
        log.push(count);
    }
}

#[test]
fn three_clients_are_heard_in_every_order() {
    let orders = explore(async |log| {
        let pairs = [connection().await, connection().await, connection().await];
        for ((mut client, mut server), name) in pairs.into_iter().zip(["a", "b", "c"]) {
            client.write_all(b"x").await.unwrap();
            let report = log.later(name);
            spawn(async move { (server.read(&mut [0]).await, report(), client) });
        }
    });
    assert_eq!(all(orders), ["a, b, c", "a, c, b", "b, a, c", "b, c, a", "c, a, b", "c, b, a"]);
}

#[test]
fn a_read_is_cut_at_every_place_and_the_delays_limit_how_often() {
    let orders = |delays| {
        all(Explorer::new().delays(delays).explore(async |log| {
            let (mut client, server) = connection().await;
            client.write_all(b"12345").await.unwrap();
            drop(client);
            log_reads(&log, server).await;
        }))
    };
    assert_eq!(orders(0), ["5"]);
    assert_eq!(orders(1), ["1, 4", "2, 3", "3, 2", "4, 1", "5"]);
    assert!(orders(2).contains(&"1, 1, 3".to_owned()));
}

#[cfg(unix)]
#[test]
fn unix_streams_are_cut_whether_they_are_a_pair_or_accepted() {
    use nodeloop::net::{UnixListener, UnixStream};
    for is_pair in [true, false] {
        let orders = explore(async |log| {
            let folder = tempfile::tempdir().unwrap();
            let (mut client, server) = if is_pair {
                UnixStream::pair().unwrap()
            } else {
                let listener = UnixListener::bind(folder.path().join("s")).unwrap();
                let client = UnixStream::connect(folder.path().join("s")).await.unwrap();
                (client, listener.accept().await.unwrap().0)
            };
            client.write_all(b"ab").await.unwrap();
            client.close().await.unwrap();
            log_reads(&log, server).await;
        });
        assert_eq!(all(orders), ["1, 1", "2"]);
    }
}

#[test]
fn no_way_of_reading_loses_a_byte_to_a_cut() {
    let order = assert_fixed_order(async |log| {
        let (mut client, mut server) = connection().await;
        client.write_all("né, ça".as_bytes()).await.unwrap();
        client.end().await.unwrap();
        let (mut one, mut other) = ([0; 1], [0; 2]);
        let slices = &mut [IoSliceMut::new(&mut one), IoSliceMut::new(&mut other)];
        let count = server.read_vectored(slices).await.unwrap();
        let mut bytes = [&one[..], &other].concat()[..count].to_vec();
        server.read_to_end(&mut bytes).await.unwrap();
        log.push(String::from_utf8(bytes).unwrap());
    });
    assert_eq!(order, ["né, ça"]);
}

#[test]
fn data_races_an_immediate_and_a_pool_job() {
    let orders = |has_job| {
        all(explore(async |log| {
            let (mut client, mut server) = connection().await;
            immediate().await;
            client.write_all(b"x").await.unwrap();
            let rival = async {
                if has_job {
                    spawn_blocking(|| {}).await
                } else {
                    immediate().await
                }
                log.push("rival");
            };
            join!(async { server.read(&mut [0]).await.map(|_| log.push("data")).unwrap() }, rival);
        }))
    };
    assert_eq!(orders(false), ["data, rival", "rival, data"]);
    assert_eq!(orders(true), ["data, rival", "rival, data"]);
}

#[test]
fn datagrams_to_two_sockets_come_in_either_order() {
    let orders = explore(async |log| {
        let [sender, a, b] = [(); 3].map(|()| UdpSocket::bind(any_port()).unwrap());
        let hear = async |socket: &UdpSocket, name| {
            sender.send_to(b"x", socket.local_addr().unwrap()).await.unwrap();
            socket.recv(&mut [0]).await.map(|_| log.push(name)).unwrap();
        };
        join!(hear(&a, "a"), hear(&b, "b"));
    });
    assert_eq!(all(orders), ["a, b", "b, a"]);
}

#[test]
fn both_sides_see_each_others_end_and_can_write_no_more() {
    let order = assert_fixed_order(async |log| {
        let (client, server) = connection().await;
        for (mut from, mut to) in [(&client, &server), (&server, &client)] {
            from.write_all(b"bye").await.unwrap();
            from.end().await.unwrap();
            log.push(futures::io::copy(&mut to, &mut futures::io::sink()).await.unwrap());
            log.push(from.write(b"x").await.unwrap_err().kind());
        }
    });
    // Windows says `WSAESHUTDOWN`, whose kind depends on the version of std.
    let windows = std::io::Error::from_raw_os_error(10058).kind();
    let refusal =
        &*if cfg!(windows) { windows } else { std::io::ErrorKind::BrokenPipe }.to_string();
    assert_eq!(order, ["3", refusal, "3", refusal]);
}

#[test]
fn a_wait_for_what_cannot_come_is_an_order_that_names_its_socket() {
    let orders = explore(async |_| {
        let (_client, mut server) = connection().await;
        server.read(&mut [0]).await.map(drop).unwrap();
    });
    assert!(matches!(orders[0].ending, Ending::Stuck(_)) && orders.len() == 1, "{orders}");
    assert!(orders[0].explain().contains("waiting for the TcpStream::read at tests"), "{orders}");

    let orders = explore(async |_| {
        let listener = TcpListener::bind(any_port()).unwrap();
        spawn(async move { listener.accept().await });
    });
    assert_eq!((&orders[0].ending, orders.stopped_short()), (&Ending::Held, None));
}

#[test]
fn a_late_arrival_does_not_need_the_clock_to_move() {
    let order = assert_fixed_order(async |log| {
        let (_held, began) = (hold_clock(), now());
        let (mut client, mut server) = connection().await;
        set_immediate(|| {});
        client.write_all(b"x").await.unwrap();
        server.read_exact(&mut [0]).await.unwrap();
        log.push(now() == began);
    });
    assert_eq!(order, ["true"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_search_leaves_no_port_waiting_however_its_connections_end() {
    // The sockets in TIME_WAIT, at either end of a connection to `port`.
    let waiting = |port: u16| {
        let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let port = format!(":{port:04X} ");
        let is_waiting = |line: &&str| line.split_whitespace().nth(3) == Some("06");
        table.lines().filter(is_waiting).filter(|line| line.contains(&port)).count()
    };
    let listener = std::net::TcpListener::bind(any_port()).unwrap();
    let address = listener.local_addr().unwrap();
    let before = waiting(address.port());
    for (client_ends, server_ends) in [(false, false), (true, false), (false, true), (true, true)] {
        let orders = explore(async |_| {
            let listener = TcpListener::from_std(listener.try_clone().unwrap()).unwrap();
            let client = nodeloop::net::TcpStream::connect(address).await.unwrap();
            let (server, _) = listener.accept().await.unwrap();
            for (stream, ends) in [(&client, client_ends), (&server, server_ends)] {
                if ends {
                    stream.end().await.unwrap();
                }
            }
        });
        assert!(orders.runs() > 5 && orders.failure().is_none(), "{orders}");
    }
    assert!(waiting(address.port()) <= before);
}

#[nodeloop::test(clock = "virtual")]
async fn virtual_time_waits_for_small_writes_and_for_a_flood() {
    let ((mut client, mut server), began) = (connection().await, now());
    assert!(!server.nodelay().unwrap());
    for length in [1, 1, 1, 1, 8 << 20, 1] {
        let (sent, mut received) = (vec![7; length], vec![0; length + 1]);
        let reply = async {
            server.read_exact(&mut [0]).await?;
            server.write_all(&sent).await?;
            server.write_all(b"\n").await
        };
        client.write_all(b"?").await.unwrap();
        let both = futures::future::try_join(reply, client.read_exact(&mut received));
        timeout(ms(1), both).await.expect("the reply came in time").unwrap();
    }
    assert_eq!(now(), began);
}
