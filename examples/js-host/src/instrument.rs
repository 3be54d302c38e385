//! Rewriting a script so that the host hears of each `await` and `import()`, which QuickJS does not tell.
//!
//! `await x` becomes `await __host.awaiting(x)`; `js/context.js` has those functions. No line moves.
//! A loop that only counts, which would take QuickJS a minute, is made to pass Node's time instead.

use std::ops::Range;

use tree_sitter::{Node, Parser};

/// A file's text as the engine gets it, and the way back to the columns of the original.
pub struct Rewritten {
    pub text: String,
    /// Where each line of `text` begins.
    lines: Vec<usize>,
    /// The parts of `text` that the original does not have, in order.
    inserted: Vec<Range<usize>>,
}

impl Rewritten {
    /// Instruments `source`, and puts it between `head` and `tail`.
    pub fn new(head: &str, source: &str, tail: &str) -> Self {
        let (mut text, mut inserted, mut done) = (String::new(), Vec::new(), 0);
        for (at, insertion) in [(0, head)].into_iter().chain(insertions(source)) {
            text.extend([&source[done..at], insertion]);
            inserted.push(text.len() - insertion.len()..text.len());
            done = at;
        }
        text.extend([&source[done..], tail]);
        let lines = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Rewritten { text, lines, inserted }
    }

    /// The column that Node would give. QuickJS counts the bytes of our text, and Node the UTF-16
    /// units of the original. All count from 1.
    pub fn column(&self, line: usize, column: usize) -> Option<usize> {
        let start = *self.lines.get(line.checked_sub(1)?)?;
        let end = start + column.checked_sub(1)?;
        let ours = self.inserted[self.inserted.partition_point(|it| it.start < start)..].iter();
        let ours = ours.take_while(|it| it.start < end).map(|it| it.end.min(end) - it.start);
        Some(self.text.get(start..end)?.encode_utf16().count() + 1 - ours.sum::<usize>())
    }
}

/// What to insert, and at which byte, in order. A source that does not parse is left for the engine
/// to report.
fn insertions(source: &str) -> Vec<(usize, &'static str)> {
    if !["await", "for", "import"].iter().any(|word| source.contains(word)) {
        return Vec::new();
    }
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_javascript::LANGUAGE.into())
        .expect("the grammar suits the parser");
    let Some(tree) = parser.parse(source, None).filter(|tree| !tree.root_node().has_error()) else {
        return Vec::new();
    };

    let (mut insertions, mut nodes) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = nodes.pop() {
        if let Some((part, before, after)) = wrapping(node, source) {
            insertions.extend([(part.start_byte(), before), (part.end_byte(), after)]);
        }
        nodes.extend(node.named_children(&mut node.walk()));
    }
    // Outer nodes were visited first, so at one place they open first.
    insertions.sort_by_key(|(at, _)| *at);
    insertions
}

/// The part of `node` to wrap, and what to put before and after it.
fn wrapping<'a>(node: Node<'a>, source: &str) -> Option<(Node<'a>, &'static str, &'static str)> {
    match node.kind() {
        "await_expression" => {
            let operand = node.named_children(&mut node.walk()).last()?;
            Some((operand, " __host.awaiting(", ")"))
        }
        "for_in_statement" if node.child(1)?.kind() == "await" => {
            Some((node.child_by_field_name("right")?, " __host.iterating(", ")"))
        }
        // An `await` in its argument could not move into a function.
        "call_expression"
            if node.child(0)?.kind() == "import"
                && !source[node.byte_range()].contains("await") =>
        {
            Some((node, " __host.importing(() => ", ")"))
        }
        "for_statement" => Some((counting_limit(node, source)?, " __host.counting(", ")")),
        _ => None,
    }
}

/// The `N` of `for (let i = 0; i < N; i++) {}`.
fn counting_limit<'a>(node: Node<'a>, source: &str) -> Option<Node<'a>> {
    let text = |node: Node<'_>| source[node.byte_range()].split_whitespace().collect::<String>();
    let condition = node.child_by_field_name("condition")?;
    let limit = condition.child_by_field_name("right").filter(|limit| limit.kind() == "number")?;
    let counter = text(condition.child_by_field_name("left")?);
    let head = format!("for(let{counter}=0;{counter}<{};{counter}++)", text(limit));
    matches!(text(node).strip_prefix(&head)?, ";" | "{}").then_some(limit)
}
