//! Runs a script of Node's on QuickJS, in Node's order.
//!
//! `engine.rs` joins the engine to the loop, `bindings/` gives it the loop's functions, and the
//! modules in `js/` dress those as Node's API. This file is the command line.

mod bindings;
mod disk;
mod engine;
mod explore;
mod instrument;
mod jobs;
mod output;
mod pace;
mod ports;

use std::error::Error;
use std::io::{IsTerminal, Read, stdin};
use std::path::PathBuf;
use std::time::SystemTime;

use lexopt::prelude::*;
use nodeloop::trace::Trace;
use nodeloop::{Builder, Clock};

use engine::Script;

const USAGE: &str = "\
usage: js-host [OPTIONS] SCRIPT [ARGUMENTS]
       js-host [OPTIONS] -e CODE [ARGUMENTS]
       js-host [OPTIONS] [- ARGUMENTS] < SCRIPT

  -e, --eval CODE run CODE, in which each built-in module is a global
  --virtual       run on the virtual clock, where waiting takes no time
  --trace FILE    write the timeline to FILE, which ends in .html or .json
  --explore       list every order that the script can print, Node's usual one first
  --replay TOKEN  print and trace the order that --explore listed with TOKEN";

#[derive(Default)]
struct Options {
    virtual_clock: bool,
    trace: Option<PathBuf>,
    explore: bool,
    replay: Option<String>,
    /// The script's path, and then its arguments.
    argv: Vec<String>,
    /// The script's text, if it has no file.
    source: Option<String>,
}

fn parse_options() -> Result<Options, lexopt::Error> {
    let (mut parser, mut options) = (lexopt::Parser::from_env(), Options::default());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('e') | Long("eval") => options.source = Some(parser.value()?.string()?),
            Long("virtual") => options.virtual_clock = true,
            Long("trace") => options.trace = Some(parser.value()?.into()),
            Long("explore") => options.explore = true,
            Long("replay") => options.replay = Some(parser.value()?.string()?),
            Short('h') | Long("help") => {
                println!("{USAGE}");
                std::process::exit(0);
            }
            Value(path) => {
                let words = [path].into_iter().chain(parser.raw_args()?);
                options.argv = words.map(|word| word.string()).collect::<Result<_, _>>()?;
            }
            other => return Err(other.unexpected()),
        }
    }
    if options.explore && (options.trace.is_some() || options.replay.is_some()) {
        return Err("--explore runs the script many times: trace one order with --replay".into());
    }
    if options.source.is_some() {
        options.argv.insert(0, "[eval]".into());
    } else if options.argv.first().is_none_or(|path| path == "-") {
        let mut bytes = Vec::new();
        if !options.argv.is_empty() || !stdin().is_terminal() {
            stdin()
                .read_to_end(&mut bytes)
                .map_err(|error| format!("cannot read stdin: {error}"))?;
        }
        if bytes.is_empty() && options.argv.is_empty() {
            return Err("name a script to run".into());
        }
        options.source = Some(String::from_utf8_lossy(&bytes).into());
        options.argv.splice(..options.argv.len().min(1), ["[stdin]".into()]);
    }
    Ok(options)
}

/// Returns the exit code.
fn run() -> Result<i32, Box<dyn Error>> {
    let options = parse_options().map_err(|error| format!("{error}\n\n{USAGE}"))?;
    let trace = options.trace.map(Trace::file).transpose()?.or(Trace::from_env()?);
    let is_virtual = options.virtual_clock || options.explore || options.replay.is_some();
    let script = Script {
        argv: options.argv,
        source: options.source,
        virtual_epoch: is_virtual.then(SystemTime::now),
        is_typical: !is_virtual,
        is_overlaid: options.explore || options.replay.is_some(),
        is_traced: trace.is_some() && !options.explore,
    };
    let mut builder = trace.into_iter().fold(Builder::new(), Builder::trace);
    if let Ok(size) = std::env::var("UV_THREADPOOL_SIZE") {
        // libuv reads it as leniently.
        builder = builder.pool_size(size.parse().unwrap_or(1).clamp(1, 1024));
    }
    if options.explore {
        return explore::explore(&script, &builder);
    }
    if let Some(token) = options.replay {
        return explore::replay(&script, builder, &token);
    }
    let clock = if options.virtual_clock { Clock::Virtual } else { Clock::Real };
    Ok(script.run(builder.clock(clock).build(), None))
}

fn main() {
    std::process::exit(run().unwrap_or_else(|error| {
        eprintln!("js-host: {error}");
        1
    }));
}
