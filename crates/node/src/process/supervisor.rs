//! A copy of our binary that stands between the node and one child. A parent-death signal would miss
//! grandchildren, and a process group misses those that start their own.

use std::{
    ffi::OsString,
    io::{self, Read},
    os::unix::{net::UnixStream, process::CommandExt},
    process::{Command, ExitCode},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use nix::{
    sys::{
        signal::{Signal, kill, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::{Pid, getpid, getppid},
};

use super::{INSIDE_ARGUMENT, os};

/// The first argument that makes the binary a supervisor. The node's process id and the command follow it.
pub const SUPERVISE_ARGUMENT: &str = "__supervise";
/// The node's death sends no signal.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Time for a process to finish what it is writing, such as a login that it has just refreshed.
const GRACE: Duration = Duration::from_secs(2);
const GRACE_ROUND: Duration = Duration::from_millis(20);
/// Ends the tree with no grace. The usual signals for ending give it some.
pub const KILL_AT_ONCE: Signal = Signal::SIGUSR1;
const KILL_ROUND: Duration = Duration::from_millis(5);

pub fn supervise(arguments: &[OsString]) -> ExitCode {
    let [node, program, arguments @ ..] = arguments else { return ExitCode::FAILURE };
    let node = Pid::from_raw(node.to_string_lossy().parse().unwrap_or(0));
    supervised(node, Command::new(program).args(arguments))
}

/// Runs a command until it ends, we are told to end, or `parent` is gone. Then ends all that it started.
pub fn supervised(parent: Pid, command: &mut Command) -> ExitCode {
    match run(parent, command) {
        Ok(code) => ExitCode::from(code as u8),
        Err(error) => {
            eprintln!("{}: {error}", command.get_program().display());
            ExitCode::from(127)
        }
    }
}

fn run(parent: Pid, command: &mut Command) -> io::Result<i32> {
    let told_to_end = Arc::new(AtomicBool::new(false));
    let told_to_kill = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(KILL_AT_ONCE as i32, told_to_kill.clone())?;
    let (mut bell, ringer) = UnixStream::pair()?;
    bell.set_read_timeout(Some(LOOK_EVERY))?;
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, KILL_AT_ONCE] {
        signal_hook::flag::register(signal as i32, told_to_end.clone())?;
        signal_hook::low_level::pipe::register(signal as i32, ringer.try_clone()?)?;
    }
    signal_hook::low_level::pipe::register(Signal::SIGCHLD as i32, ringer)?;
    os::adopt_orphans()?;
    let child = Pid::from_raw(command.process_group(0).spawn()?.id().cast_signed());
    let mut code = None;
    while code.is_none() && !told_to_end.load(Ordering::Relaxed) && getppid() == parent {
        let _ = bell.read(&mut [0; 64]);
        code = reap(child);
    }
    let is_its_own = |code: &i32| [Signal::SIGTERM, Signal::SIGKILL].iter().all(|ours| *code != 128 + *ours as i32);
    let mut tree = os::descendants(getpid());
    if command.get_args().any(|word| word == INSIDE_ARGUMENT) {
        // Bubblewrap would take all down at once. Its one child is the supervisor inside, which asks the others.
        tree = tree.into_iter().filter(|process| *process != child).take(1).collect();
    }
    if !tree.is_empty() && !told_to_kill.load(Ordering::Relaxed) {
        tree.into_iter().for_each(|process| _ = kill(process, Signal::SIGTERM));
        let deadline = Instant::now() + GRACE;
        while Instant::now() < deadline
            && !told_to_kill.load(Ordering::Relaxed)
            && !os::descendants(getpid()).is_empty()
        {
            sleep(GRACE_ROUND);
            code = code.or(reap(child).filter(is_its_own));
        }
    }
    // A process may start another while it is being ended, so look again until none is left.
    for round in 0..200 {
        let tree = os::descendants(getpid());
        if round == 0 {
            let _ = killpg(child, Signal::SIGKILL);
        } else if tree.is_empty() {
            break;
        }
        for process in tree {
            let _ = kill(process, Signal::SIGKILL);
        }
        sleep(KILL_ROUND);
        code = code.or(reap(child).filter(is_its_own));
    }
    Ok(code.unwrap_or(0))
}

/// Collects every child that has ended. Gives `wanted`'s status, as a shell would, if it is among them.
fn reap(wanted: Pid) -> Option<i32> {
    let mut code = None;
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(process, status)) if process == wanted => code = Some(status),
            Ok(WaitStatus::Signaled(process, signal, _)) if process == wanted => code = Some(128 + signal as i32),
            Ok(WaitStatus::StillAlive) | Err(_) => return code,
            Ok(_) => {}
        }
    }
}
