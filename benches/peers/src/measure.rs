//! Clocks and counters.

use std::time::Instant;

use rustix::mm::{Advice, madvise};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

/// Counts wall time, and the CPU time of all threads, in nanoseconds.
pub struct Stopwatch {
    wall: Instant,
    cpu: f64,
}

fn cpu_time() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

impl Stopwatch {
    pub fn start() -> Self {
        Stopwatch { wall: Instant::now(), cpu: cpu_time() }
    }

    pub fn cpu_per(&self, operations: usize) -> f64 {
        (cpu_time() - self.cpu) / operations as f64
    }

    /// Wall time and CPU time for each operation, in microseconds.
    pub fn both_per(&self, operations: usize) -> Vec<f64> {
        let wall = self.wall.elapsed().as_nanos() as f64 / operations as f64;
        vec![wall / 1e3, self.cpu_per(operations) / 1e3]
    }
}

/// Another process's CPU time, in nanoseconds.
pub fn cpu_time_of(process: u32) -> crate::Result<f64> {
    let mut sum = 0.0;
    for thread in std::fs::read_dir(format!("/proc/{process}/task"))? {
        let line = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        sum += line.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(sum)
}

/// The CPU time of the children that have been waited for, and of theirs, in seconds.
pub fn cpu_time_of_children() -> crate::Result<f64> {
    // `cutime` and `cstime` are fields 16 and 17. The second is the program's name, which may have spaces.
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let (_, from_third) = stat.rsplit_once(") ").ok_or("/proc/self/stat has no name")?;
    let mut ticks = 0.0;
    for field in from_third.split(' ').skip(13).take(2) {
        ticks += field.parse::<f64>()?;
    }
    Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
}

pub fn resident_bytes() -> f64 {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    pages.split(' ').nth(1).unwrap().parse::<f64>().unwrap() * rustix::param::page_size() as f64
}

/// Uses that many bytes of free huge pages, and frees them again. A virtual machine may have given its
/// free memory back to its host, and then the first use of any costs several times more.
pub fn warm_memory(length: usize) {
    let mut memory = Vec::<u8>::with_capacity(length + 4096);
    let first_page = memory.as_mut_ptr().wrapping_add(memory.as_ptr().align_offset(4096));
    for advice in [Advice::LinuxHugepage, Advice::LinuxPopulateWrite] {
        // SAFETY: the pages are the vector's. If this fails, they stay as they were.
        let _ = unsafe { madvise(first_page.cast(), length, advice) };
    }
}

/// Keeps this thread, and the threads and processes that it starts, on one core.
pub fn stay_on_one_core() {
    let allowed = sched_getaffinity(None).unwrap();
    let mut one = CpuSet::new();
    one.set((0..CpuSet::MAX_CPU).rfind(|core| allowed.is_set(*core)).unwrap());
    sched_setaffinity(None, &one).unwrap();
}

pub fn percentile(values: &[f64], percent: usize) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() * percent / 100]
}
