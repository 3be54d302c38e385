//! The process: its arguments, its output, its clock and its end.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use nodeloop::trace;
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result};

use super::Link;

pub fn millis_since_1970(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).map_or(0.0, |since| since.as_secs_f64() * 1000.0)
}

pub fn bind<'js>(host: &Object<'js>, link: &Link) -> Result<()> {
    let script = link.engine().script.clone();
    let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
    let env: HashMap<_, _> =
        std::env::vars_os().map(|(name, it)| (text(&name), text(&it))).collect();
    host.set("argv", script.argv)?;
    host.set("source", script.source)?;
    host.set("arch", std::env::consts::ARCH)?;
    host.set("env", env)?;
    host.set("pid", std::process::id())?;
    host.set("platform", std::env::consts::OS)?;
    host.set("cores", std::thread::available_parallelism().map_or(1, usize::from))?;
    host.set("cwd", text(std::env::current_dir().unwrap_or_default().as_os_str()))?;
    host.set("tmpdir", text(std::env::temp_dir().as_os_str()))?;
    host.set("virtualEpoch", script.virtual_epoch.map(millis_since_1970))?;

    let l = link.clone();
    host.set("exit", Func::from(move |code| l.engine().exit(code)))?;
    let l = link.clone();
    let throw =
        move |ctx: Ctx<'js>, reason, is_rejection| l.engine().throw(&ctx, reason, is_rejection);
    host.set("throw", Func::from(throw))?;
    let l = link.clone();
    let print = move |ctx: Ctx<'js>, text: String, is_error| {
        let engine = l.engine();
        if let Some(speaker) = engine.speaker().filter(|_| !engine.has_exited()) {
            trace::note_from(text.trim_end_matches('\n'), engine.site(&ctx), speaker);
        }
        if !engine.has_exited() && engine.output.print(&text, is_error, &engine.pace).is_err() {
            engine.exit(1);
        }
    };
    host.set("print", Func::from(print))?;
    let l = link.clone();
    host.set("countTo", Func::from(move |limit| l.engine().pace.count_to(limit)))?;
    let l = link.clone();
    host.set("now", Func::from(move || l.engine().pace.read_clock()))
}
