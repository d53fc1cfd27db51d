//! Finds each model call once among events that repeat, overlap and are copied into forks.

use model::{
    Millis,
    ids::{CallKey, EntryId},
    usage::{Call, Usage},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    json::Loose,
    sink::{Holder, Sink, duration},
};

#[derive(Default, Serialize, Deserialize)]
pub struct Tokens {
    pub model: String,
    /// The turn's id, or the session's in files without turn ids. A fork copies both.
    scope: String,
    calls_in_scope: u32,
    total: Usage,
    /// Until the model writes, a new total only restates calls that a parent's file or a usage record has counted.
    pub total_is_known: bool,
    /// Newer versions describe each call twice, and then only the usage records count. Versions can take turns.
    has_usage_records: bool,
    last_counted: Option<Usage>,
    holder: Holder,
    /// When the call was asked for, and when its latest output came.
    span: Option<(Option<Millis>, Option<Millis>)>,
}

impl Tokens {
    pub fn enter_scope(&mut self, id: &str) {
        if self.scope != id {
            (self.scope, self.calls_in_scope, self.last_counted) = (id.to_owned(), 0, None);
            self.total_is_known |= std::mem::take(&mut self.has_usage_records);
        }
    }

    /// A call that was cut off reports no usage, and its entries must not show the next one's.
    pub fn forget_output(&mut self) {
        (self.holder, self.span) = (Holder::default(), None);
    }

    pub fn model_wrote(&mut self, entry: Option<EntryId>, is_reply: bool, sink: &Sink) {
        self.holder.offer(entry, is_reply);
        self.span.get_or_insert((sink.memory.input_at, None)).1 = sink.time;
        self.total_is_known = false;
    }

    pub fn token_count(&mut self, info: &Value, inherited: bool, sink: &mut Sink) {
        let (total, last) = (usage(&info["total_token_usage"]), usage(&info["last_token_usage"]));
        if !info.is_object() || total == std::mem::replace(&mut self.total, total) {
            return;
        }
        self.calls_in_scope += 1;
        if !self.has_usage_records && !self.total_is_known {
            self.last_counted = Some(last);
            let key = format!("{}:{}:{}", self.scope, self.calls_in_scope, total.total());
            self.count(&key, last, inherited, sink);
        }
    }

    pub fn usage_record(&mut self, record: &Value, inherited: bool, sink: &mut Sink) {
        let Some(id) = record["response_id"].some_text() else { return };
        let spent = usage(&record["usage"]);
        let counted_already = !self.has_usage_records && self.span.is_none() && self.last_counted == Some(spent);
        self.has_usage_records = true;
        if let Some(model) = record["model"].owned_text() {
            self.model = model;
        }
        if !counted_already {
            self.count(&format!("{}:{id}", self.scope), spent, inherited, sink);
        }
    }

    fn count(&mut self, key: &str, usage: Usage, inherited: bool, sink: &mut Sink) {
        let (asked_at, answered_at) = self.span.unwrap_or((sink.memory.input_at, sink.time));
        let call = Call {
            key: CallKey::new(&format!("codex:{key}")),
            model: self.model.clone(),
            time: answered_at,
            usage,
            cache_write_1h: 0,
            duration: duration(asked_at, answered_at),
        };
        if !inherited {
            sink.call(call, &mut self.holder);
        }
        sink.memory.input_at = sink.memory.input_at.max(answered_at);
        self.forget_output();
    }
}

fn usage(counts: &Value) -> Usage {
    let (cache_read, cache_write) = (counts["cached_input_tokens"].count(), counts["cache_write_input_tokens"].count());
    let input = (counts["input_tokens"].count() - cache_read - cache_write).max(0);
    Usage { input, output: counts["output_tokens"].count(), cache_read, cache_write }
}
