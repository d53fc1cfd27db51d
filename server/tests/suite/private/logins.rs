//! A subscription's refresh token works once, so only the owner's side may use it.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;
use testkit::{
    Machine,
    real_agents::{discovered, machine_with, shell},
    web_token,
};

fn use_as_proxy(machine: &mut Machine, token_server: &str) {
    machine.set("HTTPS_PROXY", token_server);
    machine.set("NO_PROXY", "127.0.0.1");
    machine.set("NODE_EXTRA_CA_CERTS", machine.path("login.pem").display());
}

/// Signs the machine in with a token that is about to expire. Gives the login's file, within a home folder.
fn sign_in(machine: &mut Machine, runtime: &str, model_url: &str, token_server: &str) -> &'static str {
    let expiry = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 60;
    if runtime == "claude" {
        machine.env.remove("ANTHROPIC_API_KEY");
        use_as_proxy(machine, token_server);
        let login = json!({
            "accessToken": "first",
            "refreshToken": "refresh-0",
            "expiresAt": expiry * 1000,
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        });
        machine.write("home/.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
        return ".claude/.credentials.json";
    }
    machine.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{token_server}/oauth/token"));
    let settings = machine.read("home/.codex/config.toml");
    let settings = settings.replace("env_key = \"SCRIPTED_API_KEY\"", "requires_openai_auth = true");
    machine.write("home/.codex/config.toml", format!("chatgpt_base_url = \"{model_url}/backend-api\"\n{settings}"));
    let plan = json!({"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"});
    let tokens = json!({
        "id_token": web_token(&json!({"email": "owner@example.invalid", "https://api.openai.com/auth": plan})),
        "access_token": web_token(&json!({"exp": expiry})),
        "refresh_token": "refresh-0",
        "account_id": "account",
    });
    let login = json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2026-01-01T00:00:00Z"});
    machine.write("home/.codex/auth.json", login.to_string());
    ".codex/auth.json"
}

async fn only_the_owners_side_refreshes(runtime: &str) {
    let (mut machine, model) = machine_with(runtime).await;
    let (_server, url) = machine.serve_tool("scripted_login.py", &[machine.path("").to_str().unwrap()]).await;
    let file = sign_in(&mut machine, runtime, &model.url, &url);
    let app = machine.start().await;
    let agent = discovered(&app, runtime).await;
    let private = app.start_private_chat(&agent, "@@say inside").await;
    app.done(&private).await;
    assert_eq!(app.machine.read("logins.log"), "refresh-0 taken\n");
    assert!(app.machine.read(&format!("home/{file}")).contains("refresh-1"), "the owner's login was spent");
    let lent = app.machine.read(&format!("data/node/private/{}/home-{runtime}/{file}", private.0));
    assert!(lent.contains(".signature") && !lent.contains("refresh-"), "{lent}");

    app.done(&app.start_chat(&agent, "@@say outside").await).await;
    assert_eq!(app.machine.read("logins.log"), "refresh-0 taken\n");
}

#[tokio::test]
async fn claude() {
    only_the_owners_side_refreshes("claude").await;
}

#[tokio::test]
async fn codex() {
    only_the_owners_side_refreshes("codex").await;
}

/// Its subscription's model has a fixed address, so the turn is left to wait for that.
#[tokio::test]
async fn opencode() {
    let (mut machine, _model) = machine_with("opencode").await;
    let (_server, url) = machine.serve_tool("scripted_login.py", &[machine.path("").to_str().unwrap()]).await;
    use_as_proxy(&mut machine, &url);
    machine.env.remove("OPENCODE_DISABLE_DEFAULT_PLUGINS");
    machine.env.remove("OPENCODE_CONFIG_CONTENT");
    let file = ".local/share/opencode/auth.json";
    let login = json!({"type": "oauth", "access": "first", "refresh": "refresh-0", "expires": 1});
    machine.write(&format!("home/{file}"), json!({"openai": login}).to_string());
    let app = machine.start().await;
    let agent = discovered(&app, "opencode").await;
    app.patch(&format!("/agents/{agent}"), json!({"model": "openai/gpt-5.5"})).await;
    let chat = app.start_private_chat(&agent, "hello").await;
    let first = app.entry_where(&chat, |entry| entry["kind"] != "prompt").await;
    assert!(app.machine.path("logins.log").exists(), "{first:#}");
    assert_eq!(app.machine.read("logins.log"), "refresh-0 taken\n");
    assert!(app.machine.read(&format!("home/{file}")).contains("refresh-1"));
    let lent = app.machine.read(&format!("data/node/private/{}/home-opencode/{file}", chat.0));
    assert!(lent.contains(".signature") && !lent.contains("refresh-"), "{lent}");
}

#[tokio::test]
async fn a_login_that_is_replaced_reaches_a_turn_that_is_running() {
    let (mut machine, _model) = machine_with("claude").await;
    machine.env.remove("ANTHROPIC_API_KEY");
    let login =
        |token: &str| json!({"claudeAiOauth": {"accessToken": token, "scopes": ["user:inference"]}}).to_string();
    machine.write("home/.claude/.credentials.json", login("first"));
    let app = machine.start().await;
    let script = "for _ in $(seq 150); do grep second ~/.claude/.credentials.json > found && break; sleep 0.1; done";
    let chat = app.start_private_chat(&discovered(&app, "claude").await, &shell("claude", script)).await;
    let request = app.permission_request(&chat).await;
    app.machine.write("home/new", login("second"));
    std::fs::rename(app.machine.path("home/new"), app.machine.path("home/.claude/.credentials.json")).unwrap();
    app.answer(&chat, &request, "once").await;
    app.done(&chat).await;
    assert!(app.machine.read(&format!("data/node/private/{}/files/found", chat.0)).contains("second"));
}
