//! The `merapi` command with a collector of its own.

mod collector;

fn main() -> ! {
    merapi_launcher::run(|builder| builder.with_collector_flag("UseSemispaceGC", collector::semispace))
}

#[test]
fn it_passes_gc_check() {
    merapi_gc_check::Check::new(collector::semispace).run().unwrap();
}

#[test]
fn it_passes_gc_check_on_real_threads() {
    merapi_gc_check::Check::new(collector::semispace).threads(3).run().unwrap();
}
