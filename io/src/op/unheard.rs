//! The process's list of failures that nobody has heard of yet. It has two readers: the exit, which
//! reports them, and a [`Watch`], which keeps an incomplete file from replacing a good one.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use nodeloop_executor::source::SerialMap;

use crate::sys::exit::{self, Duty};
use crate::sys::file::FileId;
use crate::sys::lock;

/// What the list knows of one failure.
#[derive(Clone)]
pub struct Record {
    pub message: String,
    pub kind: io::ErrorKind,
    /// The file that lacks some of its bytes.
    pub damaged: Option<FileId>,
    /// Once this is set, the failure need not be reported.
    pub waived: Option<Arc<AtomicBool>>,
}

struct List {
    /// Rises at each event, so that its values are both keys and times.
    clock: u64,
    /// Each with the process that it happened in, which differs from ours after `fork`.
    unheard: SerialMap<(Record, u32)>,
    /// Damage that has been heard of, by when. It stays for the watches that began before that.
    heard: SerialMap<Record>,
    /// When each live watch began.
    watches: SerialMap<()>,
}

static LIST: Mutex<List> = Mutex::new(List {
    clock: 0,
    unheard: SerialMap::new(),
    heard: SerialMap::new(),
    watches: SerialMap::new(),
});

impl List {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }
}

/// Keeps a failure in the list, until it is dropped by whoever has heard of it.
pub struct Unheard(u64);

impl Unheard {
    pub fn add(record: Record) -> Self {
        exit::at_exit(Duty::ReportFailures, report);
        let mut list = lock(&LIST);
        let key = list.tick();
        list.unheard.insert(key, (record, std::process::id()));
        Unheard(key)
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        let mut list = lock(&LIST);
        let Some((record, _)) = list.unheard.remove(self.0) else { return };
        if record.damaged.is_some() && !list.watches.is_empty() {
            let now = list.tick();
            list.heard.insert(now, record);
        }
    }
}

/// At exit: if a failure is still unheard, prints it and ends the process with code 101.
fn report() {
    let is_owed = |(record, process): &&(Record, u32)| {
        let is_waived = record.waived.as_ref().is_some_and(|flag| flag.load(Ordering::Acquire));
        *process == std::process::id() && !is_waived
    };
    let line = |(record, _): &(Record, u32)| format!("error: {}\n", record.message);
    let mut lines: Vec<String> = lock(&LIST).unheard.values().filter(is_owed).map(line).collect();
    lines.dedup();
    if !lines.is_empty() {
        exit::fail_with(&lines.concat());
    }
}

/// Sees each failed write that is unheard at some time in its life.
///
/// A `rename` makes one when it is called. By the time that it runs on the pool, the failure of an
/// earlier write may have been reported, though too late for the caller to hold the `rename` back.
pub struct Watch(u64);

impl Watch {
    pub fn new() -> Self {
        let mut list = lock(&LIST);
        let now = list.tick();
        list.watches.insert(now, ());
        Watch(now)
    }

    /// Fails if `source` lacks bytes, or is a directory, which may hold a file that does.
    pub fn check(self, source: &Path) -> io::Result<()> {
        if self.find(|_| true).is_none() {
            return Ok(());
        }
        let found = match source.metadata() {
            // It may be a link to nothing, which can still be renamed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            found => found?,
        };
        let Some(record) = self.find(|file| found.is_dir() || file.may_be(FileId::of(&found)))
        else {
            return Ok(());
        };
        let message = format!("{source:?} may be incomplete, since {}", record.message);
        Err(io::Error::new(record.kind, message))
    }

    fn find(&self, is_wanted: impl Fn(FileId) -> bool) -> Option<Record> {
        let list = lock(&LIST);
        let unheard = list.unheard.values().map(|(record, _)| record);
        let mut seen = unheard.chain(list.heard.iter_from(self.0).map(|(_, record)| record));
        seen.find(|record| record.damaged.is_some_and(&is_wanted)).cloned()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut list = lock(&LIST);
        list.watches.remove(self.0);
        let oldest = list.watches.first_key().unwrap_or(u64::MAX);
        while list.heard.first_key().is_some_and(|when| when < oldest) {
            list.heard.pop_first();
        }
    }
}
