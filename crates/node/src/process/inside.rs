//! Gives a sandboxed command its variables only once it is inside.
//! One such as `LD_PRELOAD` would run code in the supervisor and in bubblewrap, and arguments are public.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    process::{Command, ExitCode},
};

use nix::unistd::getppid;

use super::supervisor::supervised;
use crate::Env;

/// The first argument that makes the binary unpack the variables, and supervise the command that follows.
pub const INSIDE_ARGUMENT: &str = "__inside";
const PREFIX: &str = "MULTIAGENT_INSIDE_";

pub fn packed(env: &Env) -> Env {
    Env(env.0.iter().map(|(name, value)| (format!("{PREFIX}{name}"), value.clone())).collect())
}

pub fn run_inside(command: &[OsString]) -> ExitCode {
    let [program, arguments @ ..] = command else { return ExitCode::FAILURE };
    let unpacked = |(name, value): (OsString, OsString)| Some((name.to_str()?.strip_prefix(PREFIX)?.to_owned(), value));
    let env: BTreeMap<_, _> = std::env::vars_os().filter_map(unpacked).collect();
    supervised(getppid(), Command::new(program).args(arguments).env_clear().envs(env))
}
