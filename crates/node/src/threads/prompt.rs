//! What an agent is sent for a turn: what it has yet to be told, the attachments, and the person's words.

use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};
use model::{
    agent::Runtime,
    entry::{Failure, FailureKind, image_type},
    link::Attachment,
    workspace::ATTACHMENTS_FOLDER,
};
use serde_json::{Value, json};

use crate::{
    Node,
    acp::Session,
    agents::Profile,
    runtimes::Launch,
    skills,
    store::{Thread, Turn},
    workspace::files::Folder,
};

/// Anthropic takes 5 MB once encoded, and an image that it refuses would fail every later turn too.
const MAX_IMAGE_BYTES: usize = 3_750_000;
const MAX_INLINE_TEXT_BYTES: usize = 64 << 10;

pub struct Prompt {
    pub blocks: Vec<Value>,
    /// False for a command, which an agent knows only if nothing stands before it.
    pub briefs: bool,
}

/// Whether what is sent depends on the session's commands, which it lists a moment after it opens.
pub fn needs_commands(agent: &Profile, thread: &Thread, turn: &Turn) -> bool {
    let has_new_skill = thread.state.choices.skill != thread.state.skill_told;
    let may_load_skill = has_new_skill && matches!(agent.settings.runtime, Runtime::Claude | Runtime::Codex);
    may_load_skill || (turn.text.starts_with('/') && (thread.state.needs_briefing || has_new_skill))
}

pub fn compose(
    node: &Node,
    agent: &Profile,
    thread: &Thread,
    session: &Session,
    turn: &Turn,
    files: &[Attachment],
) -> Result<Prompt, Failure> {
    let first_word = turn.text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
    let mut commands = session.options.commands.iter().flatten().chain(&agent.state.catalogue.commands);
    let briefs = !commands.any(|command| Some(command.id.as_str()) == first_word);
    let mut texts = Vec::new();
    if briefs && thread.state.needs_briefing {
        let instructions =
            session.launch.instructions.as_ref().filter(|_| !session.takes_system_prompt() && !thread.state.is_copy);
        texts.extend(instructions.map(|text| format!("<instructions>\n{text}\n</instructions>")));
        texts.extend(
            thread
                .state
                .past
                .clone()
                .and_then(|past| if thread.state.is_copy { past.fork?.rest } else { Some(past.recap) }),
        );
    }
    let mut words = turn.text.clone();
    if briefs && thread.state.choices.skill != thread.state.skill_told {
        texts.extend(thread.state.skill_told.as_ref().map(|slug| format!("The skill \"{slug}\" no longer applies.")));
        match skill_call(node, agent, thread, session, &turn.text)? {
            Some(SkillCall::Command(command)) => words = format!("{command} {words}"),
            Some(SkillCall::Text(text)) => texts.push(text),
            None => {}
        }
    }
    let text = |text: String| json!({"type": "text", "text": text});
    let mut blocks: Vec<_> = texts.into_iter().map(|it| text(it + "\n\n")).collect();
    for (index, file) in files.iter().enumerate() {
        let path = format!("{}/{}-{}/{}", folder_of(thread), turn.no, index + 1, file.name);
        let saved =
            save(node, &session.launch, &path, &file.bytes).map(|()| format!("{}/{path}", session.launch.folder));
        let image = image_type(&file.bytes).filter(|_| session.takes_images() && file.bytes.len() <= MAX_IMAGE_BYTES);
        let content =
            str::from_utf8(&file.bytes).ok().filter(|it| it.len() <= MAX_INLINE_TEXT_BYTES && !it.contains('\0'));
        let place = match saved {
            Ok(path) => format!(", saved as {path}"),
            Err(_) if image.is_some() || content.is_some() => String::new(),
            Err(error) => {
                return Err(Failure {
                    kind: FailureKind::Launch,
                    detail: format!("{} cannot be saved: {error}", file.name),
                });
            }
        };
        let content =
            content.map(|content| format!("\n<attachment>\n{}\n</attachment>", content.trim_start_matches('\u{feff}')));
        blocks.push(text(format!("The user attached {}{place}.{}\n\n", file.name, content.unwrap_or_default())));
        blocks
            .extend(image.map(|kind| json!({"type": "image", "mimeType": kind, "data": STANDARD.encode(&file.bytes)})));
    }
    if !words.trim().is_empty() {
        blocks.insert(if briefs { blocks.len() } else { 0 }, text(words));
    }
    Ok(Prompt { blocks, briefs })
}

/// How a chat's skill is brought in.
enum SkillCall {
    /// It goes before the person's words, in the last block, which is where Claude looks for a command.
    Command(String),
    /// A block of its own.
    Text(String),
}

/// Claude and Codex load their own skills, and so heed all of the front matter. OpenCode's command would run the
/// person's lines together and Gemini has none, so they get the skill's text, as all do for a skill that they lack.
fn skill_call(
    node: &Node,
    agent: &Profile,
    thread: &Thread,
    session: &Session,
    arguments: &str,
) -> Result<Option<SkillCall>, Failure> {
    let Some(slug) = &thread.state.choices.skill else { return Ok(None) };
    let folder = &session.launch.folder;
    let is_private = thread.state.private.is_some();
    let missing = || Failure { kind: FailureKind::SkillMissing, detail: slug.clone() };
    let all = node.skills_for(agent, folder, is_private);
    let skill = skills::find(&all, slug).map_err(|_| missing())?;
    let instructions = node.instructions_in(agent, skill, Path::new(folder)).ok_or_else(missing)?.map_err(|fault| {
        Failure { kind: FailureKind::Launch, detail: format!("The skill \"{slug}\" cannot be read: {fault}.") }
    })?;
    let is_listed = |name: &str| session.options.commands.iter().flatten().any(|command| command.id == name);
    let can_load = instructions.is_runtimes_own && !is_private;
    Ok(Some(match agent.settings.runtime {
        Runtime::Claude if can_load && is_listed(slug) => SkillCall::Command(format!("/{slug}")),
        Runtime::Codex if can_load && is_listed(&format!("${slug}")) => {
            SkillCall::Text(format!("Follow the skill ${slug} in this chat."))
        }
        _ => {
            let place = skill.folder.display();
            let body = instructions.body.replace("$ARGUMENTS", arguments);
            SkillCall::Text(format!(
                "Follow the skill \"{slug}\" in this chat. Its files are in {place}.\n<skill>\n{body}\n</skill>"
            ))
        }
    }))
}

fn folder_of(thread: &Thread) -> String {
    format!("{ATTACHMENTS_FOLDER}/{}", thread.id)
}

fn save(node: &Node, launch: &Launch, path: &str, bytes: &[u8]) -> anyhow::Result<()> {
    let place = Path::new(&launch.folder);
    let folder = if launch.is_private { Folder::open(place) } else { node.open_folder(place) }?;
    folder.write(&format!("{ATTACHMENTS_FOLDER}/.gitignore"), b"*\n")?;
    folder.write(path, bytes)
}

pub fn remove_attachments(node: &Node, thread: &Thread) {
    if let Some(Ok(folder)) = thread.folder.as_ref().map(|folder| node.open_folder(Path::new(folder))) {
        // Most threads have none.
        let _ = folder.remove(&folder_of(thread));
    }
}
