//! The real time since the loop was made.

#[cfg(all(target_os = "linux", feature = "system"))]
pub(crate) use linux::Stopwatch;
#[cfg(not(all(target_os = "linux", feature = "system")))]
pub(crate) use portable::Stopwatch;

#[cfg(all(target_os = "linux", feature = "system"))]
mod linux {
    use std::time::Duration;

    use rustix::time::{ClockId, Timespec, clock_gettime};

    /// The coarse clock lags by one scheduler tick, 10 ms at most. This allows for a hundred, and
    /// for the nanoseconds that are left out.
    const MARGIN_SECS: i64 = 1;

    /// Reads the clock behind `Instant` directly, which saves 5 ns of checked arithmetic.
    #[derive(Clone, Copy)]
    pub(crate) struct Stopwatch(Timespec);

    impl Stopwatch {
        pub fn start() -> Self {
            Stopwatch(clock_gettime(ClockId::Monotonic))
        }

        #[inline(always)]
        pub fn elapsed(self) -> Duration {
            let now = clock_gettime(ClockId::Monotonic);
            let (secs, nanos) = (now.tv_sec - self.0.tv_sec, now.tv_nsec - self.0.tv_nsec);
            let (secs, nanos) =
                if nanos < 0 { (secs - 1, nanos + 1_000_000_000) } else { (secs, nanos) };
            Duration::new(secs as u64, nanos as u32)
        }

        /// True only if `time` is still well ahead. It takes a fifth as long as `elapsed`.
        #[inline(always)]
        pub fn is_far_from(self, time: Duration) -> bool {
            let secs = clock_gettime(ClockId::MonotonicCoarse).tv_sec - self.0.tv_sec;
            secs + MARGIN_SECS < time.as_secs() as i64
        }
    }
}

#[cfg(not(all(target_os = "linux", feature = "system")))]
mod portable {
    use std::time::Duration;

    use crate::base::platform::Instant;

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
