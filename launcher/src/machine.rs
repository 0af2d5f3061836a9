//! The CPUs and memory that the process may use, on Linux.

use std::fs;
use std::path::Path;

use crate::flags::RuntimeFlags;

/// The resources from which defaults are worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// The number of CPUs.
    pub processors: usize,
    /// The memory in bytes.
    pub memory: usize,
}

impl Machine {
    /// Measures the machine or its container, unless the flags give the answer.
    pub fn detect(flags: &RuntimeFlags) -> Self {
        let groups = if flags.use_container_support { read("/proc/self/cgroup") } else { None };
        let limits = ControlGroups { root: Path::new("/sys/fs/cgroup"), membership: &groups.unwrap_or_default() };
        let processors = || limits.processors().unwrap_or(usize::MAX).min(host::processors());
        let memory = || limits.memory().unwrap_or(usize::MAX).min(host::memory());
        Self {
            processors: flags.active_processor_count.unwrap_or_else(processors),
            memory: flags.max_ram.map_or_else(memory, |size| size.0),
        }
    }
}

fn read(path: impl AsRef<Path>) -> Option<String> {
    fs::read_to_string(path).ok()
}

/// The process's control groups, of version 1 or 2.
struct ControlGroups<'a> {
    root: &'a Path,
    /// Lines of `id:controllers:path`; version 2 names no controller.
    membership: &'a str,
}

impl ControlGroups<'_> {
    /// The tightest limit from the process's group up to the root. In a container only the root may be visible.
    fn tightest(&self, controller: &str, limit_of: impl Fn(&Path) -> Option<usize>) -> Option<usize> {
        let group_limit = |line: &str| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            if !controllers.is_empty() && !controllers.split(',').any(|name| name == controller) {
                return None;
            }
            let mount = self.root.join(controllers);
            Path::new(path.trim_start_matches('/')).ancestors().filter_map(|group| limit_of(&mount.join(group))).min()
        };
        self.membership.lines().filter_map(group_limit).min()
    }

    fn memory(&self) -> Option<usize> {
        self.tightest("memory", |group| {
            read(group.join("memory.max")).or_else(|| read(group.join("memory.limit_in_bytes")))?.trim().parse().ok()
        })
    }

    fn processors(&self) -> Option<usize> {
        self.tightest("cpu", |group| {
            let limit = read(group.join("cpu.max"))
                .or_else(|| Some(read(group.join("cpu.cfs_quota_us"))? + &read(group.join("cpu.cfs_period_us"))?))?;
            let mut numbers = limit.split_whitespace().map(|number| number.parse::<usize>().ok());
            let (quota, period) = (numbers.next()??, numbers.next()??);
            Some(quota.div_ceil(period.max(1)).max(1))
        })
    }
}

#[allow(unsafe_code)]
mod host {
    pub(super) fn processors() -> usize {
        // SAFETY: the set is plain data, for which zero is valid, and the kernel writes no more than its size.
        let allowed = unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            if libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0 { libc::CPU_COUNT(&set) } else { 0 }
        };
        if allowed > 0 { allowed as usize } else { configuration(libc::_SC_NPROCESSORS_ONLN) }
    }

    pub(super) fn memory() -> usize {
        configuration(libc::_SC_PHYS_PAGES) * configuration(libc::_SC_PAGESIZE)
    }

    fn configuration(name: libc::c_int) -> usize {
        // SAFETY: `sysconf` takes any name and touches no memory of ours.
        unsafe { libc::sysconf(name) }.max(1) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_group_sets_the_limit() {
        let root = std::env::temp_dir().join(format!("merapi-cgroup-{}", std::process::id()));
        let files = [
            ("outer/memory.max", "1000\n"),
            ("outer/inner/memory.max", "max\n"),
            ("outer/cpu.max", "max 100000\n"),
            ("outer/inner/cpu.max", "250000 100000\n"),
            ("memory/memory.limit_in_bytes", "500\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "-1\n"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
        ];
        for (name, text) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        let version_2 = ControlGroups { root: &root, membership: "0::/outer/inner\n" };
        assert_eq!((version_2.memory(), version_2.processors()), (Some(1000), Some(3)));
        let version_1 = ControlGroups { root: &root, membership: "4:memory:/hidden\n2:cpu,cpuacct:/\n" };
        assert_eq!((version_1.memory(), version_1.processors()), (Some(500), None));
        fs::remove_dir_all(root).unwrap();
    }
}
