//! The permission rules that we add to OpenCode's, which by default runs any command and edits any file unasked.
//!
//! Its last matching rule wins, and whatever can be passed to it lands after the user's rules. So ours are worked out
//! from the rules that it reports: "ask" takes the place of its own "allow all", and is followed by the user's exceptions
//! once more. A start with other rules than these is repeated before any prompt is sent.

use std::sync::Mutex;

use anyhow::{Context, Result};
use history::json::Loose;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use model::agent::Permissions;
use serde_json::Value;

use crate::{Env, locked};

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// Each tool with a wildcard for its name. Under the name itself, our rules would be merged into the user's.
const TOOLS: [(&str, &str); 2] = [("bash", "bas?"), ("edit", "edi?")];

/// What was right the last time, for agents that ask and for those that allow. It is usually right again.
static LAST: Mutex<[Option<AddedRules>; 2]> = Mutex::new([None, None]);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AddedRules(Vec<ToolRules>);

/// The rules for one tool of one of OpenCode's own agents, such as `build` or `plan`.
#[derive(Clone, Debug, PartialEq)]
struct ToolRules {
    agent: String,
    wildcard: &'static str,
    /// Patterns with their actions, in order.
    rules: Vec<(String, String)>,
}

impl AddedRules {
    /// The rules to start with, before OpenCode has been asked.
    pub fn guess(permissions: Permissions) -> Self {
        let ask = |(agent, wildcard): (&str, &'static str)| ToolRules {
            agent: agent.to_owned(),
            wildcard,
            rules: vec![("*".to_owned(), "ask".to_owned())],
        };
        let for_defaults = [
            ("build", "bas?"),
            ("build", "edi?"),
            ("explore", "bas?"),
            ("general", "bas?"),
            ("general", "edi?"),
            ("plan", "bas?"),
        ];
        locked(&LAST)[permissions as usize].clone().unwrap_or_else(|| match permissions {
            Permissions::Ask => Self(for_defaults.map(ask).into()),
            Permissions::Allow => Self::default(),
        })
    }

    pub fn remember(&self, permissions: Permissions) {
        locked(&LAST)[permissions as usize] = Some(self.clone());
    }

    /// From what OpenCode reports of its configuration and its agents.
    pub fn needed(config: &Value, agents: &Value, permissions: Permissions) -> Result<Self> {
        let mut all = Vec::new();
        for agent in agents.as_array().context("OpenCode did not list its agents")? {
            let name = agent["name"].text();
            let reported = agent["permission"].as_array().context("OpenCode did not list its permission rules")?;
            for (tool, wildcard) in TOOLS {
                let rules = needed_for(tool, name, reported, config, permissions);
                all.extend(rules.map(|rules| ToolRules { agent: name.to_owned(), wildcard, rules }));
            }
        }
        all.sort_by(|a, b| (&a.agent, a.wildcard).cmp(&(&b.agent, b.wildcard)));
        Ok(Self(all))
    }

    /// The variable may hold configuration of the user's, whose order is kept since it decides which rule wins.
    pub fn add_to(&self, env: &mut Env) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let given = env.get(CONFIG_VARIABLE).unwrap_or_default();
        let config =
            CstRootNode::parse(&given, &Default::default()).ok().context("OPENCODE_CONFIG_CONTENT is not JSON")?;
        let agents = config.object_value_or_set().object_value_or_set("agent");
        for ToolRules { agent, wildcard, rules } in &self.0 {
            let rules = rules.iter().map(|(pattern, action)| (pattern.clone(), CstInputValue::String(action.clone())));
            let permission = agents.object_value_or_set(agent).object_value_or_set("permission");
            permission.append(wildcard, CstInputValue::Object(rules.collect()));
        }
        env.set(CONFIG_VARIABLE, config.to_string());
        Ok(())
    }
}

fn needed_for(
    tool: &str,
    agent: &str,
    reported: &[Value],
    config: &Value,
    permissions: Permissions,
) -> Option<Vec<(String, String)>> {
    let is_ours = |rule: &Value| TOOLS.iter().any(|(_, wildcard)| rule["permission"] == *wildcard);
    let theirs: Vec<_> = reported.iter().filter(|it| !is_ours(it) && matches(it["permission"].text(), tool)).collect();
    let general = theirs.iter().rposition(|rule| rule["pattern"] == "*")?;
    let is_set_in = |section: &Value| {
        let set = &section["permission"][theirs[general]["permission"].text()];
        set.is_string() || set["*"].is_string()
    };
    let is_set_for_agent = is_set_in(&config["agent"][agent]);
    let exceptions = &theirs[general + 1..];

    // A rule of the user's for all agents overrides OpenCode's own, by which a plan edits nothing but itself.
    if agent == "plan" && tool == "edit" && !is_set_for_agent {
        let refuses = |rule: &&Value| rule["action"] == "deny";
        let is_for_plans = |rule: &&Value| rule["pattern"].text().ends_with("plans/*.md");
        let is_intact = refuses(&theirs[general]) && exceptions.iter().all(|it| refuses(it) || is_for_plans(it));
        let plans = theirs.iter().copied().filter(|it| is_for_plans(it) && !refuses(&theirs[general]));
        return (!is_intact).then(|| in_order("deny", plans.chain(exceptions.iter().copied().filter(refuses))));
    }
    let is_allowed_by_default = theirs[general]["action"] == "allow" && !is_set_for_agent && !is_set_in(config);
    (permissions == Permissions::Ask && is_allowed_by_default).then(|| in_order("ask", exceptions.iter().copied()))
}

/// A pattern can stand only once in an object, so of two rules with the same one the later is kept.
fn in_order<'a>(general: &str, exceptions: impl Iterator<Item = &'a Value>) -> Vec<(String, String)> {
    let mut rules = vec![("*".to_owned(), general.to_owned())];
    for rule in exceptions {
        rules.retain(|(pattern, _)| rule["pattern"] != *pattern);
        rules.push((rule["pattern"].text().to_owned(), rule["action"].text().to_owned()));
    }
    rules
}

/// `*` stands for any characters and `?` for one.
fn matches(wildcard: &str, name: &str) -> bool {
    let pattern = regex::escape(wildcard).replace(r"\*", ".*").replace(r"\?", ".");
    regex::Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(name))
}
