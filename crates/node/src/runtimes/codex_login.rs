//! Signs Codex in with a key from the environment, without the key reaching the disk.
//!
//! Codex's adapter reads such a key only to log in, and a login is saved unless Codex is started with an option that the
//! adapter cannot pass on. So the adapter is told that this binary is Codex, and this binary starts Codex with the option.

use std::{
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

use super::{Launch, Quirks, codex::Codex};

/// The adapter starts the program that this names, in place of the Codex that was installed with it.
const PATH_VARIABLE: &str = "CODEX_PATH";
/// Names the real Codex, while `PATH_VARIABLE` names this binary.
const REAL_PATH_VARIABLE: &str = "CODEX_PATH_BEHIND_MULTIAGENT";
const LOGIN_VARIABLE: &str = "DEFAULT_AUTH_REQUEST";

/// The Codex that the adapter would start.
pub fn program(launch: &Launch) -> Option<String> {
    if let Some(named) = launch.env.get(PATH_VARIABLE) {
        return Some(named);
    }
    let search_path = launch.env.get("PATH");
    let find = |name: &str| which::which_in(name, search_path.as_ref(), &launch.folder).ok();
    let beside = |word: &String| {
        let adapter = find(word)?.canonicalize().ok()?;
        adapter.ancestors().map(|folder| folder.join("node_modules/@openai/codex/bin/codex.js")).find(|it| it.is_file())
    };
    let found = launch.command.iter().rev().find_map(beside).or_else(|| find("codex"))?;
    Some(found.display().to_string())
}

pub fn sign_in_by_key(launch: &mut Launch) -> io::Result<()> {
    let Some(codex) = program(launch).filter(|_| launch.env.get(LOGIN_VARIABLE).is_none()) else { return Ok(()) };
    let own_program = match &launch.sandbox {
        Some(sandbox) => sandbox.own_program.display().to_string(),
        // To the adapter, `self` would be the adapter.
        None => crate::own_program()?
            .display()
            .to_string()
            .replace("/proc/self/", &format!("/proc/{}/", std::process::id())),
    };
    launch.env.set(REAL_PATH_VARIABLE, codex);
    launch.env.set(PATH_VARIABLE, own_program);
    launch.env.set(LOGIN_VARIABLE, r#"{"methodId": "api-key"}"#);
    Ok(())
}

/// Becomes Codex, if an adapter has started this binary in its place. Returns only if it has not, or on a failure.
pub fn run_as_codex(arguments: &[OsString]) -> Option<ExitCode> {
    let mut codex = Command::new(std::env::var_os(REAL_PATH_VARIABLE)?);
    codex.args(["-c", r#"cli_auth_credentials_store="ephemeral""#]).args(arguments);
    // The adapter hands it the key. Its own variables go into a file, as a snapshot of the shell.
    for name in [REAL_PATH_VARIABLE, PATH_VARIABLE, LOGIN_VARIABLE].iter().chain(Codex.key_variables()) {
        codex.env_remove(name);
    }
    eprintln!("Codex cannot be started: {}", codex.exec());
    Some(ExitCode::FAILURE)
}
