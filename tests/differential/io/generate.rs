//! Random programs of I/O.

use fastrand::Rng;

use crate::program::Block;

/// The program of a seed. It uses only some subjects, so that a difference points somewhere.
pub fn generate(seed: u64) -> Block {
    let mut rng = Rng::with_seed(seed);
    let mut words = vec!["set_immediate", "set_immediate", "queue_tick", "then"];
    for (chance, subject) in SUBJECTS {
        words.extend(subject.iter().filter({
            let is_used = rng.f32() < chance;
            move |_| is_used
        }));
    }
    let mut generator = Generator { budget: rng.u32(8..30), rng, words, labels: 0 };
    let mut text = String::new();
    while generator.budget > 0 {
        text += &generator.statement(0, false);
    }
    Block::parse(&text)
}

const SUBJECTS: [(f32, &[&str]); 10] = [
    (0.8, &["write", "write", "write", "on", "on"]),
    (0.4, &["end", "on"]),
    (0.4, &["destroy"]),
    (0.4, &["connect", "connect"]),
    (0.3, &["send"]),
    (0.4, &["stat"]),
    (0.3, &["set_timeout"]),
    (0.2, &["raise"]),
    (0.1, &["child"]),
    (0.75, &["scope", "scope", "scope"]),
];

struct Generator {
    rng: Rng,
    words: Vec<&'static str>,
    /// How many more statements there may be.
    budget: u32,
    labels: u32,
}

impl Generator {
    fn statement(&mut self, depth: u32, in_timers: bool) -> String {
        self.budget -= 1;
        let word = self.words[self.rng.usize(..self.words.len())];
        let number = match word {
            // When it fires would depend on where in its millisecond the timers phase began.
            "set_timeout" if in_timers => return String::new(),
            "write" => return format!("write {} ", self.rng.u8(..6)),
            // Node looks at all of its children at any signal, and may find one that ended a moment ago.
            "raise" => {
                self.words.retain(|word| *word != "child");
                return "raise ".into();
            }
            "child" => {
                self.words.retain(|word| !matches!(*word, "child" | "raise"));
                0
            }
            "on" | "end" | "destroy" => self.rng.u8(..6),
            "connect" => self.rng.u8(..4),
            "send" | "stat" => self.rng.u8(..2),
            "scope" => self.rng.u8(..8),
            _ => 0,
        };
        let stays = matches!(word, "queue_tick" | "then" | "send" | "connect" | "scope");
        let in_timers = word == "set_timeout" || (in_timers && stays);
        self.labels += 1;
        let mut body = format!("log {} ", self.labels);
        for _ in 0..self.rng.u32(..4) {
            if self.budget > 0 && depth < 3 {
                body += &self.statement(depth + 1, in_timers);
            }
        }
        format!("{word} {number} {{ {body}}} ")
    }
}
