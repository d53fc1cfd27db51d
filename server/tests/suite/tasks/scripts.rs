//! What runs a task's script, and what is kept of its output.

use serde_json::json;
use testkit::tool;

use super::{chat_of, run, start, task};

#[tokio::test]
async fn a_script_is_run_by_the_program_that_it_names_whatever_its_line_ends() {
    let (app, _model, agent) = start().await;
    let python = format!("#!{} -u\nprint(6 * 7)", tool("TEST_PYTHON").display());
    for (script, output) in [
        (python.as_str(), "42\n"),
        ("# From an old editor\recho one\recho two", "one\ntwo\n"),
        ("#!/nowhere/bin/bash\nwords=(a b); echo ${words[1]}", "b\n"),
    ] {
        assert_eq!(run(&app, &task(&app, &agent, json!({"script": script})).await).await["output"], output);
    }
    let missing =
        run(&app, &task(&app, &agent, json!({"script": "#!/usr/bin/env no-such-program\necho x"})).await).await;
    assert_eq!(missing["status"], "failed");
    assert!(missing["output"].as_str().unwrap().contains("no-such-program"), "{missing}");

    // A second account turns the sandbox on, which hides the node's folder.
    app.add_person("anna", false).await;
    let confined = task(&app, &agent, json!({"script": "#!/bin/sh -e\necho confined"})).await;
    assert_eq!(run(&app, &confined).await["output"], "confined\n");
    assert_eq!(std::fs::read_dir(app.machine.path("data/node/scripts")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_message_and_a_prompt_hold_the_line_that_met_the_condition() {
    let (app, model, agent) = start().await;
    let script = "seq 50000; echo disk is FULL; seq 50000";
    let notifying = task(&app, &agent, json!({"script": script, "notify_if": {"output_contains": "FULL"}})).await;
    let chat = chat_of(&app, &run(&app, &notifying).await).await;
    assert!(app.entry_with(&chat, "notice", "50000").await["text"].as_str().unwrap().contains("\ndisk is FULL\n"));

    let settings = json!({"script": script, "prompt": "look", "notify_if": {"output_matches": "F.LL$"}});
    run(&app, &task(&app, &agent, settings).await).await;
    assert!(model.last().contains("disk is FULL"));
}
