#[nodeloop::main]
fn not_async() {}

#[nodeloop::main]
struct NotAFunction;

#[nodeloop::main]
async fn main(_argument: u8) {}

mod generic {
    #[nodeloop::main]
    async fn main<T>() {}
}
