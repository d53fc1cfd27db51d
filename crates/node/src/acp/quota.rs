//! When a subscription's limit ends, by the agent's own word.

use history::json::Loose;
use model::Millis;
use serde_json::Value;

/// The error of a prompt that met a limit.
pub const LIMIT_REACHED: i64 = -32003;
/// The notification that holds a whole snapshot of the account's limits.
pub const UPDATE_METHOD: &str = "quota/status_update";

/// The error does not always say. Then it is when the last of the snapshot's exceeded meters resets.
pub fn resets_at(error: &Value, snapshot: &Value) -> Option<Millis> {
    let meters = snapshot["pools"].items().iter().flat_map(|pool| pool["meters"].items());
    let is_exceeded = |meter: &&Value| meter["status"] == "exceeded" || meter["usedPercent"].as_f64() >= Some(100.0);
    let is_about_limit = error["code"] == LIMIT_REACHED || error["data"]["errorKind"] == "rate_limit";
    let by_snapshot = meters.filter(is_exceeded).filter_map(|meter| meter["resetsAt"].time()).max();
    error["data"]["resetsAt"].time().or(by_snapshot.filter(|_| is_about_limit))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_error_is_believed_first_and_then_the_last_exceeded_meter() {
        let meter = |status, hour| json!({"status": status, "resetsAt": format!("1970-01-01T0{hour}:00:00.000Z")});
        let snapshot = json!({"pools": [{"meters": [meter("exceeded", 2), meter("exceeded", 3), meter("ok", 9)]}]});
        let hours = |error| resets_at(&error, &snapshot).map(|time| time / 3_600_000);
        assert_eq!(hours(json!({"code": -32003, "data": {"resetsAt": "1970-01-01T01:00:00.000Z"}})), Some(1));
        assert_eq!(hours(json!({"code": -32003})), Some(3));
        assert_eq!(hours(json!({"code": -32603, "data": {"errorKind": "rate_limit"}})), Some(3));
        assert_eq!(hours(json!({"code": -32603, "message": "overloaded"})), None);
    }
}
