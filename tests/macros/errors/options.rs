#[nodeloop::main(flavor = "current_thread")]
async fn unknown() {}

#[nodeloop::main(clock = "fake")]
async fn bad_clock() {}

#[nodeloop::main(compat)]
async fn no_value() {}

#[nodeloop::main(pool_size = 0)]
async fn empty_pool() {}

#[nodeloop::main(clock = "real", clock = "virtual")]
async fn twice() {}

#[nodeloop::main(crate = my_loop)]
async fn unquoted() {}

fn main() {}
