//! A client for version 1 of the Agent Client Protocol.
//!
//! Messages stay plain JSON: each agent bends the schema in its own way, and newer ones add to it.

pub mod form;
pub mod jobs;
mod left_running;
mod options;
mod quota;
mod refusal;
mod rpc;
mod session;
mod tool_call;

pub use rpc::Incoming;
pub use session::{Resumed, Session};
pub use tool_call::ToolCall;

#[cfg(test)]
mod fuzzing;
