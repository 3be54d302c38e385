//! Random programs must log the same on nodeloop as on real Node. See `README.md`.

mod generate;
mod interpret;
mod oracle;
mod program;

use std::collections::BTreeMap;
use std::{env, fmt, fs};

use nodeloop::Compat;

use generate::generate;
use oracle::Node;
use program::Block;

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
    /// Runs `program` on nodeloop. Node 10 oversleeps, so there only the order counts.
    fn find(program: &Block, node: &str, compat: Compat) -> Option<Difference> {
        let nodeloop = interpret::run(program, compat);
        let same = match compat {
            Compat::Node10 => labels(node).eq(labels(&nodeloop)),
            _ => node == nodeloop,
        };
        (!same).then(|| Difference { program: program.clone(), node: node.into(), nodeloop })
    }

    fn size(&self) -> usize {
        self.program.to_string().len()
    }

    /// Takes statements out for as long as the logs still differ.
    fn shrink(self, node: &Node) -> Difference {
        let programs = self.program.simpler();
        let usable = programs.iter().zip(node.run(&programs));
        let smaller =
            usable.filter_map(|(program, log)| Difference::find(program, &log.ok()?, node.compat));
        smaller.min_by_key(Difference::size).map_or(self, |smaller| smaller.shrink(node))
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

fn labels(log: &str) -> impl Iterator<Item = Option<&str>> {
    log.split(' ').map(|entry| entry.split('@').next())
}

fn recording(compat: Compat) -> String {
    format!("{CORPUS}/{}.tsv", if compat == Compat::Node10 { "node10" } else { "modern" })
}

fn replay(compat: Compat) {
    let text = fs::read_to_string(recording(compat)).unwrap();
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split('\t').collect()).collect();
    assert!(rows.len() as u64 > RECORDED_SEEDS, "the recording is incomplete");
    let differences = rows
        .iter()
        .filter_map(|row| Some((row[0], Difference::find(&Block::parse(row[1]), row[2], compat)?)));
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
    replay(Compat::Modern);
}

#[test]
fn recorded_programs_log_what_node_10_logged() {
    replay(Compat::Node10);
}

#[test]
#[ignore = "needs Node"]
fn fresh_programs_log_what_node_logs() {
    let node = Node::find();
    let first = setting("SEED", fastrand::u32(..).into());
    let wanted = setting("PROGRAMS", 2000);
    let (mut seed, mut compared) = (first, 0);
    let (mut differences, mut skipped) = (Vec::new(), BTreeMap::<String, u64>::new());
    while compared < wanted {
        let seeds = seed..seed + BATCH.min(wanted - compared);
        let programs: Vec<_> = seeds.map(|seed| generate(seed, node.compat)).collect();
        for (program, log) in programs.iter().zip(node.run(&programs)) {
            compared += u64::from(log.is_ok());
            match log {
                Ok(log) => differences.extend(Difference::find(program, &log, node.compat)),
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
        println!("\n{}", difference.shrink(&node));
    }
    assert_eq!(count, 0, "programs differ from Node");
}

#[test]
#[ignore = "needs Node"]
fn the_recording_is_what_node_logs() {
    let node = Node::find();
    let cases = fs::read_to_string(format!("{CORPUS}/cases.txt")).unwrap();
    let named = cases.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (name, text) = line.split_once(": ").expect("a case is `name: program`");
        let is_modern = text.contains("set_ref") || text.contains("throw");
        (!is_modern || node.compat == Compat::Modern).then(|| (name.into(), Block::parse(text)))
    });
    let seeded = (0..RECORDED_SEEDS).map(|n| (format!("seed-{n}"), generate(n, node.compat)));
    let (names, programs): (Vec<String>, Vec<Block>) = named.chain(seeded).unzip();
    let rows = names.iter().zip(&programs).zip(node.run(&programs));
    let rows: String = rows
        .filter_map(|((name, program), log)| Some(format!("{name}\t{program}\t{}\n", log.ok()?)))
        .collect();

    let path = recording(node.compat);
    if env::var_os("RECORD").is_some() {
        fs::write(&path, &rows).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == rows, "{path} is out of date: set RECORD=1");
}
