//! Proves the sandboxes on this machine, by running a shell in each against planted files.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

use super::{Guard, Mount};
use crate::{Config, Env, process};

/// What was tried, and whether it went as it must. Fails if there is no sandbox.
pub async fn prove_sandbox(config: &Config) -> Result<Vec<(&'static str, bool)>> {
    fs::create_dir_all(&config.folder)?;
    let guard = Guard::new(config)?;
    let (data, project) = (tempfile::NamedTempFile::new_in(&guard.folder)?, tempfile::tempdir()?);
    let at_home = tempfile::NamedTempFile::new_in(guard.home().context("HOME is not set")?)?;
    let (own, mut env) = (tempfile::tempdir_in(&guard.folder)?, config.env.clone());
    for (name, path) in
        [("DATA", data.path()), ("AT_HOME", at_home.path()), ("PROJECT", project.path()), ("OWN", own.path())]
    {
        env.set(name, path.display().to_string());
    }
    env.set("OUTSIDER", std::process::id().to_string());
    let (shared, mut private) = (guard.shared(Some(project.path()))?, guard.private(&env, None)?);
    private.allow(own.path(), Mount::Write);
    let member = guard.for_member(&mut env, project.path(), &[])?;
    let sees_no_outsider = r#"test -e /proc/self && ! test "$(readlink /proc/$OUTSIDER/ns/pid)" = "$NAMESPACE""#;
    env.set("NAMESPACE", fs::read_link("/proc/self/ns/pid")?.display().to_string());
    let trials = [
        ("A private chat writes in its own folder", &private, r#"echo > "$OWN/file""#),
        ("A private chat cannot see the data folder", &private, r#"! test -e "$DATA""#),
        ("A private chat cannot see the home folder", &private, r#"! test -e "$AT_HOME""#),
        ("A private chat cannot see a project", &private, r#"! test -e "$PROJECT""#),
        ("A private chat cannot see other processes", &private, sees_no_outsider),
        ("Another chat writes in its project", &shared, r#"echo > "$PROJECT/file""#),
        (
            "Another chat reads the home folder, and cannot write there",
            &shared,
            r#"test -r "$AT_HOME" && ! (echo > "$AT_HOME")"#,
        ),
        (
            "Another chat cannot see the data folder or a private chat",
            &shared,
            r#"! test -e "$DATA" && ! test -e "$OWN""#,
        ),
        ("Another chat cannot see other processes", &shared, sees_no_outsider),
        ("A member's turn writes in its project", &member, r#"echo > "$PROJECT/file""#),
        ("A member's turn cannot see the home or data folder", &member, r#"! test -e "$AT_HOME" && ! test -e "$DATA""#),
    ];
    let mut results = Vec::new();
    for (claim, sandbox, script) in trials {
        let command = ["/bin/sh", "-c", script].map(str::to_owned);
        let ran = process::run(&command, "/".as_ref(), (&env, Some(sandbox)), &[], Duration::from_secs(20)).await;
        results.push((claim, ran.is_ok()));
    }
    Ok(results)
}

/// Whether a program can start a bubblewrap of its own within ours, as Codex does for each command.
pub async fn can_nest(guard: &Guard, env: &Env) -> bool {
    let Ok(sandbox) = guard.shared(None) else { return false };
    let command = ["bwrap", "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"];
    let command = command.map(str::to_owned);
    process::run(&command, "/".as_ref(), (env, Some(&sandbox)), &[], Duration::from_secs(20)).await.is_ok()
}
