//! Background jobs that no agent reports: the processes that a shell command leaves running, as `npm run dev &` does.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use model::job::JobState;
use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, getpgid, getsid},
};
use tokio::sync::{Notify, watch};

use super::jobs::Jobs;
use crate::{process::os, runtimes::AnnouncedJob};

/// They are not our children, so nothing tells us when they end.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How long a job may take to end before it is killed.
const GRACE: Duration = Duration::from_secs(2);
/// We may hear of a call this much later than it began.
const LATE_NEWS: Duration = Duration::from_secs(2);

/// Finds what one agent's commands leave running.
pub struct Finder {
    /// The supervisor that started the agent. A process whose shell has ended becomes its child.
    supervisor: Pid,
    /// The agent itself, and the targets of the jobs that were found.
    taken: HashSet<Pid>,
}

/// The processes of one job.
pub struct LeftRunning {
    supervisor: Pid,
    /// As `kill` takes them: a process, or a whole process group as its negative id.
    targets: Vec<Pid>,
    output_file: Option<PathBuf>,
}

impl Finder {
    pub fn below(supervisor: Pid) -> Self {
        Self { supervisor, taken: os::children(supervisor).map(target_for).collect() }
    }

    /// What a command that has just ended, after running for this long, has put in the background.
    pub fn left_by(&mut self, command: &str, duration: Duration) -> Option<LeftRunning> {
        if !has_background_operator(command) {
            return None;
        }
        let is_new = |process: &Pid| os::age(*process).is_some_and(|age| age <= duration + LATE_NEWS);
        // A daemon that a tool starts for itself, such as Gradle's, leads a session. Nobody waits for it to end.
        let is_daemon = |process: &Pid| getsid(Some(*process)) == Ok(*process) && !command.contains("setsid");
        let orphans: Vec<Pid> = os::children(self.supervisor).filter(is_new).filter(|it| !is_daemon(it)).collect();
        self.take(orphans)
    }

    /// The job that the agent has named by its process id.
    pub fn announced(&mut self, job: AnnouncedJob) -> Option<LeftRunning> {
        let is_the_one = |process: &Pid| os::id_seen_by_itself(*process) == Some(job.process);
        let process = os::descendants(self.supervisor).into_iter().find(is_the_one)?;
        Some(LeftRunning { output_file: Some(job.output_file), ..self.take(vec![process])? })
    }

    /// Makes one job of those of the processes that belong to no other.
    fn take(&mut self, mut processes: Vec<Pid>) -> Option<LeftRunning> {
        processes.retain(|process| !self.taken.contains(&target_for(*process)));
        let mut targets: Vec<Pid> = processes.iter().copied().map(target_for).collect();
        targets.retain(|target| self.taken.insert(*target));
        let output_file = processes.into_iter().find_map(os::output_file);
        (!targets.is_empty()).then_some(LeftRunning { supervisor: self.supervisor, targets, output_file })
    }
}

/// A job is followed by its process group, since its first process may start the real one and end.
/// A group that another process still leads may be that of the agent or of its shell, and is left alone.
fn target_for(process: Pid) -> Pid {
    match getpgid(Some(process)) {
        Ok(group) if group == process || kill(group, None).is_err() => Pid::from_raw(-group.as_raw()),
        _ => process,
    }
}

/// Whether a word of it ends with an `&` that is no part of `&&`.
fn has_background_operator(command: &str) -> bool {
    let ends_word = |letter: char| letter.is_whitespace() || ")'\"".contains(letter);
    let is_operator = |(at, _)| {
        let is_joined = command[..at].ends_with(['&', '>', '|']);
        !is_joined && command[at + 1..].chars().next().is_none_or(ends_word)
    };
    command.match_indices('&').any(is_operator)
}

impl LeftRunning {
    /// Keeps it among the thread's jobs until it ends or is stopped.
    pub fn list_in(self, jobs: &watch::Sender<Jobs>, command: &str) {
        let id = format!("process-{}", self.targets[0].as_raw().abs());
        let stop = Arc::new(Notify::new());
        jobs.send_modify(|jobs| jobs.add_unreported(&id, command, self.output_file.clone(), stop.clone()));
        tokio::spawn(self.follow(jobs.clone(), id, stop));
    }

    async fn follow(mut self, jobs: watch::Sender<Jobs>, id: String, stop: Arc<Notify>) {
        let mut listed = jobs.subscribe();
        let state = tokio::select! {
            () = self.until_gone() => JobState::Completed,
            () = stop.notified() => JobState::Stopped,
            // The agent's process has ended, and has taken the job with it.
            () = async { drop(listed.wait_for(|jobs| !jobs.has(&id)).await) } => return,
        };
        if state == JobState::Stopped {
            self.end().await;
        }
        jobs.send_modify(|jobs| jobs.finish(&id, state));
    }

    /// Forgets each target as it ends, since its id may then be given to another.
    async fn until_gone(&mut self) {
        while !self.targets.is_empty() {
            tokio::time::sleep(LOOK_EVERY).await;
            self.targets.retain(|target| kill(*target, None).is_ok());
        }
    }

    /// Ends the processes and all that they started, also in other groups.
    async fn end(&mut self) {
        let is_in_job = |process: &Pid| {
            let group = getpgid(Some(*process)).map(|group| Pid::from_raw(-group.as_raw()));
            self.targets.contains(process) || group.is_ok_and(|group| self.targets.contains(&group))
        };
        let members = os::descendants(self.supervisor).into_iter().filter(is_in_job);
        let in_other_groups: HashSet<Pid> = members.flat_map(os::descendants).filter(|it| !is_in_job(it)).collect();
        self.targets.extend(in_other_groups);
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            self.targets.retain(|target| kill(*target, signal).is_ok());
            let _ = tokio::time::timeout(GRACE, self.until_gone()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_ampersand_puts_a_command_in_the_background() {
        for command in ["serve &", "nohup serve > log 2>&1 & echo $!", "(serve&)", "cd web && serve &> log &\n"] {
            assert!(has_background_operator(command), "{command}");
        }
        for command in [
            "gradle build",
            "a && b",
            "a 2>&1",
            "a &> log",
            "a |& b",
            "a <&3",
            "ё&&ё",
            "curl 'x?a=1&b=2'",
            "fn f(&self)",
        ] {
            assert!(!has_background_operator(command), "{command}");
        }
    }
}
