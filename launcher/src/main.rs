//! The `merapi` command.

fn main() -> ! {
    merapi_launcher::run(|builder| builder)
}
