//! Runs programs as a user without privileges, since root passes checks that most people's accounts do not.

use std::{ffi::OsStr, fs, path::Path};

use tokio::process::Command;

use crate::tool;

const USER_ID: u32 = 23456;

pub fn command(program: impl AsRef<OsStr>) -> Command {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let installation = |variable: &str| tool(variable).ancestors().nth(2).unwrap().to_owned();
    let mut command = Command::new(checkout.join("scripts/as-ordinary-user"));
    command.arg(USER_ID.to_string()).arg(checkout).arg(tool("TEST_AGENTS"));
    command.args(["TEST_BINARY", "TEST_PYTHON", "TEST_NODE_JS"].map(installation));
    command.arg("--").arg(program);
    command
}

/// Makes that user the file's owner.
pub fn give(path: &Path) {
    // When an ordinary user starts the tests, there is one user, who owns every file already.
    let has_one_user = fs::read_to_string("/proc/self/uid_map").unwrap().split_whitespace().nth(2) == Some("1");
    if !has_one_user {
        std::os::unix::fs::lchown(path, Some(USER_ID), Some(USER_ID)).unwrap();
    }
}
