//! The real time since the loop was made.

#[cfg(target_os = "linux")]
pub(crate) use linux::Stopwatch;
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::Stopwatch;

#[cfg(target_os = "linux")]
mod linux {
    use std::time::Duration;

    use rustix::time::{ClockId, clock_gettime};

    /// The coarse clock lags by one scheduler tick, 10 ms at most. This allows for a hundred.
    const COARSE_LAG_SECS: u64 = 1;

    /// Reads the clock behind `Instant` directly, which saves 5 ns of checked arithmetic.
    #[derive(Clone, Copy)]
    pub(crate) struct Stopwatch(u64);

    #[inline(always)]
    fn nanos(clock: ClockId) -> u64 {
        let time = clock_gettime(clock);
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }

    impl Stopwatch {
        pub fn start() -> Self {
            Stopwatch(nanos(ClockId::Monotonic))
        }

        #[inline(always)]
        pub fn elapsed(self) -> Duration {
            Duration::from_nanos(nanos(ClockId::Monotonic) - self.0)
        }

        /// True only if `time` is still well ahead. It takes a fifth as long as `elapsed`.
        #[inline(always)]
        pub fn is_far_from(self, time: Duration) -> bool {
            let secs = nanos(ClockId::MonotonicCoarse).saturating_sub(self.0) / 1_000_000_000;
            secs + COARSE_LAG_SECS < time.as_secs()
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::time::{Duration, Instant};

    #[derive(Clone, Copy)]
    pub(crate) struct Stopwatch(Instant);

    impl Stopwatch {
        pub fn start() -> Self {
            Stopwatch(Instant::now())
        }

        #[inline]
        pub fn elapsed(self) -> Duration {
            self.0.elapsed()
        }

        #[inline]
        pub fn is_far_from(self, _: Duration) -> bool {
            false
        }
    }
}
