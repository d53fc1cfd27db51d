//! The background jobs of one thread's agent. Claude Code and Codex report theirs in `async_task` updates, and
//! `left_running` finds the others.

use std::{
    collections::{HashMap, HashSet},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use history::json::Loose;
use model::{
    entry::Notice,
    job::{Job, JobState},
    text::{one_line, without_ansi, without_middle},
};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::rpc::Sender;
use crate::process::os;

/// Of a job's output, only the end is kept.
const OUTPUT_BYTES: usize = 8 << 10;
const NAME_CHARS: usize = 300;
/// An agent that wakes when a job ends has begun that turn by now.
const WAKE_LIMIT: Duration = Duration::from_secs(3);

/// The agent's process that the jobs belong to.
pub struct Owner {
    pub session: String,
    pub requests: Sender,
    /// The top of its process tree, if it runs in a sandbox.
    pub sandboxed: Option<Pid>,
}

#[derive(Default)]
pub struct Jobs {
    owner: Option<Owner>,
    running: Vec<RunningJob>,
    /// What has happened since the chat was last told.
    untold: Vec<Notice>,
    /// The end of the live output of each tool call that is not over. It may become a job.
    call_output: HashMap<String, String>,
    /// Tool calls of a turn that was stopped. Codex turns these into jobs, where they should end.
    cut_off: HashSet<String>,
    own_turn: Option<OwnTurn>,
    last_finished: Option<Instant>,
}

struct RunningJob {
    id: String,
    name: String,
    can_stop: bool,
    tool_call: String,
    output_file: Option<PathBuf>,
    /// Stops a job that the agent does not report, and so cannot be asked to stop.
    own_stop: Option<Arc<Notify>>,
}

/// A turn that the agent began with no prompt open.
#[derive(Clone)]
pub struct OwnTurn {
    id: String,
    pub reason: String,
    pub state: JobState,
}

impl Jobs {
    pub fn belong_to(&mut self, owner: Owner) {
        self.owner = Some(owner);
    }

    pub fn observe(&mut self, update: &Value) {
        let id = update["asyncTaskId"].text();
        match update["sessionUpdate"].text() {
            "async_task_spawned" if update["taskType"] == "turn" => {
                let reason = one_line(update["description"].text(), NAME_CHARS);
                self.own_turn = Some(OwnTurn { id: id.to_owned(), reason, state: JobState::Running });
                self.last_finished = None;
            }
            "async_task_spawned" if self.cut_off.remove(update["toolCallId"].text()) => self.ask_to_stop(id),
            "async_task_spawned" if !self.has(id) => {
                self.add(RunningJob {
                    id: id.to_owned(),
                    name: one_line(update["name"].text(), NAME_CHARS),
                    own_stop: None,
                    can_stop: update["canStop"].is_true(),
                    tool_call: update["toolCallId"].text().to_owned(),
                    output_file: update["outputFilePath"].some_text().map(PathBuf::from),
                });
            }
            "async_task_progress" => {
                let job = self.running.iter_mut().find(|job| job.id == id);
                if let Some((job, file)) = job.zip(update["outputFilePath"].some_text()) {
                    job.output_file = Some(file.into());
                }
            }
            "async_task_state_update" => match update["state"].text() {
                "completed" => self.finish(id, JobState::Completed),
                "failed" => self.finish(id, JobState::Failed),
                "stopped" => self.finish(id, JobState::Stopped),
                _ => {}
            },
            "tool_call_update" => self.observe_call(update),
            _ => {}
        }
    }

    pub(super) fn add_unreported(&mut self, id: &str, command: &str, output_file: Option<PathBuf>, stop: Arc<Notify>) {
        self.add(RunningJob {
            id: id.to_owned(),
            name: one_line(command, NAME_CHARS),
            can_stop: true,
            tool_call: String::new(),
            output_file,
            own_stop: Some(stop),
        });
    }

    fn add(&mut self, job: RunningJob) {
        self.untold.push(Notice::Job { name: job.name.clone(), state: JobState::Running, output: String::new() });
        self.running.push(job);
    }

    fn observe_call(&mut self, update: &Value) {
        let call = update["toolCallId"].text();
        if let Some(printed) = update["_meta"]["terminal_output_delta"]["data"].some_text() {
            let output = self.call_output.entry(call.to_owned()).or_default();
            *output += printed;
            output.drain(..output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES)));
        }
        if matches!(update["status"].text(), "completed" | "failed") && !self.has_call(call) {
            self.call_output.remove(call);
        }
    }

    pub(super) fn finish(&mut self, id: &str, state: JobState) {
        if let Some(turn) = self.own_turn.as_mut().filter(|turn| turn.id == id) {
            turn.state = state;
        }
        let Some(job) = self.running.extract_if(.., |job| job.id == id).next() else { return };
        let output = self.output_of(&job);
        self.call_output.remove(&job.tool_call);
        self.untold.push(Notice::Job { name: job.name, state, output });
        self.last_finished = matches!(state, JobState::Completed | JobState::Failed).then(Instant::now);
    }

    /// The agent's process is about to end, and takes its jobs with it.
    pub fn end_all(&mut self) {
        while let Some(id) = self.running.first().map(|job| job.id.clone()) {
            self.finish(&id, JobState::Ended);
        }
        *self = Self { untold: std::mem::take(&mut self.untold), ..Self::default() };
    }

    pub fn ask_to_stop(&self, id: &str) {
        let job = self.running.iter().find(|job| job.id == id);
        if let Some(stop) = job.and_then(|job| job.own_stop.as_ref()) {
            stop.notify_one();
        } else if let Some(owner) = &self.owner {
            owner.requests.request("_session/async_task/stop", &json!({"sessionId": owner.session, "asyncTaskId": id}));
        }
    }

    /// These tool calls ran when their turn was stopped. Those that were not jobs by then must not go on as jobs.
    pub fn cut_off(&mut self, calls: Vec<String>) {
        let in_foreground: Vec<_> = calls.into_iter().filter(|call| !self.has_call(call)).collect();
        self.cut_off.extend(in_foreground);
    }

    /// Codex streams nothing of what a command prints at once. `recorded` gives a call's output by its transcript.
    pub fn fill_in_output(&mut self, recorded: impl Fn(&str) -> Option<String>) {
        for job in &self.running {
            if job.output_file.is_none()
                && !self.call_output.contains_key(&job.tool_call)
                && let Some(output) = recorded(&job.tool_call)
            {
                self.call_output.insert(job.tool_call.clone(), without_middle(&output, OUTPUT_BYTES));
            }
        }
    }

    pub fn has(&self, id: &str) -> bool {
        self.running.iter().any(|job| job.id == id)
    }

    fn has_call(&self, call: &str) -> bool {
        self.running.iter().any(|job| job.tool_call == call)
    }

    pub fn names(&self) -> Vec<String> {
        self.running.iter().map(|job| job.name.clone()).collect()
    }

    /// A job runs, or the agent works on what one has done, or may be about to.
    pub fn are_active(&self) -> bool {
        let may_wake = self.last_finished.is_some_and(|time| time.elapsed() < WAKE_LIMIT);
        !self.running.is_empty() || self.own_turn.is_some() || may_wake
    }

    pub fn own_turn(&self) -> Option<OwnTurn> {
        self.own_turn.clone()
    }

    pub fn stop_own_turn(&self) {
        if let Some(turn) = self.own_turn.as_ref().filter(|turn| turn.state == JobState::Running) {
            self.ask_to_stop(&turn.id);
        }
    }

    /// Once a turn of the chat has shown all of it.
    pub fn forget_finished_turn(&mut self) {
        self.own_turn.take_if(|turn| turn.state != JobState::Running);
    }

    /// Whether there is something that the chat does not show yet.
    pub fn has_news(&self) -> bool {
        !self.untold.is_empty() || self.own_turn.is_some()
    }

    pub fn take_untold(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.untold)
    }

    pub fn list(&self) -> Vec<Job> {
        let shown = |job: &RunningJob| Job {
            id: job.id.clone(),
            name: job.name.clone(),
            can_stop: job.can_stop,
            output: self.output_of(job),
        };
        self.running.iter().map(shown).collect()
    }

    fn output_of(&self, job: &RunningJob) -> String {
        let sandboxed = self.owner.as_ref().and_then(|owner| owner.sandboxed);
        let in_file = job.output_file.as_ref().and_then(|file| end_of(file, sandboxed));
        without_ansi(in_file.or_else(|| self.call_output.get(&job.tool_call).cloned()).unwrap_or_default())
    }
}

/// A sandboxed agent has a `/tmp` of its own, and a link that it puts there must not lead us out of its sandbox.
/// So its file is opened below the root that its processes see.
fn end_of(path: &Path, sandboxed: Option<Pid>) -> Option<String> {
    let mut file = match sandboxed {
        None => path.is_file().then(|| std::fs::File::open(path))?.ok()?,
        Some(top) => {
            let mounts_of = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
            let own_mounts = mounts_of("self");
            let is_inside = |process: &Pid| mounts_of(&process.to_string()).is_some_and(|it| Some(it) != own_mounts);
            let inside = os::descendants(top).into_iter().find(is_inside)?;
            let root = cap_std::fs::Dir::open_ambient_dir(format!("/proc/{inside}/root"), cap_std::ambient_authority());
            let (root, path) = root.ok().zip(path.strip_prefix("/").ok())?;
            root.is_file(path).then(|| root.open(path))?.ok()?.into_std()
        }
    };
    let start = file.metadata().ok()?.len().saturating_sub(OUTPUT_BYTES as u64);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut bytes = Vec::new();
    file.take(OUTPUT_BYTES as u64).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
