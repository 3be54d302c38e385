//! `--explore` and `--replay`.
//!
//! A script is searched twice: at about Node's pace, and on a machine where its code takes no time.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use nodeloop::source::HelperThread;
use nodeloop::testing::{Ending, Explorer, Token};
use nodeloop::{Builder, host};

use crate::engine::Script;
use crate::output::Capture;

/// Over all the runs of a search, so that a script which never ends is soon given up on.
const MOST_CALLBACKS: u64 = 200_000;
/// After this, a search makes no further run.
const LONGEST_SEARCH: Duration = Duration::from_secs(15);
/// Begins the token of a run at Node's pace.
const TYPICAL: &str = "n-";

static RUNS: AtomicUsize = AtomicUsize::new(0);

struct Order {
    token: String,
    /// The lines by which it is known.
    key: Vec<String>,
    text: String,
    has_succeeded: bool,
}

/// Returns the orders, and whether there may be more.
fn search(script: &Script, builder: &Builder) -> (Vec<Order>, bool) {
    let (began, mut texts) = (Instant::now(), HashMap::new());
    let mut is_late = false;
    let explorer = Explorer::from(builder.clone()).max_callbacks(MOST_CALLBACKS);
    let orders = explorer.explore_loop(|event_loop, log| {
        is_late |= began.elapsed() > LONGEST_SEARCH;
        if is_late {
            // An empty run has no choices, so the search soon ends.
            return event_loop.enter(|| host::fail(Box::new(())));
        }
        RUNS.fetch_add(1, Ordering::Relaxed);
        let capture = Capture { log: log.clone(), text: Rc::<RefCell<String>>::default() };
        let code = script.run(event_loop, Some(capture.clone()));
        let mut text = capture.text.take();
        if code != 0 {
            log.push(code);
            text += &format!("(exit code {code})");
        }
        texts.entry(log.lines()).or_insert((text, code == 0));
    });
    let prefix = if script.is_typical { TYPICAL } else { "" };
    let found = orders.iter().filter(|order| !matches!(order.ending, Ending::Panic(_)));
    let found = found.filter_map(|order| {
        let (text, has_succeeded) = texts.remove(&order.lines)?;
        Some(Order {
            token: format!("{prefix}{}", order.token),
            key: order.lines.clone(),
            text,
            has_succeeded,
        })
    });
    (found.collect(), is_late || orders.stopped_short().is_some())
}

/// Runs `work`, and says every two seconds how far it has come.
fn with_progress<T>(work: impl FnOnce() -> T) -> T {
    let (_working, done) = channel::<()>();
    std::thread::spawn(move || {
        let (_helper, began) = (HelperThread::enter(), Instant::now());
        while done.recv_timeout(Duration::from_secs(2)) == Err(RecvTimeoutError::Timeout) {
            let (runs, seconds) = (RUNS.load(Ordering::Relaxed), began.elapsed().as_secs());
            eprintln!("js-host: still searching, in run {runs} after {seconds} s");
        }
    });
    work()
}

/// Lists the orders. It fails if every one of them does.
pub fn explore(script: &Script, builder: &Builder) -> Result<i32, Box<dyn Error>> {
    let [(mut orders, is_short), (others, are_short)] = with_progress(|| {
        [true, false].map(|is_typical| search(&Script { is_typical, ..script.clone() }, builder))
    });
    orders.extend(others);
    let (mut keys, mut texts) = (HashSet::new(), HashSet::new());
    orders.retain(|order| keys.insert(order.key.clone()) & texts.insert(order.text.clone()));

    let mut out = io::stdout().lock();
    for (number, order) in (1..).zip(&orders) {
        writeln!(out, "order {number} of {} (--replay {})", orders.len(), order.token)?;
        order.text.lines().try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    if is_short || are_short {
        return Err(format!(
            "there may be more orders: the search stopped after {} runs. See that the script ends \
             and repeats itself, or shorten it",
            RUNS.load(Ordering::Relaxed)
        )
        .into());
    }
    Ok(i32::from(!orders.iter().any(|order| order.has_succeeded)))
}

/// Runs the order that `token` names.
pub fn replay(script: &Script, builder: Builder, token: &str) -> Result<i32, Box<dyn Error>> {
    let script = Script { is_typical: token.starts_with(TYPICAL), ..script.clone() };
    let (plain, mut code): (Token, _) = (token.strip_prefix(TYPICAL).unwrap_or(token).parse()?, 1);
    let order = Explorer::from(builder).replay_loop(&plain, |event_loop, _| {
        nodeloop::trace::set_token(token);
        code = script.run(event_loop, None);
    });
    match order.ending {
        Ending::Exit(_) => Ok(code),
        other => Err(format!("the replay was cut short: {other}").into()),
    }
}
