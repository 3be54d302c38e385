//! Runs a random program. Each work prints its index when it finishes.

use std::future::{pending, ready};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::thread;

use futures::channel::oneshot;
use futures::future::{LocalBoxFuture, join_all};
use futures::stream::{self, FuturesUnordered};
use futures::{AsyncReadExt, FutureExt, StreamExt, poll};
use nodeloop::io::Async;
use nodeloop::process::Command;
use nodeloop::{
    Builder, Promise, block_on, set_timeout, sleep, spawn, spawn_background, spawn_blocking,
};

use super::program::{Owner, Program, Starter, Wait, Work, Wrapper};
use crate::common::ms;

type Job = LocalBoxFuture<'static, ()>;

const HOUR: u64 = 3_600_000;

fn begin(Work { wait, millis, .. }: Work) -> Job {
    static SENDERS: Mutex<Vec<oneshot::Sender<()>>> = Mutex::new(Vec::new());

    let (sender, receiver) = oneshot::channel();
    let later = move || thread::sleep(ms(millis));
    match wait {
        Wait::Timer => return sleep(ms(millis)).boxed_local(),
        Wait::EndlessTimer => return sleep(ms(HOUR)).boxed_local(),
        Wait::Child => {
            let status = Command::new("sleep").arg(format!("0.{millis:03}")).status();
            return status.map(|status| assert!(status.unwrap().success())).boxed_local();
        }
        Wait::Socket | Wait::SilentSocket => {
            let (near, mut far) = UnixStream::pair().unwrap();
            match wait {
                Wait::Socket => drop(thread::spawn(move || (later(), far.write(b"x")))),
                _ => std::mem::forget(far),
            }
            let mut near = Async::new(near).unwrap();
            return async move { near.read_exact(&mut [0]).await.unwrap() }.boxed_local();
        }
        Wait::NestedLoop => {
            set_timeout(ms(millis), || _ = sender.send(()));
            return spawn_blocking(|| block_on(receiver).unwrap()).boxed_local();
        }
        Wait::UnsettledPromise => {
            return Promise::<()>::new(drop).into_future().map(drop).boxed_local();
        }
        Wait::ChannelFromThread => drop(thread::spawn(move || (later(), sender.send(())))),
        Wait::ChannelFromJob => drop(spawn_blocking(move || (later(), sender.send(())))),
        Wait::ChannelInStatic => SENDERS.lock().unwrap().push(sender),
    }
    receiver.map(Result::unwrap).boxed_local()
}

fn wrap(wrapper: Wrapper, job: Job) -> Job {
    match wrapper {
        Wrapper::None => job,
        Wrapper::Unordered => FuturesUnordered::from_iter([job]).collect().boxed_local(),
        Wrapper::Shared => job.shared().boxed_local(),
        Wrapper::SelectAll => stream::select_all([stream::once(job)]).collect().boxed_local(),
        Wrapper::Buffered => stream::iter([job]).buffered(2).collect().boxed_local(),
        // It has wakers of its own only above 30 futures.
        Wrapper::JoinAll => {
            let others = (0..40).map(|_| ready(()).boxed_local());
            join_all(std::iter::once(job).chain(others)).map(drop).boxed_local()
        }
    }
}

/// Polls the job once, and returns what is left of it.
async fn start(mut job: Job) -> Job {
    if poll!(&mut job).is_ready() { ready(()).boxed_local() } else { job }
}

async fn main(program: Program) {
    if program.has_lasting_thread {
        thread::spawn(|| thread::sleep(ms(HOUR)));
    }
    for (index, work) in program.works.into_iter().enumerate() {
        let job = wrap(work.wrapper, begin(work));
        let job = match work.starter {
            Starter::Nobody => job,
            Starter::Main => start(job).await,
            Starter::TaskThatEnds => spawn(start(job)).await,
            Starter::TaskThatLingers | Starter::BackgroundTask => {
                let (sender, started) = oneshot::channel();
                let task = start(job).then(|job| (sender.send(job), pending::<()>()).1);
                match work.starter {
                    Starter::BackgroundTask => spawn_background(task),
                    _ => spawn(task),
                };
                started.await.unwrap()
            }
        };
        let job = job.map(move |()| println!("{index}"));
        match work.owner {
            Owner::Main => job.await,
            Owner::Task => drop(spawn(job)),
            Owner::BackgroundTask => drop(spawn_background(job)),
            Owner::Nobody => std::mem::forget(job),
        }
    }
    if program.is_parked {
        pending().await
    }
}

pub fn run(program: Program, hosts_tokio: bool) {
    let builder = Builder::new();
    #[cfg(feature = "tokio")]
    let builder = builder.tokio(hosts_tokio);
    assert!(cfg!(feature = "tokio") || !hosts_tokio);
    builder.run_main(main(program));
}
