//! The socket on which `jcmd`, `jstack`, `jmap`, `jinfo` and the attach API make their requests.
//!
//! A tool creates `.attach_pid<pid>` and sends `SIGQUIT`, and the VM then listens on `/tmp/.java_pid<pid>`. A request is
//! five strings that each end in a zero: the protocol's version, an operation and three arguments. The reply is a
//! status on a line of its own, and text.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use merapi_runtime::{Thread, Vm};
use parking_lot::Mutex;

use super::{Answer, Failure, MEETING_PLACE, await_boot, commands, dump_heap, histogram};
use crate::linux;
use crate::management::{print_thread_dump, set_vm_flag, thread_dump, vm_flag};

const PROTOCOL_VERSION: &str = "1";
const FAILED: i32 = -1;
const BAD_VERSION: i32 = 101;
const MOST_REQUEST_BYTES: u64 = 64 << 10;
/// How long a tool that neither writes nor reads may hold up the others.
const PATIENCE: Duration = Duration::from_secs(30);

fn socket_path() -> PathBuf {
    Path::new(MEETING_PLACE).join(format!(".java_pid{}", std::process::id()))
}

fn may_attach(user: u32) -> bool {
    user == linux::effective_user() || user == 0
}

/// Whether a tool of the process's owner is waiting for the socket.
pub(super) fn is_requested() -> bool {
    let name = format!(".attach_pid{}", std::process::id());
    let exists_in = |folder: &str| fs::metadata(Path::new(folder).join(&name)).is_ok_and(|file| may_attach(file.uid()));
    exists_in(".") || exists_in(MEETING_PLACE)
}

/// Starts to listen, unless the socket is there already, and says whether it is now. A cleaner of /tmp may have removed
/// an earlier one.
pub(super) fn listen(vm: &'static Vm) -> bool {
    static IS_LISTENING: Mutex<bool> = Mutex::new(false);
    let (mut is_listening, path) = (IS_LISTENING.lock(), socket_path());
    if !(*is_listening && path.exists()) {
        let started = bind(&path).and_then(|listener| vm.spawn(0, move |thread| serve(thread, &listener)));
        let started =
            started.inspect_err(|error| eprintln!("Merapi warning: cannot listen on {}: {error}", path.display()));
        *is_listening = started.is_ok();
    }
    *is_listening
}

/// The socket gets its name only once it is closed to other users.
fn bind(path: &Path) -> io::Result<UnixListener> {
    let unnamed = path.with_extension("tmp");
    let _ = fs::remove_file(&unnamed);
    let listener = UnixListener::bind(&unnamed)?;
    fs::set_permissions(&unnamed, Permissions::from_mode(0o600))?;
    // The tools insist on the process's group, where /tmp may hand out its own.
    std::os::unix::fs::chown(&unnamed, None, Some(linux::effective_group()))?;
    linux::remove_at_exit(path.to_owned());
    fs::rename(unnamed, path)?;
    Ok(listener)
}

fn serve(thread: &mut Thread, listener: &UnixListener) {
    let vm = thread.vm();
    thread.blocking(|| await_boot(vm));
    loop {
        let Ok((mut stream, _)) = thread.blocking(|| listener.accept()) else {
            // The process may be out of file descriptors for now.
            thread.blocking(|| std::thread::sleep(Duration::from_secs(1)));
            continue;
        };
        // A tool first connects once without a request, to see whether it can.
        let Ok([version, operation, arguments @ ..]) = thread.blocking(|| read_request(&stream)) else { continue };
        let (status, text) = match (version == PROTOCOL_VERSION).then(|| perform(thread, &operation, &arguments)) {
            None => (BAD_VERSION, String::new()),
            Some(Ok(text)) => (0, text),
            Some(Err(Failure::Refused(message))) => (FAILED, message + "\n"),
            Some(Err(Failure::Thrown(_))) => (FAILED, thread.describe_exception() + "\n"),
        };
        // A tool that has left needs no answer.
        let _ = thread.blocking(|| stream.write_all(format!("{status}\n{text}").as_bytes()));
    }
}

fn read_request(stream: &UnixStream) -> io::Result<[String; 5]> {
    if !may_attach(linux::peer_user(stream)?) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let (mut reader, mut request) = (BufReader::new(stream.take(MOST_REQUEST_BYTES)), <[String; 5]>::default());
    for index in 0..request.len() {
        let mut bytes = Vec::new();
        reader.read_until(0, &mut bytes)?;
        bytes.pop_if(|last| *last == 0).ok_or(io::ErrorKind::UnexpectedEof)?;
        request[index] = String::from_utf8_lossy(&bytes).into_owned();
        if request[0] != PROTOCOL_VERSION {
            break;
        }
    }
    Ok(request)
}

fn perform(thread: &mut Thread, operation: &str, [first, second, third]: &[String; 3]) -> Answer {
    match operation {
        "jcmd" => commands::run(thread, first),
        "threaddump" => Ok(thread_dump(thread, first.contains('l'))?),
        "datadump" => Ok(print_thread_dump(thread).map(|()| String::new())?),
        "properties" => commands::system_properties(thread),
        "agentProperties" => commands::properties(thread, "serializeAgentPropertiesToByteArray"),
        "inspectheap" => {
            let table = histogram::of_heap(thread, first == "-live");
            if second.is_empty() {
                return Ok(table);
            }
            thread.blocking(|| fs::write(second, table)).map_err(|error| format!("Cannot write {second}: {error}"))?;
            Ok(format!("Heap inspection file created: {second}\n"))
        }
        "dumpheap" if third.is_empty() => Ok(dump_heap(thread, first.as_ref(), second != "-all")?),
        "dumpheap" => Err("Merapi cannot compress a heap dump: leave out gz=".to_owned().into()),
        "printflag" => Ok(vm_flag(thread.vm(), first).ok_or(format!("no such flag '{first}'"))?.as_option() + "\n"),
        "setflag" => Ok(set_vm_flag(thread.vm(), first, second).map(|()| String::new())?),
        "load" if first == "instrument" => commands::load_agent(thread, third),
        "load" => Err(commands::refuse_native_agent(first)),
        _ => Err(format!("Operation {operation} not recognized!").into()),
    }
}
