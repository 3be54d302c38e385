//! A loop's unfinished changes to files. It keeps two promises:
//!
//! - A change is finished before the loop ends, however it ends, and before the process exits.
//! - Bytes that a `File` has *accepted*, which the program takes for written, are in the file before
//!   any later job looks.
//!
//! Each change is in a [`Lane`], so whoever needs it done can run it. A job needs only earlier jobs,
//! so no two wait for each other.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, Weak};

use nodeloop_executor::source::{self, SerialMap};

use super::access::{Access, Effect};
use super::lane::Lane;
use crate::pool::{Job, Pool, Share};
use crate::sys::exit::{self, Duty};
use crate::sys::file::FileId;
use crate::sys::lock;

/// The journals of all loops, for an exit on any thread.
static JOURNALS: Mutex<Vec<Weak<Journal>>> = Mutex::new(Vec::new());

struct Journal {
    entries: Mutex<Entries>,
    /// The process that made it. A forked child has a copy, and must not repeat its writes.
    process: u32,
}

/// Each job that enters gets a number, in call order.
#[derive(Default)]
struct Entries {
    next_number: u64,
    changes: SerialMap<Change>,
    /// Those of the changes that are accepted writes.
    accepted: SerialMap<()>,
    /// The same again, by file.
    accepted_by_file: HashMap<FileId, SerialMap<()>>,
}

#[derive(Clone)]
struct Change {
    lane: Lane,
    /// Its position in that lane.
    position: u64,
    opens: Vec<PathBuf>,
}

/// A loop's journal, and the pool that its jobs go to.
struct Keeper {
    journal: Arc<Journal>,
    pool: Rc<Pool>,
}

thread_local!(static CHANGES_BEGUN: Cell<u64> = const { Cell::new(0) });

/// Enters a job in the journal of this thread's loop, and has the pool run it.
pub fn submit(access: Access, job: Job) {
    let keeper = Keeper::current();
    if !matches!(access.effect, Effect::None) {
        CHANGES_BEGUN.set(changes_begun() + 1);
    }
    let for_the_pool = keeper.journal.admit(access, job);
    if source::is_ending() {
        // The pool takes no more jobs, but a destructor's change to a file is still made.
        keeper.journal.finish_changes();
    }
    if let Some(job) = for_the_pool {
        keeper.pool.submit(job, Share::All);
    }
}

/// How many changes this thread has begun, to any file.
#[inline]
pub fn changes_begun() -> u64 {
    CHANGES_BEGUN.get()
}

/// Finishes the changes of this thread's loop.
pub fn finish_changes() {
    Keeper::current().journal.finish_changes();
}

fn finish_all_changes() {
    let journals = lock(&JOURNALS).clone();
    journals.iter().filter_map(Weak::upgrade).for_each(|journal| journal.finish_changes());
}

impl Keeper {
    #[inline]
    fn current() -> Rc<Keeper> {
        source::local(|| {
            let journal =
                Arc::new(Journal { entries: Mutex::default(), process: std::process::id() });
            exit::at_exit(Duty::FinishChanges, finish_all_changes);
            let mut journals = lock(&JOURNALS);
            journals.retain(|other| other.strong_count() > 0);
            journals.push(Arc::downgrade(&journal));
            let (pool, unfinished) = (Pool::current(), Arc::clone(&journal));
            pool.on_flush(move || unfinished.finish_changes());
            Rc::new(Keeper { journal, pool })
        })
    }
}

impl Journal {
    /// Takes in a job, and returns what has to be queued on the pool for it, if anything.
    fn admit(self: &Arc<Self>, access: Access, job: Job) -> Option<Job> {
        let Access { lane, file, effect, .. } = access;
        let mut entries = lock(&self.entries);
        // Asked under the lock, so that the exit either sees this job or keeps it from beginning.
        if exit::is_exiting_elsewhere() {
            // Dropping it would make its waiter panic.
            std::mem::forget(job);
            return None;
        }
        // It changes nothing, and there is nothing that it has to see.
        if matches!(effect, Effect::None) && entries.accepted.is_empty() {
            let Some(lane) = lane else { return Some(job) };
            return lane.push(job).1;
        }

        let (journal, number) = (Arc::clone(self), entries.next_number);
        entries.next_number += 1;
        let lane = lane.unwrap_or_default();
        let (position, runner) = lane.push(Box::new(move |worked| {
            journal.finish_accepted(file, number);
            job(&mut || {
                journal.remove(file, number);
                worked();
            });
        }));
        let opens = match effect {
            Effect::None => return runner,
            Effect::Change(paths) => paths,
            Effect::Accepted => {
                entries.accepted.insert(number, ());
                if let Some(file) = file {
                    entries.accepted_by_file.entry(file).or_default().insert(number, ());
                }
                Vec::new()
            }
        };
        entries.changes.insert(number, Change { lane, position, opens });
        runner
    }

    fn remove(&self, file: Option<FileId>, number: u64) {
        let mut entries = lock(&self.entries);
        entries.changes.remove(number);
        if let Some(file) = file.filter(|_| entries.accepted.remove(number).is_some()) {
            let its_writes = entries.accepted_by_file.entry(file).or_default();
            its_writes.remove(number);
            if its_writes.is_empty() {
                entries.accepted_by_file.remove(&file);
            }
        }
    }

    /// Finishes the accepted writes that came before job `end`: those to `file`, or else all.
    ///
    /// It looks for one at a time, since other threads finish them too. So it never walks past a write
    /// that is done or that came later, and its cost does not grow with their number.
    fn finish_accepted(&self, file: Option<FileId>, end: u64) {
        let mut start = 0;
        loop {
            let entries = lock(&self.entries);
            let writes =
                file.map_or(Some(&entries.accepted), |file| entries.accepted_by_file.get(&file));
            let next = writes.and_then(|writes| writes.iter_from(start).next());
            let Some((number, ())) = next.filter(|(number, ())| *number < end) else { return };
            let Change { lane, position, .. } = entries.changes[number].clone();
            drop(entries);
            lane.run_through(position);
            start = number + 1;
        }
    }

    /// Finishes every change, in call order.
    fn finish_changes(&self) {
        if self.process != std::process::id() {
            return;
        }
        let changes = lock(&self.entries).changes.clone();
        // Opening or writing a pipe or a device may never end.
        let is_special =
            |path: &PathBuf| path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        for change in changes.values().filter(|change| !change.opens.iter().any(is_special)) {
            change.lane.run_through(change.position);
        }
    }
}
