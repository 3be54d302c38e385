//! Traces as Ctrl-C would leave them: the file as it is while the loop still runs.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use nodeloop::trace::Trace;
use nodeloop::{Builder, immediate, set_interval};
use serde_json::Value;

use crate::{ms, names, parse};

#[derive(Clone)]
pub struct Watched {
    path: PathBuf,
    seen: Arc<OnceLock<String>>,
}

impl Watched {
    pub fn trace(&self) -> Trace {
        Trace::file(&self.path).unwrap()
    }

    /// Blocks until the file is as `is_ready` wants it, and keeps that version.
    pub fn wait_for(&self, is_ready: impl Fn(&Value) -> bool) {
        let versions = (0..1200).map(|_| {
            std::thread::sleep(ms(50));
            std::fs::read_to_string(&self.path).unwrap()
        });
        let ready = versions.into_iter().find(|text| is_ready(&parse(text)));
        self.seen.set(ready.expect("the file is brought up to date")).unwrap();
    }
}

/// Returns the version of the file that `run` has waited for.
pub fn interrupted(extension: &str, run: impl FnOnce(&Watched)) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file =
        Watched { path: folder.path().join("run").with_extension(extension), seen: Arc::default() };
    run(&file);
    file.seen.get().unwrap().clone()
}

pub fn interval_site() -> String {
    format!("{}:{INTERVAL_LINE}", file!())
}

const INTERVAL_LINE: u32 = line!() + 5;
/// The trace of a loop that is held by an interval which never fires.
pub fn held(extension: &str, is_busy: bool) -> String {
    interrupted(extension, |file| {
        Builder::new().trace(file.trace().keep(100)).block_on(async {
            let interval = set_interval(ms(3_600_000), || {});
            let file = file.clone();
            let watcher = nodeloop::spawn_blocking(move || {
                file.wait_for(|now| names(now, "holding").contains(&"set_interval"));
            });
            let watcher = nodeloop::spawn(watcher);
            while is_busy && !watcher.is_finished() {
                immediate().await;
            }
            watcher.await;
            interval.clear();
        });
    })
}
