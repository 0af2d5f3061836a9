//! A host program's view of the VM. A process has one, so these tests share it, each on a thread of its own.
#![allow(unsafe_code)]

use std::io;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, mpsc};

use merapi_launcher::memory::{Address, Allocator, Event, Span};
use merapi_launcher::source::{ClassLoader, FolderLoader, Lookup};
use merapi_launcher::{Exception, FromJava, Java, Jdk, Jvm, Object, ToJava, VmBuilder, VmOptions, gc_cms, gc_train};

const SIGNALS: [i32; 8] = [
    libc::SIGINT,
    libc::SIGTERM,
    libc::SIGHUP,
    libc::SIGQUIT,
    libc::SIGPIPE,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
];

static SIGNALS_HEARD: AtomicUsize = AtomicUsize::new(0);
static PAUSES: AtomicUsize = AtomicUsize::new(0);

extern "C" fn hear_signal(_: i32) {
    SIGNALS_HEARD.fetch_add(1, SeqCst);
}

/// Hands out blocks of one size, and so refuses whatever is larger.
struct Blocks(AtomicUsize, Address);

// SAFETY: each block is handed out once.
unsafe impl Allocator for Blocks {
    fn refill(&self, least: usize, _desired: usize) -> Option<Span> {
        const BLOCK_BYTES: usize = 4096;
        let next =
            |start: usize| (least <= BLOCK_BYTES && start + BLOCK_BYTES <= self.1.0).then_some(start + BLOCK_BYTES);
        self.0.fetch_update(SeqCst, SeqCst, next).ok().map(|start| Span::at(Address(start), BLOCK_BYTES))
    }

    unsafe fn retire(&self, _unused: Span) {}
}

struct Broken;

impl ClassLoader for Broken {
    fn find_resource(&self, name: &str) -> Lookup {
        if name == "Unreadable.class" { Err(io::Error::other("the disk is on fire")) } else { Ok(None) }
    }
}

fn builder(classes: &Path) -> VmBuilder {
    VmBuilder::new(Jdk::find().unwrap(), VmOptions::parse(["-Xmx96m", "-XX:+VerifyAfterGC"]).unwrap())
        .with_pair(gc_cms::par_new, gc_train::TRAIN)
        .with_allocator(|memory| Blocks(memory.start.0.into(), memory.end))
        .with_gc_listener(|event: Event<'_>| _ = PAUSES.fetch_add(matches!(event, Event::Collection(_)).into(), SeqCst))
        .with_boot_source(FolderLoader::new(classes.join("boot")))
        .with_class_source(Broken)
        .with_class_source(FolderLoader::new(classes))
        .with_native("Guest", "mix", |_: &mut Java, a: i8, b: i64, c: f64, d: bool, e: Option<String>| {
            Ok(format!("{a} {b} {c} {d} {e:?}"))
        })
        .with_native("Guest", "twice(I)", |_: &mut Java, value: i32| Ok(2 * value))
        .with_native("Guest", "twice", |_: &mut Java, text: String| Ok(text.repeat(2)))
        .with_native("Guest", "callBack", |java: &mut Java, this: Object| java.call::<()>(&this, "fail", &[]))
        .with_native("Guest", "mistyped", |_: &mut Java| Ok("no number"))
        .with_native("Guest", "panics", |_: &mut Java| -> Result<(), Exception> { panic!("as it should") })
        .with_native("Guest", "blocks", |java: &mut Java, kept: Object| {
            let jvm = java.jvm();
            let collect = move || jvm.attach("collector")?.call_static::<()>("java.lang.System", "gc", &[]);
            std::thread::spawn(collect).join().unwrap().map(|()| kept)
        })
}

static JVM: LazyLock<Jvm> = LazyLock::new(|| {
    // SAFETY: the handler only counts.
    SIGNALS.into_iter().for_each(|signal| _ = unsafe { libc::signal(signal, hear_signal as *const () as usize) });
    let (started, jvm) = mpsc::channel();
    std::thread::spawn(move || {
        let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("embedding");
        std::fs::create_dir_all(&classes).unwrap();
        std::fs::write(classes.join("a note.txt"), "noted").unwrap();
        let mut java = builder(&classes).start().unwrap();
        let arguments =
            ["-d", classes.to_str().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/java/guest/Guest.java")];
        assert_eq!(java.call_static::<i32>("com.sun.tools.javac.Main", "compile", &[&arguments]).unwrap(), 0);
        std::fs::create_dir_all(classes.join("boot")).unwrap();
        std::fs::rename(classes.join("Trusted.class"), classes.join("boot/Trusted.class")).unwrap();
        started.send(java.jvm()).unwrap();
    });
    jvm.recv().unwrap()
});

fn guest<R: FromJava>(method: &str, arguments: &[&dyn ToJava]) -> Result<R, String> {
    JVM.attach("test").unwrap().call_static("Guest", method, arguments).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_throws(outcome: Result<(), String>, start: &str) {
    assert!(outcome.as_ref().is_err_and(|error| error.starts_with(start)), "{outcome:?}");
}

#[test]
fn a_boot_source_serves_the_boot_loader() {
    assert!(JVM.attach("test").unwrap().call_static::<bool>("Trusted", "hasBootLoader", &[]).unwrap());
}

#[test]
fn the_compiler_can_be_left_out() {
    let table = builder(Path::new(".")).without_compiler().flag_table().unwrap();
    assert!(table.lines().any(|row| row.contains(" UseCompiler ") && row.contains("= false")), "{table}");
}

#[test]
fn overloads_are_chosen_as_in_java() {
    let choose = |argument: &dyn ToJava| guest::<String>("choose", &[argument]).unwrap();
    assert_eq!([choose(&1_i16), choose(&1_i64), choose(&true)], ["int", "double", "Object"]);
    assert_eq!([choose(&"text"), choose(&[1.5])], ["String", "Object"]);
    assert_eq!(guest::<String>("choose(Ljava/lang/Object;)", &[&"text"]).unwrap(), "Object");
    assert_throws(guest("choose", &[&None::<Object>]), "java.lang.NoSuchMethodError: Guest.choose(null) is ambiguous");
    assert_throws(guest("choose", &[&1, &2]), "java.lang.NoSuchMethodError: Guest.choose(int, int) does not exist");
    assert_throws(guest("<clinit>", &[]), "java.lang.NoSuchMethodError");
}

#[test]
fn values_cross_both_ways_and_a_wrong_type_is_an_error() {
    let mut java = JVM.attach("test").unwrap();
    let list = java.new_object("java.util.ArrayList", &[]).unwrap();
    for element in [&-7 as &dyn ToJava, &"żółw 🐢", &None::<Object>, &[200_u8, 1]] {
        assert!(java.call::<bool>(&list, "add", &[element]).unwrap());
    }
    java.call_static::<()>("java.lang.System", "gc", &[]).unwrap();
    assert_eq!(java.call::<i64>(&list, "get", &[&0]).unwrap(), -7);
    assert_eq!(java.call::<String>(&list, "get", &[&1]).unwrap(), "żółw 🐢");
    assert_eq!(java.call::<Option<String>>(&list, "get", &[&2]).unwrap(), None);
    assert_eq!(java.call::<Vec<u8>>(&list, "get", &[&3]).unwrap(), [200, 1]);
    assert_eq!(java.field::<i32>(&list, "size").unwrap(), 4);
    assert_eq!(java.static_field::<i64>("java.lang.Long", "MIN_VALUE").unwrap(), i64::MIN);
    let text: Object = java.convert(&"a,b").unwrap();
    assert_eq!(java.call::<Vec<String>>(&text, "split", &[&","]).unwrap(), ["a", "b"]);
    assert_eq!(java.call::<String>(&list, "get", &[&2]).unwrap_err().class(), "java.lang.ClassCastException");
    assert_eq!(java.new_object("java.util.List", &[]).unwrap_err().class(), "java.lang.InstantiationError");
    assert!(PAUSES.load(SeqCst) > 0);
}

#[test]
fn natives_take_values_call_back_block_and_fail_by_throwing() {
    assert_eq!(guest::<String>("useNatives", &[]).unwrap(), "-1 1099511627776 0.5 true None 42 abab same");
    assert_eq!(guest::<String>("blocks", &[&"kept"]).unwrap(), "kept");
    assert_throws(guest("mistyped", &[]), "java.lang.ClassCastException: the Rust function for");
    assert_throws(guest("panics", &[]), "java.lang.InternalError: Rust panicked: as it should");
    assert_throws(guest("missing", &[]), "java.lang.UnsatisfiedLinkError");
}

#[test]
fn a_source_serves_the_application_loader_and_its_errors_are_heard() {
    assert_eq!(guest::<String>("describeOrigin", &[]).unwrap(), "app noted null");
    let mut java = JVM.attach("test").unwrap();
    assert_eq!(java.new_object("Absent", &[]).unwrap_err().class(), "java.lang.ClassNotFoundException");
    assert!(java.new_object("Unreadable", &[]).unwrap_err().to_string().ends_with("the disk is on fire"));
}

#[test]
fn what_the_allocator_refuses_goes_old_until_the_heap_is_full() {
    assert_eq!(guest::<i32>("allocate", &[&100_000]).unwrap(), 100_000);
    assert_throws(guest("allocate", &[&(200 << 20)]), "java.lang.OutOfMemoryError");
}

#[test]
fn the_host_keeps_its_signal_handlers() {
    LazyLock::force(&JVM);
    // SAFETY: the handlers are this file's.
    SIGNALS.into_iter().for_each(|signal| _ = unsafe { libc::raise(signal) });
    assert_eq!(SIGNALS_HEARD.load(SeqCst), SIGNALS.len());
}

#[test]
fn a_second_vm_or_attachment_is_refused() {
    let _java = JVM.attach("test").unwrap();
    assert!(JVM.attach("again").is_err_and(|error| error.to_string().contains("attached already")));
    assert!(builder(Path::new(".")).start().is_err_and(|error| error.to_string().contains("already has a VM")));
}
