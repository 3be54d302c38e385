//! Small programs made of promises, each with a twin in `js/programs.js`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use nodeloop::{
    AsyncLocalStorage, Generator, Promise, Resolver, microtask, queue_microtask, queue_tick,
};

use crate::measure::Stopwatch;

pub async fn run(name: &str) -> Option<Vec<f64>> {
    Some(vec![match name {
        "doxbee_async" => rounds(10, UPLOADS, || in_parallel(UPLOADS, upload_async)).await,
        "doxbee_then" => rounds(10, UPLOADS, || in_parallel(UPLOADS, upload_then)).await,
        "context_handlers" => rounds(100, 10_000, || in_parallel(100, chain_in_scope)).await,
        "context_awaits" => rounds(100, 10_000, || in_parallel(100, awaits_in_scope)).await,
        "generator_stages" => rounds(20, VALUES, stages).await,
        "loader" => rounds(100, USERS * FRIENDS, query).await,
        _ => return None,
    }])
}

/// The CPU time of one operation, where each `round` counts `operations`. As in JavaScript, the
/// first run is not measured.
async fn rounds<F: Future<Output = usize>>(
    count: usize,
    operations: usize,
    round: impl Fn() -> F,
) -> f64 {
    let run = async || {
        let watch = Stopwatch::start();
        for _ in 0..count {
            assert_eq!(round().await, operations);
        }
        watch.cpu_per(count * operations)
    };
    run().await;
    run().await
}

type Reply<T> = Promise<T, &'static str>;

async fn in_parallel(count: usize, start: impl Fn(usize) -> Reply<usize>) -> usize {
    Promise::all((0..count).map(start)).await.unwrap().iter().sum()
}

const UPLOADS: usize = 10_000;

/// A database that has its answer ready, so that only the promises are measured.
fn ask(key: usize) -> Reply<usize> {
    Promise::resolve(key + 1)
}

/// Stores a file's new version in seven dependent queries, in the manner of the doxbee benchmark.
fn upload_async(file: usize) -> Reply<usize> {
    Promise::from_async(async move {
        let blob = ask(file).await?;
        let previous = ask(blob).await?;
        let version = ask(previous).await?;
        let query = ask(version).await?;
        let record = ask(query).await?;
        let link = ask(record).await?;
        let commit = ask(link).await?;
        Ok(commit - file - 6)
    })
}

fn upload_then(file: usize) -> Reply<usize> {
    ask(file)
        .and_then(ask)
        .and_then(ask)
        .and_then(|version| ask(version).and_then(ask))
        .and_then(ask)
        .and_then(ask)
        .then(move |commit| commit - file - 6)
        .catch(|_| 0)
}

static REQUEST: AsyncLocalStorage<usize> = AsyncLocalStorage::new();

/// 1 if the calling code sees the value of `request`.
fn sees(request: usize) -> usize {
    usize::from(REQUEST.get().is_some_and(|seen| *seen == request))
}

fn chain_in_scope(request: usize) -> Reply<usize> {
    let extend = move |chain: Reply<usize>, _| chain.then(move |sum| sum + sees(request));
    REQUEST.run(request, || (0..100).fold(Promise::resolve(0), extend))
}

fn awaits_in_scope(request: usize) -> Reply<usize> {
    let handler = async move {
        let mut sum = 0;
        for _ in 0..100 {
            microtask().await;
            sum += sees(request);
        }
        Ok(sum)
    };
    REQUEST.run(request, || Promise::from_async(handler))
}

const VALUES: usize = 10_000;

/// A source, two stages that each add one, and a consumer.
async fn stages() -> usize {
    let source = Generator::<usize>::new(async |out| {
        for _ in 0..VALUES {
            out.give(0).await;
        }
        Ok(())
    });
    let add_one = |input: Generator<usize>| {
        Generator::new(async move |out| {
            while let Some(value) = input.next().await? {
                out.give(value + 1).await;
            }
            Ok(())
        })
    };
    let (last, mut sum) = (add_one(add_one(source)), 0);
    while let Ok(Some(value)) = last.next().await {
        sum += value;
    }
    sum / 2
}

const USERS: usize = 100;
const FRIENDS: usize = 10;

/// As GraphQL's DataLoader: it caches by key, and answers the keys of one drain in one batch.
#[derive(Default)]
struct Loader {
    cache: RefCell<HashMap<usize, Reply<usize>>>,
    batch: RefCell<Vec<(usize, Resolver<usize, &'static str>)>>,
}

impl Loader {
    fn load(self: &Rc<Self>, key: usize) -> Reply<usize> {
        self.cache.borrow_mut().entry(key).or_insert_with(|| self.enqueue(key)).clone()
    }

    fn enqueue(self: &Rc<Self>, key: usize) -> Reply<usize> {
        let (promise, resolver) = Promise::with_resolvers();
        if self.batch.borrow().is_empty() {
            let this = Rc::clone(self);
            queue_microtask(|| queue_tick(move || this.dispatch()));
        }
        self.batch.borrow_mut().push((key, resolver));
        promise
    }

    fn dispatch(&self) {
        for (key, resolver) in self.batch.take() {
            resolver.resolve(key);
        }
    }
}

/// Resolves users, their friends, and each friend's employer. It gives the number of friends.
async fn query() -> usize {
    let loader = Rc::<Loader>::default();
    in_parallel(USERS, |key| user(Rc::clone(&loader), key)).await
}

fn user(loader: Rc<Loader>, key: usize) -> Reply<usize> {
    Promise::from_async(async move {
        let first = USERS + loader.load(key).await? * FRIENDS / 2;
        let friends = (first..first + FRIENDS).map(|key| friend(Rc::clone(&loader), key));
        Ok(Promise::all(friends).await?.iter().sum())
    })
}

fn friend(loader: Rc<Loader>, key: usize) -> Reply<usize> {
    Promise::from_async(async move {
        let employer = loader.load(key).await? % 50;
        Ok(usize::from(loader.load(employer).await? == employer))
    })
}
