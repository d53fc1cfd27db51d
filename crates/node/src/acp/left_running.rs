//! Background jobs that no agent reports: the processes that a shell command leaves running, as `npm run dev &` does.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use model::job::JobState;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::sync::{Notify, watch};

use super::jobs::Jobs;
use crate::{process::os, runtimes::AnnouncedJob};

/// They are not our children, so nothing tells us when they end.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How long a job may take to end before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// Finds what one agent's commands leave running.
pub struct Finder {
    /// The supervisor that started the agent. A process whose shell has ended becomes its child.
    supervisor: Pid,
    /// Its children when we last looked.
    known: HashSet<Pid>,
}

/// The processes of one job.
pub struct LeftRunning {
    processes: Vec<Pid>,
    output_file: Option<PathBuf>,
}

impl Finder {
    pub fn below(supervisor: Pid) -> Self {
        Self { supervisor, known: os::children(supervisor).collect() }
    }

    /// What a command that has just ended has put in the background.
    /// A daemon that a tool starts for itself, such as Gradle's, is no job: nobody waits for it, and it never ends.
    pub fn left_by(&mut self, command: &str) -> Option<LeftRunning> {
        let children: HashSet<Pid> = os::children(self.supervisor).collect();
        let processes: Vec<Pid> = children.difference(&self.known).copied().collect();
        self.known = children;
        if processes.is_empty() || !has_background_operator(command) {
            return None;
        }
        let output_file = processes.iter().find_map(|process| os::output_file(*process));
        Some(LeftRunning { processes, output_file })
    }

    /// The job that the agent has named by its process id.
    pub fn announced(&self, job: AnnouncedJob) -> Option<LeftRunning> {
        let is_the_one = |process: &Pid| os::id_seen_by_itself(*process) == Some(job.process);
        let process = os::descendants(self.supervisor).into_iter().find(is_the_one)?;
        Some(LeftRunning { processes: vec![process], output_file: Some(job.output_file) })
    }
}

/// Whether it has an `&` that is no part of `&&`, `>&`, `<&`, `|&` or `&>`.
fn has_background_operator(command: &str) -> bool {
    let stands_alone = |(at, _)| {
        let (before, after) = (&command[..at], &command[at + 1..]);
        !before.ends_with(['&', '>', '<', '|']) && !after.starts_with(['&', '>'])
    };
    command.match_indices('&').any(stands_alone)
}

impl LeftRunning {
    /// Keeps it among the thread's jobs until it ends or is stopped.
    pub fn list_in(self, jobs: &watch::Sender<Jobs>, command: &str) {
        let id = format!("process-{}", self.processes[0]);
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

    /// Forgets each process as it ends, since its id may then be given to another.
    async fn until_gone(&mut self) {
        while !self.processes.is_empty() {
            tokio::time::sleep(LOOK_EVERY).await;
            self.processes.retain(|process| kill(*process, None).is_ok());
        }
    }

    /// Ends the processes and all that they started.
    async fn end(&mut self) {
        let started: Vec<Pid> = self.processes.iter().flat_map(|process| os::descendants(*process)).collect();
        self.processes.extend(started);
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            self.processes.retain(|process| kill(*process, signal).is_ok());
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
        for command in ["gradle build", "a && b", "a 2>&1", "a &> log", "a |& b", "a <&3", "ё&&ё"] {
            assert!(!has_background_operator(command), "{command}");
        }
    }
}
