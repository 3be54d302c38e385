//! Finding the fewest choices under which a program still fails in the same way.

use std::mem::discriminant;

use super::orders::Order;
use super::run::{Purpose, run};
use super::runs::{Program, Runs};
use super::search::search;
use super::settings::Explorer;
use super::token::Token;

/// How many runs the search for a simpler failure may take.
const MOST_RUNS: usize = 2000;

#[track_caller]
pub(super) fn shrink(explorer: &Explorer, program: Program<'_>, failure: Order) -> Order {
    let is_simpler = |order: &Order, than: &Order| {
        discriminant(&order.ending) == discriminant(&than.ending)
            && order.panicked_at == than.panicked_at
            && order.is_failure()
            && order.token.deviation() < than.token.deviation()
    };
    let mut best = failure;
    let mut candidates = one_choice_fewer(&best.token);
    while let Some(token) = candidates.pop() {
        let run = run(explorer, &token, Purpose::Search, &mut *program);
        if !run.is_impossible && is_simpler(&run.order, &best) {
            best = run.order;
            candidates = one_choice_fewer(&best.token);
        }
    }
    // Taking a choice out renumbers the later questions, so that can miss a simpler token. The search
    // tries tokens in the order of their size, and has been over this ground unless it sampled.
    if explorer.seed.is_none() || best.token.deviation() < 2 {
        return best;
    }
    let explorer = Explorer { max_runs: MOST_RUNS, stops_at_failure: true, ..explorer.clone() };
    let mut runs = Runs::new(&explorer, program);
    let _ = search(&mut runs);
    runs.failure().filter(|order| is_simpler(order, &best)).cloned().unwrap_or(best)
}

/// The tokens that lack one of its answers, or have less of one of its drifts. The best come last.
fn one_choice_fewer(token: &Token) -> Vec<Token> {
    let mut tokens = Vec::new();
    for (reading, millis) in &token.drifts {
        let mut without = token.clone();
        without.drifts.remove(reading);
        let shorter = [millis - 1, millis / 2].into_iter().filter(|millis| *millis > 0);
        tokens.extend(shorter.map(|millis| without.delayed(*reading, millis)));
        tokens.push(without);
    }
    for question in token.answers.keys() {
        let mut without = token.clone();
        without.answers.remove(question);
        tokens.push(without);
    }
    tokens
}
