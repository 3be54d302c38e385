//! How late the loop comes round.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::source::SerialMap;
use crate::{TimerHandle, now, set_interval};

/// A bucket keeps this many leading bits, for three significant digits as in Node.
const BITS: u32 = 11;

/// Samples the time between the runs of a timer: `perf_hooks.monitorEventLoopDelay`, enabled.
///
/// As in Node, a sample includes `resolution` (there, 10 ms by default), so an idle loop reports a
/// little more than that; and the first is taken at the timer's second run. The timer does not hold
/// the loop, and dropping the monitor stops it.
///
/// ```
/// use nodeloop::{diagnostics::monitor_event_loop_delay, sleep, testing::Log};
/// use std::time::Duration;
///
/// Log::record(async |_| {
///     let monitor = monitor_event_loop_delay(Duration::from_millis(10));
///     sleep(Duration::from_millis(100)).await;
///     assert_eq!(monitor.histogram().max().as_millis(), 10);
/// });
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "monitorEventLoopDelay")]
#[track_caller]
pub fn monitor_event_loop_delay(resolution: Duration) -> DelayMonitor {
    let histogram = Arc::<Mutex<Histogram>>::default();
    let (samples, mut previous) = (Arc::clone(&histogram), None);
    let timer = set_interval(resolution, move || {
        let now = now();
        if let Some(previous) = previous.replace(now) {
            lock(&samples).record(now - previous);
        }
    });
    timer.set_ref(false);
    DelayMonitor { histogram, timer }
}

fn lock(histogram: &Mutex<Histogram>) -> MutexGuard<'_, Histogram> {
    histogram.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The result of [`monitor_event_loop_delay`]. Any thread may read it.
#[derive(Debug)]
#[must_use = "dropping it stops the sampling"]
pub struct DelayMonitor {
    histogram: Arc<Mutex<Histogram>>,
    timer: TimerHandle,
}

impl DelayMonitor {
    /// The samples so far.
    pub fn histogram(&self) -> Histogram {
        lock(&self.histogram).clone()
    }

    /// Starts afresh, and returns the samples so far.
    pub fn reset(&self) -> Histogram {
        std::mem::take(&mut lock(&self.histogram))
    }
}

impl Drop for DelayMonitor {
    fn drop(&mut self) {
        self.timer.clear();
    }
}

/// Samples of the loop's delay: Node's `IntervalHistogram`. With none, every figure is zero.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// How many samples each bucket has, by the most nanoseconds that it takes.
    buckets: SerialMap<u64>,
    count: u64,
    min: Duration,
    max: Duration,
    /// The mean in seconds, and the sum of squared distances from it, by Welford's method.
    mean: f64,
    squares: f64,
}

impl Histogram {
    fn record(&mut self, sample: Duration) {
        let nanos = u64::try_from(sample.as_nanos()).unwrap_or(u64::MAX);
        let low_bits = (u64::MAX >> BITS).checked_shr(nanos.leading_zeros()).unwrap_or(0);
        *self.buckets.get_or_insert_with(nanos | low_bits, || 0) += 1;
        self.min = if self.count == 0 { sample } else { self.min.min(sample) };
        self.max = self.max.max(sample);
        self.count += 1;
        let distance = sample.as_secs_f64() - self.mean;
        self.mean += distance / self.count as f64;
        self.squares += distance * (sample.as_secs_f64() - self.mean);
    }

    /// How many samples there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The shortest sample.
    pub fn min(&self) -> Duration {
        self.min
    }

    /// The longest sample.
    pub fn max(&self) -> Duration {
        self.max
    }

    /// Their mean.
    pub fn mean(&self) -> Duration {
        Duration::from_secs_f64(self.mean)
    }

    /// Their standard deviation.
    pub fn stddev(&self) -> Duration {
        Duration::from_secs_f64((self.squares / self.count.max(1) as f64).sqrt())
    }

    /// The delay that `percent` of the samples do not exceed, to within 0.1%.
    ///
    /// # Panics
    /// Unless `percent` is above 0 and at most 100.
    #[track_caller]
    pub fn percentile(&self, percent: f64) -> Duration {
        assert!(
            percent > 0.0 && percent <= 100.0,
            "there is no percentile {percent}: give a number above 0 and at most 100"
        );
        // HdrHistogram, which Node uses, rounds the rank to the nearest.
        let rank = (percent / 100.0 * self.count as f64).round() as u64;
        let mut seen = 0;
        let bucket = self.buckets.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        });
        bucket.map_or(self.max, |(nanos, _)| Duration::from_nanos(nanos).min(self.max))
    }
}
