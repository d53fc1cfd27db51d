use std::{net::TcpListener, time::Duration};

use history::{json::Loose, tools};
use model::{
    choice::Choice,
    entry::{Diff, Tool},
    question::{Field, FieldKind, Question, Reply},
};
use reqwest::Method;
use serde_json::{Value, json};

pub use super::opencode_rules::AddedRules;
use super::{Adapter, Forking, Launch, Quirks, user_settings::UserSettings};

pub struct Opencode;

impl Quirks for Opencode {
    fn adapter(&self) -> Option<&'static Adapter> {
        Some(&Adapter {
            command: &["opencode", "acp"],
            packages: &["opencode-ai@1.19.5"],
            node_js: 20,
            cli: "opencode",
            login: "opencode auth login",
            resume: "--session",
        })
    }

    fn prepare(&self, launch: &mut Launch, _: &UserSettings) -> std::io::Result<Option<SideApi>> {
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
        let url = format!("http://127.0.0.1:{port}");
        let client = builtin::http_client(&url).map_err(std::io::Error::other)?;
        // Over ACP it leaves this tool out, because it cannot ask there.
        launch.env.0.entry("OPENCODE_ENABLE_QUESTION_TOOL".into()).or_insert("1".into());
        Ok(Some(SideApi { client, url, password }))
    }

    fn key_variables(&self) -> &'static [&'static str] {
        &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"]
    }

    fn mcp_files(&self) -> &'static [&'static str] {
        &["opencode/opencode.json", "opencode/opencode.jsonc", "opencode.json", "opencode.jsonc"]
    }

    fn skill_folders(&self) -> &'static [&'static str] {
        &[".agents", ".claude", ".opencode", ".config/opencode"]
    }

    /// Its `session/fork` ignores the cursor, and copies everything.
    fn forking(&self) -> Forking {
        Forking::SideApi
    }

    fn tool_name(&self, call: &Value) -> Option<String> {
        call["title"].as_str().map(str::to_owned)
    }
}

/// OpenCode's HTTP API, for what it does not say over ACP.
#[derive(Clone)]
pub struct SideApi {
    client: reqwest::Client,
    url: String,
    password: String,
}

#[derive(Default)]
pub struct SideNews {
    /// Sub-agents' permission requests, by id. Unanswered, they would hang the turn.
    pub requests: Vec<(String, Tool)>,
    pub questions: Vec<(String, Question)>,
    /// Why the model is being asked again, which can otherwise take a silent minute.
    pub retry: Option<String>,
}

impl SideApi {
    /// Its whole configuration for the folder that it runs in, and its agents with the rules that follow from that.
    pub async fn configuration(&self) -> anyhow::Result<(Value, Value)> {
        // The first request loads the project, plugins and all.
        let load = async |path| {
            let response = self.request(Method::GET, path).timeout(Duration::from_secs(120)).send().await?;
            let is_success = response.status().is_success();
            let body: Value = response.json().await?;
            anyhow::ensure!(is_success, "{}", body["data"]["message"].as_str().map_or(body.to_string(), str::to_owned));
            Ok(body)
        };
        Ok((load("config").await?, load("agent").await?))
    }

    pub async fn poll(&self, session: &str) -> reqwest::Result<SideNews> {
        let (pending, asked, statuses) =
            tokio::try_join!(self.get("permission"), self.get("question"), self.get("session/status"))?;
        let of_subagents = pending.items().iter().filter(|request| request["sessionID"] != session);
        Ok(SideNews {
            requests: of_subagents.map(|request| (request["id"].text().to_owned(), requested_tool(request))).collect(),
            questions: asked.items().iter().map(|asked| (asked["id"].text().to_owned(), question(asked))).collect(),
            retry: statuses[session]["message"].owned_text().filter(|_| statuses[session]["type"] == "retry"),
        })
    }

    pub async fn permit(self, request: String, allow: bool) {
        self.deliver(format!("permission/{request}/reply"), json!({"reply": if allow { "once" } else { "reject" }}))
            .await;
    }

    pub async fn answer(self, request: String, question: Question) {
        let Some(Reply::Answered(values)) = question.outcome else {
            return self.deliver(format!("question/{request}/reject"), json!({})).await;
        };
        let given = |fields: &[Field]| -> Vec<String> {
            fields.iter().filter_map(|field| values.get(&field.key)).flatten().cloned().collect()
        };
        let answers: Vec<_> = question.fields.chunks(2).map(given).collect();
        self.deliver(format!("question/{request}/reply"), json!({"answers": answers})).await;
    }

    /// It is tried a few times, since the turn hangs until the answer arrives.
    async fn deliver(self, path: String, body: Value) {
        for _ in 0..5 {
            match self.request(Method::POST, &path).json(&body).send().await {
                Ok(response) if !response.status().is_server_error() => return,
                _ => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    /// Gives the id of a copy of the session, which ends before that message.
    pub async fn fork(&self, session: &str, before: Option<&str>) -> reqwest::Result<Option<String>> {
        let body = before.map_or(json!({}), |message| json!({"messageID": message}));
        let request = self.request(Method::POST, &format!("session/{session}/fork")).timeout(Duration::from_secs(120));
        Ok(request.json(&body).send().await?.error_for_status()?.json::<Value>().await?["id"].owned_text())
    }

    /// It saves a session as soon as it opens one, and would list an empty one for ever.
    pub async fn delete(&self, session: &str) {
        let _ = self.request(Method::DELETE, &format!("session/{session}")).send().await;
    }

    /// The HTTP status that the provider last failed with.
    pub async fn failed_status(&self, session: &str) -> Option<u64> {
        let latest = self.get(&format!("session/{session}/message?limit=1")).await.ok()?;
        latest[0]["info"]["error"]["data"]["statusCode"].as_u64()
    }

    async fn get(&self, path: &str) -> reqwest::Result<Value> {
        self.request(Method::GET, path).send().await?.json().await
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.client.request(method, format!("{}/{path}", self.url)).timeout(Duration::from_secs(3));
        request.basic_auth("opencode", Some(&self.password))
    }
}

/// Each of its questions becomes two fields: the options, and an answer in the person's own words.
fn question(asked: &Value) -> Question {
    let fields = asked["questions"].items().iter().enumerate().flat_map(|(index, question)| {
        let option = |it: &Value| Choice {
            id: it["label"].text().to_owned(),
            name: it["label"].text().to_owned(),
            description: it["description"].text().to_owned(),
        };
        let options = Field {
            key: index.to_string(),
            title: question["question"].text().to_owned(),
            kind: if question["multiple"].is_true() { FieldKind::AnyOf } else { FieldKind::OneOf },
            options: question["options"].items().iter().map(option).collect(),
            ..Field::default()
        };
        [options, Field { key: format!("{index}_text"), ..Field::default() }]
    });
    Question { message: String::new(), fields: fields.collect(), outcome: None }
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
