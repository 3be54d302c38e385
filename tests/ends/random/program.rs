//! Random programs, and how each has to end. This file knows the rules, and nothing of the loop.

/// What a piece of work waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Timer,
    Child,
    /// A thread writes to it.
    Socket,
    ChannelFromThread,
    ChannelFromJob,
    /// A loop inside a pool job, which waits for a timer of the outer loop.
    NestedLoop,
    // These never finish.
    EndlessTimer,
    SilentSocket,
    ChannelInStatic,
    UnsettledPromise,
}

/// Another crate's future around the wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapper {
    None,
    Unordered,
    Shared,
    SelectAll,
    Buffered,
    JoinAll,
}

/// Who polls the work once, and then passes it on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Starter {
    Nobody,
    Main,
    TaskThatEnds,
    TaskThatLingers,
    BackgroundTask,
}

/// Who has the work in the end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Main,
    Task,
    BackgroundTask,
    /// It is given up, but never dropped.
    Nobody,
}

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub wait: Wait,
    pub millis: u64,
    pub wrapper: Wrapper,
    pub starter: Starter,
    pub owner: Owner,
}

#[derive(Debug)]
pub struct Program {
    pub works: Vec<Work>,
    /// Main ends in `pending().await`.
    pub is_parked: bool,
    pub has_lasting_thread: bool,
}

impl Work {
    fn generate(rng: &mut fastrand::Rng) -> Self {
        use Wait::*;
        let finite = [Timer, Timer, Child, Socket, ChannelFromThread, ChannelFromJob, NestedLoop];
        let endless = [EndlessTimer, SilentSocket, ChannelInStatic, UnsettledPromise];
        let wait = rng.choice([&finite[..], &endless].concat()).unwrap();
        let wrappers = [Wrapper::None, Wrapper::Unordered, Wrapper::Shared, Wrapper::SelectAll];
        let wrapper = rng.choice([&wrappers[..], &[Wrapper::Buffered, Wrapper::JoinAll]].concat());
        let starters = [
            Starter::Main,
            Starter::TaskThatEnds,
            Starter::TaskThatLingers,
            Starter::BackgroundTask,
        ];
        let (owner, last) = match (rng.u8(..8), finite.contains(&wait)) {
            (0, true) => (Owner::Main, Starter::Nobody),
            (0..=1, _) | (2..=5, true) => (Owner::Task, Starter::Nobody),
            (2..=3 | 6, _) => (Owner::Nobody, Starter::Main),
            _ => (Owner::BackgroundTask, Starter::Nobody),
        };
        let starter = rng.choice([&starters[..], &[last]].concat()).unwrap();
        Work { wait, millis: rng.u64(1..40), wrapper: wrapper.unwrap(), starter, owner }
    }

    fn is_endless(&self) -> bool {
        self.is_an_endless_op()
            || matches!(self.wait, Wait::ChannelInStatic | Wait::UnsettledPromise)
    }

    fn is_an_endless_op(&self) -> bool {
        matches!(self.wait, Wait::EndlessTimer | Wait::SilentSocket)
    }

    /// Whether another crate keeps the waker of the task that polled it last, for good.
    fn keeps_a_waker(&self) -> bool {
        self.wait == Wait::ChannelInStatic || (self.is_endless() && self.wrapper != Wrapper::None)
    }

    /// Whether that task outlives main, and is no background task.
    fn is_in_the_foreground(&self) -> bool {
        self.owner == Owner::Task
            || (self.owner == Owner::Nobody && self.starter == Starter::TaskThatLingers)
    }
}

impl Program {
    pub fn generate(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let works = (0..rng.usize(1..=4)).map(|_| Work::generate(&mut rng)).collect();
        Program { works, is_parked: rng.u8(..5) == 0, has_lasting_thread: rng.u8(..4) == 0 }
    }

    /// The indexes of the works that have to finish.
    pub fn must_finish(&self) -> Vec<usize> {
        let is_awaited = |work: &Work| match work.owner {
            Owner::Main | Owner::Task => true,
            Owner::BackgroundTask => self.is_parked,
            Owner::Nobody => false,
        };
        let must =
            |index: &usize| is_awaited(&self.works[*index]) && !self.works[*index].is_endless();
        (0..self.works.len()).filter(must).collect()
    }

    /// The process's exit code, or `None` if it must not end.
    pub fn exit_code(&self, hosts_tokio: bool) -> Option<i32> {
        let mut works = self.works.iter();
        if self.is_parked {
            let has_ended =
                |it: &Work| (it.owner, it.starter) == (Owner::Nobody, Starter::TaskThatEnds);
            let tokio_may_wake =
                |work: &Work| hosts_tokio && work.keeps_a_waker() && !has_ended(work);
            let may_wake = works.any(|work| work.is_an_endless_op() || tokio_may_wake(work));
            (!may_wake && !self.has_lasting_thread).then_some(13)
        } else {
            let has_outside = hosts_tokio || self.has_lasting_thread;
            let holds =
                |work: &Work| work.is_an_endless_op() || (work.keeps_a_waker() && has_outside);
            (!works.any(|work| work.is_in_the_foreground() && holds(work))).then_some(0)
        }
    }
}
