//! Making runs within an explorer's limits, and keeping the orders that they give.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::time::Duration;

use super::orders::{Ending, Order, Orders, Shortfall};
use super::run::{Purpose, Run, run};
use super::settings::Explorer;
use super::token::Token;
use crate::testing::Log;
use crate::{Instant, Loop, Resource};

/// How often a long search says how far it has got.
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

/// Writes a line to stderr itself, which the test harness does not capture as it does `eprintln!`.
pub(super) fn tell(text: std::fmt::Arguments<'_>) {
    let line =
        format!("nodeloop: {}: {text}\n", std::thread::current().name().unwrap_or("a search"));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub(super) type Program<'a> = &'a mut dyn FnMut(Loop, Log);

pub(super) struct Runs<'a> {
    pub explorer: &'a Explorer,
    program: Program<'a>,
    found: Vec<Order>,
    /// Each order's place in `found`.
    places: HashMap<(Vec<String>, Ending, Vec<Resource>), usize>,
    unvaried: HashSet<String>,
    count: usize,
    callbacks: u64,
    began: Instant,
    /// How long after that to tell of the progress next.
    next_report: Duration,
}

impl<'a> Runs<'a> {
    pub fn new(explorer: &'a Explorer, program: Program<'a>) -> Self {
        Runs {
            explorer,
            program,
            found: Vec::new(),
            places: HashMap::new(),
            unvaried: HashSet::new(),
            count: 0,
            callbacks: 0,
            began: Instant::now(),
            next_report: PROGRESS_EVERY,
        }
    }

    /// The run on a perfect machine. It is made twice, to see that the program repeats itself.
    #[track_caller]
    pub fn first(&mut self) -> Result<Run, Shortfall> {
        let token = Token::plain(self.explorer.slack);
        let first = self.make(&token)?;
        let repeats = self.make(&token)?.fingerprint == first.fingerprint;
        repeats.then_some(first).ok_or(Shortfall::Unrepeatable)
    }

    /// Makes a run, unless the search has to stop before it or because of it.
    #[track_caller]
    pub fn make(&mut self, token: &Token) -> Result<Run, Shortfall> {
        if self.count >= self.explorer.max_runs.max(1) {
            return Err(Shortfall::Runs);
        }
        if self.callbacks > self.explorer.max_callbacks {
            return Err(Shortfall::Callbacks);
        }
        let mut run = run(self.explorer, token, Purpose::Search, &mut self.program);
        self.count += 1;
        self.callbacks += run.callbacks;
        self.unvaried.extend(run.unvaried.drain());
        self.show_progress();
        if run.is_impossible {
            return Ok(run);
        }
        self.keep(&run.order);
        match run.order.ending {
            Ending::Unfinished => Err(Shortfall::Callbacks),
            // Any other run might wait as long.
            _ if run.has_timed_out => Err(Shortfall::Unvaried),
            _ if run.order.is_failure() && self.explorer.stops_at_failure => {
                Err(Shortfall::Failure)
            }
            _ => Ok(run),
        }
    }

    /// Adds an order, or gives the known one this token, if that needs less bad luck.
    pub fn keep(&mut self, order: &Order) {
        let key = (order.lines.clone(), order.ending.clone(), order.unfinished.clone());
        let place = *self.places.entry(key).or_insert(self.found.len());
        match self.found.get_mut(place) {
            None => self.found.push(order.clone()),
            Some(known) if order.token.deviation() < known.token.deviation() => {
                *known = order.clone()
            }
            Some(_) => {}
        }
    }

    fn show_progress(&mut self) {
        let elapsed = self.began.elapsed();
        if elapsed >= self.next_report {
            self.next_report = elapsed + PROGRESS_EVERY;
            let Explorer { max_runs, max_callbacks, .. } = self.explorer;
            tell(format_args!(
                "exploring for {} s: {} of at most {max_runs} runs, {} of at most {max_callbacks} \
                 callbacks, {} orders so far",
                elapsed.as_secs(),
                self.count,
                self.callbacks,
                self.found.len()
            ));
        }
    }

    pub fn has_endless_run(&self) -> bool {
        self.found.iter().any(|order| order.ending == Ending::Unfinished)
    }

    /// The failure that needs the least bad luck.
    pub fn failure(&self) -> Option<&Order> {
        self.found.iter().filter(|order| order.is_failure()).min_by_key(|it| it.token.deviation())
    }

    /// The program, for runs that do not count against the limits.
    pub fn program(&mut self) -> Program<'_> {
        self.program
    }

    pub fn into_orders(mut self, shortfall: Option<Shortfall>) -> Orders {
        self.found.sort_by_key(|order| order.token.deviation());
        let shortfall = match shortfall {
            None | Some(Shortfall::Unrepeatable | Shortfall::Sampled { .. })
                if !self.unvaried.is_empty() =>
            {
                Some(Shortfall::Unvaried)
            }
            other => other,
        };
        let mut unvaried: Vec<String> = self.unvaried.into_iter().collect();
        unvaried.sort();
        Orders { found: self.found, runs: self.count, shortfall, unvaried }
    }
}
