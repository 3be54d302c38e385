//! Writing a timeline's spans as Trace Events, one to a line.
//!
//! They are written piece by piece. Building a JSON value for each took ten times as long.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

use super::timeline::{Note, Span, Timeline, What};
use crate::Resource;
use crate::observe::{Callback, Site};

const NANOSECOND: Duration = Duration::from_nanos(1);

/// The event that is being put together.
#[derive(Default)]
struct Line(Vec<u8>);

impl Line {
    #[inline]
    fn raw(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    /// The inside of a JSON string that cannot end a `<script>`.
    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        if text
            .bytes()
            .fold(true, |is_plain, byte| is_plain & !matches!(byte, ..32 | b'"' | b'\\' | b'<'))
        {
            return self.raw(text);
        }
        let quoted = inert(&text.into());
        self.raw(&quoted[1..quoted.len() - 1])
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    #[inline]
    fn optional(&mut self, number: Option<u64>) -> &mut Self {
        match number {
            Some(number) => self.number(number),
            None => self.raw("null"),
        }
    }

    #[inline]
    fn flag(&mut self, on: bool) -> &mut Self {
        self.raw(if on { "true" } else { "false" })
    }

    #[inline]
    fn micros(&mut self, time: Duration) -> &mut Self {
        let whole =
            time.as_secs().saturating_mul(1_000_000).saturating_add(time.subsec_micros().into());
        let digit = |place: u32| b'0' + (time.subsec_nanos() / place % 10) as u8;
        self.number(whole).0.extend([b'.', digit(100), digit(10), digit(1)]);
        self
    }

    #[inline]
    fn site(&mut self, site: Option<&Site>) -> &mut Self {
        match site {
            Some(site) => {
                self.raw(r#""site":""#).text(&site.file).raw(":").number(site.line).raw("\"")
            }
            None => self.raw(r#""site":null"#),
        }
    }

    /// Begins an event. `kind` has its `ph` and its `cat`.
    #[inline]
    fn begin(&mut self, kind: &str, name: &str, at: Duration) -> &mut Self {
        self.raw("{")
            .raw(kind)
            .raw(r#","name":""#)
            .text(name)
            .raw(r#"","pid":1,"tid":1,"ts":"#)
            .micros(at)
    }

    /// Begins a slice, and its arguments.
    #[inline]
    fn slice(&mut self, kind: &str, name: &str, turn: u64, [began, ended]: Times) -> &mut Self {
        self.begin(kind, name, began).raw(r#","dur":"#).micros(ended - began);
        self.raw(r#","args":{"turn":"#).number(turn)
    }

    fn task(&mut self, kind: &str, task: &Resource, at: Duration) -> &mut Self {
        self.begin(kind, task.kind, at).raw(r#","args":{"#).site(Some(&task.site))
    }

    #[inline]
    fn callback(&mut self, callback: &Callback, threw: bool) -> &mut Self {
        self.raw(r#","number":"#).number(callback.number);
        self.raw(r#","parent":"#).optional(callback.parent).raw(",").site(callback.site.as_ref());
        self.raw(r#","phase":""#).raw(callback.phase.name());
        self.raw(r#"","inDrain":"#).flag(callback.in_drain);
        self.raw(r#","isTick":"#).flag(callback.is_tick);
        self.raw(r#","waitedUs":"#).micros(callback.waited);
        if let Some(due) = callback.due {
            let delay = due.saturating_sub(callback.began - callback.waited);
            self.raw(r#","dueUs":"#).micros(due).raw(r#","delayUs":"#).micros(delay);
        }
        self.raw(r#","panicked":"#).flag(threw)
    }

    #[inline]
    fn span(&mut self, Span { what, turn, .. }: &Span, times: Times) {
        match what {
            What::Turn => self.slice(r#""ph":"X","cat":"turn""#, "turn", *turn, times),
            What::Phase(phase) => {
                self.slice(r#""ph":"X","cat":"phase""#, phase.name(), *turn, times)
            }
            What::Sleep => self.slice(r#""ph":"X","cat":"wait""#, "wait", *turn, times),
            What::Callback { callback, threw } => self
                .slice(r#""ph":"X","cat":"callback""#, callback.kind, *turn, times)
                .callback(callback, *threw),
            What::Note(Note { line, cut, callback, site }) => {
                self.begin(r#""ph":"i","cat":"note""#, line, times[0]);
                self.raw(r#","args":{"callback":"#).optional(*callback);
                self.raw(",").site(site.as_ref()).raw(r#","cut":"#).number(*cut)
            }
            What::Held(task) => self.task(r#""ph":"i","cat":"held""#, task, times[0]),
        }
        .raw("}},\n");
    }

    /// The two ends of a flow, each bound to the slice around it.
    fn arrow(&mut self, id: u64, from: Duration, to: Duration) {
        for (kind, at) in [(r#""ph":"s","cat":"flow""#, from), (r#""ph":"f","cat":"flow""#, to)] {
            self.begin(kind, "scheduled", at).raw(r#","bp":"e","id":"#).number(id).raw("},\n");
        }
    }

    fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.0).map(|()| self.0.clear())
    }
}

/// JSON that cannot end a `<script>`. It has a `<` only inside a string.
pub(super) fn inert(value: &serde_json::Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// When a span begins and ends.
type Times = [Duration; 2];

/// A viewer nests slices and binds arrows by time alone, and on the virtual clock many spans share an
/// instant. So each is moved on, by nanoseconds, until it begins after the one before.
fn spread(timeline: &Timeline) -> Vec<Times> {
    let mut times: Vec<Times> = Vec::new();
    // The turn and the phase that have to last as long as what is in them.
    let (mut next, mut around) = (Duration::ZERO, [None; 2]);
    for span in timeline.kept() {
        let began = span.began.max(next);
        let ended = match span.what {
            What::Turn | What::Phase(_) => span.ended.max(began),
            _ => began + (span.ended - span.began),
        };
        match span.what {
            What::Turn => around = [Some(times.len()), None],
            What::Phase(crate::Phase::Main) => around = [None, Some(times.len())],
            What::Phase(_) => around[1] = Some(times.len()),
            _ => {}
        }
        let is_leaf = matches!(span.what, What::Callback { .. } | What::Sleep);
        // A note lies inside its callback, so it neither waits for the end of that nor delays the next.
        match span.what {
            What::Note(_) => {
                times.push([times.last().map_or(began, |last| last[0].max(span.began)); 2]);
                continue;
            }
            _ => next = if is_leaf { ended } else { began } + NANOSECOND,
        }
        times.push([began, ended]);
        // A slice of no length at the very end of another would lie outside it.
        let inside = if is_leaf { ended + NANOSECOND } else { ended };
        around
            .into_iter()
            .flatten()
            .for_each(|outer| times[outer][1] = times[outer][1].max(inside));
    }
    times
}

/// Writes the array of events. `for_viewers` adds the arrows, and makes the times distinct.
pub(super) fn write(
    out: &mut impl Write,
    timeline: &Timeline,
    for_viewers: bool,
) -> io::Result<()> {
    let (mut line, mut began, mut end) = (Line::default(), HashMap::new(), timeline.now);
    let spread = if for_viewers { spread(timeline) } else { Vec::new() };
    line.raw("[\n");
    for (index, span) in timeline.kept().enumerate() {
        let times = spread.get(index).copied().unwrap_or([span.began, span.ended]);
        line.span(span, times);
        if let (What::Callback { callback, .. }, true) = (&span.what, for_viewers) {
            began.insert(callback.number, times[0]);
            if let Some(from) = callback.parent.and_then(|parent| began.get(&parent)) {
                line.arrow(callback.number, *from, times[0]);
            }
        }
        end = end.max(times[1]);
        line.flush(out)?;
    }
    let holding = timeline.holders.iter().flat_map(|holders| &holders.counts);
    let holding = holding.map(|entry| (r#""ph":"i","cat":"holding""#, entry));
    let dropped = timeline.abandoned.iter().map(|entry| (r#""ph":"i","cat":"dropped""#, entry));
    for (kind, (resource, count)) in holding.chain(dropped) {
        line.task(kind, resource, end).raw(r#","count":"#).number(*count).raw("}},\n");
    }
    match timeline.exit_code {
        Some(code) => line
            .begin(r#""ph":"i","cat":"exit""#, "exit", end)
            .raw(r#","args":{"code":"#)
            .number(code),
        None => {
            line.begin(r#""ph":"i","cat":"exit""#, "still running", end);
            line.raw(r#","args":{"callback":"#).optional(timeline.running())
        }
    };
    line.raw("}}]").flush(out)
}
