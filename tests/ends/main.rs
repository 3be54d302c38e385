//! What holds the loop: programs whose work must finish, and programs that must end.
//!
//! Whether a kept waker holds depends on the threads of the process, so each program gets a process
//! with only those that it starts.

mod finishes;
#[cfg(unix)]
mod random;
mod stops;
mod tests;
#[cfg(unix)]
mod threads;

#[path = "../support/mod.rs"]
mod common;

use std::process::{Command, Stdio};
use std::time::Instant;

use libtest_mimic::{Arguments, Trial};

struct Program {
    name: &'static str,
    main: fn(),
    code: i32,
    stdout: &'static str,
    /// Each is somewhere in its stderr, once. With none, that is empty.
    stderr: &'static [&'static str],
}

/// Makes the table from `name => code, "stdout", ["words", "on stderr"];`.
macro_rules! programs {
    ($($name:ident => $code:literal, $stdout:literal $(, $stderr:expr)?;)*) => {
        pub(crate) const PROGRAMS: &[crate::Program] = &[$(crate::Program {
            name: stringify!($name),
            main: $name,
            code: $code,
            stdout: $stdout,
            stderr: [$(&$stderr as &[&str],)? &[]][0],
        }),*];
    };
}
pub(crate) use programs;

fn check(program: &Program) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env("PROGRAM", program.name).env("RUST_BACKTRACE", "0");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let began = Instant::now();
    while child.try_wait().unwrap().is_none() && began.elapsed().as_secs() < 25 {
        std::thread::sleep(common::ms(5));
    }
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(
        (output.status.code(), stdout.trim()),
        (Some(program.code), program.stdout),
        "{stderr}"
    );
    assert_eq!(stderr.is_empty(), program.stderr.is_empty(), "{stderr}");
    assert!(program.stderr.iter().all(|words| stderr.matches(words).count() == 1), "{stderr}");
}

fn main() {
    let tables = [
        finishes::PROGRAMS,
        stops::PROGRAMS,
        tests::PROGRAMS,
        #[cfg(unix)]
        threads::PROGRAMS,
    ];
    let mut all = tables.into_iter().flatten();
    if let Ok(name) = std::env::var("PROGRAM") {
        #[cfg(unix)]
        if random::run_if_named(&name) {
            return;
        }
        return (all.find(|program| program.name == name).unwrap().main)();
    }
    let checks = all.map(|program| trial(program.name, || check(program)));
    #[cfg(unix)]
    let checks = checks.chain([trial("random_programs_end_as_they_must", random::check)]);
    libtest_mimic::run(&Arguments::from_args(), checks.collect()).exit();
}

fn trial(name: &str, check: impl FnOnce() + Send + 'static) -> Trial {
    let run = || {
        check();
        Ok(())
    };
    Trial::test(name, run)
}
