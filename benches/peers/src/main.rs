//! Runs each workload on each runtime, one process a sample, and prints one table. Linux only.

mod app;
mod callbacks;
mod catalog;
mod chart;
mod clients;
mod hello;
mod measure;
mod mirrored;
mod programs;
mod runtimes;
mod sample;
mod table;
mod workloads;

use std::error::Error;
use std::process::ExitCode;

use catalog::{PEERS, WORKLOADS};
use table::Results;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: cargo bench -- [--samples N] [--write] [WORKLOAD...]
  --samples N  how many times to run each workload on each runtime (7)
  --write      put the table and the chart into docs/
Set NODE and BUN to those programs' paths if they are not on PATH.";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let result = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--child", runtime, workload] => runtimes::run(runtime, workload),
        ref args => compare(args),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn compare(mut args: &[&str]) -> Result<()> {
    let (mut samples, mut write, mut chosen) = (7, false, Vec::new());
    while let [arg, rest @ ..] = args {
        args = rest;
        match (*arg, rest) {
            ("--write", _) => write = true,
            ("--samples", [count, rest @ ..]) => {
                samples = count.parse().ok().filter(|count| *count > 0).ok_or(USAGE)?;
                args = rest;
            }
            (name, _) if WORKLOADS.iter().any(|workload| workload.name == name) => {
                chosen.push(name)
            }
            (other, _) => {
                let names: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
                return Err(format!("`{other}` is none of {}\n{USAGE}", names.join(", ")).into());
            }
        }
    }
    if write && !chosen.is_empty() {
        return Err("`--write` replaces the whole table: name no workload".into());
    }

    let mut results = Results::default();
    let peers: Vec<_> = PEERS.iter().filter(|peer| results.note_version(peer)).collect();
    for workload in WORKLOADS.iter().filter(|w| chosen.is_empty() || chosen.contains(&w.name)) {
        if workload.name.ends_with("http") && !results.note_program("wrk") {
            continue;
        }
        eprintln!("{}", workload.name);
        // Interleaved, so that a change in the machine's load hits every runtime alike.
        for _ in 0..samples {
            for peer in peers.iter().filter(|peer| workload.runs_on(peer)) {
                for variant in peer.variants {
                    let figures = sample::take(peer, variant, workload)
                        .map_err(|error| format!("{} on {variant}: {error}", workload.name))?;
                    results.add(workload, peer, variant, &figures);
                }
            }
        }
    }
    println!("{}", results.markdown());
    if write {
        results.shorten();
        results.write_docs()?;
    }
    Ok(())
}
