//! When a subscription's limit ends, by the agent's own word.

use std::collections::HashMap;

use history::json::Loose;
use model::Millis;
use serde_json::Value;

/// The error of a prompt that met a limit.
pub const LIMIT_REACHED: i64 = -32003;
/// The notification that holds a whole snapshot of the account's limits.
pub const UPDATE_METHOD: &str = "quota/status_update";

/// The account's limits, as the agent last measured them.
#[derive(Default)]
pub struct Quota {
    meters_by_pool: HashMap<String, Vec<Value>>,
}

impl Quota {
    /// A pool that comes without meters keeps those that it had. Codex sends it so after any reply that lacks the
    /// limit's headers, such as the one to its request for a title, which races with the turn's own.
    pub fn observe(&mut self, snapshot: &Value) {
        for pool in snapshot["pools"].items() {
            let meters = pool["meters"].items();
            if !meters.is_empty() {
                self.meters_by_pool.insert(pool["poolId"].text().to_owned(), meters.to_vec());
            }
        }
    }

    /// When the limit that a prompt met ends. If its error does not say, that is when the last exceeded meter resets.
    pub fn resets_at(&self, error: &Value) -> Option<Millis> {
        let meters = self.meters_by_pool.values().flatten();
        let is_exceeded =
            |meter: &&Value| meter["status"] == "exceeded" || meter["usedPercent"].as_f64() >= Some(100.0);
        let is_about_limit = error["code"] == LIMIT_REACHED || error["data"]["errorKind"] == "rate_limit";
        let by_meters = meters.filter(is_exceeded).filter_map(|meter| meter["resetsAt"].time()).max();
        error["data"]["resetsAt"].time().or(by_meters.filter(|_| is_about_limit))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_error_is_believed_first_and_then_the_last_exceeded_meter() {
        let meter = |status, hour| json!({"status": status, "resetsAt": format!("1970-01-01T0{hour}:00:00.000Z")});
        let snapshot = json!({"pools": [{"meters": [meter("exceeded", 2), meter("exceeded", 3), meter("ok", 9)]}]});
        let mut quota = Quota::default();
        quota.observe(&snapshot);
        let hours = |error| quota.resets_at(&error).map(|time| time / 3_600_000);
        assert_eq!(hours(json!({"code": -32003, "data": {"resetsAt": "1970-01-01T01:00:00.000Z"}})), Some(1));
        assert_eq!(hours(json!({"code": -32003})), Some(3));
        assert_eq!(hours(json!({"code": -32603, "data": {"errorKind": "rate_limit"}})), Some(3));
        assert_eq!(hours(json!({"code": -32603, "message": "overloaded"})), None);
    }

    #[test]
    fn a_snapshot_without_meters_erases_nothing_and_one_with_meters_replaces_them() {
        let snapshot = |meters| json!({"pools": [{"poolId": "codex", "meters": meters}]});
        let error = json!({"code": -32003});
        let mut quota = Quota::default();
        quota.observe(&snapshot(json!([{"usedPercent": 100, "resetsAt": "1970-01-01T00:00:01.000Z"}])));
        quota.observe(&snapshot(json!([])));
        quota.observe(&json!({"pools": []}));
        assert_eq!(quota.resets_at(&error), Some(1000));
        quota.observe(&snapshot(json!([{"usedPercent": 3, "resetsAt": "1970-01-01T00:00:02.000Z"}])));
        assert_eq!(quota.resets_at(&error), None);
    }
}
