//! The one launcher. Every child runs under a supervisor that ends its whole tree, also when the node dies.

mod inside;
pub mod os;
mod supervisor;

use std::{
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

pub use inside::{INSIDE_ARGUMENT, run_inside};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
pub use supervisor::{SUPERVISE_ARGUMENT, supervise};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
};

use crate::{Env, sandbox::Sandbox};

const KEPT_OUTPUT_BYTES: usize = 4 << 10;
const MAX_OUTPUT_BYTES: u64 = 32 << 20;

/// Dropping it ends the process and all that it started.
pub struct Process {
    supervisor: Child,
    is_sandboxed: bool,
    stderr: Option<JoinHandle<String>>,
}

/// A process's variables, and the sandbox that it runs in.
pub type Surroundings<'a> = (&'a Env, Option<&'a Sandbox>);

pub fn launch(
    command: &[String],
    folder: &Path,
    (env, sandbox): Surroundings,
) -> io::Result<(Process, ChildStdin, ChildStdout)> {
    let (mut env, mut lead) = (env.clone(), Vec::new());
    env.0.retain(|name, _| !name.starts_with("MULTIAGENT_"));
    env.set("PWD", folder.display().to_string());
    if let Some(sandbox) = sandbox {
        sandbox.check()?;
        env.set("TMPDIR", "/tmp");
        env = inside::packed(&env);
        lead = sandbox.arguments();
        lead.extend([sandbox.own_program.clone().into(), INSIDE_ARGUMENT.into()]);
    }
    let mut supervisor = Command::new(os::own_program()?)
        .arg0("multiagent")
        .args([SUPERVISE_ARGUMENT, &std::process::id().to_string()])
        .args(lead)
        .args(command)
        .current_dir(folder)
        .env_clear()
        .envs(env.0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // A signal to our own group must not take the supervisor before it has cleaned up.
        .process_group(0)
        .spawn()?;
    let pipes = supervisor.stdin.take().zip(supervisor.stdout.take());
    let (stdin, stdout) = pipes.ok_or_else(|| io::Error::other("the child has no pipes"))?;
    let stderr = supervisor.stderr.take().map(|stderr| tokio::spawn(last_output(stderr)));
    Ok((Process { supervisor, is_sandboxed: sandbox.is_some(), stderr }, stdin, stdout))
}

/// Runs a command to its end. Gives the start of what it printed, or the end of what it complained of.
pub async fn run(
    command: &[String],
    folder: &Path,
    surroundings: Surroundings<'_>,
    input: &[u8],
    limit: Duration,
) -> Result<Vec<u8>, String> {
    let (output, complaint) = capture(command, folder, surroundings, input, limit).await?;
    let Some(complaint) = complaint else { return Ok(output) };
    let printed = String::from_utf8_lossy(&output[output.len().saturating_sub(KEPT_OUTPUT_BYTES)..]);
    Err(format!("{}\n{complaint}", printed.trim()).trim().to_owned())
}

/// Gives the start of what it printed and, if it failed, its last words.
pub async fn capture(
    command: &[String],
    folder: &Path,
    surroundings: Surroundings<'_>,
    input: &[u8],
    limit: Duration,
) -> Result<(Vec<u8>, Option<String>), String> {
    let (mut process, mut stdin, mut stdout) =
        launch(command, folder, surroundings).map_err(|error| error.to_string())?;
    let mut output = Vec::new();
    let writing = async move { stdin.write_all(input).await };
    let reading = async {
        (&mut stdout).take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await?;
        tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await?;
        process.supervisor.wait().await
    };
    match tokio::time::timeout(limit, async { tokio::join!(writing, reading).1 }).await {
        Ok(Ok(status)) if status.success() => Ok((output, None)),
        Ok(_) => Ok((output, Some(process.end().await))),
        Err(_) => Ok((output, Some(format!("`{}` did not finish in {} s", command.join(" "), limit.as_secs())))),
    }
}

impl Process {
    /// Ends the tree without asking, and waits until it is gone.
    ///
    /// For an agent between turns: on its way out it would write its view of the session over what a terminal added.
    pub async fn kill(&mut self) {
        self.signal(supervisor::KILL_AT_ONCE);
        self.end().await;
    }

    /// Asks the tree to end, kills what stays, and waits until it is gone. Gives the last words and how it ended.
    pub async fn end(&mut self) -> String {
        self.signal(Signal::SIGTERM);
        let status = self.supervisor.wait().await.ok().as_ref().and_then(ExitStatus::code);
        let stderr = match self.stderr.take() {
            Some(reader) => tokio::time::timeout(Duration::from_secs(1), reader).await.ok().and_then(Result::ok),
            None => None,
        };
        let stderr = model::text::without_ansi(stderr.unwrap_or_default());
        let status = status.filter(|code| *code != 0).map(|code| format!("(exit status {code})"));
        format!("{}\n{}", stderr.trim(), status.unwrap_or_default()).trim().to_owned()
    }

    /// The top of its tree, until that has ended.
    pub fn id(&self) -> Option<Pid> {
        self.supervisor.id().map(|id| Pid::from_raw(id.cast_signed()))
    }

    /// The supervisor whose child the command is. In a sandbox that is a second one, below bubblewrap.
    pub fn nearest_supervisor(&self) -> Option<Pid> {
        let top = self.id()?;
        if !self.is_sandboxed {
            return Some(top);
        }
        let bubblewrap = os::children(top).next()?;
        os::children(bubblewrap).next()
    }

    /// Waits until it ends by itself.
    pub async fn exit_code(&mut self) -> Option<i32> {
        self.supervisor.wait().await.ok()?.code()
    }

    fn signal(&self, signal: Signal) {
        if let Some(id) = self.supervisor.id() {
            // It fails only if the supervisor has gone already.
            let _ = kill(Pid::from_raw(id.cast_signed()), signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::SIGTERM);
    }
}

async fn last_output(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::new();
    while stream.read_buf(&mut kept).await.is_ok_and(|length| length > 0) {
        kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT_BYTES));
        kept.reserve(KEPT_OUTPUT_BYTES);
    }
    String::from_utf8_lossy(&kept).into_owned()
}
