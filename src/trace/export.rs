//! A trace's two formats: Trace Events alone, or inside the page that draws them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::events::{self, inert};
use super::timeline::{Timeline, What};
use crate::{Clock, Compat};

/// How many characters of a line of source a page quotes.
const LONGEST_QUOTE: usize = 200;

/// The parts of the page's script. Each uses those before it.
const SCRIPT: [&str; 6] = [
    include_str!("page/steps.js"),
    include_str!("page/reasons.js"),
    include_str!("page/page.js"),
    include_str!("page/chart.js"),
    include_str!("page/panes.js"),
    include_str!("page/navigate.js"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Html,
}

impl Format {
    pub fn of(path: &Path) -> Option<Format> {
        let extension = path.extension()?;
        let matches = |format: &Format| extension.eq_ignore_ascii_case(format.extension());
        [Format::Json, Format::Html].into_iter().find(matches)
    }

    pub fn extension(self) -> &'static str {
        match self {
            Format::Json => "json",
            Format::Html => "html",
        }
    }
}

pub(super) struct Export {
    pub format: Format,
    pub clock: Clock,
    pub compat: Compat,
    /// The name of the loop's thread.
    pub thread: Option<String>,
}

impl Export {
    pub fn write(&self, out: &mut impl Write, timeline: &Timeline) -> io::Result<()> {
        if self.format == Format::Json {
            return self.write_events(out, timeline);
        }
        out.write_all(include_bytes!("page/page.html"))?;
        writeln!(out, "<style>\n{}</style>", include_str!("page/page.css"))?;
        write!(out, r#"<script id="trace" type="application/json">"#)?;
        self.write_events(out, timeline)?;
        writeln!(out, "</script>\n<script type=\"module\">\n{}</script>", SCRIPT.concat())
    }

    fn write_events(&self, out: &mut impl Write, timeline: &Timeline) -> io::Result<()> {
        let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
        let program = program.file_name().unwrap_or_default().to_string_lossy();
        let outdated = timeline.holders.as_ref().filter(|holders| !holders.is_current);
        let about = json!({
            "program": timeline.program.as_deref().unwrap_or(&program),
            "token": timeline.token,
            "holdersAsOfUs": outdated.map(|holders| holders.at.as_secs_f64() * 1e6),
            "thread": self.thread,
            "clock": if self.clock == Clock::Virtual { "virtual" } else { "real" },
            "compat": if self.compat == Compat::Node10 { "node10" } else { "modern" },
            "exitCode": timeline.exit_code,
            "droppedEvents": timeline.lost(),
            "source": (self.format == Format::Html).then(|| quote_sources(timeline)),
        });
        write!(out, r#"{{"otherData":{},"traceEvents":"#, inert(&about))?;
        events::write(out, timeline, self.format == Format::Json)?;
        writeln!(out, "}}")
    }
}

/// The text of each line that the timeline names, by its `file:line`.
fn quote_sources(timeline: &Timeline) -> BTreeMap<String, String> {
    let read = |file: &str| -> Vec<String> {
        // A hosted script may be named for a pipe, which would block.
        let text = Path::new(file).is_file().then(|| fs::read_to_string(file).ok()).flatten();
        let quote = |line: &str| match line.trim().char_indices().nth(LONGEST_QUOTE) {
            Some((end, _)) => format!("{}…", &line.trim()[..end]),
            None => line.trim().to_owned(),
        };
        text.iter().flat_map(|text| text.lines()).map(quote).collect()
    };
    let sites = timeline.kept().filter_map(|span| match &span.what {
        What::Callback { callback, .. } => callback.site.as_ref(),
        What::Note(note) => note.site.as_ref(),
        _ => None,
    });
    let holders = timeline.holders.iter().flat_map(|holders| holders.counts.keys());
    let sites = sites.chain(holders.chain(timeline.abandoned.keys()).map(|it| &it.site));
    let (mut distinct, mut files) = (BTreeSet::new(), HashMap::new());
    let quotes = sites.filter(|site| distinct.insert(*site)).filter_map(|site| {
        let lines = files.entry(&site.file).or_insert_with(|| read(&site.file));
        Some((site.to_string(), lines.get((site.line as usize).checked_sub(1)?)?.clone()))
    });
    quotes.collect()
}
