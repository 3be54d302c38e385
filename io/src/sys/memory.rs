//! Asking for memory before a long read fills it.
//!
//! Otherwise the kernel takes a page fault for each 4 KiB in the middle of its copy, and for a pipe
//! it holds the writer up meanwhile.

#[cfg(target_os = "linux")]
pub use linux::{prefault, prefault_all};

#[cfg(not(target_os = "linux"))]
pub fn prefault(_: &mut Vec<u8>, _: usize) {}

#[cfg(target_os = "linux")]
mod linux {
    use std::mem::MaybeUninit;
    use std::time::Duration;

    use rustix::mm::{Advice, madvise};
    use rustix::time::{ClockId, clock_gettime};

    const PAGE: usize = 4096;
    const HUGE_PAGE: usize = 2 << 20;
    /// From this length on, glibc gives a vector a mapping of its own, so our advice ends with the vector.
    const LEAST_FOR_HUGE_PAGES: usize = 32 << 20;
    /// About what it costs to map as much as a huge page in small ones.
    const COST_IN_SMALL_PAGES: Duration = Duration::from_micros(500);

    /// Has the system map up to `most` bytes of the spare capacity.
    pub fn prefault(bytes: &mut Vec<u8>, most: usize) {
        let spare = bytes.spare_capacity_mut();
        let length = spare.len().min(most);
        advise(&mut spare[..length], Advice::LinuxPopulateWrite);
    }

    /// Has the system map all the spare capacity, in huge pages for as long as those are cheaper.
    ///
    /// A huge page usually costs a tenth of its small ones. But it costs several times more if the kernel
    /// has to compact memory for it, or a virtual machine has to get it back from its host. Only trying
    /// can tell, and this loses the time of one such page at most.
    pub fn prefault_all(bytes: &mut Vec<u8>) {
        let spare = bytes.spare_capacity_mut();
        if spare.len() >= LEAST_FOR_HUGE_PAGES {
            advise(spare, Advice::LinuxHugepage);
            // What lies outside whole huge pages gets small ones in any case, and so must not be timed.
            let first = spare.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
            let mut allowed = cpu_time();
            let has_paid = spare[first..].chunks_exact_mut(HUGE_PAGE).all(|piece| {
                advise(piece, Advice::LinuxPopulateWrite);
                allowed += COST_IN_SMALL_PAGES;
                cpu_time() <= allowed
            });
            if !has_paid {
                advise(spare, Advice::LinuxNoHugepage);
            }
        }
        advise(spare, Advice::LinuxPopulateWrite);
    }

    fn cpu_time() -> Duration {
        clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
    }

    /// Gives `advice`, which must be one that changes no byte, for each page that `memory` touches. To
    /// leave out those at the ends would split the allocator's mapping, which `realloc` moves in one piece.
    fn advise(memory: &mut [MaybeUninit<u8>], advice: Advice) {
        let into_page = memory.as_ptr().addr() % PAGE;
        let first_page = memory.as_mut_ptr().wrapping_sub(into_page);
        // SAFETY: the pages are mapped, and no byte of them changes. It can fail, on an older Linux or with
        // larger pages, and then the read maps them as usual.
        let _ = unsafe { madvise(first_page.cast(), into_page + memory.len(), advice) };
    }
}
