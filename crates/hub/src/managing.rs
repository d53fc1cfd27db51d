//! An agent's skills, MCP servers, tasks and bots. The hub passes its owner on to the node, and stores none of it.

use model::{
    agent::AgentName,
    bot::{Bot, BotRequest},
    error::AppError,
    ids::AgentId,
    link::Request,
    mcp::{McpForm, McpRequest, McpTest},
    sharing::Access,
    skill::{SkillAnswer, SkillFault, SkillPath, SkillRequest, parts_of},
    task::{TaskAnswer, TaskRequest},
};
use yaml_serde::Value;

use crate::{Hub, Result, Viewer, links::content_of, render::to_html};

impl Hub {
    /// The viewer's agents, removed ones too. If they are on several machines, each comes with the name of its own.
    pub async fn agents_with_machines(&self, viewer: &Viewer) -> Result<Vec<(AgentName, Option<String>)>> {
        let machines = self.nodes(viewer).await?;
        let agents = self.agent_names(viewer).await?;
        let holder_of = |agent: &AgentName| self.agents.get(agent.id).map(|(node, _)| node);
        let are_spread = agents.windows(2).any(|pair| holder_of(&pair[0]) != holder_of(&pair[1]));
        let with_machine = |agent: AgentName| {
            let machine = machines.iter().find(|machine| are_spread && Some(machine.id) == holder_of(&agent));
            (agent, machine.map(|machine| machine.name.clone()))
        };
        Ok(agents.into_iter().map(with_machine).collect())
    }

    pub async fn use_skills(&self, viewer: &Viewer, agent: AgentId, request: SkillRequest) -> Result<SkillAnswer> {
        Ok(content_of!(self.ask_node_of(viewer, agent, Request::Skills(agent, request)).await?, Skills))
    }

    /// Into the other agent's own skills, on whichever machine that is.
    pub async fn copy_skill(&self, viewer: &Viewer, agent: AgentId, skill: SkillPath, to: AgentId) -> Result<()> {
        self.node_of(viewer, to, Access::Own)?;
        let slug = skill.slug().to_owned();
        let pack = SkillRequest::Pack(SkillPath { path: slug.clone(), ..skill });
        let SkillAnswer::Packed(files) = self.use_skills(viewer, agent, pack).await? else {
            return Err(AppError::Internal.into());
        };
        self.use_skills(viewer, to, SkillRequest::Unpack(slug, files)).await.map(drop)
    }

    pub async fn use_mcp(&self, viewer: &Viewer, agent: AgentId, request: McpRequest) -> Result<Vec<McpForm>> {
        Ok(content_of!(self.ask_node_of(viewer, agent, Request::Mcp(agent, request)).await?, Mcp))
    }

    pub async fn test_mcp(&self, viewer: &Viewer, agent: AgentId, name: String) -> Result<McpTest> {
        Ok(content_of!(self.ask_node_of(viewer, agent, Request::TestMcp(agent, name)).await?, McpTest))
    }

    pub async fn use_tasks(&self, viewer: &Viewer, agent: AgentId, request: TaskRequest) -> Result<TaskAnswer> {
        Ok(content_of!(self.ask_node_of(viewer, agent, Request::Tasks(agent, request)).await?, Tasks))
    }

    pub async fn use_bots(&self, viewer: &Viewer, agent: AgentId, request: BotRequest) -> Result<Vec<Bot>> {
        Ok(content_of!(self.ask_node_of(viewer, agent, Request::Bots(agent, request)).await?, Bots))
    }
}

/// The text as HTML, and for a skill's main file the first fault of its front matter, with the line.
pub async fn preview_skill(at: SkillPath, text: String) -> Result<(String, Option<(usize, SkillFault)>)> {
    Ok(tokio::task::spawn_blocking(move || preview(&at, &text)).await?)
}

fn preview(at: &SkillPath, text: &str) -> (String, Option<(usize, SkillFault)>) {
    let parts = parts_of(text);
    let fault = match parts.front {
        _ if !at.is_main_file() => None,
        Ok(front) => fault_in(front, at.slug()).map(|(line, fault)| (parts.line + line, fault)),
        Err(fault) => Some((parts.line, fault)),
    };
    (to_html(parts.body), fault)
}

/// Its line counts from 1, and is 0 for what is not there.
fn fault_in(front: &str, slug: &str) -> Option<(usize, SkillFault)> {
    let fields: Value = match yaml_serde::from_str(front) {
        Ok(fields) => fields,
        Err(error) => {
            // Its own numbers count from the front matter's first line.
            let words = error.to_string().split(" at line ").next().unwrap_or_default().to_owned();
            return Some((error.location().map_or(0, |at| at.line()), SkillFault::Yaml(words)));
        }
    };
    let line_of = |field: &str| front.lines().position(|line| line.starts_with(field)).map_or(0, |index| index + 1);
    let lacks = |field: &&str| fields[*field].as_str().is_none_or(|text| text.trim().is_empty());
    match ["name", "description"].into_iter().find(lacks) {
        Some(field) => Some((line_of(field), SkillFault::Lacks(field.into()))),
        None => (fields["name"] != slug).then(|| (line_of("name"), SkillFault::OtherName(slug.into()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_names_the_line_at_fault() {
        let check = |text: &str| preview(&SkillPath { place: String::new(), path: "ship/skill.md".into() }, text).1;
        assert_eq!(check("\u{feff}\r\n--- \r\nname: ship\r\ndescription: Ships it\r\n---\r\nbody"), None);
        assert_eq!(check("# Ship"), Some((1, SkillFault::NoFrontMatter)));
        assert_eq!(check("\n---\nname: ship\n"), Some((2, SkillFault::Unclosed)));
        assert_eq!(check("---\nname: ship\ndescription:\n---"), Some((3, SkillFault::Lacks("description".into()))));
        assert_eq!(check("---\ndescription: x\nname: deploy\n---"), Some((3, SkillFault::OtherName("ship".into()))));
        assert!(matches!(
            check("\n---\nname: ship\ndescription: Use when: always\n---"),
            Some((4, SkillFault::Yaml(_)))
        ));
    }

    #[test]
    fn fuzzing_front_matter_names_a_line_of_the_file() {
        testkit::fuzz::cases(|fuzz| {
            let text = fuzz.text(&["---\nname: ship\ndescription: [b]\n---\n# C"]);
            let (_, fault) = preview(&SkillPath { place: String::new(), path: "ship/SKILL.md".into() }, &text);
            assert!(fault.is_none_or(|(line, _)| line <= text.len() + 1));
        });
    }
}
