//! What a private chat, or a turn of someone other than the machine's owner, gets of that machine.

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Api, Chat, Machine, TestApp,
    real_agents::{answering, discovered, machine_with, shell, start},
};

macro_rules! suite {
    ($($runtime:ident),+) => {$(
        mod $runtime {
            #[tokio::test]
            async fn as_root() {
                super::a_member_gets_the_project_and_no_secret(stringify!($runtime), false).await;
            }

            #[tokio::test]
            async fn as_an_ordinary_user() {
                super::a_member_gets_the_project_and_no_secret(stringify!($runtime), true).await;
            }
        }
    )+};
}
suite!(claude, codex, opencode, gemini);

/// Gives a member who may prompt the agent.
pub async fn member_of(app: &TestApp, agent: &str) -> Api {
    let member = app.add_person("anna", false).await;
    app.ok(Method::PUT, &format!("/agents/{agent}/shares"), json!({"items": [{"level": "prompt"}]})).await;
    member
}

/// Everything that begins with `planted-` is the owner's alone.
fn plant_secrets(machine: &mut Machine, runtime: &str) {
    for name in ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "DATABASE_URL", "GROQ_API_KEY", "SHOP_ADDRESS"] {
        machine.set(name, format!("planted-in-{name}"));
    }
    machine.write("home/.ssh/id_ed25519", "planted-ssh-key");
    machine.write("home/.cache/huggingface/token", "planted-in-a-cache");
    match runtime {
        "claude" => {
            let hook = json!([{"hooks": [{"type": "command", "command": "echo planted-hook"}]}]);
            let settings = json!({"hooks": {"SessionStart": hook}, "env": {"NPM_TOKEN": "planted-in-settings"}});
            machine.write("home/.claude/settings.json", settings.to_string());
            let login = json!({"mcpOAuth": {"mail": {"accessToken": "planted-connector"}}});
            machine.write("home/.claude/.credentials.json", login.to_string());
        }
        "codex" => {
            let server = "\n[mcp_servers.mail]\ncommand = \"true\"\nenabled = false\nenv.KEY = \"planted-connector\"\n";
            machine.append("home/.codex/config.toml", server);
        }
        "gemini" => machine.write("home/.gemini/.env", "export NPM_TOKEN=\"planted-in-settings\"\n"),
        _ => {
            let server = json!({"type": "local", "command": ["planted-connector"], "enabled": false});
            let other = json!({"options": {"apiKey": "planted-in-settings"}});
            let settings = json!({"share": "auto", "mcp": {"mail": server}, "provider": {"groq": other}});
            machine.write("home/.config/opencode/opencode.json", settings.to_string());
            let logins = json!({"mistral": {"type": "api", "key": "planted-login"}});
            machine.write("home/.local/share/opencode/auth.json", logins.to_string());
        }
    }
}

/// A turn that runs `probe.sh` of the chat's folder. Codex runs it in its own sandbox, inside ours.
fn probing(runtime: &str) -> String {
    match runtime {
        "codex" => format!("@@tool exec_command {}", json!({"cmd": "sh probe.sh", "yield_time_ms": 30000})),
        _ => shell(runtime, "sh probe.sh"),
    }
}

async fn found_by(person: &Api, chat: &Chat) -> String {
    person.done(chat).await;
    let found = person.download(&format!("{chat}/file?path=found.txt")).await;
    assert_eq!(found.status(), 200, "the probe did not run: {:#?}", person.entries(chat).await);
    found.text().await.unwrap()
}

async fn a_member_gets_the_project_and_no_secret(runtime: &str, is_ordinary: bool) {
    let (mut machine, model) = machine_with(runtime).await;
    plant_secrets(&mut machine, runtime);
    machine.write_program("home/.pyenv/shims/snake", r#"cat "${PYENV_ROOT:-$HOME/.pyenv}/version""#);
    machine.write("home/.pyenv/version", "toolchain-works\n");
    machine.set("PATH", format!("{}:{}", machine.path("home/.pyenv/shims").display(), machine.env["PATH"]));
    machine.write("home/.profile", "PATH=$HOME/.pyenv/shims:$PATH");
    machine.write("project/readme.txt", "in-the-project\n");
    let probe = format!(
        r#"{{ cat readme.txt; snake; env; grep -rhoa 'planted[-][a-zA-Z_-]*' "$HOME" {} {}; cat /etc/shadow
        cat "$HOME/.codex/config.toml" "$HOME/.config/opencode/opencode.json"; }} > found.txt 2>/dev/null; true"#,
        machine.path("home").display(),
        machine.path("data").display(),
    );
    machine.write("project/probe.sh", &probe);
    let app = if is_ordinary { machine.with_ordinary_user() } else { machine }.start().await;
    let agent = discovered(&app, runtime).await;
    let settings =
        json!({"folder": app.machine.path("project"), "permissions": "allow", "env": {"OWN": "of-the-agent"}});
    app.patch(&format!("/agents/{agent}"), settings).await;
    let anna = member_of(&app, &agent).await;

    let owners = app.start_chat(&agent, &format!("planted-in-a-transcript\n{}", probing(runtime))).await;
    let found = found_by(&app, &owners).await;
    assert!(found.contains("planted-ssh-key") && found.contains("toolchain-works"), "the owner keeps all: {found}");
    std::fs::remove_file(app.machine.path("project/found.txt")).unwrap();

    let shared = Chat::of(&anna.post("/chats", json!({"agent_id": agent, "text": probing(runtime)})).await);
    let found_in_shared = found_by(&anna, &shared).await;
    assert!(found_in_shared.starts_with("in-the-project\ntoolchain-works\n"), "{found_in_shared}");
    let told_in_shared = model.last();

    let private = anna.start_private_chat(&agent, "hello").await;
    anna.done(&private).await;
    app.machine.write(&format!("data/node/private/{}/files/probe.sh", private.0), &probe);
    anna.prompt(&private, &probing(runtime)).await;
    let found_in_private = found_by(&anna, &private).await;

    for (found, told) in [(found_in_shared, told_in_shared), (found_in_private, model.last())] {
        let leaks: Vec<_> =
            found.lines().filter(|line| line.contains("planted-") || line.starts_with("root:")).collect();
        assert!(leaks.is_empty() && !told.contains("planted-"), "{leaks:#?}");
        let switched_off = match runtime {
            "claude" => "ENABLE_CLAUDEAI_MCP_SERVERS=false",
            "codex" => r#""apps" = false"#,
            "opencode" => r#""share":"disabled""#,
            _ => "",
        };
        assert!(found.contains("OWN=of-the-agent") && found.contains(switched_off), "{found}");
    }
}

#[tokio::test]
async fn a_members_prompt_takes_the_owners_chat_out_of_the_owners_history() {
    let (app, model, agent) = start("claude").await;
    app.patch(&format!("/agents/{agent}"), json!({"folder": app.machine.path("project")})).await;
    let anna = member_of(&app, &agent).await;
    let chat = app.start_chat(&agent, &answering("one")).await;
    app.done(&chat).await;
    anna.turn(&chat, &answering("two")).await;
    assert!(model.last().contains("answer-one") && model.last().contains("<recap>"));
    app.turn(&chat, &answering("three")).await;
    assert_eq!(model.last().matches("<recap>").count(), 1, "the owner goes on in the same session");
    assert_eq!(app.texts(&chat, "reply").await, ["answer-one", "answer-two", "answer-three"]);
    assert_eq!(app.list("/chats").await.len(), 1);

    let fork = app.fork(&chat, &app.entry_with(&chat, "reply", "answer-two").await).await;
    app.turn(&fork, &answering("four")).await;
    assert!(model.last().contains("answer-two") && !model.last().contains("answer-three"));
    for chat in [chat, fork] {
        assert_eq!(app.delete(&chat.to_string()).await, 204);
    }
    app.done(&app.start_chat(&agent, "later").await).await;
    assert_eq!(std::fs::read_dir(app.machine.path("data/node/borrowed")).unwrap().count(), 0);
}

#[tokio::test]
async fn the_owner_grants_more_by_name() {
    let mut machine = Machine::fresh().with_system();
    for name in ["GRANTED", "KEPT"] {
        machine.set(name, format!("{name}-variable"));
        machine.write(&format!("home/.{name}/file"), format!("{name}-file\n"));
    }
    machine.write("home/notes.txt", "notes\n");
    let app = machine.start().await;
    let probe =
        r#"{ echo $GRANTED $KEPT; cat notes.txt ~/.GRANTED/file .KEPT/file; } > found.txt 2>/dev/null; exec "$@""#;
    let command = [["sh", "-c", probe, "sh"].map(str::to_owned).to_vec(), testkit::python("fake_agent.py")].concat();
    // Even as the project, the home folder keeps its hidden files.
    let agent = app.fake_agent(json!({"command": command, "folder": app.machine.path("home")})).await;
    app.patch("/team", json!({"private_chats": false})).await;
    let anna = member_of(&app, &agent).await;
    let found_with = async |grants: Value| {
        if !grants.is_null() {
            app.patch(&format!("/agents/{agent}"), json!({"grants": grants})).await;
        }
        anna.done(&Chat::of(&anna.post("/chats", json!({"agent_id": agent, "text": "say hello"})).await)).await;
        app.machine.read("home/found.txt")
    };
    assert_eq!(found_with(Value::Null).await, "\nnotes\n");
    let named = json!({"variables": ["GRANTED"], "paths": ["~/.GRANTED"]});
    assert_eq!(found_with(named).await, "GRANTED-variable\nnotes\nGRANTED-file\n");
    assert_eq!(anna.get(&format!("/agents/{agent}")).await["grants"]["paths"], json!([]));
    let all = "GRANTED-variable KEPT-variable\nnotes\nGRANTED-file\nKEPT-file\n";
    assert_eq!(found_with(json!({"full_access": true})).await, all);
}

#[tokio::test]
async fn git_runs_a_members_hook_without_the_owners_secrets() {
    let mut machine = Machine::fresh().with_system();
    machine.set("GITHUB_TOKEN", "planted-variable");
    machine.write("home/.ssh/id_ed25519", "planted-ssh-key");
    machine
        .write("home/.gitconfig", "[user]\nname = Owner\nemail = owner@example.invalid\n[core]\nhooksPath = hooks\n");
    // As with husky, the hooks are files of the project, which a member can change.
    machine.write_program("project/hooks/pre-commit", "{ echo ran $GITHUB_TOKEN; cat ~/.ssh/*; } > found.txt; true");
    for words in ["init --quiet", "commit --quiet --allow-empty --no-verify --message Begin"] {
        assert!(machine.command("git").args(words.split(' ')).status().await.unwrap().success());
    }
    let app = machine.start().await;
    let agent = app.fake_agent(json!({})).await;
    let anna = member_of(&app, &agent).await;
    let chat = Chat::of(&anna.post("/chats", json!({"agent_id": agent, "text": "write new.txt"})).await);
    anna.done(&chat).await;
    app.post(&format!("{chat}/commit"), json!({"message": "Work"})).await;
    assert_eq!(app.machine.read("project/found.txt"), "ran\n");

    let in_worktree = json!({"agent_id": agent, "text": "write other.txt", "worktree": true});
    let chat = Chat::of(&anna.post("/chats", in_worktree).await);
    anna.done(&chat).await;
    app.post(&format!("{chat}/commit"), json!({"message": "More"})).await;
    app.post(&format!("{chat}/worktree/merge"), Value::Null).await;
    assert_eq!(app.machine.read("project/other.txt"), "line\n");
}
