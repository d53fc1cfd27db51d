//! What an agent asks of a person during a turn: permission for a tool call, or the answer to a question.

use std::collections::HashSet;

use anyhow::Result;
use model::{
    entry::{Answer, Body, Decision, Permission, RuleScope, Tool, ToolKind},
    ids::{EntryId, ThreadId},
    question::{FieldKind, Question, Reply},
};
use serde_json::Value;

use super::{conversation::Conversation, rules};
use crate::{
    Node,
    acp::{Session, ToolCall, form},
    runtimes::opencode::SideNews,
};

const PERMISSION_METHOD: &str = "session/request_permission";
const QUESTION_METHOD: &str = "elicitation/create";

#[derive(Default)]
pub struct Requests {
    permissions: Vec<(EntryId, Option<RuleScope>, Asker)>,
    questions: Vec<(EntryId, Question, Asker)>,
    seen_by_side_api: HashSet<String>,
    pub denied: bool,
}

/// Where an answer goes.
enum Asker {
    Rpc { id: Value, options: Value },
    SideApi(String),
}

impl Requests {
    pub fn are_open(&self) -> bool {
        !self.permissions.is_empty() || !self.questions.is_empty()
    }
}

impl Conversation<'_> {
    pub(super) async fn take_request(&mut self, id: Value, method: &str, params: &Value) -> Result<()> {
        let options = params["options"].clone();
        match method {
            PERMISSION_METHOD => {
                let call = self.overlay.tool_call(&params["toolCall"], self.session.quirks);
                let (tool, is_exact, ends_planning) =
                    (call.tool(), call.is_exact(self.session.quirks), call.ends_planning());
                // Whoever chose plan mode wants to see the plan, whatever else is allowed.
                if ends_planning && self.stop_by.is_none() && self.session.was_told_to_plan() {
                    self.show_request(tool, None, Asker::Rpc { id, options });
                } else {
                    self.ask_permission(tool, is_exact, Asker::Rpc { id, options }).await?;
                }
            }
            QUESTION_METHOD if params["mode"] != "url" => {
                self.ask_question(form::question(params), Asker::Rpc { id, options })
            }
            _ => self.session.rpc.refuse(&id),
        }
        Ok(())
    }

    pub(super) async fn take_side_news(&mut self, news: SideNews) -> Result<()> {
        self.retrying = news.retry;
        if let Some(reason) = &self.retrying {
            self.overlay.show_retry(reason);
        }
        for (id, tool) in news.requests {
            if self.requests.seen_by_side_api.insert(id.clone()) {
                self.ask_permission(tool, true, Asker::SideApi(id)).await?;
            }
        }
        for (id, question) in news.questions {
            if self.requests.seen_by_side_api.insert(id.clone()) {
                self.ask_question(question, Asker::SideApi(id));
            }
        }
        Ok(())
    }

    async fn ask_permission(&mut self, tool: Tool, is_exact: bool, asker: Asker) -> Result<()> {
        let rule = is_exact.then(|| rules::scope(&tool, &self.session.launch.folder, &rules::home(self.node)));
        let (is_private, thread) = (self.session.launch.is_private, self.node.store.thread(self.turn.thread).await?);
        if self.stop_by.is_some() || thread.state.in_widget {
            permit(self.session, asker, None);
        } else if is_ruled_out(self.session, &tool) {
            // Neither a rule nor a person is asked, and the chat shows what was refused.
            let refused = Permission { tool, rule: None, decision: Some(Decision::Denied) };
            self.overlay.ask(Body::Permission(Box::new(refused)));
            self.requests.denied = true;
            permit(self.session, asker, Some(false));
        } else if self.session.quirks.is_harmless(&tool.name)
            || (is_private && tool.name.contains("multiagent") && tool.name.ends_with(crate::private::WORKSPACE_TOOL))
            || self.node.allows_all(self.turn, &thread)
            // Its owner chose these sub-agents, and they ask for themselves.
            || thread.state.kit.as_ref().is_some_and(|kit| crate::crew::is_in_kit(kit, &tool.name))
            || rules::allows(self.node, self.agent.id, rule.as_ref()).await?
        {
            permit(self.session, asker, Some(true));
        } else {
            // A saved rule would show the command to the agent's owner.
            self.show_request(tool, rule.filter(|_| !is_private), asker);
        }
        Ok(())
    }

    fn show_request(&mut self, tool: Tool, rule: Option<RuleScope>, asker: Asker) {
        let id = self.overlay.ask(Body::Permission(Box::new(Permission { tool, rule: rule.clone(), decision: None })));
        self.requests.permissions.push((id, rule, asker));
    }

    fn ask_question(&mut self, question: Question, asker: Asker) {
        let id = self.overlay.ask(Body::Question(Box::new(question.clone())));
        self.requests.questions.push((id, question, asker));
        if self.stop_by.is_some() {
            self.reply(id, Reply::Expired);
        }
    }

    pub(super) async fn answer(&mut self, request: EntryId, answer: Answer) -> Result<()> {
        let Some((_, scope, asker)) = self.requests.permissions.extract_if(.., |(id, ..)| *id == request).next() else {
            return Ok(());
        };
        if let Some(rule) = scope.as_ref().filter(|_| answer == Answer::Always) {
            self.node.store.add_rule(self.agent.id, rule).await?;
            self.node.agents_changed();
            let covered: Vec<_> = self.requests.permissions.extract_if(.., |(_, other, _)| *other == scope).collect();
            for (id, _, asker) in covered {
                self.decide(id, asker, Decision::AllowedByRule);
            }
        }
        let decision = match answer {
            Answer::Always if scope.is_some() => Decision::AllowedAlways,
            Answer::Once | Answer::Always => Decision::AllowedOnce,
            Answer::Deny => Decision::Denied,
        };
        self.requests.denied |= answer == Answer::Deny;
        self.decide(request, asker, decision);
        Ok(())
    }

    fn decide(&mut self, id: EntryId, asker: Asker, decision: Decision) {
        self.overlay.change(id, |body| {
            if let Body::Permission(permission) = body {
                permission.decision = Some(decision);
            }
        });
        permit(self.session, asker, (decision != Decision::Expired).then_some(decision != Decision::Denied));
    }

    pub(super) fn reply(&mut self, id: EntryId, reply: Reply) {
        let Some((_, mut question, asker)) = self.requests.questions.extract_if(.., |(open, ..)| *open == id).next()
        else {
            return;
        };
        self.requests.denied |= reply == Reply::Skipped;
        question.outcome = Some(reply);
        match (asker, &self.session.side_api) {
            (Asker::Rpc { id, .. }, _) => self.session.rpc.respond(&id, &form::response(&question)),
            (Asker::SideApi(id), Some(api)) => _ = tokio::spawn(api.clone().answer(id, question.clone())),
            (Asker::SideApi(_), None) => {}
        }
        if let Some(Reply::Answered(values)) = &mut question.outcome {
            for field in question.fields.iter().filter(|field| field.kind == FieldKind::Secret) {
                values.entry(field.key.clone()).and_modify(|secret| *secret = vec!["•••".to_owned()]);
            }
        }
        self.overlay.change(id, |body| *body = Body::Question(Box::new(question)));
    }

    pub(super) fn cancel_requests(&mut self) {
        for (id, _, asker) in std::mem::take(&mut self.requests.permissions) {
            self.decide(id, asker, Decision::Expired);
        }
        while let Some((id, ..)) = self.requests.questions.first() {
            self.reply(*id, Reply::Expired);
        }
    }
}

/// `None` cancels the request.
fn permit(session: &Session, asker: Asker, allow: Option<bool>) {
    match (asker, &session.side_api) {
        (Asker::Rpc { id, options }, _) => session.answer_permission(&id, &options, allow),
        (Asker::SideApi(id), Some(api)) => _ = tokio::spawn(api.clone().permit(id, allow == Some(true))),
        (Asker::SideApi(_), None) => {}
    }
}

/// Plan mode never edits, and an agent whose user has ruled out leaving its sandbox never does.
fn is_ruled_out(session: &Session, tool: &Tool) -> bool {
    let edits = matches!(tool.kind, ToolKind::Edit | ToolKind::Write) || !tool.diffs.is_empty();
    let leaves_sandbox = edits || tool.kind == ToolKind::Shell;
    (edits && session.is_planning() && tool.kind != ToolKind::Plan)
        || (leaves_sandbox && session.user_settings.refuses_escalation)
}

/// Answers a request that came between turns, as from a sub-agent that outlived its prompt.
/// Returns false if only a person can.
pub async fn answer_between_turns(
    node: &Node,
    thread: ThreadId,
    session: &Session,
    id: &Value,
    method: &str,
    params: &Value,
) -> Result<bool> {
    if method != PERMISSION_METHOD {
        session.rpc.refuse(id);
        return Ok(true);
    }
    let mut call = ToolCall::new(&params["toolCall"], session.quirks);
    call.update(&params["toolCall"]);
    let tool = call.tool();
    let rule = call.is_exact(session.quirks).then(|| rules::scope(&tool, &session.launch.folder, &rules::home(node)));
    let agent = node.store.thread(thread).await?.agent;
    let is_allowed = !is_ruled_out(session, &tool) && rules::allows(node, agent, rule.as_ref()).await?;
    if is_allowed {
        session.answer_permission(id, &params["options"], Some(true));
    }
    Ok(is_allowed)
}
