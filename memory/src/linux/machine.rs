//! The CPUs and memory that the process may use.
#![allow(unsafe_code)]

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::PAGE_BYTES;

/// The resources of the machine, or of the container where there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// The CPUs that the affinity mask and the CPU quota allow.
    pub cpus: usize,
    /// The physical memory, or the control group's limit if that is lower.
    pub memory_bytes: usize,
}

fn ask(name: libc::c_int) -> usize {
    // SAFETY: `sysconf` has no preconditions.
    usize::try_from(unsafe { libc::sysconf(name) }).unwrap_or(1)
}

impl Machine {
    /// The whole machine, whatever container the process is in.
    pub fn whole() -> Self {
        Self { cpus: ask(libc::_SC_NPROCESSORS_ONLN), memory_bytes: ask(libc::_SC_PHYS_PAGES) * PAGE_BYTES }
    }

    /// What the process may use.
    pub fn detect() -> Self {
        let physical = ask(libc::_SC_PHYS_PAGES) * PAGE_BYTES;
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let limit = memory_limit(&groups, |file| fs::read_to_string(file).ok());
        Self {
            cpus: std::thread::available_parallelism().map_or(1, usize::from),
            memory_bytes: limit.map_or(physical, |limit| limit.min(physical)),
        }
    }
}

/// How long the calling thread has been on a CPU.
pub fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes the time.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The lowest memory limit of the control groups listed in `groups` and their ancestors, in either cgroup version.
fn memory_limit(groups: &str, read: impl Fn(&Path) -> Option<String>) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let ancestors = Path::new(group.trim_start_matches('/')).ancestors();
        ancestors.filter_map(|group| read(&Path::new(mount).join(group).join(file))?.trim().parse::<usize>().ok()).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(groups: &str, files: &[(&str, &str)]) -> Option<usize> {
        memory_limit(groups, |path| files.iter().find(|(name, _)| Path::new(name) == path).map(|file| file.1.into()))
    }

    #[test]
    fn the_lowest_limit_among_a_group_and_its_ancestors_applies() {
        let files = [("/sys/fs/cgroup/a/b/memory.max", "max\n"), ("/sys/fs/cgroup/a/memory.max", "4096\n")];
        assert_eq!(limit("0::/a/b\n", &files), Some(4096));
        assert_eq!(limit("0::/other\n", &files), None);
    }

    #[test]
    fn a_version_one_container_sees_its_group_at_the_root() {
        let files = [("/sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n")];
        assert_eq!(limit("3:cpu:/box\n2:memory:/box\n", &files), Some(8192));
    }
}
