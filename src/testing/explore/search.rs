//! Choosing which runs to make.
//!
//! A run's token has *answers*, to questions about the pool, sockets and files, and *drifts*: time that is
//! lost before readings of the clock. Tokens are tried in the order of their size.
//!
//! Every set of answers within the budgets is tried: each run adds a token for each answer that it passed
//! over. For each set, the slack could be spread over the readings in far too many ways, but few matter.
//! The loop only ever compares one reading, plus a delay, with another. So each of its decisions turns on
//! whether the time lost *between two readings* reaches some threshold, and that allows short cuts:
//!
//! 1. If two spreads give a run the same fingerprint, so does any mixture of the two. So if giving all the
//!    spare slack to any one of some readings changes nothing, neither does sharing it among them.
//! 2. Likewise for its *course*: what the program sees, and the choices that it is left. If no reading
//!    changes that, the turns may differ, but no spread is worth a run.
//! 3. If no reading changes it with a millisecond less, then each threshold needs all the slack. Which of
//!    them a spread reaches depends only on its first and its last reading, so pairs are enough.
//! 4. A reading that finds no timer due, delayed or not, adds nothing to the one before it.
//! 5. If no timer fires or comes near, there is no threshold to reach. Only a program that looks at the
//!    time itself could tell, and the drifts of the token with no answers are tried for its sake.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use super::machine::Question;
use super::orders::Shortfall;
use super::run::Run;
use super::runs::Runs;
use super::token::Token;

/// All the ways to add the spare slack to `token`, but for those that delay a `settled` reading.
struct Region {
    token: Token,
    settled: Option<Rc<Settled>>,
    /// Its own probes are the pairs of short cut 3, so it is not divided further.
    is_last: bool,
    /// Its own run has been made, and its drifts were put behind the tokens with one more answer.
    was_put_off: bool,
}

impl Region {
    fn all_of(token: Token) -> Self {
        Region { token, settled: None, is_last: false, was_put_off: false }
    }
}

/// A list of readings whose delays belong to another region. Regions share their tails.
struct Settled {
    reading: u32,
    rest: Option<Rc<Settled>>,
}

impl Drop for Settled {
    fn drop(&mut self) {
        let mut rest = self.rest.take();
        while let Some(mut only) = rest.and_then(Rc::into_inner) {
            rest = only.rest.take();
        }
    }
}

#[derive(Clone)]
struct Summary {
    fingerprint: u64,
    course: u64,
    readings: u32,
    idle_readings: Rc<[u32]>,
    has_near_timer: bool,
    has_io_choices: bool,
}

struct Search<'a, 'b> {
    runs: &'a mut Runs<'b>,
    /// A queue for each rank. The lower go first, so that the likelier orders are found first.
    regions: Vec<VecDeque<Region>>,
    arrivals: HashSet<Token>,
    summaries: HashMap<Token, Summary>,
    /// Whether a region was dropped because no run would be left for it.
    overflowed: bool,
}

#[track_caller]
pub(super) fn search(runs: &mut Runs<'_>) -> Result<(), Shortfall> {
    let (regions, arrivals, summaries) = Default::default();
    Search { runs, regions, arrivals, summaries, overflowed: false }.exhaust()
}

impl Search<'_, '_> {
    #[track_caller]
    fn exhaust(&mut self) -> Result<(), Shortfall> {
        let first = self.runs.first()?;
        let token = first.token.clone();
        self.summarize(first);
        self.add(Region::all_of(token));
        while let Some(region) = self.regions.iter_mut().find_map(VecDeque::pop_front) {
            let Region { token, was_put_off, .. } = &region;
            let run = self.summary(token)?;
            // Drifts take a run for each reading, and a program with I/O has many sets of answers.
            if !run.has_io_choices || token.answers.is_empty() || *was_put_off {
                self.divide(region)?;
            } else if run.has_near_timer {
                self.add(Region { was_put_off: true, ..region });
            }
        }
        if self.overflowed { Err(Shortfall::Runs) } else { Ok(()) }
    }

    fn add(&mut self, region: Region) {
        // One that was put off goes behind the others of the next deviation.
        let rank = 2 * region.token.deviation() + 3 * usize::from(region.was_put_off);
        self.regions.resize_with(self.regions.len().max(rank + 1), VecDeque::new);
        self.regions[rank].push_back(region);
    }

    /// Splits off a smaller region for each reading at which a delay changes the fingerprint.
    fn divide(
        &mut self,
        Region { token, mut settled, is_last, .. }: Region,
    ) -> Result<(), Shortfall> {
        let (base, spare) = (self.summary(&token)?, token.spare());
        if spare == 0 {
            return Ok(());
        }
        let links = std::iter::successors(settled.as_deref(), |link| link.rest.as_deref());
        let skipped: HashSet<u32> = links.map(|link| link.reading).collect();
        let (mut changing, mut can_be_seen, mut previous) = (Vec::new(), false, None);
        for reading in (0..base.readings).filter(|reading| !skipped.contains(reading)) {
            let delayed = self.summary(&token.delayed(reading, spare))?;
            let is_idle = [&base, &delayed].iter().all(|it| it.idle_readings.contains(&reading));
            let is_repeat = is_idle && previous == Some((reading, delayed.fingerprint));
            previous = Some((reading + 1, delayed.fingerprint));
            changing
                .extend((delayed.fingerprint != base.fingerprint && !is_repeat).then_some(reading));
            can_be_seen |= delayed.course != base.course;
        }
        if is_last || !can_be_seen {
            return Ok(());
        }

        let mut is_last = spare > 2;
        for reading in &changing {
            is_last =
                is_last && self.summary(&token.delayed(*reading, spare - 1))?.course == base.course;
        }
        for reading in changing {
            self.add(Region {
                token: token.delayed(reading, 1),
                settled: settled.clone(),
                is_last,
                was_put_off: false,
            });
            settled = Some(Rc::new(Settled { reading, rest: settled }));
        }
        Ok(())
    }

    #[track_caller]
    fn summary(&mut self, token: &Token) -> Result<Summary, Shortfall> {
        if let Some(summary) = self.summaries.get(token) {
            return Ok(summary.clone());
        }
        self.runs.make(token).map(|run| self.summarize(run))
    }

    fn summarize(&mut self, run: Run) -> Summary {
        self.vary_arrivals(&run.token, &run.questions);
        let has_io_choices = run.has_io_choices();
        let Run { token, fingerprint, course, readings, has_near_timer, .. } = run;
        let idle_readings = run.idle_readings.into();
        let summary = Summary {
            fingerprint,
            course,
            readings,
            idle_readings,
            has_near_timer,
            has_io_choices,
        };
        self.summaries.entry(token).or_insert(summary).clone()
    }

    /// Adds a region for each answer that a run passed over, after the last one of its token.
    fn vary_arrivals(&mut self, token: &Token, questions: &[Question]) {
        let first =
            questions.iter().rposition(|question| question.answer != 0).map_or(0, |at| at + 1);
        for Question { topic, number, others, .. } in &questions[first..] {
            for other in others {
                if token.reaches(*topic, *number) {
                    continue;
                }
                let mut varied = Token { drifts: BTreeMap::new(), ..token.clone() };
                varied.answers.insert((*topic, *number), *other);
                // Each takes a run, so the limit on runs also bounds the memory.
                if self.arrivals.len() >= self.runs.explorer.max_runs {
                    self.overflowed = true;
                } else if self.arrivals.insert(varied.clone()) {
                    self.add(Region::all_of(varied));
                }
            }
        }
    }
}
