//! Whether the process has a thread that could wake a loop.
//!
//! The system counts all threads, and we count our own helpers. Any thread beyond those and the
//! caller's belongs to the program.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::base::platform::{can_have_threads, process_id};

/// A [`Helpers`], in one word. A lock would stay locked in the child of a `fork`.
static HELPERS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The process in which this thread became a helper.
    static HELPS_IN: Cell<Option<u32>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Helpers {
    /// The process that was counted. The child of a `fork` inherits the count, but not the threads.
    process: u32,
    /// Changes with `count`, so that one helper leaving and another coming does not go unseen.
    version: u16,
    count: u16,
}

impl Helpers {
    fn from_bits(bits: u64) -> Self {
        Helpers { process: (bits >> 32) as u32, version: (bits >> 16) as u16, count: bits as u16 }
    }

    fn bits(self) -> u64 {
        u64::from(self.process) << 32 | u64::from(self.version) << 16 | u64::from(self.count)
    }

    fn count_in(self, process: u32) -> u16 {
        if self.process == process { self.count } else { 0 }
    }
}

fn add_helpers(process: u32, by: i16) {
    let _ = HELPERS.fetch_update(SeqCst, SeqCst, |bits| {
        let old = Helpers::from_bits(bits);
        let count = old.count_in(process).saturating_add_signed(by);
        Some(Helpers { process, version: old.version.wrapping_add(1), count }.bits())
    });
}

/// Marks the calling thread as a helper: one that wakes a task only when a loop has asked it to.
///
/// A loop waits for the program's other threads, since they may yet send something. It does not wait
/// for helpers, so a library's idle worker does not keep a finished program.
///
/// ```
/// let worker = std::thread::spawn(|| {
///     let _helper = nodeloop::source::HelperThread::enter();
///     // Wait for jobs here, and answer each through a `source::completion`.
/// });
/// worker.join().unwrap();
/// ```
#[derive(Debug)]
#[must_use = "the thread is a helper only while the guard lives"]
pub struct HelperThread {
    /// False if the thread was a helper already.
    is_counted: bool,
    not_send: PhantomData<*const ()>,
}

impl HelperThread {
    /// Makes this thread a helper until the guard is dropped.
    pub fn enter() -> Self {
        let process = process_id();
        let is_counted = HELPS_IN.replace(Some(process)) != Some(process);
        add_helpers(process, is_counted.into());
        HelperThread { is_counted, not_send: PhantomData }
    }
}

impl Drop for HelperThread {
    fn drop(&mut self) {
        let process = process_id();
        if self.is_counted && HELPS_IN.take() == Some(process) {
            add_helpers(process, -1);
        }
    }
}

/// Whether there is a thread besides this one and the helpers. Where that cannot be known, there is.
pub(crate) fn has_other_threads() -> bool {
    let (process, before) = (process_id(), HELPERS.load(SeqCst));
    let helpers = usize::from(Helpers::from_bits(before).count_in(process));
    // A loop inside a pool job runs on a helper, which must not be counted twice.
    let ours = helpers + usize::from(HELPS_IN.get() != Some(process));
    let all = if can_have_threads() { count_threads() } else { Some(1) };
    all.is_none_or(|all| all > ours) || HELPERS.load(SeqCst) != before
}

/// The kernel gives this folder two links, and one more for each thread. Unlike reading
/// `/proc/self/stat`, asking needs no free descriptor and parses no program's name.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn count_threads() -> Option<usize> {
    use std::os::unix::fs::MetadataExt;

    let links = std::fs::metadata("/proc/self/task").ok()?.nlink() as usize;
    (links > 2).then(|| links - 2)
}

/// Windows starts threads of its own in a process, which end after half a minute of idleness. They are
/// counted too, and that errs on the safe side: the loop only waits for longer.
#[cfg(all(windows, feature = "system"))]
fn count_threads() -> Option<usize> {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

    use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
    use windows_sys::Win32::System::Diagnostics::ToolHelp::{
        CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW,
        TH32CS_SNAPPROCESS,
    };

    // SAFETY: the call takes no pointers, and a handle that it returns is ours to close.
    let snapshot = unsafe {
        let handle = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
        (handle != INVALID_HANDLE_VALUE).then(|| OwnedHandle::from_raw_handle(handle))?
    };
    let size = size_of::<PROCESSENTRY32W>() as u32;
    let mut entry = PROCESSENTRY32W { dwSize: size, ..Default::default() };
    // SAFETY: the snapshot is open, and the entry knows its own size.
    let mut is_filled = unsafe { Process32FirstW(snapshot.as_raw_handle(), &mut entry) } != 0;
    while is_filled && entry.th32ProcessID != process_id() {
        // SAFETY: as above.
        is_filled = unsafe { Process32NextW(snapshot.as_raw_handle(), &mut entry) } != 0;
    }
    is_filled.then_some(entry.cntThreads as usize)
}

#[cfg(not(any(target_os = "linux", target_os = "android", all(windows, feature = "system"))))]
fn count_threads() -> Option<usize> {
    num_threads::num_threads().map(usize::from)
}
