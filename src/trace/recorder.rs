//! Recording a timeline, and keeping its file up to date.
//!
//! A trace is most wanted of a program that hangs, and is then killed. It may hang inside a callback,
//! so a thread does the saving until the loop ends.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::export::Export;
use super::file::TraceFile;
use super::listener::{Fact, Listener};
use super::timeline::{Holders, Note, Timeline};
use crate::active_resources;
use crate::observe::{Event, Observer};
use crate::source::HelperThread;

/// How many characters of a note are kept.
const LONGEST_NOTE: usize = 1000;
/// The pause between two saves. After a long save it is longer, so that they take a tenth of the time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// How much time the lists of what holds the loop may take in a burst, beyond their tenth.
const BURST: Duration = Duration::from_millis(5);

pub(super) struct Recorder {
    timeline: Arc<Mutex<Timeline>>,
    /// The thread saves once more and ends when the sender is dropped.
    saver: Cell<Option<(Sender<()>, JoinHandle<()>)>>,
    /// When what holds the loop was last listed, and when the lists so far will have been paid for.
    listed: Cell<Instant>,
    paid: Cell<Instant>,
}

fn lock(timeline: &Mutex<Timeline>) -> MutexGuard<'_, Timeline> {
    timeline.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recorder {
    pub fn start(keep: usize, export: Export, mut file: TraceFile) -> io::Result<Self> {
        let timeline = Timeline::new(keep);
        file.save(|out| export.write(out, &timeline))?;
        let (timeline, (sender, receiver)) = (Arc::new(Mutex::new(timeline)), channel());
        let shared = Arc::clone(&timeline);
        let thread = thread::Builder::new().name("nodeloop-trace".into());
        let thread = thread.spawn(move || keep_saving(&shared, &export, file, &receiver))?;
        let [listed, paid] = [Instant::now(); 2].map(Cell::new);
        Ok(Recorder { timeline, saver: Cell::new(Some((sender, thread))), listed, paid })
    }

    /// Notes what holds the loop, since a program that is killed cannot be asked. That takes longer
    /// the more tasks there are, so it is skipped if it would take over a tenth of the time.
    fn list_holders(&self, at: Duration) {
        let began = Instant::now();
        if self.paid.get() > began + BURST * 10 {
            return;
        }
        let mut counts = BTreeMap::new();
        for holder in active_resources().holding {
            *counts.entry(holder).or_default() += 1;
        }
        lock(&self.timeline).holders = Some(Holders { counts, at, is_current: true });
        self.listed.set(began);
        self.paid.set(self.paid.get().max(began) + began.elapsed() * 10);
    }
}

fn keep_saving(
    timeline: &Mutex<Timeline>,
    export: &Export,
    mut file: TraceFile,
    end: &Receiver<()>,
) {
    let _helper = HelperThread::enter();
    // The count of changes at the last save, and the callback that was running then.
    let (mut pause, mut saved, mut running) = (SHORTEST_PAUSE, 0, None);
    while end.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let began = Instant::now();
        // A copy, so that the loop does not wait for the disk.
        let is_stale = |it: &MutexGuard<'_, Timeline>| it.changes > saved || it.running().is_some();
        let copy = Some(lock(timeline)).filter(is_stale).map(|it| it.clone());
        let before = std::mem::replace(&mut running, copy.as_ref().and_then(Timeline::running));
        if let Some(mut copy) = copy {
            copy.catch_up();
            // If it fails, the last save says so.
            if file.save(|out| export.write(out, &copy)).is_ok() {
                saved = copy.changes;
            }
        }
        // A program that hangs in one callback is about to be killed, and has little speed to lose.
        let hangs = running.is_some() && running == before;
        pause = SHORTEST_PAUSE.max(began.elapsed() * if hangs { 1 } else { 10 });
    }
    // The program's own result matters more than its trace, so this is no panic.
    if let Err(error) = file.save(|out| export.write(out, &lock(timeline))) {
        eprintln!("{error}");
    }
}

impl Observer for Recorder {
    fn event(&self, now: Duration, event: Event<'_>) {
        // First, so that a save which has the event has its list too.
        match event {
            Event::Sleep => self.list_holders(now),
            // A loop that is always busy never sleeps.
            Event::Turn if self.listed.get().elapsed() > SHORTEST_PAUSE => self.list_holders(now),
            _ => {}
        }
        lock(&self.timeline).record(now, event);
        if let Event::Exit(_) = event {
            if let Some((sender, thread)) = self.saver.take() {
                drop(sender);
                // It has printed its own panic.
                let _ = thread.join();
            }
        }
    }
}

impl Listener for Recorder {
    fn hear(&self, fact: Fact, text: &dyn Display) {
        // Before the lock is taken, since `text` may itself make a note.
        let text = text.to_string();
        let mut timeline = lock(&self.timeline);
        let (site, callback) = match fact {
            Fact::Program => return timeline.program = Some(text),
            Fact::Token => return timeline.token = Some(text),
            Fact::Logged => (None, timeline.running()),
            Fact::Printed(site, moment) => (site, moment.callback()),
        };
        let mut letters = text.chars();
        let line = letters.by_ref().take(LONGEST_NOTE).collect();
        timeline.note(Note { line, cut: letters.count(), callback, site });
    }
}
