//! Runs the real binary for tests, with an emptied environment and a fresh home folder.
//! `scripts/test` installs the tools that this needs, and says where they are.

mod api;
mod app;
pub mod crew;
pub mod fuzz;
mod ordinary_user;
mod queue;
pub mod real_agents;
mod remote;
pub mod telegram;
pub mod transcripts;

use std::path::{Path, PathBuf};

pub use api::{Api, Chat};
pub use app::{Machine, TestApp};
pub use queue::Queue;
pub use remote::{Cable, RemoteNode};

/// Where `scripts/test` put a tool.
pub fn tool(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set; run the tests with scripts/test"))
        .into()
}

/// The command that runs one of the project's Python tools.
pub fn python(script: &str) -> Vec<String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tools").join(script);
    [tool("TEST_PYTHON"), script].map(|path| path.display().to_string()).to_vec()
}

/// A whole PNG of one pixel, in the form that a model's request has it.
pub const PIXEL_BASE64: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

pub fn pixel() -> Vec<u8> {
    base64::Engine::decode(&base64::engine::general_purpose::STANDARD, PIXEL_BASE64).unwrap()
}

/// A JSON Web Token with these claims, and a signature that proves nothing.
pub fn web_token(claims: &serde_json::Value) -> String {
    let claims = base64::Engine::encode(&base64::engine::general_purpose::URL_SAFE_NO_PAD, claims.to_string());
    format!("e30.{claims}.unsigned")
}
