//! Runs a task's script in the agent's folder, with its variables and in its sandbox.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use model::{
    task::{Run, RunFault},
    text::{folder_name, without_ansi, without_middle},
};
use tempfile::NamedTempFile;
use tokio::io::AsyncReadExt;

use super::Kept;
use crate::{Node, locked, process, sandbox::Mount};

pub const SHOWN_BYTES: usize = 16 << 10;
/// Conditions look at all of it, so a script that prints more is ended.
const MAX_OUTPUT_BYTES: usize = 16 << 20;
const SHOW_EVERY: Duration = Duration::from_millis(500);

fn as_text(output: &[u8]) -> String {
    without_ansi(String::from_utf8_lossy(output).replace("\r\n", "\n"))
}

/// Lines that end in CR alone are one line to a shell, and all of it a comment if the first is.
/// In a script that has other line ends, a CR is meant.
fn with_unix_line_ends(script: &str) -> String {
    if script.contains('\n') { script.to_owned() } else { script.replace('\r', "\n") }
}

/// The program that a `#!` line names, with its arguments. One that is not at its path is looked for by its name.
fn interpreter_of(script: &str) -> Option<Vec<String>> {
    let mut words = script.lines().next()?.strip_prefix("#!")?.split_whitespace();
    let path = words.next()?;
    let program = if Path::new(path).exists() { path } else { folder_name(path) };
    Some([program].into_iter().chain(words).map(str::to_owned).collect())
}

impl Node {
    /// Holds the scripts that are running: a file is the one way in which every interpreter takes them.
    pub(super) fn scripts_folder(&self) -> PathBuf {
        self.folder.join("scripts")
    }

    fn save_script(&self, script: &str) -> Result<NamedTempFile> {
        std::fs::create_dir_all(self.scripts_folder())?;
        let mut file = tempfile::Builder::new().prefix("task-").tempfile_in(self.scripts_folder())?;
        writeln!(file, "{script}")?;
        Ok(file)
    }

    /// Gives all that it printed, and its exit code or why it was ended.
    pub(super) async fn run_script(&self, task: &Kept, run: &Run) -> Result<(String, Result<Option<i32>, RunFault>)> {
        let profile = self.agents.get(task.agent)?;
        let folder = self.folder_for(&profile, None)?;
        self.guard.check_unmoved(Path::new(profile.settings.folder.as_ref().unwrap_or(&folder)))?;
        let mut sandbox = self.guard.around(Some(Path::new(&folder)))?;
        let script = with_unix_line_ends(&task.settings.script);
        let mut shell = ["/bin/sh", "-c", "exec \"$@\" 2>&1", "task"].map(str::to_owned).to_vec();
        // It is removed when this function ends.
        let mut file = None;
        match interpreter_of(&script) {
            None => shell.extend(["/bin/sh".to_owned(), "-c".to_owned(), script]),
            Some(interpreter) => {
                let saved = file.insert(self.save_script(&script)?);
                if let Some(sandbox) = &mut sandbox {
                    sandbox.allow(saved.path(), Mount::Read);
                }
                shell.extend(interpreter);
                shell.push(saved.path().display().to_string());
            }
        }
        let (mut process, stdin, mut stdout) =
            process::launch(&shell, Path::new(&folder), (&self.env_of(&profile), sandbox.as_ref()))?;
        drop(stdin);

        let (mut output, mut shown, mut is_open) = (Vec::new(), 0, true);
        let (mut ticks, mut cut_short) = (tokio::time::interval(SHOW_EVERY), std::pin::pin!(self.cut_short(task, run)));
        let ending = loop {
            output.reserve(8 << 10);
            tokio::select! {
                read = stdout.read_buf(&mut output), if is_open => is_open = read? > 0,
                code = process.exit_code(), if !is_open => break Ok(code),
                fault = &mut cut_short => break Err(fault),
                _ = ticks.tick() => {
                    // It must not run on outside a sandbox that has become due.
                    if sandbox.is_none() && self.guard.is_on() {
                        break Err(RunFault::Stopped);
                    }
                    if std::mem::replace(&mut shown, output.len()) != output.len() {
                        let end = as_text(&output[output.len().saturating_sub(SHOWN_BYTES)..]);
                        locked(&self.duties.printed).insert(run.id, without_middle(&end, SHOWN_BYTES));
                        self.duties_changed();
                    }
                }
            }
            if output.len() > MAX_OUTPUT_BYTES {
                break Err(RunFault::OutputLimit);
            }
        };
        // The launcher's own complaints, such as a sandbox that would not start, come this way.
        let complaint = process.end().await;
        let is_unexplained = output.is_empty() && ending.is_ok() && !complaint.starts_with("(exit status");
        Ok((if is_unexplained { complaint } else { as_text(&output) }, ending))
    }
}
