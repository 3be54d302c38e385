//! Random programs must log the same on nodeloop as on real Node. See `README.md`.

mod generate;
mod interpret;
#[cfg(target_os = "linux")]
mod io;
mod oracle;
mod program;
mod stores;
mod suite;

use std::collections::BTreeMap;
use std::{env, fmt, fs};

use nodeloop::Compat;

use oracle::Node;
use program::Block;
use suite::Suite;

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/differential/corpus");
/// How many seeds a recording has, beside the named programs.
const RECORDED_SEEDS: u64 = 100;
/// How many programs one Node process gets.
const BATCH: u64 = 500;

struct Difference {
    program: Block,
    node: String,
    nodeloop: String,
}

impl Difference {
    fn find(program: &Block, node: &str, suite: Suite) -> Option<Difference> {
        let nodeloop = suite.run(program);
        let same = suite.agree(node, &nodeloop);
        (!same).then(|| Difference { program: program.clone(), node: node.into(), nodeloop })
    }

    /// V8's own threads share the pool's way into the loop, so Node's log of I/O can vary.
    fn confirm(self, node: &Node, suite: Suite) -> Result<Difference, String> {
        let logs = node.run(&vec![self.program.clone(); 3], suite);
        let is_steady = logs.iter().all(|log| log.as_ref() == Ok(&self.node));
        if is_steady { Ok(self) } else { Err("node-varies".into()) }
    }

    fn size(&self) -> usize {
        self.program.to_string().len()
    }

    /// Takes statements out for as long as the logs still differ.
    fn shrink(self, node: &Node, suite: Suite) -> Difference {
        let programs = self.program.simpler();
        let usable = programs.iter().zip(node.run(&programs, suite));
        let smaller =
            usable.filter_map(|(program, log)| Difference::find(program, &log.ok()?, suite));
        smaller.min_by_key(Difference::size).map_or(self, |smaller| smaller.shrink(node, suite))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            " program: {}\n    node: {}\nnodeloop: {}",
            self.program, self.node, self.nodeloop
        )
    }
}

fn recording(suite: Suite) -> String {
    format!("{CORPUS}/{}.tsv", suite.name())
}

fn replay(suite: Suite) {
    let text = fs::read_to_string(recording(suite)).unwrap();
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split('\t').collect()).collect();
    assert!(rows.len() as u64 > RECORDED_SEEDS, "the recording is incomplete");
    let differences = rows
        .iter()
        .filter_map(|row| Some((row[0], Difference::find(&Block::parse(row[1]), row[2], suite)?)));
    let differences: Vec<_> = differences.collect();
    if let Some((name, smallest)) = differences.iter().min_by_key(|(_, found)| found.size()) {
        panic!("{} of {} differ, such as {name}:\n{smallest}", differences.len(), rows.len());
    }
}

fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a number"));
    env::var(name).map_or(default, parse)
}

#[test]
fn recorded_programs_log_what_node_logged() {
    replay(Suite::Scheduling(Compat::Modern));
}

#[test]
fn recorded_programs_log_what_node_10_logged() {
    replay(Suite::Scheduling(Compat::Node10));
}

#[test]
#[cfg(all(target_os = "linux", not(nodeloop_portable)))]
fn recorded_programs_of_io_log_what_node_logged() {
    replay(Suite::Io);
}

#[test]
#[ignore = "needs Node"]
fn fresh_programs_log_what_node_logs() {
    let node = Node::find();
    compare(&node, Suite::Scheduling(node.compat));
}

#[test]
#[ignore = "needs Node"]
fn the_recording_is_what_node_logs() {
    let node = Node::find();
    check_recording(&node, Suite::Scheduling(node.compat), "cases.txt");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Node 26"]
fn fresh_programs_of_io_log_what_node_logs() {
    compare(&Node::find(), Suite::Io);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Node 26"]
fn the_recording_of_io_is_what_node_logs() {
    check_recording(&Node::find(), Suite::Io, "io-cases.txt");
}

fn compare(node: &Node, suite: Suite) {
    let first = setting("SEED", fastrand::u32(..).into());
    let wanted = setting("PROGRAMS", 2000);
    let (mut seed, mut compared) = (first, 0);
    let (mut differences, mut skipped) = (Vec::new(), BTreeMap::<String, u64>::new());
    while compared < wanted {
        let seeds = seed..seed + BATCH.min(wanted - compared);
        let programs: Vec<_> = seeds.map(|seed| suite.generate(seed)).collect();
        for (program, log) in programs.iter().zip(node.run(&programs, suite)) {
            let found = log.map(|log| Difference::find(program, &log, suite));
            let found = found.and_then(|it| it.map(|it| it.confirm(node, suite)).transpose());
            compared += u64::from(found.is_ok());
            match found {
                Ok(difference) => differences.extend(difference),
                Err(reason) => *skipped.entry(reason).or_default() += 1,
            }
            seed += 1;
        }
        assert!(seed - first - compared <= compared + BATCH, "too many were skipped: {skipped:?}");
    }
    let (version, count) = (&node.version, differences.len());
    println!("Node {version}, SEED={first}: {count} of {compared} differ; skipped {skipped:?}");

    differences.sort_by_cached_key(Difference::size);
    for difference in differences.into_iter().take(setting("SHOW", 1) as usize) {
        println!("\n{}", difference.shrink(node, suite));
    }
    assert_eq!(count, 0, "programs differ from Node");
}

fn check_recording(node: &Node, suite: Suite, cases: &str) {
    let cases = fs::read_to_string(format!("{CORPUS}/{cases}")).unwrap();
    let named = cases.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (name, text) = line.split_once(": ").expect("a case is `name: program`");
        let is_modern = ["set_ref", "throw", "scope"].iter().any(|word| text.contains(word));
        (!is_modern || node.compat == Compat::Modern).then(|| (name.into(), Block::parse(text)))
    });
    let seeded = (0..RECORDED_SEEDS).map(|n| (format!("seed-{n}"), suite.generate(n)));
    let (names, programs): (Vec<String>, Vec<Block>) = named.chain(seeded).unzip();
    let record = || -> String {
        let rows = names.iter().zip(&programs).zip(node.run(&programs, suite));
        rows.filter_map(|((name, program), log)| {
            Some(format!("{name}\t{program}\t{}\n", log.ok()?))
        })
        .collect()
    };

    let path = recording(suite);
    if env::var_os("RECORD").is_some() {
        fs::write(&path, record()).unwrap();
    }
    // About one of Node's logs of I/O in a thousand varies, so it is enough that one run agrees.
    let recorded = fs::read_to_string(&path).unwrap();
    assert!((0..5).any(|_| record() == recorded), "{path} is out of date: set RECORD=1");
}
