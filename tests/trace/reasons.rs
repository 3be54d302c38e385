//! No reason that the page gives contradicts its run.
//!
//! Random programs keep a record of their own: what each callback is, and when it was scheduled and
//! ran. What each rule claims is checked against that, and not against the trace that it came from.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use nodeloop::source::{clock, turn};
use nodeloop::testing::busy_wait;
use nodeloop::trace::Trace;
use nodeloop::{Compat, Phase, TimerHandle, host, phase};
use serde_json::Value;

use crate::browser::run_in_page;
use crate::{ms, of, read_json, traced};

const PROGRAMS: u64 = 400;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Main,
    Tick,
    Microtask,
    /// With its delay.
    Timer(u64),
    Queued(Phase),
    PoolJob,
}

/// What the program knows of one callback.
#[derive(Clone, Copy, Debug)]
struct Ran {
    kind: Kind,
    /// Counts the callbacks in the order in which they were scheduled.
    ticket: u32,
    /// The index of the callback that scheduled it.
    parent: usize,
    set_at: Duration,
    began: Duration,
    phase: Phase,
    /// How many poll phases had begun.
    polls: u64,
    threw: bool,
    /// It ran in the extra pending phase. A program cannot tell, so this comes from the trace.
    is_after_poll: bool,
}

impl Ran {
    fn in_drain(&self) -> bool {
        matches!(self.kind, Kind::Tick | Kind::Microtask)
    }

    fn due(&self) -> Option<Duration> {
        let Kind::Timer(delay) = self.kind else { return None };
        Some(self.set_at + ms(delay))
    }
}

struct Program {
    random: fastrand::Rng,
    tickets: u32,
    timers: Vec<TimerHandle>,
    record: Vec<Ran>,
}

/// The body of every callback: it takes some time, schedules others, and may clear a timer or throw.
fn act(program: &Rc<RefCell<Program>>, ran: Ran) {
    let mut it = program.borrow_mut();
    let (index, threw) = (it.record.len(), ran.kind != Kind::Main && it.random.u8(..20) == 0);
    it.record.push(Ran { began: clock(), phase: phase(), polls: turn(), threw, ..ran });
    let children = if index == 0 { it.random.u32(3..9) } else { it.random.u32(..3) };
    for _ in 0..children.min(30 - it.tickets) {
        let kind = match it.random.u8(..18) {
            0..3 => Kind::Tick,
            3..6 => Kind::Microtask,
            6..11 => Kind::Timer([1, 1, 2, 3, 8][it.random.usize(..5)]),
            11..13 => Kind::Queued(Phase::Check),
            13..16 => {
                Kind::Queued([Phase::Pending, Phase::Poll, Phase::Close][it.random.usize(..3)])
            }
            _ => Kind::PoolJob,
        };
        it.tickets += 1;
        let child = Ran { kind, ticket: it.tickets, parent: index, set_at: clock(), ..ran };
        let program = program.clone();
        let run = move || act(&program, child);
        match kind {
            Kind::Tick => nodeloop::queue_tick(run),
            Kind::Microtask => nodeloop::queue_microtask(run),
            Kind::Timer(delay) => it.timers.push(nodeloop::set_timeout(ms(delay), run)),
            Kind::Queued(phase) => nodeloop::queue_in(phase, run),
            _ => drop(nodeloop::spawn_eager(async move {
                nodeloop::spawn_blocking(|| {}).await;
                run();
            })),
        }
        busy_wait(ms([0, 0, 0, 0, 1, 3][it.random.usize(..6)]));
    }
    if !it.timers.is_empty() && it.random.u8(..10) == 0 {
        let count = it.timers.len();
        let chosen = it.random.usize(..count);
        it.timers[chosen].clear();
    }
    if threw {
        host::throw(Box::new(()));
    }
}

struct Run {
    record: Vec<Ran>,
    is_node10: bool,
    is_module: bool,
    /// The page's data, and for each of its steps the index in `record`.
    trace: Value,
    indexes: Vec<Option<usize>>,
}

fn run(seed: u64) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.html");
    let (is_node10, is_module) = (seed % 4 == 0, seed % 4 == 1);
    let compat = if is_node10 { Compat::Node10 } else { Compat::default() };
    let event_loop = traced(Trace::file(&path).unwrap()).compat(compat).build();
    let random = fastrand::Rng::with_seed(seed);
    let program =
        Rc::new(RefCell::new(Program { random, tickets: 0, timers: vec![], record: vec![] }));
    let main = || {
        nodeloop::on_uncaught(|_| {});
        let (kind, phase, zero) = (Kind::Main, Phase::Main, Duration::ZERO);
        act(
            &program,
            Ran {
                kind,
                ticket: 0,
                parent: 0,
                set_at: zero,
                began: zero,
                phase,
                polls: 0,
                threw: false,
                is_after_poll: false,
            },
        );
    };
    if is_module {
        event_loop.enter_module(main)
    } else {
        event_loop.enter(main)
    };
    event_loop.run();
    drop(event_loop);

    // The loop's own empty immediate after a throw is the only callback that is not the program's.
    let (trace, mut next) = (read_json(path), 0..);
    let (mut record, mut indexes) = (std::mem::take(&mut program.borrow_mut().record), Vec::new());
    for step in of(&trace, "callback") {
        let index = (step["name"] != "after uncaught").then(|| next.next().unwrap());
        if let Some(ran) = index.map(|index| &mut record[index]) {
            ran.is_after_poll = ran.phase == Phase::Pending && step["args"]["turn"] == ran.polls;
        }
        indexes.push(index);
    }
    assert_eq!(next.start, record.len());
    Run { record, is_node10, is_module, trace, indexes }
}

/// Whether what `rule` says is true of the callbacks at `at` and `later`.
fn holds(rule: &str, run: &Run, at: usize, later: usize) -> bool {
    use Phase::*;
    let (record, first, other) = (&run.record, run.record[at], run.record[later]);
    let order = if run.is_node10 {
        [Main, Timers, Pending, Poll, Check, Close]
    } else {
        [Main, Pending, Poll, Check, Close, Timers]
    };
    let rank = |phase| order.iter().position(|it| *it == phase).unwrap();
    let turn = |it: &Ran| {
        it.polls + u64::from(it.phase != Main && rank(it.phase) < rank(Poll) && !it.is_after_poll)
    };
    let in_first_pass = |it: &Ran| it.phase == Timers && it.polls == 0;
    let leader = record[..at].iter().rfind(|it| !it.in_drain()).unwrap();
    let all_microtasks =
        |from: usize| record[from..=at].iter().all(|it| it.kind == Kind::Microtask);
    let (scheduler, is_timer) = (record[other.parent], first.due().is_some());
    let is_out_of_turn =
        other.due().is_some() && first.due() >= other.due() && first.kind != other.kind;
    match rule {
        "drain" => first.in_drain() && !other.in_drain(),
        "queue" | "same-list" => first.kind == other.kind && first.ticket < other.ticket,
        "ticks-first" => (first.kind, other.kind) == (Kind::Tick, Kind::Microtask),
        "microtasks-finish" => other.kind == Kind::Tick && all_microtasks(other.parent),
        "module" => {
            run.is_module && other.kind == Kind::Tick && other.parent == 0 && all_microtasks(1)
        }
        "node10" => run.is_node10 && other.in_drain() && leader.kind == first.kind,
        "after-throw" => other.in_drain() && record[at - 1].threw,
        "due-first" => is_timer && first.due() < other.due(),
        "list-goes-on" => {
            is_out_of_turn && leader.kind == first.kind && leader.polls == first.polls
        }
        "list-order" => is_out_of_turn,
        "race-lost" => {
            other.due().is_some()
                && scheduler.phase == Main
                && !in_first_pass(&other)
                && turn(&first) == 1
        }
        "race-won" | "first-pass" => is_timer && in_first_pass(&first),
        "not-due" => other.due() > Some(first.began),
        "phase-of-timers" => {
            other.due().is_some_and(|due| due <= first.began) && first.phase != Timers
        }
        "phase" => turn(&first) == turn(&other) && rank(first.phase) < rank(other.phase),
        "arrival" => (first.phase, other.phase) == (Poll, Poll) && first.polls == other.polls,
        "next-turn" => {
            turn(&scheduler) == turn(&first)
                && rank(if scheduler.is_after_poll { Poll } else { scheduler.phase })
                    >= rank(other.phase)
                && turn(&other) > turn(&first)
        }
        "not-ready" => other.kind == Kind::PoolJob && turn(&other) > turn(&first),
        "pending-again" => {
            other.is_after_poll && !first.is_after_poll && turn(&first) == turn(&other)
        }
        _ => false,
    }
}

#[test]
#[ignore = "needs Chromium"]
fn no_reason_contradicts_a_random_program() {
    let runs: Vec<_> = (0..PROGRAMS).map(run).collect();
    let traces = Value::from_iter(runs.iter().map(|run| run.trace.clone()))
        .to_string()
        .replace('<', "\\u003c");
    let page = format!(
        r#"<meta charset="utf-8"><script id="traces" type="application/json">{traces}</script>"#
    );
    let script = [
        include_str!("../../src/trace/page/steps.js"),
        include_str!("../../src/trace/page/reasons.js"),
        include_str!("reasons.js"),
    ];
    let answers: Vec<Vec<(usize, usize, String)>> =
        serde_json::from_value(run_in_page(&page, &script.concat(), 800, "")).unwrap();

    let (mut rules, mut faults) = (BTreeSet::new(), Vec::new());
    for (seed, (run, answers)) in runs.iter().zip(&answers).enumerate() {
        let mut explained = 0;
        for (first, other, rule) in answers {
            let Some((at, later)) = run.indexes[*first].zip(run.indexes[*other]) else { continue };
            if !holds(rule, run, at, later) {
                faults.push(format!(
                    "seed {seed}: {rule}: {at} {:?} before {:?}",
                    run.record[at], run.record[later]
                ));
            }
            rules.insert(rule.as_str());
            explained += 1;
        }
        let waits = run.record.iter().enumerate().skip(1).map(|(index, it)| index - it.parent - 1);
        assert_eq!(explained, waits.sum::<usize>(), "seed {seed}: each wait has a reason");
    }
    assert!(
        faults.is_empty(),
        "{} faults:\n{}",
        faults.len(),
        faults[..faults.len().min(12)].join("\n")
    );
    assert_eq!(rules.len(), 21, "each rule is met: {rules:?}");
}
