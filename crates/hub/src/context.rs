//! How full a chat's context window is.

use model::{
    agent::Runtime,
    chat::ContextUsage,
    entry::{Body, Notice, Role},
};

use crate::{Hub, Result, access::Sight, db::thread, entries::Backwards};

/// A call is looked for no further back.
const MAX_ENTRIES: usize = 200;

impl Hub {
    pub(crate) async fn context_of(&self, thread: &thread::Model, sight: &Sight) -> Result<ContextUsage> {
        let tokens = |count: Option<i64>| count.filter(|count| *count > 0).map(i64::cast_unsigned);
        let (mut used, mut size) = (tokens(thread.context_used), tokens(thread.context_size));
        // Without a transcript, a call holds the sum of a whole turn, which says nothing of the window.
        let has_calls = self.agents.get(thread.agent.parse()?).is_some_and(|(_, agent)| agent.runtime != Runtime::Acp);
        let mut entries = Backwards::new(&self.db.pool, thread.chat, None).within(sight);
        for _ in 0..if has_calls && (used.is_none() || size.is_none()) { MAX_ENTRIES } else { 0 } {
            let Some((_, entry)) = entries.next().await? else { break };
            match (entry.body, entry.call) {
                (Body::Notice(Notice::Recapped { .. }), _) => break,
                (Body::Notice(Notice::Compacted), _) => used = used.or(Some(0)),
                (_, Some(call)) if entry.role != Role::Subagent => {
                    used = used.or(tokens(Some(call.usage.total())));
                    // The price list is wrong for a model that has been given more than it says.
                    size = size.or_else(|| self.prices.context_window(&call.model).filter(|size| Some(*size) >= used));
                    break;
                }
                _ => {}
            }
        }
        Ok(ContextUsage::new(used, size))
    }
}
