//! Real runs judge the explorer: each order that they print must be one that it lists, and its token
//! must give that order every time. `SEED` and `PROGRAMS` choose the programs.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use nodeloop::testing::{Ending, Explorer, Log};
use nodeloop::{Builder, exit, fs};

use super::generate;
use super::interpret::{ALONE, Races, main};
use crate::program::Block;
use crate::setting;
use crate::stores::Stores;

const REAL_RUNS: usize = 40;
const REPLAYS: usize = 100;
/// The exit code of an explored run that has printed the order that is sought.
const FOUND: i32 = 7;

type Lines = Vec<String>;

/// Holds up the calling thread a little, now and then.
fn jitter() {
    match fastrand::u8(..16) {
        0 => thread::sleep(Duration::from_micros(fastrand::u64(..600))),
        1 | 2 => thread::yield_now(),
        _ => {}
    }
}

/// The orders of real runs, beside a thread that competes for the processor.
fn real_orders(program: impl AsyncFn(Log)) -> BTreeSet<Lines> {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            // It also ends by itself, in case the program panics.
            let began = std::time::Instant::now();
            while !is_over.load(Relaxed) && began.elapsed().as_secs() < 10 {
                jitter();
            }
        });
        let orders = (0..REAL_RUNS).map(|_| Log::record_with(Builder::new(), &program)).collect();
        is_over.store(true, Relaxed);
        orders
    })
}

/// Requires that a search lists `wanted`, and that its token replays it. `program` gets a function to
/// call after each line.
///
/// A whole list would take hours. So each run ends as soon as it strays from `wanted`, which only spares
/// the search the choices after that point. The replays run the whole program.
fn assert_listed(name: &str, wanted: &Lines, program: impl AsyncFn(Log, Box<dyn Fn(&Log)>)) {
    let sought = Rc::new(wanted.clone());
    let guided = async |log: Log| {
        let sought = Rc::clone(&sought);
        let end_if_astray = move |log: &Log| {
            if !sought.starts_with(&log.lines()) {
                exit(0);
            }
        };
        program(log.clone(), Box::new(end_if_astray)).await;
        if log.lines() == *wanted {
            nodeloop::set_exit_code(FOUND);
        }
    };
    let search = |delays| {
        // A millisecond is enough for one timer, and less slack only makes the list shorter.
        let explorer = Explorer::new()
            .slack(Duration::from_millis(1))
            .delays(delays)
            .max_callbacks(5_000_000)
            .stop_at_failure();
        explorer.explore(guided).into_iter().find(|order| order.is_failure()).cloned()
    };
    let order = [1, 2, 3].into_iter().find_map(search);
    let order = order.unwrap_or_else(|| panic!("{name}\nprinted {wanted:?}, which is not listed"));
    assert_eq!(order.ending, Ending::Exit(FOUND), "{name}\n{}", order.explain());
    for _ in 0..REPLAYS {
        let whole = async |log| program(log, Box::new(|_| jitter())).await;
        let replayed = Explorer::new().replay(&order.token, whole);
        assert!(replayed.lines == *wanted && !replayed.is_failure(), "{name}\n{order}\n{replayed}");
    }
}

/// Judges one program, and returns how many orders it really had.
fn judge(name: &str, program: impl AsyncFn(Log, Box<dyn Fn(&Log)>)) -> usize {
    let orders = real_orders(async |log| program(log, Box::new(|_| jitter())).await);
    orders.iter().for_each(|wanted| assert_listed(name, wanted, &program));
    orders.len()
}

fn report(subject: &str, orders: &[usize]) {
    let (racy, total) = (orders.iter().filter(|it| **it > 1).count(), orders.iter().sum::<usize>());
    println!(
        "{} programs of {subject}, {racy} with races: all {total} real orders are listed",
        orders.len()
    );
    assert!(racy > 0, "no program had a race");
}

#[test]
#[ignore = "takes a minute"]
fn the_explorer_lists_what_real_runs_of_sockets_print() {
    let _alone = ALONE.lock();
    // `docs/explorer.md` lists what is not varied: children, signals, and the microseconds between two
    // timers of one millisecond. Each further job would multiply the orders.
    let is_suitable = |program: &Block| {
        let count = |word| program.to_string().matches(word).count();
        let (timers, jobs) = (count("set_timeout"), count("stat"));
        count("raise") + count("child") == 0 && timers <= 1 && (1..=2).contains(&(timers + jobs))
    };
    let programs = (setting("SEED", 0)..).map(generate).filter(is_suitable);
    let orders = programs.take(setting("PROGRAMS", 5) as usize).map(|program| {
        judge(&program.to_string(), async |log, after_line| {
            main(&program, log, &Stores::default(), Races::Open(after_line)).await.unwrap();
        })
    });
    report("sockets", &orders.collect::<Vec<_>>());
}

/// Three random calls on two files, all at once. It logs each result as it comes, and then the files.
async fn race_for_files(seed: u64, log: Log, after_line: &dyn Fn(&Log)) {
    let (mut rng, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let paths = ["a", "b"].map(|name| folder.path().join(name));
    std::fs::write(&paths[0], "0").unwrap();
    let calls = ["1", "2", "3"].map(|name| {
        let first = usize::from(rng.u8(..3) == 0);
        let (path, other) = (&paths[first], &paths[1 - first]);
        let call = match rng.u8(..5) {
            0 => fs::write(path, name).map(|it| format!("write {}", it.is_ok())).boxed_local(),
            1 => fs::read_to_string(path).map(|it| format!("read {:?}", it.ok())).boxed_local(),
            2 => fs::rename(path, other).map(|it| format!("rename {}", it.is_ok())).boxed_local(),
            3 => fs::remove_file(path).map(|it| format!("remove {}", it.is_ok())).boxed_local(),
            _ => fs::exists(path).map(|it| format!("exists {:?}", it.ok())).boxed_local(),
        };
        jitter();
        let log = &log;
        call.map(move |result| (log.push(format!("{name}: {result}")), after_line(log)))
    });
    futures::future::join_all(calls).await;
    log.push(format!("{:?}", paths.map(|path| std::fs::read_to_string(path).ok())));
}

#[test]
#[ignore = "takes a minute"]
fn the_explorer_lists_what_real_runs_of_files_print() {
    let _alone = ALONE.lock();
    let seeds = (setting("SEED", 0)..).take(2 * setting("PROGRAMS", 5) as usize);
    let orders = seeds.map(|seed| {
        judge(&format!("SEED={seed}"), async |log, after_line| {
            race_for_files(seed, log, &after_line).await
        })
    });
    report("files", &orders.collect::<Vec<_>>());
}
