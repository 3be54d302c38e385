//! Random programs. Each uses only some features, so that a difference points somewhere.

use fastrand::Rng;
use nodeloop::Compat;

use crate::program::Block;

/// Few delays, and multiples of each other, so that timers share lists and deadlines.
const DELAYS: [&[u32]; 8] = [
    &[0, 1, 2],
    &[5, 10, 15],
    &[5, 10],
    &[1, 2, 3, 5],
    &[0, 1, 2, 5, 10, 15],
    &[2, 3, 5],
    &[0, 5],
    &[1, 2],
];
const OPERATIONS: [&str; 7] =
    ["sleep", "sleep", "sleep", "immediate", "immediate", "next_tick", "microtask"];
const SPAWNS: [&str; 2] = ["spawn", "spawn_eager"];

/// The program of a seed. Seeds take turns: callbacks alone, with promises, with tasks, with both.
pub fn generate(seed: u64, compat: Compat) -> Block {
    let mut rng = Rng::with_seed(seed);
    let modern = compat == Compat::Modern;
    let features = Features {
        promises: seed & 1 != 0,
        tasks: seed & 2 != 0,
        busy_wait: rng.f32() < 0.45,
        clear: rng.f32() < 0.6,
        refresh: rng.f32() < 0.4,
        intervals: rng.f32() < 0.6,
        set_ref: modern && rng.f32() < 0.35,
        throw: modern && rng.f32() < 0.2,
        storage: modern && rng.f32() < 0.75,
        generators: modern && rng.f32() < 0.4,
        remotes: modern && rng.f32() < 0.25,
        modern,
    };
    let delays = DELAYS[rng.usize(..DELAYS.len())];
    let top = Place { in_task: features.tasks && rng.f32() < 0.4, ..Place::default() };
    let total = if rng.f32() < 0.2 { rng.u32(10..=20) } else { rng.u32(20..=60) };
    let mut generator = Generator { rng, features, delays, ..Generator::default() };

    // No top-level statement gets more than a third of the budget, so that strands interleave.
    let (mut left, mut text) = (total, String::new());
    while left > 0 {
        let share = left.min(total.div_ceil(3));
        generator.budget = share;
        text += &(generator.statement(top) + " ");
        left -= share - generator.budget;
    }
    Block::parse(&(text + &generator.label("log")))
}

#[derive(Clone, Copy, Default)]
struct Features {
    promises: bool,
    tasks: bool,
    busy_wait: bool,
    clear: bool,
    refresh: bool,
    intervals: bool,
    set_ref: bool,
    throw: bool,
    storage: bool,
    generators: bool,
    remotes: bool,
    modern: bool,
}

/// Where a statement stands.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: u32,
    /// How many intervals are around it.
    loops: u32,
    /// The slot of the nearest timer or immediate around it.
    owner: Option<u32>,
    in_task: bool,
    may_throw: bool,
}

impl Place {
    fn callback(self) -> Place {
        Place { depth: self.depth + 1, in_task: false, may_throw: false, ..self }
    }

    fn task(self) -> Place {
        Place { in_task: true, ..self.callback() }
    }
}

#[derive(Default)]
struct Generator {
    rng: Rng,
    features: Features,
    delays: &'static [u32],
    /// How many more statements there may be.
    budget: u32,
    labels: u32,
    slots: u32,
    handles: Vec<u32>,
    timers: Vec<u32>,
    promises: Vec<u32>,
    resolvers: Vec<u32>,
    futures: Vec<u32>,
    generators: Vec<u32>,
    remotes: Vec<u32>,
}

type Rule = fn(&mut Generator, Place) -> String;

impl Generator {
    fn statement(&mut self, at: Place) -> String {
        self.budget -= 1;
        let mut rules = self.callback_rules(at);
        if self.features.promises {
            rules.extend(self.promise_rules());
        }
        if self.features.tasks {
            rules.extend(self.task_rules(at));
        }
        rules.retain(|(allowed, ..)| *allowed);
        let mut roll = self.rng.u32(..rules.iter().map(|(_, weight, _)| weight).sum::<u32>());
        for (_, weight, rule) in rules {
            match roll.checked_sub(weight) {
                Some(rest) => roll = rest,
                None => return rule(self, at),
            }
        }
        unreachable!("the roll is below the sum of the weights")
    }

    /// Each rule has a condition and a weight.
    fn callback_rules(&self, at: Place) -> Vec<(bool, u32, Rule)> {
        let on = self.features;
        let scale = if on.promises || on.tasks { 1 } else { 2 };
        vec![
            (true, 32 * scale, |g, at| g.timer("set_timeout", at)),
            (on.refresh && on.modern, 12 * scale, |g, at| g.timer("set_timeout_mut", at)),
            (on.intervals && at.loops < 2, 8 * scale, |g, at| g.timer("set_interval", at)),
            (true, 16 * scale, |g, at| {
                let (slot, inside) = g.handle(at);
                format!("set_immediate {slot} {}", g.block("log", inside))
            }),
            (true, 16 * scale, |g, at| format!("queue_tick {}", g.block("log", at.callback()))),
            (true, 16 * scale, |g, at| {
                let inside = Place { may_throw: true, ..at.callback() };
                format!("queue_microtask {}", g.block("log", inside))
            }),
            (on.clear, 10 * scale, |g, at| {
                let times = if g.chance(0.15) { 2 } else { 1 };
                format!("clear {} ", g.target(g.handles.clone(), at)).repeat(times)
            }),
            (on.refresh, 10 * scale, |g, at| format!("refresh {}", g.target(g.timers.clone(), at))),
            (on.set_ref, 14 * scale, |g, at| {
                format!("set_ref {} {}", g.target(g.handles.clone(), at), u8::from(g.chance(0.2)))
            }),
            (on.busy_wait, 12 * scale, |g, _| {
                let delay = g.pick(g.delays);
                format!("busy_wait {}", g.pick(&[1, delay.max(1), delay + 1, 2 * delay + 1]))
            }),
            (true, 4, |g, _| g.label("log")),
            (on.storage, if at.depth < 2 { 90 } else { 40 }, |g, at| {
                let value = if g.chance(0.1) { 0 } else { g.new_slot() };
                let inside = Place { in_task: false, may_throw: false, ..at };
                format!("scope {} {value} {}", g.storage(), g.block("log", inside))
            }),
            (on.remotes, if self.remotes.is_empty() { 40 } else { 3 }, |g, at| {
                let (slot, body) =
                    (g.new_slot(), g.block("log", Place { may_throw: true, ..at.callback() }));
                g.remotes.push(slot);
                format!("remote {slot} {body}")
            }),
            (!self.remotes.is_empty(), 16, |g, _| {
                let index = g.recent(g.remotes.len());
                format!("post {}", g.remotes[index])
            }),
        ]
    }

    fn promise_rules(&self) -> Vec<(bool, u32, Rule)> {
        let some = !self.promises.is_empty();
        vec![
            (true, if some { 12 } else { 120 }, |g, _| {
                let word = if g.chance(0.7) { "resolve" } else { "reject" };
                format!("{word} {} {}", g.new_promise(), g.rng.u8(1..10))
            }),
            (true, 8, |g, _| {
                let slot = g.new_promise();
                g.resolvers.push(slot);
                format!("with_resolvers {slot}")
            }),
            (!self.resolvers.is_empty(), 20, |g, _| {
                let word = if g.chance(0.75) { "fulfil" } else { "fail" };
                let index = g.recent(g.resolvers.len());
                format!("{word} {} {}", g.resolvers[index], g.rng.u8(1..10))
            }),
            (some, 40, |g, at| g.derived("then", at)),
            (some, 16, |g, at| g.derived("catch", at)),
            (some, 14, |g, at| g.derived("finally", at)),
            (some, 18, |g, at| g.derived("and_then", at)),
            (some, 24, |g, at| {
                let word =
                    g.pick(&["try_then", "then_or_else", "or_else", "rethrow", "return_promise"]);
                g.derived(word, at)
            }),
            (some && !self.resolvers.is_empty(), 6, |g, _| {
                let index = g.recent(g.resolvers.len());
                // A promise that follows itself is a known difference: `catch` hears of it only in Node.
                let (slot, source) = (g.resolvers[index], g.source());
                format!("follow {slot} {}", if source == slot { 0 } else { source })
            }),
            (some, 4, |g, _| {
                let sources = format!("{} {}", g.source(), g.source());
                format!("all_of {} {sources}", g.new_promise())
            }),
            (self.features.modern, 8, |g, _| {
                let (count, taken) = (g.rng.u8(0..=3), g.rng.u8(1..=3));
                format!("for_await {} {count} {taken} {{ {} }}", g.new_promise(), g.label("show"))
            }),
            (some, 18, Generator::combinator),
            (self.features.generators, if self.generators.is_empty() { 60 } else { 6 }, |g, at| {
                let (slot, count) = (g.new_slot(), g.rng.u8(0..=3));
                g.generators.push(slot);
                let inside =
                    Place { in_task: g.features.tasks, loops: at.loops + 1, ..at.callback() };
                format!("generator {slot} {count} {}", g.block("log", inside))
            }),
            (!self.generators.is_empty(), 50, |g, at| {
                let index = g.recent(g.generators.len());
                let (word, slot) =
                    (g.pick(&["next", "next", "next", "close"]), g.generators[index]);
                format!("{word} {} {slot} {}", g.new_promise(), g.derived("then", at))
            }),
            (some && self.features.throw, 12, |g, _| format!("unhandled {}", g.source())),
            // A chain of microtasks is a ruler against which hop counts show.
            (true, 8, |g, _| {
                let links = 0..g.rng.u8(3..=6);
                links.fold(String::new(), |rest, _| {
                    format!("queue_microtask {{ {} {rest} }}", g.label("log"))
                })
            }),
        ]
    }

    fn task_rules(&self, at: Place) -> Vec<(bool, u32, Rule)> {
        let (on, held) = (self.features, !self.futures.is_empty());
        vec![
            (true, if at.depth < 2 { 60 } else { 15 }, |g, at| g.kept_future(&SPAWNS, at)),
            (true, 12, |g, at| g.kept_future(&OPERATIONS, at)),
            (held, 4, |g, _| format!("drop {}", g.take_future())),
            (at.in_task, 70, |g, at| {
                let (slot, text) = g.future(&OPERATIONS, at);
                format!("{text} await {slot} {}", g.label("log"))
            }),
            (at.in_task && held, 35, |g, _| {
                format!("await {} {}", g.take_future(), g.label("log"))
            }),
            (at.in_task, 22, Generator::await_several),
            (at.in_task && on.storage, 30, |g, at| {
                let (storage, value, body) = (g.storage(), g.new_slot(), g.block("log", at.task()));
                format!("await_scope {storage} {value} {body} {}", g.label("log"))
            }),
            (at.in_task && on.intervals && at.loops < 2, 15, |g, at| {
                let body = g.block("log", Place { loops: at.loops + 1, ..at.task() });
                format!("interval {} {} {body}", g.pick(g.delays), g.rng.u8(2..=4))
            }),
            (at.in_task && !self.promises.is_empty(), 60, |g, _| {
                format!("await_promise {} {}", g.source(), g.label("show"))
            }),
            (on.promises, 25, |g, at| {
                let body = g.block("log", at.task());
                format!("from_async {} {} {body}", g.new_promise(), u8::from(g.chance(0.8)))
            }),
        ]
    }

    fn block(&mut self, first: &str, at: Place) -> String {
        let mut list = vec![self.label(first)];
        let count = match at.depth {
            6.. => 0,
            _ if at.in_task => self.rng.u8(1..=6),
            0..3 => self.rng.u8(0..=4),
            _ => self.rng.u8(0..=3),
        };
        for _ in 0..count {
            if self.budget > 0 {
                list.push(self.statement(at));
            }
        }
        if at.may_throw && self.features.throw && self.chance(0.25) {
            list.push(self.label("throw"));
        }
        format!("{{ {} }}", list.join(" "))
    }

    /// The slot of a new timer or immediate, and the place of its callback.
    fn handle(&mut self, at: Place) -> (u32, Place) {
        let slot = self.new_slot();
        self.handles.push(slot);
        (slot, Place { owner: Some(slot), may_throw: true, ..at.callback() })
    }

    fn timer(&mut self, word: &str, at: Place) -> String {
        let (slot, mut inside) = self.handle(at);
        self.timers.push(slot);
        let mut head = format!("{word} {slot} {}", self.pick(self.delays));
        if word == "set_interval" {
            head += &format!(" {}", self.rng.u8(2..=4));
            inside.loops += 1;
        }
        format!("{head} {}", self.block("log", inside))
    }

    /// Mostly one of `slots`; sometimes the enclosing handle, or one that is written later.
    fn target(&mut self, slots: Vec<u32>, at: Place) -> u32 {
        match at.owner {
            Some(owner) if self.chance(0.25) => owner,
            _ if slots.is_empty() || self.chance(0.2) => self.slots + self.rng.u32(1..=3),
            _ => slots[self.recent(slots.len())],
        }
    }

    fn derived(&mut self, word: &str, at: Place) -> String {
        let mut sources = self.source().to_string();
        let body = self.block(if word == "finally" { "log" } else { "show" }, at.callback());
        if matches!(word, "and_then" | "then_or_else" | "or_else") {
            sources += &format!(" {}", if self.chance(0.3) { 0 } else { self.source() });
        }
        format!("{word} {} {sources} {body}", self.new_promise())
    }

    fn combinator(&mut self, at: Place) -> String {
        let count = if self.chance(0.07) { 0 } else { self.rng.u8(1..=3) };
        let inputs: Vec<_> = (0..count).map(|_| self.source().to_string()).collect();
        let words = ["all", "race", "any", "all_settled"];
        let word = self.pick(if self.features.modern { &words } else { &words[..2] });
        let (slot, handler) = (self.new_promise(), self.pick(&["then", "then", "then", "catch"]));
        format!("{word} {slot} {} {}", inputs.join(" "), self.derived(handler, at))
    }

    fn future(&mut self, words: &[&str], at: Place) -> (u32, String) {
        let (slot, word) = (self.new_slot(), self.pick(words));
        let rest = match word {
            "sleep" => self.pick(self.delays).to_string(),
            "spawn" | "spawn_eager" => self.block("log", at.task()),
            _ => String::new(),
        };
        (slot, format!("{word} {slot} {rest}"))
    }

    fn kept_future(&mut self, words: &[&str], at: Place) -> String {
        let (slot, text) = self.future(words, at);
        self.futures.push(slot);
        text
    }

    fn await_several(&mut self, at: Place) -> String {
        let (mut made, mut slots) = (String::new(), String::new());
        for _ in 0..self.rng.u8(2..=3) {
            let (slot, text) = if !self.futures.is_empty() && self.chance(0.3) {
                (self.take_future(), String::new())
            } else if self.chance(0.25) {
                self.future(&SPAWNS, at)
            } else {
                self.future(&OPERATIONS, at)
            };
            made += &format!("{text} ");
            slots += &format!(" {slot}");
        }
        let (word, label) = self.pick(&[("await", "log"), ("select", "show")]);
        format!("{made}{word}{slots} {}", self.label(label))
    }

    fn take_future(&mut self) -> u32 {
        let index = self.recent(self.futures.len());
        self.futures.remove(index)
    }

    fn source(&mut self) -> u32 {
        let index = self.recent(self.promises.len());
        self.promises[index]
    }

    fn new_promise(&mut self) -> u32 {
        let slot = self.new_slot();
        self.promises.push(slot);
        slot
    }

    /// Mostly the first storage, so that its scopes nest.
    fn storage(&mut self) -> u8 {
        u8::from(self.chance(0.2))
    }

    fn new_slot(&mut self) -> u32 {
        self.slots += 1;
        self.slots
    }

    fn label(&mut self, word: &str) -> String {
        self.labels += 1;
        format!("{word} {}", self.labels)
    }

    /// One of the last five indices of a list, and most likely the last.
    fn recent(&mut self, len: usize) -> usize {
        len.saturating_sub(1 + (self.rng.f32().powi(2) * 5.0) as usize)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn chance(&mut self, probability: f32) -> bool {
        self.rng.f32() < probability
    }
}
