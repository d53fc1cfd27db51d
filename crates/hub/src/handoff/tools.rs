//! What happens when an agent calls one of its kit's tools. A refusal goes to the model, which may correct itself.

use model::{
    chat::TurnState,
    choice::{ChoicePatch, Choices},
    entry::{Body, Role},
    error::AppError,
    handoff::{BackCause, Card, Chip, HANDBACK_TOOL, Mode, Said, Variable, Variables},
    ids::{AgentId, ChatId},
    link::{Preparation, Request, ToolUse},
    sharing::Access,
    text::without_middle,
};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::Value;

use super::{Control, Part, Pending, graphs::graph_at, kit::can_hand_back};
use crate::{
    Error, Hub, Result, Viewer,
    access::threads_in,
    chats::{all_open_turns, thread_of},
    db::{chat, effect::EffectWait, node, thread, turn},
    entries::Backwards,
    links::content_of,
};

/// Of sub-agents below the chat's own agent, by Call and Handoff alike.
const MAX_DEPTH: usize = 4;
/// Handoffs for one message of a person's.
const MAX_HOPS: u32 = 6;
/// Of each text that a model passes on, and of each earlier message.
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_SAID_BYTES: usize = 16 << 10;

/// The turn in which a tool was called.
pub struct Caller {
    pub chat: chat::Model,
    pub thread: thread::Model,
    pub turn: turn::Model,
    pub control: Control,
}

pub fn refusal(reason: impl Into<String>) -> Error {
    AppError::Invalid(reason.into()).into()
}

impl Hub {
    pub(crate) async fn use_tool(&self, node: &node::Model, used: ToolUse) -> Result<String> {
        let caller = self.caller(node, &used).await?;
        let arguments: Value = serde_json::from_str(&used.arguments).unwrap_or_default();
        if caller.control.pending.is_some() || caller.control.result.is_some() {
            return Err(refusal("you have passed the chat on already; end your turn"));
        }
        if used.name == HANDBACK_TOOL {
            return self.hand_back(&caller, &arguments).await;
        }
        let graph = graph_at(&self.db.pool, &caller.thread.agent, caller.control.pin).await?;
        let chip =
            graph.items.into_iter().find(|chip| chip.tool() == used.name).ok_or(refusal("there is no such tool"))?;
        if caller.control.depth + caller.control.stack.len() >= MAX_DEPTH {
            return Err(refusal(format!("sub-agents nest at most {MAX_DEPTH} deep; do it yourself, or hand back")));
        }
        let card = self.card_for(&caller, &chip, &arguments).await?;
        if chip.mode == Mode::Call {
            return self.call(&caller, chip, card).await;
        }
        if caller.control.hops >= MAX_HOPS {
            return Err(refusal(format!(
                "this message has been handed off {MAX_HOPS} times; answer the user yourself"
            )));
        }
        let origin = caller.chat.workspace.as_ref().unwrap_or(&caller.chat.id).parse()?;
        let (to, name) = (Some(self.part_for(&caller, chip, origin).await?), card.to.clone());
        self.when_turn_ends(&caller, |control| control.pending = Some(Pending { card, to })).await?;
        Ok(format!("\"{name}\" takes over when your turn ends. End it now, and say nothing more."))
    }

    async fn caller(&self, node: &node::Model, used: &ToolUse) -> Result<Caller> {
        let out_of_turn = || refusal("you do not have this chat now");
        // The journal may be behind. Until it says that the turn runs, the chat's last prompt is an earlier one.
        let mut wait = EffectWait::begin(self.db.changes());
        let known = turn::Entity::find().filter(turn::Column::Id.eq(used.turn.to_string()));
        let has_begun = |turn: &turn::Model| turn.state.parse().is_ok_and(|state: TurnState| !state.is_queued());
        while !known.clone().one(&self.db.pool).await?.as_ref().is_some_and(has_begun) && wait.next_change().await {}
        let turn = all_open_turns().filter(turn::Column::Id.eq(used.turn.to_string())).one(&self.db.pool).await?;
        let turn = turn.filter(has_begun).ok_or_else(out_of_turn)?;
        let chat = chat::Entity::find_by_id(turn.chat).one(&self.db.pool).await?.ok_or_else(out_of_turn)?;
        let thread = thread_of(&self.db.pool, chat.no).await?;
        let control = chat.control()?.filter(|_| thread.node == node.id && thread.id == used.thread.to_string());
        Ok(Caller { control: control.ok_or_else(out_of_turn)?, chat, thread, turn })
    }

    /// The person may have stopped the turn, or taken control, while a node was being asked.
    async fn when_turn_ends(&self, caller: &Caller, change: impl FnOnce(&mut Control)) -> Result<()> {
        let mut write = self.db.write().await?;
        let mut control = write.control(caller.chat.no).await?;
        let is_open =
            all_open_turns().filter(turn::Column::No.eq(caller.turn.no)).one(&write.transaction).await?.is_some();
        if !is_open || control.pending.is_some() {
            return Err(refusal("you do not have this chat now"));
        }
        change(&mut control);
        write.set_control(caller.chat.no, &control).await?;
        write.commit().await
    }

    async fn hand_back(&self, caller: &Caller, arguments: &Value) -> Result<String> {
        let part =
            caller.thread.part()?.filter(|part| can_hand_back(&part.chip)).ok_or(refusal("you have no parent"))?;
        // A value from an earlier handback would be stale, so only one that came in may stand for itself.
        let mut known = caller.control.variables.clone();
        known.retain(|name, _| part.chip.inputs.iter().any(|input| input.name == *name));
        let variables = named_values(&part.chip.outputs, arguments, &known)?;
        let card = Card {
            text: text_in(arguments, "result", true)?,
            variables,
            ..self.way_back(&caller.thread, BackCause::Done)?
        };
        self.when_turn_ends(caller, |control| match part.chip.mode {
            Mode::Call => control.result = Some(card),
            Mode::Handoff => control.pending = Some(Pending { card, to: None }),
        })
        .await?;
        Ok("It goes back when your turn ends. End it now, and say nothing more.".into())
    }

    pub(crate) fn name_of(&self, agent: AgentId) -> String {
        self.agents.get(agent).map(|(_, agent)| agent.name).unwrap_or_default()
    }

    /// A card from a sub-agent to its parent, with nothing on it yet.
    pub(super) fn way_back(&self, thread: &thread::Model, cause: BackCause) -> Result<Card> {
        let parent = thread.part()?.ok_or(AppError::NotFound)?.parent;
        let files_stay = cause == BackCause::Done
            && self.agents.get(parent).is_some_and(|(node, _)| node.to_string() != thread.node);
        Ok(Card {
            back: Some(cause),
            from: self.name_of(thread.agent.parse()?),
            to: self.name_of(parent),
            files_stay,
            ..Card::default()
        })
    }

    async fn card_for(&self, caller: &Caller, chip: &Chip, arguments: &Value) -> Result<Card> {
        let (mut card, wanted) = (Card::default(), chip.history.unwrap_or(0) as usize);
        card.variables = named_values(&chip.inputs, arguments, &caller.control.variables)?;
        (card.from, card.to) = (self.name_of(caller.thread.agent.parse()?), self.name_of(chip.agent_id));
        card.files_stay =
            self.agents.get(chip.agent_id).is_some_and(|(node, _)| node.to_string() != caller.thread.node);
        let mut text = None;
        match chip.mode {
            Mode::Call => text = Some(text_in(arguments, "request", true)?),
            Mode::Handoff => card.reason = text_in(arguments, "reason", false)?,
        }
        // An agent's owner writes its chips, so a slice holds no more than that person and the sender both see.
        let sight = self.sight(&self.sender_of(&caller.turn).await?, &caller.chat).await?;
        let threads = threads_in(&self.db.pool, &caller.chat).await?;
        let owner = self.owner_of_node(&caller.thread.node).await?;
        let nodes = node::Entity::find().filter(node::Column::Owner.eq(owner)).all(&self.db.pool).await?;
        let sliced = sight.clone().narrowed(&threads, |thread| nodes.iter().any(|node| node.id == thread.node));
        let mut entries = Backwards::new(&self.db.pool, caller.chat.no, None).within(&sight);
        while (text.is_none() || card.history.len() < wanted)
            && let Some((row, entry)) = entries.next().await?
        {
            let by_user = entry.is_users_prompt();
            let (Body::Prompt(mut message) | Body::Reply(mut message)) = entry.body else { continue };
            if by_user && text.is_none() {
                self.restore(caller.chat.no, &mut message.text).await?;
                text = Some(message.text.shown);
            } else if card.history.len() < wanted && entry.role != Role::Subagent && sliced.has_thread(row.thread) {
                card.history
                    .insert(0, Said { by_user, text: without_middle(message.text.shown.trim(), MAX_SAID_BYTES) });
            }
        }
        Ok(Card { text: text.unwrap_or_default(), ..card })
    }

    async fn owner_of_node(&self, node: &str) -> Result<i64> {
        Ok(node::Entity::find_by_id(node).one(&self.db.pool).await?.ok_or(AppError::NotFound)?.owner)
    }

    pub(crate) async fn sender_of(&self, turn: &turn::Model) -> Result<Viewer> {
        self.as_user(turn.sender).await
    }

    /// Asks the sub-agent's machine where and how it would work in `chat`. The sender must be allowed to prompt it too.
    pub(super) async fn part_for(&self, caller: &Caller, chip: Chip, chat: ChatId) -> Result<Part> {
        let (sender, agent, private) = (self.sender_of(&caller.turn).await?, chip.agent_id, caller.chat.private);
        let node = self.node_of(&sender, agent, Access::Prompt);
        let node =
            node.map_err(|_| refusal(format!("\"{}\" was removed, or this user may not prompt it", chip.name)))?;
        let parent = caller.thread.agent.parse()?;
        if caller.chat.guest_of.is_some() {
            self.require_fit_for_guests(&sender, agent)?;
            self.links.get(node).ok_or(AppError::NodeOffline)?;
            return Ok(Part { chip, parent, folder: None, choices: Choices::default(), is_retired: false });
        }
        let parents = caller.thread.part()?.map_or(caller.chat.working_folder(), |part| part.folder);
        let folder = parents.filter(|_| !chip.own_folder && !private && node.to_string() == caller.thread.node);
        let (choices, text, is_guest) = (ChoicePatch::default(), String::new(), self.is_guest(&sender, agent));
        let asked = Preparation { chat, agent, folder, worktree: false, choices, text, private, is_guest };
        let prepared = content_of!(self.ask(node, Request::PrepareChat(Box::new(asked))).await?, Prepared);
        // The skill that was last chosen for the agent was for some other task.
        let choices = Choices { skill: None, ..prepared.choices };
        Ok(Part { chip, parent, folder: prepared.folder, choices, is_retired: false })
    }
}

fn text_in(arguments: &Value, name: &str, is_required: bool) -> Result<String> {
    match arguments[name].as_str().unwrap_or_default().trim() {
        "" if is_required => Err(refusal(format!("`{name}` is missing"))),
        text if text.len() > MAX_TEXT_BYTES => Err(refusal(format!("`{name}` may take {MAX_TEXT_BYTES} bytes"))),
        text => Ok(text.to_owned()),
    }
}

/// Only the named ones, as given or else as `known`. Some models write the object as a string.
fn named_values(named: &[Variable], arguments: &Value, known: &Variables) -> Result<Variables> {
    let given = &arguments["variables"];
    let given = given.as_str().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| given.clone());
    let mut values = Variables::new();
    for Variable { name, required, .. } in named {
        let typed = Some(&given[name])
            .filter(|it| !it.is_null())
            .map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        match typed.filter(|value| !value.trim().is_empty()).or(known.get(name).cloned()) {
            Some(value) if value.len() > MAX_SAID_BYTES => {
                return Err(refusal(format!("`{name}` may take {MAX_SAID_BYTES} bytes")));
            }
            Some(value) => _ = values.insert(name.clone(), value),
            None if *required => {
                return Err(refusal(format!("the variable `{name}` is required; call again with it in `variables`")));
            }
            None => {}
        }
    }
    Ok(values)
}
