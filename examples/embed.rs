//! A Rust program that embeds the VM, calls Java, and gives it a native method.

use std::collections::HashMap;
use std::error::Error;
use std::fs;

use merapi_launcher::memory::Event;
use merapi_launcher::{Exception, Java, Jdk, VmBuilder, VmOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let classes = std::env::temp_dir().join(format!("merapi-embed-{}", std::process::id())).display().to_string();
    fs::create_dir_all(&classes)?;

    let prices = HashMap::from([("tea", 250_i64), ("cake", 425)]);
    let options = VmOptions::parse(["-Xmx64m", &format!("-Djava.class.path={classes}")])?;
    let mut java = VmBuilder::new(Jdk::find()?, options)
        .with_native("Orders", "priceOf", move |_: &mut Java, item: String| {
            prices.get(&*item).copied().ok_or_else(|| Exception::new("java.util.NoSuchElementException", item))
        })
        .with_gc_listener(|event: Event<'_>| {
            if let Event::Collection(pause) = event {
                println!("{} collection: {:?}", pause.title, pause.duration);
            }
        })
        .start()?;

    // The compiler is a Java program like any other.
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/Orders.java");
    let status: i32 = java.call_static("com.sun.tools.javac.Main", "compile", &[&["-d", &classes, source]])?;
    assert_eq!(status, 0);

    let total: i64 = java.call_static("Orders", "total", &[&["tea", "cake"], &[2, 1]])?;
    println!("The total is {total}");
    assert_eq!(total, 925);

    // Any thread can call, and an exception is an error.
    let jvm = java.jvm();
    let order = move || jvm.attach("waiter")?.call_static::<i64>("Orders", "total", &[&["soup"], &[1]]);
    let refusal = std::thread::spawn(order).join().expect("the thread does not panic").unwrap_err();
    println!("Refused: {refusal}");
    assert_eq!((refusal.class(), refusal.message()), ("java.util.NoSuchElementException", Some("soup")));

    java.shut_down();
    Ok(fs::remove_dir_all(classes)?)
}

#[test]
fn rust_calls_java_which_calls_rust() {
    main().unwrap();
}
