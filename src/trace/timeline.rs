//! The latest events of a loop.
//!
//! Each event is a [`Span`]. When the timeline is full the oldest makes room, but a callback that is
//! still running, or is one of the slowest, is *spared*: it moves to a short list of its own.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use crate::observe::{Callback, Event, Site};
use crate::{Phase, Resource};

/// How many callbacks are spared for being slow.
const SLOWEST: usize = 20;

#[derive(Clone)]
pub(super) enum What {
    Turn,
    Phase(Phase),
    Sleep,
    Callback { callback: Callback, threw: bool },
    Note(Note),
    Held(Resource),
}

/// A line of the program's output.
#[derive(Clone)]
pub(super) struct Note {
    pub line: String,
    /// How many characters have been cut from its end.
    pub cut: usize,
    /// The number of the callback that it belongs to.
    pub callback: Option<u64>,
    /// The line of source that printed it.
    pub site: Option<Site>,
}

/// A sleep or a callback that has not ended.
#[derive(Clone)]
struct Open {
    place: u64,
    /// The callback's number.
    callback: Option<u64>,
    /// When it began in real time. The loop's clock cannot be read from the thread that saves.
    since: Instant,
}

/// What held the loop at one moment.
#[derive(Clone)]
pub(super) struct Holders {
    /// How many there were of each kind and line.
    pub counts: BTreeMap<Resource, u64>,
    pub at: Duration,
    /// Whether no callback has begun since.
    pub is_current: bool,
}

#[derive(Clone)]
pub(super) struct Span {
    pub what: What,
    /// 0 before the first.
    pub turn: u64,
    pub began: Duration,
    pub ended: Duration,
}

#[derive(Clone, Default)]
pub(super) struct Timeline {
    /// In the order in which they began.
    spans: VecDeque<Span>,
    /// How many earlier spans have made room. A span's *place* is its index, counting those too.
    evicted: u64,
    /// The callbacks among those that are kept all the same, by their places.
    spared: BTreeMap<u64, Span>,
    /// How many tasks of each line were unfinished at the end. They take no span's place.
    pub abandoned: BTreeMap<Resource, u64>,
    /// `None` until the loop has ended.
    pub exit_code: Option<i32>,
    /// The latest that are known, until the loop has ended.
    pub holders: Option<Holders>,
    /// The name that the program has given itself, and the explorer's token for this run.
    pub program: Option<String>,
    pub token: Option<String>,
    /// Grows with each event and note. A file that was saved at the same count is up to date.
    pub changes: u64,
    /// The time of the latest event.
    pub now: Duration,
    /// The most spans that `spans` may have.
    keep: usize,
    /// How many turns have begun.
    turn: u64,
    /// The places of the turn and the phase, which last until the end of the last thing in them.
    current: [Option<u64>; 2],
    /// From the outermost. Only `exit` runs one callback inside another.
    open: Vec<Open>,
}

impl Timeline {
    pub fn new(keep: usize) -> Self {
        Timeline { keep, ..Timeline::default() }
    }

    /// The spans that are kept, in the order in which they began.
    pub fn kept(&self) -> impl Iterator<Item = &Span> {
        self.spared.values().chain(&self.spans)
    }

    /// How many spans are not kept.
    pub fn lost(&self) -> u64 {
        self.evicted - self.spared.len() as u64
    }

    /// Whether a callback is running, and if so its number.
    pub fn running(&self) -> Option<u64> {
        self.open.last()?.callback
    }

    pub fn note(&mut self, note: Note) {
        self.changes += 1;
        self.begin(What::Note(note));
    }

    /// Has the running callbacks last until now, in real time. It is for a copy that is to be saved.
    pub fn catch_up(&mut self) {
        for Open { place, since, .. } in self.running().map_or(Vec::new(), |_| self.open.clone()) {
            let began = self.extend(place).map_or(Duration::ZERO, |span| span.began);
            self.now = self.now.max(began + since.elapsed());
            self.extend(place);
            self.extend_current();
        }
    }

    /// Returns the new span's place.
    fn begin(&mut self, what: What) -> u64 {
        if self.spans.len() == self.keep {
            self.evict();
        }
        self.spans.push_back(Span { what, turn: self.turn, began: self.now, ended: self.now });
        self.evicted + self.spans.len() as u64 - 1
    }

    fn evict(&mut self) {
        let (place, oldest) = (self.evicted, self.spans.pop_front());
        self.evicted += 1;
        let Some(span @ Span { what: What::Callback { .. }, .. }) = oldest else { return };
        let is_open = |place: u64| self.open.iter().any(|open| open.place == place);
        if span.ended > span.began || is_open(place) {
            self.spared.insert(place, span);
        }
        if self.spared.len() > SLOWEST + self.open.len() {
            let ended = self.spared.iter().filter(|(place, _)| !is_open(**place));
            if let Some((&fastest, _)) = ended.min_by_key(|(_, span)| span.ended - span.began) {
                self.spared.remove(&fastest);
            }
        }
    }

    /// Begins a span that lasts until [`end`](Self::end).
    fn open(&mut self, what: What, callback: Option<u64>) {
        let place = self.begin(what);
        self.open.push(Open { place, callback, since: Instant::now() });
    }

    /// Has a span last until now, and returns it if it is kept.
    fn extend(&mut self, place: u64) -> Option<&mut Span> {
        let span = match place.checked_sub(self.evicted) {
            Some(index) => self.spans.get_mut(index as usize),
            None => self.spared.get_mut(&place),
        }?;
        span.ended = self.now;
        Some(span)
    }

    fn extend_current(&mut self) {
        for place in self.current.into_iter().flatten() {
            self.extend(place);
        }
    }

    fn end(&mut self) -> Option<&mut Span> {
        let place = self.open.pop()?.place;
        self.extend_current();
        self.extend(place)
    }

    pub fn record(&mut self, now: Duration, event: Event<'_>) {
        self.now = now;
        self.changes += 1;
        match event {
            Event::Turn => {
                self.turn += 1;
                self.current = [Some(self.begin(What::Turn)), None];
            }
            // `exit` runs its hooks inside a callback, whose phase goes on around them.
            Event::Phase(_) if !self.open.is_empty() => {}
            Event::Phase(phase) => {
                let turn = self.current[0].filter(|_| phase != Phase::Main);
                self.current = [turn, Some(self.begin(What::Phase(phase)))];
                self.extend_current();
            }
            Event::Sleep => self.open(What::Sleep, None),
            Event::Begin(callback) => {
                self.holders.iter_mut().for_each(|holders| holders.is_current = false);
                let what = What::Callback { callback: callback.clone(), threw: false };
                self.open(what, Some(callback.number));
            }
            Event::Renamed(renamed) => {
                let place = self.open.last().map(|open| open.place);
                if let Some(Span { what: What::Callback { callback, .. }, .. }) =
                    place.and_then(|it| self.extend(it))
                {
                    callback.clone_from(renamed);
                }
            }
            Event::Wake => _ = self.end(),
            Event::End { threw: true, .. } => {
                if let Some(Span { what: What::Callback { threw, .. }, .. }) = self.end() {
                    *threw = true;
                }
            }
            Event::End { .. } => _ = self.end(),
            Event::Held(task) => _ = self.begin(What::Held(task.clone())),
            Event::Abandoned(task) => *self.abandoned.entry(task.clone()).or_default() += 1,
            Event::Exit(code) => {
                (self.exit_code, self.holders) = (Some(code), None);
                while !self.open.is_empty() {
                    self.end();
                }
            }
            _ => {}
        }
    }
}
