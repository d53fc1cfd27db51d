//! The machines of a fleet, and the address at which they reach the hub.

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::{
    Millis,
    agent::{Node, Runtime},
    ids::AgentId,
    named_enum,
    usage::Spend,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Machine {
    pub node: Node,
    /// Those that the viewer may see.
    pub agents: Vec<AgentLoad>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AgentLoad {
    pub id: AgentId,
    pub name: String,
    pub runtime: Runtime,
    /// Chats in which a turn has started. A chat that was handed off counts for the sub-agent.
    pub running: u64,
    /// For a person.
    pub waiting: u64,
    /// Prompts that have not started. For one's own agent, the rows of its queue too.
    pub queued: u64,
    /// Its queue is paused, or waits for something that only its owner can give.
    pub queue_needs_you: bool,
    pub spend: Spend,
}

/// A secret that works once, and is not shown again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OneTimeKey {
    pub key: String,
    /// The hub's address for a join key, else the link to open.
    pub url: String,
    pub expires_at: Millis,
    pub address_fault: Option<AddressFault>,
}

named_enum!(AddressFault {
    /// No other device can reach it.
    Loopback = "loopback",
    /// Keys and chats would cross the network in clear.
    PlainHttp = "plain_http",
});

impl AddressFault {
    pub fn of(address: &Url) -> Option<Self> {
        let is_loopback = match address.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
            None => false,
        };
        if is_loopback { Some(Self::Loopback) } else { (address.scheme() != "https").then_some(Self::PlainHttp) }
    }
}
