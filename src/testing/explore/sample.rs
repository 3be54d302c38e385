//! Choosing runs at random, for a program that has too many to try.
//!
//! Most races need only a little bad luck. So a run has one delay, or with half the chance one more, and
//! so on. A delay is some time before one reading of the clock, or a pool job that others overtake.
//!
//! Which questions there are about sockets and files depends much on the earlier answers. So those are
//! added one at a time, each to a run that has been made, until the budgets are spent.

use std::collections::HashMap;

use fastrand::Rng;

use super::machine::Question;
use super::orders::Shortfall;
use super::run::Run;
use super::runs::Runs;
use super::token::{Budget, Token};

/// Makes runs until a limit is reached, and returns what they covered.
#[track_caller]
pub(super) fn sample(runs: &mut Runs<'_>, seed: u64) -> Shortfall {
    let plain = match runs.first() {
        Ok(run) => run,
        Err(shortfall) => return shortfall,
    };
    let (mut rng, mut seen) = (Rng::with_seed(seed), HashMap::from([(plain.schedule, 2)]));
    let mut next = random_token(&mut rng, &plain);
    loop {
        let run = match runs.make(&next) {
            Ok(run) => run,
            Err(Shortfall::Runs | Shortfall::Callbacks) => break,
            Err(shortfall) => return shortfall,
        };
        *seen.entry(run.schedule).or_default() += 1;
        next = with_one_more(&mut rng, &run).unwrap_or_else(|| random_token(&mut rng, &plain));
    }
    if runs.has_endless_run() {
        return Shortfall::Callbacks;
    }
    Shortfall::Sampled {
        schedules: seen.len(),
        seen_once: seen.values().filter(|it| **it == 1).count(),
    }
}

/// The run on a perfect machine shows where there is a choice.
fn random_token(rng: &mut Rng, plain: &Run) -> Token {
    let mut token = plain.token.clone();
    let about_pool: Vec<_> =
        plain.questions.iter().filter(|it| it.topic.budget() == Budget::Free).collect();
    loop {
        let question = rng.choice(&about_pool).filter(|_| rng.u8(..3) > 0);
        match question.and_then(|question| Some((question, *rng.choice(&question.others)?))) {
            Some((question, answer)) => {
                // The same answer again keeps the same job waiting.
                let again = std::iter::from_fn(|| rng.bool().then_some(())).count() as u32;
                let numbers = question.number..=question.number + again;
                token.answers.extend(numbers.map(|number| ((question.topic, number), answer)));
            }
            None if plain.readings > 0 && token.spare() > 0 => {
                token = token.delayed(rng.u32(..plain.readings), rng.u32(1..=token.spare()));
            }
            None => {}
        }
        if rng.bool() {
            break;
        }
    }
    token
}

/// The run's token, with an answer to one more of its questions about sockets and files, if any is open.
fn with_one_more(rng: &mut Rng, run: &Run) -> Option<Token> {
    // An earlier one would renumber those that have been answered.
    let is_io = |question: &&Question| question.topic.budget() != Budget::Free;
    let later = run.questions.iter().filter(is_io).rev().take_while(|it| it.answer == 0);
    let open: Vec<_> = later.filter(|question| !question.others.is_empty()).collect();
    let question = rng.choice(open)?;
    let mut token = run.token.clone();
    token.answers.insert((question.topic, question.number), *rng.choice(&question.others)?);
    Some(token)
}
