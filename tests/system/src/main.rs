//! Two judges of how nodeloop shares a process, for Linux. `.ci/steps/system.sh` runs both.
//!
//! - `sweep [PROGRAM]` fails each system call of some small programs in turn. It needs strace.
//! - `twins NODE` runs programs beside their twins on Node, under each kind of launcher.
//!
//! Both start this executable again for each program.

mod support;
mod sweep;
mod twins;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sweep"] => support::report(sweep::run(None)),
        ["sweep", program] => support::report(sweep::run(Some(program))),
        ["twins", node] => support::report(twins::run(node)),
        ["swept", program, host] => sweep::programs::run(program, host == "tokio"),
        ["twin", program] => twins::programs::run(program),
        _ => panic!("usage: sweep [PROGRAM] | twins NODE"),
    }
}
