//! Many connections. Run these with `--ignored --nocapture` to see their figures.

use std::fs;
use std::io::{Read, Write};
use std::time::Duration;

use futures::StreamExt;
use nodeloop::net::TcpListener;
use nodeloop::{block_on, sleep, spawn, spawn_blocking};
use rustix::time::{ClockId, clock_gettime};

use crate::support::*;

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn resident_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1).unwrap().parse().unwrap()
}

fn serve_echo(listener: TcpListener) {
    listener.set_ref(false);
    spawn(async move {
        while let Some(stream) = listener.incoming().next().await {
            let stream = stream.unwrap();
            spawn(async move {
                let reader = futures::io::BufReader::with_capacity(64, &stream);
                futures::io::copy_buf(reader, &mut &stream).await
            });
        }
    });
}

fn ping(client: &mut std::net::TcpStream) {
    let mut answer = [0; 4];
    client.write_all(b"ping").and_then(|()| client.read_exact(&mut answer)).unwrap();
    assert_eq!(&answer, b"ping");
}

#[test]
#[ignore = "needs 10,100 descriptors"]
fn ten_thousand_idle_connections_use_no_cpu() {
    const CONNECTIONS: usize = 10_000;
    const SERVER: &str = "NODELOOP_TEST_SERVER";

    // The clients have a process of their own, so that each side needs only half the descriptors.
    let mut clients = rerun(|| {
        limit_descriptors(CONNECTIONS as u64 + 100);
        let address = std::env::var(SERVER).unwrap();
        let mut clients = Vec::new();
        for _ in 0..CONNECTIONS {
            clients.push(std::net::TcpStream::connect(&address).unwrap());
            ping(clients.last_mut().unwrap());
        }
        eprint!("!");
        std::io::stdin().read_exact(&mut [0]).unwrap();
        clients.iter_mut().for_each(ping);
    });
    limit_descriptors(CONNECTIONS as u64 + 100);
    block_on(async {
        let ((listener, address), before) = (listen(), resident_kib());
        serve_echo(listener);
        clients.env(SERVER, address.to_string()).stdin(std::process::Stdio::piped());
        let mut child = clients.spawn().unwrap();
        let mut ready = child.stderr.take().unwrap();
        spawn_blocking(move || ready.read_exact(&mut [0])).await.unwrap();
        let each = resident_kib().saturating_sub(before) * 1024 / CONNECTIONS;
        assert_eq!(holding().len(), CONNECTIONS);

        let began = cpu_time();
        sleep(ms(1000)).await;
        let used = cpu_time() - began;
        println!("{CONNECTIONS} idle connections: {used:?} of CPU in 1 s, {each} bytes each");
        assert!(used < ms(10));

        child.stdin.take().unwrap().write_all(b"!").unwrap();
        assert!(spawn_blocking(move || child.wait()).await.unwrap().success());
    });
}

#[test]
#[ignore = "slow"]
fn descriptors_and_memory_are_flat_after_100_000_connections() {
    alone(|| {
        block_on(async {
            let (listener, address) = listen();
            serve_echo(listener);
            let usage_after = async |connections| {
                let clients = move || {
                    for n in 0..connections {
                        let mut client = std::net::TcpStream::connect(address).unwrap();
                        ping(&mut client);
                        // Most end in a reset, which leaves no port in `TIME_WAIT`.
                        if n % 100 != 0 {
                            reset(client);
                        }
                    }
                };
                spawn_blocking(clients).await;
                while !holding().is_empty() {
                    sleep(ms(1)).await;
                }
                (descriptors(), resident_kib())
            };
            let (before, after) = (usage_after(1_000).await, usage_after(100_000).await);
            eprintln!("descriptors and KiB: {before:?} after 1,000, {after:?} after 100,000 more");
            assert_eq!(after.0, before.0);
            assert!(after.1 < before.1 + 512);
        });
    });
}
