//! Runs each program and its twin on Node under each launcher, and compares what a user would see:
//! the output, the exit code, and the state in which the terminal is left.

mod launchers;
pub mod programs;

use std::path::Path;

use crate::support::{Verdict, judge_all};
use launchers::{LAUNCHERS, Launcher};
use programs::{PROGRAMS, Program};

/// Node resets every signal's mask and action as it starts, so that `nohup` does not protect it. We
/// leave alone those that nobody listens for, as std does. `docs/order.md` lists this difference.
const SURVIVES_ONLY_HERE: (&str, [&str; 3]) =
    ("hung_up", ["nohup", "blocked signals", "ignored signals"]);

pub fn run(node: &str) -> Vec<Verdict> {
    let pairs = PROGRAMS.iter().flat_map(|program| LAUNCHERS.iter().map(move |it| (program, it)));
    judge_all(&pairs.collect::<Vec<_>>(), |(program, launcher)| judge(node, program, launcher))
}

fn judge(node: &str, program: &Program, launcher: &Launcher) -> Verdict {
    let this = std::env::current_exe().unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("twins.js");
    let ours = launcher.launch([&this, Path::new("twin")], program);
    let nodes = launcher.launch([Path::new(node), &script], program);
    let (differing_program, differing_launchers) = SURVIVES_ONLY_HERE;
    if program.name == differing_program && differing_launchers.contains(&launcher.name) {
        if (ours.code, &*ours.output, nodes.code) == (Some(0), "survived\n", Some(129)) {
            return Ok("a listed difference");
        }
    } else if ours == nodes && ours.code.is_some() {
        return Ok("the same as Node");
    }
    Err(format!("{} under {}:\nours:   {ours}\nNode's: {nodes}", program.name, launcher.name))
}
