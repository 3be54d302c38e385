//! Advisory locks on a whole file.
//!
//! The system's call that waits for a lock cannot be cancelled, and would take up a pool thread for as
//! long as another program likes. So the call that does not wait is repeated, with a pause between.

use std::io;
use std::time::Duration;

use futures::FutureExt;
use futures::future::FusedFuture;
use nodeloop_timers::sleep;

use super::file::File;
use super::operation::Operation;
use crate::op::pool_job;
use crate::sys::file::{self, Lock};

/// The pause doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

impl File {
    /// Takes the exclusive lock, and waits for as long as another open file has either lock: `flock`.
    ///
    /// The lock lasts until [`unlock`](File::unlock), or until this file and its clones are closed. It
    /// keeps out only those who lock too, except on Windows. The future holds the loop, and dropping it
    /// gives up. It looks again at least every 50 ms, so waiters are not served in order.
    ///
    /// ```
    /// # let path = std::env::temp_dir().join(format!("nodeloop-lock-{}", std::process::id()));
    /// use nodeloop::fs::File;
    ///
    /// nodeloop::block_on(async {
    ///     let (first, second) = (File::create(&path).await?, File::create(&path).await?);
    ///     first.lock().await?;
    ///     assert!(!second.try_lock().await?);
    ///     first.unlock().await?;
    ///     second.lock().await
    /// })?;
    /// # std::fs::remove_file(path)?;
    /// # std::io::Result::Ok(())
    /// ```
    #[doc(alias = "flock")]
    #[track_caller]
    pub fn lock(&self) -> impl FusedFuture<Output = io::Result<()>> {
        self.wait_for(Lock::Exclusive)
    }

    /// As [`lock`](File::lock), but any number of files can have this lock together.
    #[track_caller]
    pub fn lock_shared(&self) -> impl FusedFuture<Output = io::Result<()>> {
        self.wait_for(Lock::Shared)
    }

    /// Takes the exclusive lock if it is free, and says whether it was.
    #[track_caller]
    pub fn try_lock(&self) -> impl FusedFuture<Output = io::Result<bool>> {
        self.attempt(Lock::Exclusive)
    }

    /// Takes the shared lock unless another file has the exclusive one, and says whether it did.
    #[track_caller]
    pub fn try_lock_shared(&self) -> impl FusedFuture<Output = io::Result<bool>> {
        self.attempt(Lock::Shared)
    }

    /// Gives the lock up, once the writes that were begun are in the file.
    #[track_caller]
    pub fn unlock(&self) -> Operation<()> {
        self.open_file().finally(pool_job!("File::unlock"), file::unlock)
    }

    /// The call is made in the poll that gives its result, so a future that is dropped has taken no lock.
    /// An empty job comes first, so that the call follows the file's earlier ones, such as an `unlock`.
    #[track_caller]
    fn attempt(&self, lock: Lock) -> impl FusedFuture<Output = io::Result<bool>> {
        let earlier = self.open_file().query(pool_job!("File::lock"), |_| Ok(()));
        earlier.map(move |result| result.and_then(|()| file::try_lock(&self.open_file().std, lock)))
    }

    #[track_caller]
    fn wait_for(&self, lock: Lock) -> impl FusedFuture<Output = io::Result<()>> {
        let first = self.attempt(lock);
        let wait = async move {
            let (mut is_locked, mut pause) = (first.await?, Duration::from_millis(1));
            while !is_locked {
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
                is_locked = self.attempt(lock).await?;
            }
            Ok(())
        };
        wait.fuse()
    }
}
