//! The choices of one run, as text.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// The most slack that an explorer takes, in milliseconds.
pub(super) const MOST_SLACK: u32 = 1000;

/// What a question asks. Each topic numbers its questions by itself, and a question that a token does
/// not mention gets the answer 0. So a new topic leaves the tokens that users have stored as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Topic {
    /// Which of the pool's results comes next: a place in `Machine::options`.
    Pick,
    /// 1 if a whole-file read reports in its first poll phase.
    EarlyRead,
    /// 1 if a socket's event comes a turn late, and 2 if only once the loop is idle.
    Arrival,
    /// Which of the sockets that are due is served next.
    Order,
    /// After how many bytes a read is cut.
    Cut,
    /// 1 if two file jobs take effect out of call order, and 2 if one runs when the other has only
    /// opened its file.
    FileOrder,
    /// For how many milliseconds a socket's event is delayed.
    Latency,
    /// 1 if a connection is reset before a read or a write.
    Reset,
    /// 1 if a connection is refused.
    Refusal,
    /// How many bytes a short write takes.
    ShortWrite,
    /// 1 if a datagram is lost, and 2 if it is overtaken.
    Datagram,
    /// 1 if a file job meets an I/O error, and 2 if a full disk.
    FileFault,
}

/// The letter of each topic in a token. `t` is taken by the drifts.
const LETTERS: [(Topic, &str); 12] = [
    (Topic::Pick, "j"),
    (Topic::EarlyRead, "e"),
    (Topic::Arrival, "a"),
    (Topic::Order, "o"),
    (Topic::Cut, "c"),
    (Topic::FileOrder, "f"),
    (Topic::Latency, "l"),
    (Topic::Reset, "r"),
    (Topic::Refusal, "n"),
    (Topic::ShortWrite, "w"),
    (Topic::Datagram, "d"),
    (Topic::FileFault, "b"),
];

/// Which of a run's budgets an answer other than 0 is charged to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Budget {
    /// The pool's results are limited only by the slack.
    Free,
    Delays,
    Faults,
}

impl Topic {
    pub fn budget(self) -> Budget {
        match self {
            Topic::Pick | Topic::EarlyRead => Budget::Free,
            Topic::Arrival | Topic::Order | Topic::Cut | Topic::FileOrder => Budget::Delays,
            _ => Budget::Faults,
        }
    }
}

/// Names one order of a program, for [`Explorer::replay`](super::Explorer::replay).
///
/// It converts to and from a word such as `s5-t1.2-c0.3`, which needs no quoting in a shell. That is the
/// slack, and then each choice that differs from a perfect machine's.
///
/// ```
/// let token: nodeloop::testing::Token = "s5-t1.2-c0.3".parse()?;
/// assert_eq!(token.to_string(), "s5-t1.2-c0.3");
/// # Ok::<(), nodeloop::testing::ParseTokenError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Token {
    /// In milliseconds.
    pub(super) slack: u32,
    /// How many milliseconds pass before a reading of the clock, by that reading's number.
    pub(super) drifts: BTreeMap<u32, u32>,
    /// The answer to a question, by its topic and its number.
    pub(super) answers: BTreeMap<(Topic, u32), u32>,
}

impl Token {
    /// That of a perfect machine.
    pub(super) fn plain(slack: u32) -> Token {
        Token { slack, drifts: BTreeMap::new(), answers: BTreeMap::new() }
    }

    /// Whether it answers the question of this number, or a later one of the topic.
    pub(super) fn reaches(&self, topic: Topic, number: u32) -> bool {
        self.answers.range((topic, number)..=(topic, u32::MAX)).next().is_some()
    }

    /// How many of its answers are charged to `budget`.
    pub(super) fn spent(&self, budget: Budget) -> usize {
        self.answers.keys().filter(|(topic, _)| topic.budget() == budget).count()
    }

    /// The slack that its drifts leave.
    pub(super) fn spare(&self) -> u32 {
        self.slack - self.drifts.values().sum::<u32>()
    }

    /// How far it strays from a perfect machine.
    pub(super) fn deviation(&self) -> usize {
        (self.slack - self.spare()) as usize + self.answers.len()
    }

    /// The same, with `millis` more before one reading.
    pub(super) fn delayed(&self, reading: u32, millis: u32) -> Token {
        let mut token = self.clone();
        *token.drifts.entry(reading).or_default() += millis;
        token
    }

    fn parse(text: &str) -> Option<Token> {
        let mut parts = text.strip_prefix('s')?.split('-');
        let slack = parts.next()?.parse().ok().filter(|slack| *slack <= MOST_SLACK)?;
        let mut token = Token::plain(slack);
        for part in parts {
            let (letter, pair) = part.split_at_checked(1)?;
            let (number, value) = pair.split_once('.')?;
            let (number, value) = (number.parse().ok()?, value.parse().ok()?);
            if letter == "t" {
                let is_in_order = token.drifts.range(number..).next().is_none();
                (is_in_order && (1..=token.spare()).contains(&value)).then_some(())?;
                token.drifts.insert(number, value);
            } else {
                let (topic, _) = LETTERS.into_iter().find(|(_, its)| *its == letter)?;
                let is_valid = topic != Topic::EarlyRead || value == 1;
                (is_valid && !token.reaches(topic, number)).then_some(())?;
                token.answers.insert((topic, number), value);
            }
        }
        Some(token)
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s{}", self.slack)?;
        self.drifts.iter().try_for_each(|(number, millis)| write!(f, "-t{number}.{millis}"))?;
        self.answers.iter().try_for_each(|((topic, number), answer)| {
            write!(f, "-{}{number}.{answer}", LETTERS[*topic as usize].1)
        })
    }
}

impl FromStr for Token {
    type Err = ParseTokenError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Token::parse(text).ok_or_else(|| ParseTokenError(text.to_owned()))
    }
}

/// The text is not a [`Token`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseTokenError(String);

impl fmt::Display for ParseTokenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a replay token: copy one, such as s5-t1.2, from an order", self.0)
    }
}

impl std::error::Error for ParseTokenError {}
