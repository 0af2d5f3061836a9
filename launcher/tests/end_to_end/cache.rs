//! The start-up cache: that it is used, and that nothing which happens to it changes a result.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use merapi_launcher::Jdk;

use crate::harness::{JDKS, Scratch, compile, java_files, java_folder, merapi, run, tool};
use crate::programs::PAIRS;

const PLAIN: &str = "1 2470  null\n";

/// A cache of its own, and a folder to work in.
struct Place {
    scratch: Scratch,
    folder: PathBuf,
}

impl Place {
    fn new() -> Place {
        let scratch = Scratch::new();
        Place { folder: scratch.0.join("cache of café"), scratch }
    }

    fn command(&self, jdk: &Jdk, words: &str) -> Command {
        let mut command = merapi(jdk);
        command.current_dir(&self.scratch.0).env("CLASSPATH", classes());
        command.arg(format!("-XX:CacheDirectory={}", self.folder.display())).arg("-Xlog:cache:stderr");
        command.args(words.split(' '));
        command
    }

    /// The output and the log of a run that must succeed.
    #[track_caller]
    fn run(&self, words: &str) -> (String, String) {
        outputs(&mut self.command(&JDKS[0], words))
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

fn classes() -> PathBuf {
    compile(&JDKS[0], &[], &java_files(&java_folder().join("cache")))
}

#[track_caller]
fn outputs(command: &mut Command) -> (String, String) {
    let outcome = run(command);
    let log = outcome.stderr.clone();
    (outcome.succeeded(), log)
}

/// How many pieces of a section the log says were found, and how many were looked for.
#[track_caller]
fn found(log: &str, section: &str) -> (usize, usize) {
    let line = log.lines().find(|line| line.ends_with(section)).unwrap_or_else(|| panic!("no {section} in {log}"));
    let mut numbers = line.split(' ').filter_map(|word| word.parse().ok());
    (numbers.next().unwrap(), numbers.next().unwrap())
}

fn positions<'a>(bytes: &'a [u8], wanted: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    memchr::memmem::find_iter(bytes, wanted)
}

/// Changes text in a file, and leaves its size and time as they were.
fn edit_unnoticed(path: &Path, old: &str, new: &str) {
    let (mut bytes, time) = (fs::read(path).unwrap(), path.metadata().unwrap().modified().unwrap());
    let places: Vec<usize> = positions(&bytes, old.as_bytes()).collect();
    assert!(!places.is_empty(), "{old} is not in {path:?}");
    places.into_iter().for_each(|at| bytes[at..][..old.len()].copy_from_slice(new.as_bytes()));
    fs::write(path, bytes).unwrap();
    File::open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_second_run_has_the_module_graph_but_its_own_surroundings() {
    for (turn, jdk) in JDKS.iter().enumerate() {
        let place = Place::new();
        outputs(place.command(jdk, "-Dgiven=first Surroundings one").env("GIVEN", "first"));
        for (_, pair) in PAIRS.iter().skip(turn).step_by(JDKS.len()) {
            let second = |mode: &str| {
                let words =
                    format!("{mode} {pair} -Dgiven=2 -Duser.language=fi -XX:ActiveProcessorCount=3 Surroundings two");
                outputs(place.command(jdk, &words).env("GIVEN", "second").current_dir(&place.folder))
            };
            let ((warm, log), (expected, off)) = (second("-XX:+VerifyAfterGC -Xmn256k"), second("-Xshare:off"));
            assert!(warm.starts_with("2 second cache of café\nfi 3 [two]\n"), "{warm}");
            assert_eq!(warm, expected);
            assert_eq!((found(&log, "module graphs"), found(&log, " verifications").0), ((1, 1), 1));
            assert!(found(&log, "classes in register form").0 > 300 && off.contains("Off: -Xshare:off"), "{log}{off}");
        }
        let (opened, log) =
            outputs(&mut place.command(jdk, "--add-opens=java.base/java.lang=ALL-UNNAMED Surroundings"));
        assert!(opened.contains("\nopen\n") && log.contains("module graph is built anew"), "{opened}{log}");
    }
}

#[test]
fn compiled_code_is_reused_but_holds_no_value_of_the_last_run() {
    const SECRET: i64 = 0x0123_4567_89AB;
    let place = Place::new();
    let first = format!("-Dpatient=true -Dfactor={SECRET} -Dnote=property-secret Warm");
    let (output, _) = outputs(place.command(&JDKS[0], &first).env("WARM_NOTE", "environment-secret"));
    assert_eq!(output, format!("{SECRET} 2470  environment-secret\n"));

    let (output, log) = place.run("-Dpatient=true -Dfactor=7 Warm");
    assert_eq!(output, "7 2470  null\n");
    assert!(found(&log, "compilations").0 > 0 && found(&log, "machine code").0 > 0, "{log}");
    // Another class of receiver, and then another barrier.
    assert_eq!(place.run("-Dpatient=true -Dfactor=9 Warm argument-secret").0, "9 1240 argument-secret null\n");
    assert_eq!(place.run("-Dpatient=true -XX:+UseG1GC -Xmx16m Warm").0, PLAIN);

    for file in place.files() {
        let bytes = fs::read(&file).unwrap();
        let folder = place.scratch.0.as_os_str().as_encoded_bytes();
        for secret in [&b"-secret"[..], &SECRET.to_le_bytes()[..6], SECRET.to_string().as_bytes(), folder] {
            assert_eq!(positions(&bytes, secret).next(), None, "{} is in {file:?}", secret.escape_ascii());
        }
    }
}

#[test]
fn a_changed_jar_of_the_same_size_and_time_misses() {
    let place = Place::new();
    let source = "public class Sum { public static void main(String[] a) { int x = 0x3131; System.out.println(x); } }";
    let classes = compile(&JDKS[0], &[], &[place.scratch.write("Sum.java", source)]);
    let jar = place.scratch.0.join("sum.jar");
    run(tool(&JDKS[0], "jar").arg("-c0f").arg(&jar).arg("-C").arg(classes).arg(".")).succeeded();
    assert_eq!(place.run("-cp sum.jar Sum").0, "12593\n");
    edit_unnoticed(&jar, "\x1111", "\x1112");
    assert_eq!(place.run("-cp sum.jar Sum").0, "12594\n");
}

#[test]
fn a_class_that_verified_is_refused_once_another_has_changed() {
    let place = Place::new();
    let source = "public class Pass { static class Base {} static class Bass {} static class Derived extends Base {}
        static Base give() { return new Derived(); } public static void main(String[] a) { give(); } }";
    for class in fs::read_dir(compile(&JDKS[0], &[], &[place.scratch.write("Pass.java", source)])).unwrap() {
        let class = class.unwrap();
        fs::copy(class.path(), place.scratch.0.join(class.file_name())).unwrap();
    }
    place.run("-cp . Pass");
    edit_unnoticed(&place.scratch.0.join("Pass$Derived.class"), "Pass$Base", "Pass$Bass");
    run(&mut place.command(&JDKS[0], "-cp . Pass")).failed_with("VerifyError");
}

#[test]
fn a_copied_jdk_hits_and_a_changed_one_misses() {
    let place = Place::new();
    let (home, image) = (place.scratch.0.join("jdk"), place.scratch.0.join("jdk/lib/modules"));
    fs::create_dir_all(home.join("lib")).unwrap();
    for part in ["", "lib"] {
        for entry in fs::read_dir(JDKS[0].home.join(part)).unwrap().map(Result::unwrap) {
            if entry.file_name() != "lib" && entry.file_name() != "modules" {
                symlink(entry.path(), home.join(part).join(entry.file_name())).unwrap();
            }
        }
    }
    let install = || fs::copy(JDKS[0].image.path(), &image).unwrap();
    let start = || outputs(place.command(&JDKS[0], "Surroundings").env("JAVA_HOME", &home));
    install();
    assert!(start().0.ends_with("Illegal initial capacity: -1\n"));
    // As when a container starts from an image that has the cache baked in.
    install();
    let log = start().1;
    assert!(found(&log, "classes in register form").0 > 300 && !log.contains("built anew"), "{log}");
    edit_unnoticed(&image, "Illegal initial capacity", "ILLEGAL initial capacity");
    let (output, log) = start();
    assert!(output.ends_with("ILLEGAL initial capacity: -1\n") && log.contains("the JDK has changed"), "{output}{log}");
}

#[test]
fn a_damaged_file_gives_a_right_run_and_is_replaced() {
    let place = Place::new();
    place.run("-Dpatient=true Warm");
    let [file] = &place.files()[..] else { panic!("one run leaves one file") };
    let whole = fs::read(file).unwrap();
    let cut = [0, 20, 5000, whole.len() / 2].map(|length| whole[..length].to_vec());
    let flipped = [1, 31, 997, 20_011].map(|step| {
        let mut bytes = whole.clone();
        bytes.iter_mut().skip(step + 16).step_by(step).for_each(|byte| *byte ^= 0x5A);
        bytes
    });
    for damaged in cut.into_iter().chain(flipped) {
        place.files().into_iter().for_each(|file| fs::remove_file(file).unwrap());
        fs::write(file, damaged).unwrap();
        fs::set_permissions(file, Permissions::from_mode(0o600)).unwrap();
        let (output, log) = place.run("Warm");
        assert!(output == PLAIN && log.contains("Wrote"), "{output}{log}");
        assert!(!place.run("Warm").1.contains("damaged"));
    }
}

#[test]
fn a_cache_that_others_can_write_is_refused() {
    let place = Place::new();
    place.run("Warm");
    let file = place.files().remove(0);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&place.folder), mode(&file)), (0o700, 0o600));
    for (path, open) in [(&file, 0o620), (&place.folder, 0o707)] {
        fs::set_permissions(path, Permissions::from_mode(open)).unwrap();
        let (output, log) = place.run("Warm");
        assert!(output == PLAIN && log.contains("other users can write it") && !log.contains("Reading"), "{log}");
    }
}

#[test]
fn a_missing_or_unwritable_home_and_a_full_disk_change_nothing() {
    let place = Place::new();
    let homeless = || {
        let mut command = merapi(&JDKS[0]);
        command.env_remove("XDG_CACHE_HOME").env("CLASSPATH", classes()).args(["-Xlog:cache:stderr", "Warm"]);
        command
    };
    let absent = place.scratch.0.join("absent");
    // Not even the superuser can write in /proc.
    for command in
        [homeless().env_remove("HOME"), homeless().env("HOME", &absent), homeless().env("HOME", "/proc/self")]
    {
        let (output, log) = outputs(command);
        assert!(output == PLAIN && log.contains("Off: ") && !absent.exists(), "{output}{log}");
    }
    let vm = place.command(&JDKS[0], "Warm");
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -f 1000 && exec \"$@\"", "sh"]).arg(vm.get_program()).args(vm.get_args());
    let (output, log) = outputs(limited.envs(vm.get_envs().filter_map(|(name, value)| Some((name, value?)))));
    assert!(output == PLAIN && log.contains("Could not write") && place.files().is_empty(), "{output}{log}");
}

#[test]
fn twenty_at_once_and_kills_in_mid_write_leave_a_good_cache() {
    let place = Place::new();
    let start = || place.command(&JDKS[0], "Warm").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    for _ in 0..5 {
        let _ = fs::remove_dir_all(&place.folder);
        let mut child = start();
        while child.try_wait().unwrap().is_none() && (!place.folder.exists() || place.files().is_empty()) {
            std::thread::sleep(Duration::from_micros(100));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(place.run("Warm").0, PLAIN);
    }
    fs::remove_dir_all(&place.folder).unwrap();
    for child in (0..20).map(|_| start()).collect::<Vec<_>>() {
        assert_eq!(String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap(), PLAIN);
    }
    let (output, log) = place.run("Warm");
    assert_eq!((&*output, found(&log, "module graphs")), (PLAIN, (1, 1)));
}
