//! Runs a CommonJS script on QuickJS, in Node's order.
//!
//! `engine.rs` joins the engine to the loop, `bindings.rs` gives it the loop's functions, and the
//! modules in `js/` dress those as Node's API. This file is the command line.

mod bindings;
mod engine;

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use lexopt::prelude::*;
use nodeloop::testing::{Ending, Explorer, Token};
use nodeloop::trace::Trace;
use nodeloop::{Builder, Clock};

use engine::Script;

const USAGE: &str = "\
usage: js-host [OPTIONS] SCRIPT [ARGUMENTS]

  --virtual       run on the virtual clock, where waiting takes no time
  --trace FILE    write the timeline to FILE, which ends in .html or .json
  --explore       list every order that the script can print
  --replay TOKEN  print and trace the order that --explore listed with TOKEN";

/// Over all the runs of a search, so that a script which never ends is soon given up on.
const MOST_CALLBACKS: u64 = 200_000;

#[derive(Default)]
struct Options {
    virtual_clock: bool,
    trace: Option<PathBuf>,
    explore: bool,
    replay: Option<Token>,
    /// The script's path, and then its arguments.
    argv: Vec<String>,
}

fn parse_options() -> Result<Options, lexopt::Error> {
    let (mut parser, mut options) = (lexopt::Parser::from_env(), Options::default());
    while options.argv.is_empty() {
        match parser.next()?.ok_or("name a script to run")? {
            Long("virtual") => options.virtual_clock = true,
            Long("trace") => options.trace = Some(parser.value()?.into()),
            Long("explore") => options.explore = true,
            Long("replay") => options.replay = Some(parser.value()?.parse()?),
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
    Ok(options)
}

/// Returns the exit code.
fn run() -> Result<i32, Box<dyn Error>> {
    let options = parse_options().map_err(|error| format!("{error}\n\n{USAGE}"))?;
    let script = Script {
        argv: options.argv,
        virtual_epoch: (options.virtual_clock || options.explore || options.replay.is_some())
            .then(SystemTime::now),
    };
    let mut builder = Builder::new();
    if let Some(trace) = options.trace.map(Trace::file).transpose()?.or(Trace::from_env()?) {
        builder = builder.trace(trace);
    }
    if options.explore {
        return explore(&script);
    }
    if let Some(token) = options.replay {
        let mut code = 1;
        let explorer = Explorer::from(builder);
        let order =
            explorer.replay_loop(&token, |event_loop, _| code = script.run(event_loop, None));
        return match order.ending {
            Ending::Exit(_) => Ok(code),
            other => Err(format!("the replay was cut short: {other}").into()),
        };
    }
    let clock = if options.virtual_clock { Clock::Virtual } else { Clock::Real };
    Ok(script.run(builder.clock(clock).build(), None))
}

/// Lists the orders. It fails if every one of them does.
fn explore(script: &Script) -> Result<i32, Box<dyn Error>> {
    let mut any_succeeded = false;
    let orders =
        Explorer::new().max_callbacks(MOST_CALLBACKS).explore_loop(|event_loop, log| match script
            .run(event_loop, Some(log.clone()))
        {
            0 => any_succeeded = true,
            code => log.push(format_args!("(exit code {code})")),
        });
    let mut out = io::stdout().lock();
    for (number, order) in (1..).zip(&orders) {
        writeln!(out, "order {number} of {} (--replay {})", orders.len(), order.token)?;
        let mut lines = order.lines.iter().flat_map(|text| text.split('\n'));
        lines.try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    if orders.stopped_short().is_some() {
        return Err(format!(
            "there may be more orders: the search stopped after {} runs. See that the script ends \
             and repeats itself, or shorten it",
            orders.runs()
        )
        .into());
    }
    Ok(i32::from(!any_succeeded))
}

fn main() {
    std::process::exit(run().unwrap_or_else(|error| {
        eprintln!("js-host: {error}");
        1
    }));
}
