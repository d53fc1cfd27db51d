//! The migrations and the hub's queries, on PostgreSQL.

use serde_json::json;
use testkit::{Chat, Machine, TestApp, tool, transcripts::claude};

#[tokio::test]
async fn history_search_and_turns_work() {
    let machine = Machine::on_postgres();
    machine.write(&claude::path("s"), claude::turn(0, "a \0 nul", "walrus"));
    let mut app = machine.start().await;
    let imported = Chat::of(&app.chat_of_session("main", "s").await);
    app.machine.write(&claude::path("s"), claude::turn(0, "a \0 nul", "narwhal") + &claude::turn(5, "more", "yes"));
    app.entry_with(&imported, "reply", "yes").await;

    let chat = app.start_chat(&app.fake_agent(json!({})).await, "run ls\nsay \0 done").await;
    assert_eq!(app.answer(&chat, &app.permission_request(&chat).await, "once").await, 204);
    app.ended(&chat).await;
    app.restart().await;
    assert_eq!(app.lines(&chat).await[3], "reply: \0 done");
    assert_eq!(app.pages("/chats?limit=1").await.len(), 2);
    assert_eq!(app.list("/projects").await.len(), 2);
    assert_eq!((app.list("/search?q=walrus").await.len(), app.list("/search?q=narwhal").await.len()), (0, 1));
    assert!(!app.machine.path("data/hub.db").exists());
}

#[tokio::test]
async fn usage_and_prices_work() {
    crate::list::prices_can_be_overridden_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn labels_pins_and_delete_work() {
    crate::order::labels_and_pins_order_the_list_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn recovery_and_forks_work() {
    crate::continuing::an_agent_without_resume_is_given_a_recap_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn remote_nodes_work() {
    crate::fleet::an_offline_node_is_read_and_its_prompts_wait_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn faults_lose_and_double_nothing() {
    crate::fleet::every_acknowledged_prompt_is_there_once_on(Machine::on_postgres(), 2).await;
}

#[tokio::test]
async fn sharing_works() {
    crate::people::a_share_shows_only_what_starts_afterwards_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn private_chats_stay_private() {
    crate::route_walk::a_private_marker_never_comes_back_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn a_backup_moves_into_it_and_out_of_it() {
    crate::backup::a_backup_moves_between(Machine::fresh(), Machine::on_postgres()).await;
    crate::backup::a_backup_moves_between(Machine::on_postgres(), Machine::fresh()).await;
}

#[tokio::test]
async fn a_second_hub_on_one_database_is_refused() {
    let (app, mut other) = (Machine::on_postgres().start().await, Machine::fresh());
    other.set("MULTIAGENT_DATABASE_URL", &app.machine.env["MULTIAGENT_DATABASE_URL"]);
    assert!(other.complaint(&["index"]).await.contains("another multiagent is using"));
}

#[tokio::test]
async fn queued_rows_start_once() {
    crate::queue::twenty_rows_start_once_in_order_through_kills_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn a_chat_is_handed_off_and_back() {
    crate::handoff::the_whole_cycle_passes_only_what_the_cards_show_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn guests_keep_to_the_rates_and_the_budget() {
    crate::widget::guests_keep_to_the_rates_and_the_budget_on(Machine::on_postgres()).await;
}

#[tokio::test]
async fn every_grouping_and_filter_sums_the_right_calls() {
    crate::analytics::every_grouping_and_filter_sums_the_right_calls_on(Machine::on_postgres()).await;
}

/// What a restart of the server does to one database. The server itself is shared with other tests.
async fn set_reachable(machine: &Machine, is_reachable: bool) {
    let url = &machine.env["MULTIAGENT_DATABASE_URL"];
    let name = url.split(['/', '?']).nth(3).unwrap();
    let mut psql = machine.command(tool("TEST_POSTGRES_PROGRAMS").join("psql"));
    psql.args(["-q", "-U", "tester", "-d", "postgres", "-h"]).arg(tool("TEST_POSTGRES_SOCKET"));
    psql.args(["-c", &format!("ALTER DATABASE \"{name}\" ALLOW_CONNECTIONS {is_reachable}")]);
    if !is_reachable {
        psql.args([
            "-c",
            &format!("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"),
        ]);
    }
    assert!(psql.output().await.unwrap().status.success());
}

async fn health(app: &TestApp) -> Option<u16> {
    Some(app.http.get(format!("{}/healthz", app.origin)).send().await.ok()?.status().as_u16())
}

#[tokio::test]
async fn after_a_restart_of_the_server_the_lock_is_taken_again() {
    let app = Machine::on_postgres().start().await;
    set_reachable(&app.machine, false).await;
    assert_eq!(health(&app).await, Some(503));
    set_reachable(&app.machine, true).await;
    while health(&app).await != Some(200) {}

    let mut other = Machine::fresh();
    other.set("MULTIAGENT_DATABASE_URL", &app.machine.env["MULTIAGENT_DATABASE_URL"]);
    assert!(other.complaint(&["index"]).await.contains("another multiagent is using"));
    app.done(&app.start_chat(&app.fake_agent(json!({})).await, "say hello").await).await;
}

#[tokio::test]
async fn a_hub_whose_database_was_taken_meanwhile_stops() {
    let first = Machine::on_postgres().start().await;
    let signal = async |name: &str| {
        let mut kill = first.machine.command("/bin/kill");
        assert!(kill.args([name, &first.process_id().to_string()]).status().await.unwrap().success());
    };
    signal("-STOP").await;
    set_reachable(&first.machine, false).await;
    set_reachable(&first.machine, true).await;
    let mut other = Machine::fresh();
    other.set("MULTIAGENT_DATABASE_URL", &first.machine.env["MULTIAGENT_DATABASE_URL"]);
    let second = other.start().await;
    signal("-CONT").await;
    while let Some(status) = health(&first).await {
        assert_eq!(status, 503);
    }
    assert_eq!(health(&second).await, Some(200));
}
