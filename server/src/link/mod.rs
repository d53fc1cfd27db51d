//! Carries the frames between a hub and a node: through a channel, or a WebSocket that the node opens.

mod carrier;
mod dial;
mod service;

use std::sync::Arc;

pub use carrier::{PIECE_BYTES, carry};
pub use dial::run_node;
use hub::Hub;
use node::Node;
use tokio::sync::mpsc;

pub const PATH: &str = "/link";
pub const NODE_HEADER: &str = "multiagent-node";
pub const VERSION_HEADER: &str = "multiagent-version";
/// In the answer to a join key.
pub const CREDENTIAL_HEADER: &str = "multiagent-credential";

/// Both ends must have the same.
pub fn version() -> String {
    format!("{} (link {})", env!("CARGO_PKG_VERSION"), model::link::VERSION)
}

/// Joins the embedded node to the hub by the same serialised frames that a remote node sends.
pub async fn embedded(hub: &Arc<Hub>, node: &Arc<Node>) {
    let ((to_hub, from_node), (to_node, from_hub)) = (mpsc::channel(16), mpsc::channel(16));
    let (hub, node) = (hub.clone(), node.clone());
    let hub_end = tokio::spawn(async move { hub.serve_node(hub.admit_local_node().await?, to_node, from_node).await });
    if let Err(error) = node.serve(to_hub, from_hub).await {
        tracing::error!("the node's link broke: {error:#}");
    }
    // The hub's end logs its own failure.
    let _ = hub_end.await;
}
