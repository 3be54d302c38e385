//! What a search finds.

use std::ops::Deref;
use std::{fmt, slice};

use super::token::Token;
use crate::Resource;
use crate::observe::Site;

const MISFIT: &str = "does not fit this program: some of its choices never came up";

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ending {
    /// The loop ended with this code: 0, unless [`host::end`](crate::host::end) gave another.
    Exit(i32),
    /// The program panicked with this message.
    Panic(String),
    /// Main waited, and nothing was left that could wake it. This is the line that began it.
    Stuck(Site),
    /// Main has returned, and the loop would never end, for what it [waits](Order::waits) for cannot come.
    Held,
    /// It was stopped at the limit on callbacks.
    Unfinished,
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Exit(code) => write!(f, "exit code {code}"),
            Ending::Panic(message) => write!(f, "panic: {message}"),
            Ending::Stuck(site) => write!(f, "main at {site} is stuck"),
            Ending::Held => f.write_str("the loop is held for ever"),
            Ending::Unfinished => f.write_str("still running"),
        }
    }
}

/// One thing that a program can do. Its `Display` is one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Order {
    /// What it logged.
    pub lines: Vec<String>,
    /// How it ended.
    pub ending: Ending,
    /// The tasks that it left unfinished, other than main and background tasks, by line.
    pub unfinished: Vec<Resource>,
    /// Replays it.
    pub token: Token,
    /// Whether every choice of the token came up. If not, the token is that of another program.
    pub fits: bool,
    /// Those choices in words, as they came, with the program's lines.
    pub causes: Vec<String>,
    /// The sockets, timers and the like that it was waiting for, if it could not go on.
    pub waits: Vec<Resource>,
    /// The line of the panic that ended it, if that was on the loop's thread.
    pub panicked_at: Option<Site>,
}

impl Order {
    /// Whether it ended in any other way than with the exit code 0.
    pub fn is_failure(&self) -> bool {
        self.ending != Ending::Exit(0)
    }

    /// Says how it ended and why, in several lines.
    ///
    /// ```
    /// use nodeloop::{set_immediate, set_timeout, testing::explore};
    ///
    /// let orders = explore(async |_| {
    ///     let timer = set_timeout(std::time::Duration::ZERO, || panic!("too soon"));
    ///     set_immediate(move || timer.clear());
    /// });
    /// let text = orders.failure().unwrap().explain();
    /// assert!(text.starts_with("panic: too soon") && text.contains("1 ms passed"));
    /// ```
    pub fn explain(&self) -> String {
        let mut text = self.ending.to_string();
        text.extend(self.panicked_at.iter().map(|site| format!("\n  at {site}")));
        text.extend(self.waits.iter().take(10).map(|wait| format!("\n  waiting for the {wait}")));
        text += match self.causes.is_empty() {
            true => "\nIt needs no bad luck.",
            false => "\nIt comes about when:",
        };
        text.extend(self.causes.iter().map(|cause| format!("\n  - {cause}")));
        if !self.fits {
            text += &format!("\nThe token {} {MISFIT}.", self.token);
        }
        text
    }

    /// Shows some lines around the one at `focus`.
    fn show(&self, focus: usize) -> String {
        const AROUND: usize = 20;
        let shown = focus.saturating_sub(AROUND)..self.lines.len().min(focus + 2 * AROUND);
        let mut text = format!("{:?}", &self.lines[shown.clone()]);
        if shown.len() < self.lines.len() {
            text +=
                &format!(" (lines {} to {} of {})", shown.start + 1, shown.end, self.lines.len());
        }
        if self.ending != Ending::Exit(0) {
            text += &format!(", then {}", self.ending);
        }
        if let Some(wait) = self.waits.first() {
            text += &format!(", waiting for the {wait}");
        }
        for task in self.unfinished.iter().take(3) {
            text += &format!(", leaving the {task} unfinished");
        }
        let misfit = if self.fits { String::new() } else { format!(", which {MISFIT}") };
        format!("{text}  (replay {}{misfit})", self.token)
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.show(0))
    }
}

/// Why a search may have missed orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortfall {
    /// It reached [`max_runs`](super::Explorer::max_runs).
    Runs,
    /// It reached [`max_callbacks`](super::Explorer::max_callbacks).
    Callbacks,
    /// Two runs under the same choices differed.
    Unrepeatable,
    /// A run used something that is [not varied](Orders::unvaried).
    Unvaried,
    /// It was asked to [stop at a failure](super::Explorer::stop_at_failure), and has found one.
    Failure,
    /// It was asked only to [`sample`](super::Explorer::sample).
    Sampled {
        /// How many different sequences of callbacks the runs had.
        schedules: usize,
        /// How many of those only one run had. Over the number of runs, it is about the chance that
        /// one more would have had a new one.
        seen_once: usize,
    },
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Shortfall::Sampled { schedules, seen_once } => {
                return write!(
                    f,
                    "it sampled {schedules} different schedules, {seen_once} of them only once"
                );
            }
            Shortfall::Runs => {
                "it reached its limit on runs; raise that, lower the slack or the delays, or `sample`"
            }
            Shortfall::Unvaried => "the program uses something that it cannot vary",
            Shortfall::Failure => "it has found a failure",
            Shortfall::Callbacks => {
                "it reached its limit on callbacks; raise that, or see that the program ends"
            }
            Shortfall::Unrepeatable => {
                "the program did not repeat itself; take out its randomness, real time and state \
                 kept between runs"
            }
        })
    }
}

/// The distinct orders of a program, those that need the least bad luck first.
///
/// It dereferences to a slice. Its `Display` lists the orders, and says if the search stopped short.
#[derive(Clone, Debug)]
#[must_use = "a search asserts nothing: call `assert_fixed`, or look at the orders"]
pub struct Orders {
    pub(super) found: Vec<Order>,
    pub(super) runs: usize,
    pub(super) shortfall: Option<Shortfall>,
    pub(super) unvaried: Vec<String>,
}

impl Orders {
    /// The lines of each order, sorted for `assert_eq!`.
    pub fn outputs(&self) -> Vec<Vec<String>> {
        let mut outputs: Vec<_> = self.iter().map(|order| order.lines.clone()).collect();
        outputs.sort();
        outputs
    }

    /// How many times the program was run.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Why there may be more orders; `None` if the search was exhaustive.
    pub fn stopped_short(&self) -> Option<Shortfall> {
        self.shortfall
    }

    /// What the program has used that is not varied, in words, with its lines: children, stdin, signals,
    /// other threads, and sockets whose peers are outside the loop.
    pub fn unvaried(&self) -> &[String] {
        &self.unvaried
    }

    /// The [failure](Order::is_failure) that needs the least bad luck, if there is one.
    pub fn failure(&self) -> Option<&Order> {
        self.iter().find(|order| order.is_failure())
    }

    /// The shortfall in words, with what was not varied.
    pub(super) fn why_short(&self) -> Option<String> {
        let why = self.shortfall?;
        Some(match self.unvaried.join(", ") {
            list if list.is_empty() => why.to_string(),
            list => format!("{why} (not varied: {list})"),
        })
    }

    pub(super) fn count_runs(&self) -> String {
        format!("{} run{}", self.runs, if self.runs == 1 { "" } else { "s" })
    }

    /// Returns the lines of the only order.
    ///
    /// # Panics
    /// If there are several, and then it shows two; if a search that was to be exhaustive stopped
    /// short; or if the program panicked or could not end.
    #[track_caller]
    pub fn assert_fixed(&self) -> Vec<String> {
        let first = &self.found[0];
        if let Some(second) = self.found.get(1) {
            let alike = first.lines.iter().zip(&second.lines).take_while(|(a, b)| a == b).count();
            panic!(
                "the order is not fixed: {} were found, and these two part at line {}\n  {}\n  {}",
                self.len(),
                alike + 1,
                first.show(alike),
                second.show(alike),
            );
        }
        let is_sampled = matches!(self.shortfall, Some(Shortfall::Sampled { .. }));
        if let Some(why) = self.why_short().filter(|_| !is_sampled) {
            panic!(
                "the order may not be fixed, because the search stopped short: {why}\n  {first}"
            );
        }
        assert!(!matches!(first.ending, Ending::Panic(_)), "the program always panics\n  {first}");
        assert!(!matches!(first.ending, Ending::Stuck(_)), "main is always stuck\n  {first}");
        assert!(first.ending != Ending::Held, "the loop never ends\n  {first}");
        first.lines.clone()
    }
}

impl Deref for Orders {
    type Target = [Order];

    fn deref(&self) -> &[Order] {
        &self.found
    }
}

impl<'a> IntoIterator for &'a Orders {
    type Item = &'a Order;
    type IntoIter = slice::Iter<'a, Order>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Display for Orders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.len() == 1 { "" } else { "s" };
        write!(f, "{} order{plural} in {}", self.len(), self.count_runs())?;
        if let Some(why) = self.why_short() {
            write!(f, ", and the search stopped short: {why}")?;
        }
        self.iter().try_for_each(|order| write!(f, "\n  {order}"))
    }
}
