//! What differs between Linux and other Unix systems.

use std::path::Path;

use nix::unistd::{Pid, getpid};
pub use platform::{adopt_orphans, age, id_seen_by_itself, output_file, own_program, path_of};
use platform::{command_line, parents, works_in};

/// Only Linux has the sandbox, for which this matters.
pub fn is_root() -> bool {
    std::fs::metadata("/proc/self").is_ok_and(|own| std::os::unix::fs::MetadataExt::uid(&own) == 0)
}

pub fn children(parent: Pid) -> impl Iterator<Item = Pid> {
    parents().into_iter().filter(move |(_, of)| *of == parent).map(|(child, _)| child)
}

pub fn descendants(root: Pid) -> Vec<Pid> {
    let (all, mut found) = (parents(), vec![root]);
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(all.iter().filter(|(child, of)| *of == parent && *child != root).map(|(child, _)| *child));
        next += 1;
    }
    found.split_off(1)
}

/// Whether a program of this name, which we did not start, works in the folder.
pub fn runs_elsewhere(program: &str, folder: &Path) -> bool {
    let ours = descendants(getpid());
    let others = parents().into_iter().map(|(process, _)| process).filter(|process| !ours.contains(process));
    others.filter(|process| works_in(*process, folder)).any(|process| {
        // The name is the first word, or follows an interpreter and its flags.
        command_line(process)
            .split([' ', '\0'])
            .filter(|word| !word.starts_with('-'))
            .take(2)
            .any(|word| word.rsplit('/').next().is_some_and(|name| name.starts_with(program)))
    })
}

#[cfg(target_os = "linux")]
mod platform {
    use std::{
        fs, io,
        path::{Path, PathBuf},
        str::FromStr,
        time::Duration,
    };

    use nix::unistd::Pid;

    /// This path still works after the binary on disk has been replaced.
    pub fn own_program() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    pub fn path_of(open: &impl std::os::fd::AsRawFd) -> Option<PathBuf> {
        fs::read_link(format!("/proc/self/fd/{}", open.as_raw_fd())).ok()
    }

    /// The file that the process prints to, under the name that it has in the process's sandbox.
    pub fn output_file(process: Pid) -> Option<PathBuf> {
        let link = PathBuf::from(format!("/proc/{process}/fd/1"));
        link.is_file().then(|| fs::read_link(link))?.ok()
    }

    /// How long ago the process started.
    pub fn age(process: Pid) -> Option<Duration> {
        /// The unit of a process's start time, which counts from the machine's start.
        const TICK: Duration = Duration::from_millis(10);
        const START_TIME: usize = 22;
        let ticks: f64 = stat_field(process, START_TIME)?;
        let uptime: f64 = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
        Some(Duration::from_secs_f64(uptime).saturating_sub(TICK.mul_f64(ticks)))
    }

    /// A sandbox numbers its processes anew.
    pub fn id_seen_by_itself(process: Pid) -> Option<i32> {
        let status = fs::read(format!("/proc/{process}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
        ids.split_whitespace().last()?.parse().ok()
    }

    /// Processes whose parent has gone stay our descendants.
    pub fn adopt_orphans() -> io::Result<()> {
        Ok(nix::sys::prctl::set_child_subreaper(true)?)
    }

    pub fn parents() -> Vec<(Pid, Pid)> {
        const PARENT: usize = 4;
        let pair = |entry: fs::DirEntry| {
            let process = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
            Some((process, Pid::from_raw(stat_field(process, PARENT)?)))
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(pair).collect()
    }

    /// A field of `/proc/PID/stat`, by its number in `man proc_pid_stat`.
    fn stat_field<T: FromStr>(process: Pid, number: usize) -> Option<T> {
        // The second field is the program's name in brackets, which may hold spaces and brackets itself.
        const FIRST_AFTER_NAME: usize = 3;
        let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
        String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(number - FIRST_AFTER_NAME)?.parse().ok()
    }

    pub fn works_in(process: Pid, folder: &Path) -> bool {
        fs::read_link(format!("/proc/{process}/cwd")).is_ok_and(|current| current.starts_with(folder))
    }

    pub fn command_line(process: Pid) -> String {
        fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap_or_default()
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::{
        io,
        path::{Path, PathBuf},
        process::{Command, Stdio},
        time::Duration,
    };

    use nix::unistd::Pid;

    pub fn own_program() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub fn path_of(_: &impl std::os::fd::AsRawFd) -> Option<PathBuf> {
        None
    }

    pub fn age(_: Pid) -> Option<Duration> {
        None
    }

    pub fn output_file(_: Pid) -> Option<PathBuf> {
        None
    }

    pub fn id_seen_by_itself(process: Pid) -> Option<i32> {
        Some(process.as_raw())
    }

    /// There is no such call, so a process that has left both its parent and its group escapes.
    pub fn adopt_orphans() -> io::Result<()> {
        Ok(())
    }

    pub fn parents() -> Vec<(Pid, Pid)> {
        let Ok(ps) = Command::new("ps").args(["-axo", "pid=,ppid="]).stdout(Stdio::piped()).spawn() else {
            return Vec::new();
        };
        let own = Pid::from_raw(ps.id().cast_signed());
        let output = ps.wait_with_output().map(|output| output.stdout).unwrap_or_default();
        let pair = |line: &str| {
            let mut ids = line.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw);
            ids.next().zip(ids.next())
        };
        String::from_utf8_lossy(&output).lines().filter_map(pair).filter(|(process, _)| *process != own).collect()
    }

    /// Another process's folder cannot be seen cheaply, so every process may be the one.
    pub fn works_in(_: Pid, _: &Path) -> bool {
        true
    }

    pub fn command_line(process: Pid) -> String {
        let output = Command::new("ps").args(["-o", "command=", "-p", &process.to_string()]).output();
        output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
    }
}
