//! The search skips most runs. On random programs, none of those may give a new order.
//! `NODELOOP_PROGRAMS` sets how many are tried.

use std::cell::RefCell;
use std::rc::Rc;

use fastrand::Rng;
use nodeloop::testing::{Explorer, Log, busy_wait};
use nodeloop::{
    Compat, TimerHandle, queue_tick, set_immediate, set_timeout, spawn_blocking, spawn_eager,
};

use crate::ms;

const SLACK: u32 = 3;
const TOKENS: usize = 300;

type Timers = Rc<RefCell<Vec<TimerHandle>>>;

/// Schedules `size` callbacks in all, in a tree that `seed` decides.
fn grow(log: &Log, timers: &Timers, seed: u64, mut size: u32) {
    let mut rng = Rng::with_seed(seed);
    while size > 0 {
        let (seed, below) = (rng.u64(..), rng.u32(..size.min(3)));
        size -= 1 + below;
        let callback = {
            let (log, timers) = (log.clone(), timers.clone());
            move || (log.push(seed % 1000), grow(&log, &timers, seed, below)).1
        };
        match rng.u32(..12) {
            0..=7 => {
                let timer = set_timeout(ms([1, 1, 2, 3, 5, 10, 10, 11][rng.usize(..8)]), callback);
                timers.borrow_mut().push(timer);
            }
            8 | 9 => drop(set_immediate(callback)),
            10 => queue_tick(callback),
            _ => drop(spawn_eager(async move { (spawn_blocking(|| {}).await, callback()) })),
        }
        let other = timers.borrow().get(rng.u32(..4) as usize).cloned();
        match (rng.u32(..12), other) {
            (0, Some(timer)) => timer.clear(),
            (1, Some(timer)) => timer.refresh(),
            (2, _) => busy_wait(ms(2)),
            _ => {}
        }
    }
}

fn random_token(rng: &mut Rng) -> String {
    let mut drifts = [0; 16];
    (0..SLACK).for_each(|_| drifts[rng.usize(..16)] += 1);
    let drifts = drifts.iter().enumerate().filter(|(_, millis)| **millis > 0);
    let drifts = drifts.map(|(reading, millis)| format!("-t{reading}.{millis}"));
    let picks = (0..6).map(|question| format!("-j{question}.{}", rng.u32(..3)));
    format!("s{SLACK}{}", drifts.chain(picks).collect::<String>())
}

#[test]
fn no_token_gives_an_order_that_the_search_missed() {
    let programs = std::env::var("NODELOOP_PROGRAMS").map_or(20, |count| count.parse().unwrap());
    let mut racy = 0;
    for seed in 0..programs {
        let program = async |log: Log| grow(&log, &Timers::default(), seed, 6);
        let compat = if seed % 3 == 0 { Compat::Node10 } else { Compat::Modern };
        let explorer = Explorer::new().slack(ms(SLACK.into())).compat(compat);
        let orders = explorer.explore(program);
        if orders.stopped_short().is_some() {
            continue;
        }
        racy += u64::from(orders.len() > 1);
        let mut rng = Rng::with_seed(seed);
        for _ in 0..TOKENS {
            let order = explorer.replay(&random_token(&mut rng).parse().unwrap(), program);
            let found = orders.iter().any(|other| other.lines == order.lines);
            assert!(found, "program {seed} can give {order}, but the search found {orders}");
        }
    }
    assert!(racy > programs / 2, "only {racy} programs had a race");
}
