//! Plants each of ten bugs in a small server and its client, and has the explorer find it.
//!
//! The program is ordinary code on real sockets and files, and every bug passes on a perfect machine.
//!
//! `cargo run -p nodeloop-example-journal` tries them all, and then the mended program. With a bug's
//! name, or `mended`, as its argument, it tries only that.

mod bug;
mod client;
mod server;

use std::io::ErrorKind;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use nodeloop::net::TcpListener;
use nodeloop::testing::{Explorer, Faults, Orders};
use nodeloop::{sleep, spawn};

use bug::Bug;
use client::{Client, PATIENCE};
use server::{Account, parse};

/// Two clients make three deposits. Then the journal and the report must have each of them once.
async fn scenario(bug: Option<Bug>) {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let (journal, report) = (folder.path().join("journal"), folder.path().join("report"));
    let account = Account::new(&journal, bug).expect("a new journal");
    let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).expect("a free port");
    let address = listener.local_addr().expect("its address");
    let server = spawn(account.clone().serve(listener));

    let (mut first, mut second) = (Client::new(address, bug), Client::new(address, bug));
    let deposits = async {
        first.deposit(1, 100).await?;
        let later = async {
            sleep(PATIENCE * 3 / 4).await;
            second.deposit(3, 45).await
        };
        futures::try_join!(first.deposit(2, 20), later)
    };
    deposits.await.expect("retries get over one fault");
    server.abort();

    let records = std::fs::read_to_string(&journal).expect("the journal");
    let mut deposits: Vec<_> = records.lines().map(parse).collect();
    deposits.sort();
    assert_eq!(deposits, [(1, 100), (2, 20), (3, 45)].map(Some), "the journal is wrong");
    match account.report(&report).await {
        Ok(()) => assert_eq!(std::fs::read_to_string(&report).expect("the report"), "165"),
        Err(error) => assert_ne!(error.kind(), ErrorKind::NotFound, "the draft is missing"),
    }
}

/// One delay and one fault in a run. A latency of more than the client's patience makes it retry.
/// No timer is near, so slack would only cost runs.
fn explorer() -> Explorer {
    let faults = Faults::all().latency(PATIENCE * 3 / 2);
    Explorer::new().slack(Duration::ZERO).delays(1).faults(faults).stop_at_failure()
}

fn search(explorer: Explorer, bug: Option<Bug>) -> Orders {
    explorer.explore(async |_| scenario(bug).await)
}

fn main() -> ExitCode {
    let name = |bug: &Option<Bug>| bug.map_or("mended".into(), |bug| format!("{bug:?}"));
    let all = Bug::ALL.into_iter().map(Some).chain([None]);
    let wanted = std::env::args().nth(1);
    let chosen: Vec<_> =
        all.clone().filter(|bug| wanted.as_ref().is_none_or(|it| *it == name(bug))).collect();
    if chosen.is_empty() {
        eprintln!(
            "there is no such bug: name one of {:?}",
            all.map(|bug| name(&bug)).collect::<Vec<_>>()
        );
        return ExitCode::FAILURE;
    }
    let mut surprises = 0;
    for bug in chosen {
        let began = Instant::now();
        let orders = search(explorer(), bug);
        println!("{}: {} runs, {:.2} s", name(&bug), orders.runs(), began.elapsed().as_secs_f64());
        match (orders.failure(), orders.stopped_short()) {
            (Some(failure), _) => println!("{}\n(replay {})\n", failure.explain(), failure.token),
            (None, Some(why)) => println!("no failure, but the search stopped short: {why}\n"),
            (None, None) => println!("no failure, and the search was exhaustive\n"),
        }
        surprises += usize::from(orders.failure().is_some() != bug.is_some());
    }
    if surprises == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bug_hides_on_a_perfect_machine_and_is_found_for_its_own_cause() {
        let causes = [
            "was cut after",
            "took 750 ms",
            "took effect before",
            "ms to arrive",
            "met an I/O error",
            "found the disk full",
            "met an I/O error",
            "took only",
            "ms to arrive",
            "was refused",
        ];
        for (bug, cause) in Bug::ALL.into_iter().zip(causes) {
            let orders = search(explorer(), Some(bug));
            let failure = orders.failure().unwrap_or_else(|| panic!("{bug:?} was missed"));
            assert!(
                failure.causes.iter().any(|it| it.contains(cause)),
                "{bug:?}: {}",
                failure.explain()
            );
            let replayed =
                Explorer::new().replay(&failure.token, async |_| scenario(Some(bug)).await);
            assert!(replayed.is_failure() && replayed.causes == failure.causes, "{replayed}");
        }
    }

    #[nodeloop::test(explore = explorer().max_runs(300))]
    async fn the_mended_program_passes_its_likeliest_orders() {
        scenario(None).await;
    }
}
