use std::{net::TcpListener, time::Duration};

use history::{json::Loose, tools};
use model::{
    agent::Permissions,
    entry::{Diff, Tool},
};
use serde_json::{Value, json};

use super::{Adapter, Launch, Quirks};

pub struct Opencode;

impl Quirks for Opencode {
    fn adapter(&self) -> Option<&'static Adapter> {
        Some(&Adapter {
            command: &["opencode", "acp"],
            packages: &["opencode-ai@1.19.5"],
            node_js: 20,
            cli: "opencode",
            login: "opencode auth login",
        })
    }

    fn prepare(&self, launch: &mut Launch) -> std::io::Result<()> {
        // `opencode acp` also serves HTTP, by default on a fixed port and to anyone.
        let password = uuid::Uuid::new_v4().simple().to_string();
        launch.env.set("OPENCODE_SERVER_USERNAME", "opencode");
        launch.env.set("OPENCODE_SERVER_PASSWORD", &password);
        let given = launch.command.iter().skip_while(|word| *word != "--port").nth(1).and_then(|it| it.parse().ok());
        let port: u16 = match given {
            Some(port) => port,
            None => {
                let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
                launch.command.extend(["--port".to_owned(), port.to_string()]);
                port
            }
        };
        let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(3)).build();
        launch.side_api = Some(SideApi { client: client.map_err(std::io::Error::other)?, port, password });
        // By default it runs any command and edits any file in the folder without asking.
        if launch.permissions == Permissions::Ask {
            let ask = json!({"bash": "ask", "edit": "ask"});
            launch.env.0.entry("OPENCODE_PERMISSION".into()).or_insert(ask.to_string());
        }
        Ok(())
    }

    fn tool_name<'a>(&self, call: &'a Value) -> Option<&'a str> {
        call["title"].as_str()
    }
}

/// OpenCode's HTTP API, for what it does not say over ACP.
#[derive(Clone)]
pub struct SideApi {
    client: reqwest::Client,
    port: u16,
    password: String,
}

#[derive(Default)]
pub struct SideNews {
    /// Sub-agents' permission requests, by id. Unanswered, they would hang the turn.
    pub requests: Vec<(String, Tool)>,
    /// Why the model is being asked again, which can otherwise take a silent minute.
    pub retry: Option<String>,
}

impl SideApi {
    pub async fn poll(&self, session: &str) -> reqwest::Result<SideNews> {
        let pending: Value = self.request(reqwest::Method::GET, "permission").send().await?.json().await?;
        let statuses: Value = self.request(reqwest::Method::GET, "session/status").send().await?.json().await?;
        let of_subagents = pending.items().iter().filter(|request| request["sessionID"] != session);
        Ok(SideNews {
            requests: of_subagents.map(|request| (request["id"].text().to_owned(), requested_tool(request))).collect(),
            retry: statuses[session]["message"].owned_text().filter(|_| statuses[session]["type"] == "retry"),
        })
    }

    /// It is tried a few times, since the turn hangs until the answer arrives.
    pub async fn reply(self, request: String, allow: bool) {
        let body = json!({"reply": if allow { "once" } else { "reject" }});
        for _ in 0..5 {
            match self.request(reqwest::Method::POST, &format!("permission/{request}/reply")).json(&body).send().await {
                Ok(response) if !response.status().is_server_error() => return,
                _ => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    fn request(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        let url = format!("http://127.0.0.1:{}/{path}", self.port);
        self.client.request(method, url).basic_auth("opencode", Some(&self.password))
    }
}

fn requested_tool(request: &Value) -> Tool {
    let details = &request["metadata"];
    let mut tool = tools::describe(request["permission"].text(), details);
    if let Some(patch) = details["diff"].owned_text() {
        tool.diffs = vec![Diff { path: details["filepath"].text().to_owned(), patch: patch.into() }];
        tool.input = Default::default();
    }
    if tool.subject.is_empty() {
        let patterns = request["patterns"].items().iter().map(Loose::text).collect::<Vec<_>>().join("\n");
        tool.subject = tools::subject_line(&patterns);
        if tool.diffs.is_empty() {
            tool.input = patterns.into();
        }
    }
    tool
}
