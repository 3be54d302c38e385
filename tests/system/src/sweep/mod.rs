//! Fails every system call in turn, as SQLite tests its I/O errors.
//!
//! A first run of each program lists its calls. Then each of them fails once, and in another run from
//! then on. Every run has to end in time, either with the right output, or with a code other than 0
//! and the cause on stderr.
//!
//! strace counts for each thread, so "the third `statx`" is the third of every thread that gets so far.

mod faults;
pub mod programs;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, ExitStatus, Stdio};

use rustix::io::Errno;

use crate::support::{Verdict, judge_all, wait_for, wait_for_file};
use faults::Fault;
use programs::{FILES, INPUT, PROGRAMS, Program};

/// A call that a thread makes more often than this is in a loop, and its later rounds are alike.
const MOST_REPEATS: usize = 16;

#[derive(Clone, Copy)]
struct Subject {
    program: &'static Program,
    host: &'static str,
}

struct Trial {
    subject: Subject,
    fault: Fault,
    /// Which call of its kind fails, from 1.
    number: usize,
    /// The later ones fail too.
    lasts: bool,
}

struct Run {
    /// `None` if it had to be killed.
    status: Option<ExitStatus>,
    stdout: String,
    stderr: String,
    trace: String,
}

pub fn run(only: Option<&str>) -> Vec<Verdict> {
    let programs = PROGRAMS.iter().filter(|program| only.is_none_or(|name| name == program.name));
    let subjects =
        programs.flat_map(|program| ["alone", "tokio"].map(|host| Subject { program, host }));
    judge_all(&subjects.flat_map(trials_of).collect::<Vec<_>>(), judge)
}

fn trials_of(subject: Subject) -> Vec<Trial> {
    let name = subject.program.name;
    let [of_anything, of_files] = [false, true].map(|is_of_files| {
        let run = traced(subject, is_of_files, &[], |_| false);
        assert!(run.is_right(subject), "{name} fails with no fault: {}{}", run.stdout, run.stderr);
        count_calls(&run.trace)
    });
    let mut trials = Vec::new();
    for call in of_anything.keys() {
        let unknown = || panic!("{name} calls `{call}`: say in faults.rs how that can fail");
        for fault in faults::of(call).unwrap_or_else(unknown) {
            let count = if fault.is_of_files { &of_files } else { &of_anything }.get(call);
            for number in 1..=count.map_or(0, |count| MOST_REPEATS.min(*count)) {
                trials.push(Trial { subject, fault, number, lasts: false });
                // No program gets anywhere if it is always interrupted.
                if fault.error != Errno::INTR {
                    trials.push(Trial { subject, fault, number, lasts: true });
                }
            }
        }
    }
    trials
}

/// For each system call, the most times that one thread has made it.
fn count_calls(trace: &str) -> BTreeMap<String, usize> {
    let (mut by_thread, mut most) = (BTreeMap::new(), BTreeMap::new());
    // A call's line is `1234  name(arguments) = result`.
    for (thread, call) in trace.lines().filter_map(|line| line.split_once('(')?.0.split_once(' ')) {
        let call = call.trim();
        if call.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            let count = by_thread.entry((thread, call)).and_modify(|it| *it += 1).or_insert(1);
            let most = most.entry(call.to_owned()).or_insert(0);
            *most = (*count).max(*most);
        }
    }
    most
}

fn judge(&Trial { subject, fault, number, lasts }: &Trial) -> Verdict {
    let Fault { call, error, is_of_files } = fault;
    let code = error.raw_os_error();
    let injection =
        format!("inject={call}:error={code}:when={number}{}", if lasts { "+" } else { "" });
    let has_cause = |stderr: &str| {
        // With no memory, Rust aborts with a message of its own, and glibc refuses a thread with `EAGAIN`.
        let is_memory =
            ["memory allocation of", "(os error 11)"].iter().any(|it| stderr.contains(it));
        stderr.contains(&format!("(os error {code})")) || (call == "mmap" && is_memory)
    };
    // A server outlasts errors in accepting, as it should, and so its client waits for ever.
    let keeps_trying =
        |stderr: &str| lasts && stderr.contains("cannot accept") && has_cause(stderr);

    let options = ["-e", &format!("trace={call}"), "-e", &injection];
    let run = traced(subject, is_of_files, &options, keeps_trying);
    let has_failed = run.status.is_some_and(|status| !status.success()) && error != Errno::INTR;
    let first_fault = run.trace.lines().find(|line| line.ends_with("(INJECTED)"));
    match run.status {
        // strace picks calls by name. Of those of `epoll_ctl`, removing needs no memory.
        _ if first_fault.is_some_and(|line| line.contains("EPOLL_CTL_DEL")) => Ok("cannot happen"),
        _ if run.is_right(subject) && first_fault.is_none() => Ok("call not reached"),
        _ if run.is_right(subject) => Ok("right result"),
        _ if has_failed && has_cause(&run.stderr) => Ok("failed with the cause"),
        // As in Node, a server says nothing about an error on one connection.
        _ if has_failed && run.stderr.contains(programs::HUNG_UP) => Ok("dropped one client"),
        None if keeps_trying(&run.stderr) => Ok("said why, and kept trying"),
        status => Err(format!(
            "{} ({}), {injection}: {}\nstdout: {:?}\nstderr: {}",
            subject.program.name,
            subject.host,
            status.map_or("it hangs".to_owned(), |status| status.to_string()),
            run.stdout,
            run.stderr
        )),
    }
}

impl Run {
    fn is_right(&self, subject: Subject) -> bool {
        self.status.is_some_and(|status| status.success()) && self.stdout == subject.program.output
    }
}

/// Runs a program in a new folder, under strace with these options, until it ends or its stderr
/// `is_enough`.
fn traced(
    subject: Subject,
    is_of_files: bool,
    options: &[&str],
    is_enough: impl Fn(&str) -> bool,
) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let text_of =
        |name: &str| String::from_utf8_lossy(&fs::read(root.join(name)).unwrap()).into_owned();
    fs::write(root.join("stdin"), INPUT).unwrap();

    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["swept", subject.program.name, subject.host]).current_dir(&root);
    command.env("RUST_BACKTRACE", "0").stderr(File::create(root.join("stderr")).unwrap());
    if subject.program.has_pipes {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
    } else {
        command.stdin(File::open(root.join("stdin")).unwrap());
        command.stdout(File::create(root.join("stdout")).unwrap());
    }
    let mut child = command.spawn().unwrap();
    child.stdin.take().map(|mut pipe| pipe.write_all(INPUT.as_bytes())).transpose().unwrap();

    // strace is attached as `main` begins, so that the loader's calls are not counted.
    wait_for_file(&root.join("started"));
    let mut strace = Command::new("strace");
    strace.args(["--follow-forks", "--detach-on=execve", "--attach", &child.id().to_string()]);
    for name in FILES.iter().filter(|_| is_of_files) {
        strace.arg("--trace-path").arg(root.join(name));
    }
    strace.arg("--output").arg(root.join("trace")).args(options).stderr(Stdio::piped());
    let mut strace = strace.spawn().expect("the sweep needs strace");
    let mut notes = BufReader::new(strace.stderr.take().unwrap()).lines().map(Result::unwrap);
    let first_note = notes.next().unwrap_or_default();
    fs::write(root.join("traced"), "").unwrap();
    assert!(first_note.ends_with("attached"), "strace could not attach: {first_note}");

    let status = wait_for(&mut child, || is_enough(&text_of("stderr")));
    wait_for(&mut strace, || false);
    let stdout = child.stdout.take().map(|pipe| std::io::read_to_string(pipe).unwrap());
    let stdout = stdout.unwrap_or_else(|| text_of("stdout"));
    Run { status, stdout, stderr: text_of("stderr"), trace: text_of("trace") }
}
