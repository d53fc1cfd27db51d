//! The Changes panel's routes, a chat's files, and worktrees, with real git.

use reqwest::Method;
use serde_json::{Value, json};
use testkit::{
    Chat, Machine, TestApp,
    transcripts::{claude, jsonl, with},
};

async fn git(machine: &Machine, arguments: &[&str]) -> String {
    let output = machine.command("git").args(arguments).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// A repository with one old commit.
pub async fn start() -> (TestApp, String) {
    let mut machine = Machine::fresh();
    machine.set("PATH", "/usr/bin:/bin");
    machine.write("home/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n");
    for name in ["kept.txt", "edited.txt", "deleted.txt", "src/main.rs"] {
        machine.write(&format!("project/{name}"), "one\n");
    }
    machine.write("project/.gitignore", "prompts.log\ntarget\ngo\n");
    machine.set("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    for arguments in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "first"]] {
        git(&machine, arguments).await;
    }
    machine.env.remove("GIT_COMMITTER_DATE");
    let app = machine.start().await;
    let agent = app.fake_agent(json!({})).await;
    (app, agent)
}

async fn changed(app: &TestApp, chat: &Chat) -> Vec<String> {
    let line = |file: &Value| {
        let mark = if file["committed"] == true { " committed" } else { "" };
        format!(
            "{} {} +{} -{}{mark}",
            file["change"].as_str().unwrap(),
            file["path"].as_str().unwrap(),
            file["added"],
            file["removed"]
        )
    };
    app.get(&format!("{chat}/changes")).await["files"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn changes_count_from_the_chats_start_and_only_they_are_committed() {
    let (app, agent) = start().await;
    app.machine.write("project/kept.txt", "the person's own edit\n");
    app.machine.write("project/theirs.txt", "staged before\n");
    app.machine.write("project/draft.txt", "untracked before\n");
    git(&app.machine, &["add", "theirs.txt"]).await;
    let objects = git(&app.machine, &["count-objects"]).await;
    let chat = app.start_chat(&agent, "say hello").await;
    app.done(&chat).await;
    assert_eq!((changed(&app, &chat).await.len(), git(&app.machine, &["count-objects"]).await), (0, objects));

    app.machine.write("project/src/main.rs", "one\ntwo\n");
    git(&app.machine, &["commit", "-m", "by the agent", "src/main.rs"]).await;
    app.machine.write("project/edited.txt", "uno\n");
    app.machine.write("project/*новый файл.txt", "new\n");
    app.machine.write("project/big.bin", vec![b'x'; 9 << 20]);
    app.machine.write("project/target/built", "ignored");
    std::fs::remove_file(app.machine.path("project/deleted.txt")).unwrap();
    let expected = [
        "added *новый файл.txt +1 -0",
        "added big.bin +0 -0",
        "deleted deleted.txt +0 -1",
        "modified edited.txt +1 -1",
        "modified src/main.rs +1 -0 committed",
    ];
    assert_eq!(changed(&app, &chat).await, expected);
    let changes = app.get(&format!("{chat}/changes")).await;
    assert_eq!(
        (&changes["commits"][0]["subject"], &changes["commits"][1], &changes["exact"]),
        (&json!("by the agent"), &Value::Null, &json!(true))
    );
    assert_eq!(app.get(&format!("{chat}/diff?path=edited.txt")).await["patch"], "@@ -1 +1 @@\n-one\n+uno");

    let before = git(&app.machine, &["status", "--short"]).await;
    git(&app.machine, &["config", "user.name", ""]).await;
    assert_eq!(app.outcome(Method::POST, &format!("{chat}/commit"), json!({"message": "refused"})).await.0, 409);
    assert_eq!(git(&app.machine, &["status", "--short"]).await, before, "a commit that fails stages nothing");
    git(&app.machine, &["config", "--unset", "user.name"]).await;
    app.post(&format!("{chat}/commit"), json!({"message": "--amend $(touch x)"})).await;
    assert_eq!(git(&app.machine, &["log", "--format=%s"]).await, "--amend $(touch x)\nby the agent\nfirst");
    assert_eq!(git(&app.machine, &["status", "--short"]).await, " M kept.txt\nA  theirs.txt\n?? draft.txt");
    assert_eq!(git(&app.machine, &["cat-file", "-s", "HEAD:big.bin"]).await, (9 << 20).to_string());
    assert!(changed(&app, &chat).await.iter().all(|line| line.ends_with("committed")));
    assert_eq!(app.outcome(Method::POST, &format!("{chat}/commit"), json!({"message": "again"})).await.0, 409);
}

#[tokio::test]
async fn a_terminal_chat_in_a_subfolder_counts_from_the_commit_before_it() {
    let (app, agent) = start().await;
    let prompt = with(claude::user(0, "hello"), json!({"cwd": app.machine.path("project/src")}));
    app.machine.write(&claude::path("s"), jsonl(&[prompt, claude::reply(1, "hi")]));
    let chat = Chat::of(&app.chat_of_session("main", "s").await);
    app.machine.write("project/src/main.rs", "two\n");
    app.machine.write("project/edited.txt", "elsewhere\n");
    git(&app.machine, &["commit", "-am", "later"]).await;
    assert_eq!(changed(&app, &chat).await, ["modified main.rs +1 -1 committed"]);
    assert_eq!(app.get(&format!("{chat}/changes")).await["exact"], false);

    let at_home = app.start_chat_with(&agent, "hello", json!({"folder": "~"})).await;
    assert_eq!(
        app.outcome(Method::GET, &format!("{at_home}/changes"), Value::Null).await,
        (409, "the folder is not in a git repository".to_owned())
    );
    git(&app.machine, &["init", "../tmp"]).await;
    let unborn = app.start_chat_with(&agent, "hello", json!({"folder": app.machine.path("tmp")})).await;
    app.done(&unborn).await;
    app.post(&format!("{unborn}/commit"), json!({"message": "first"})).await;
    assert_eq!(changed(&app, &unborn).await, ["added prompts.log +1 -0 committed"]);
}

#[tokio::test]
async fn files_are_listed_found_and_downloaded_only_inside_the_folder() {
    let (app, agent) = start().await;
    app.machine.write("project/src/страница.html", "<script>x</script>");
    app.machine.write("project/target/main.o", "");
    std::os::unix::fs::symlink(app.machine.path("home"), app.machine.path("project/out")).unwrap();
    let chat = app.start_chat(&agent, "say hello").await;
    assert!(
        app.list(&format!("{chat}/files?path=src"))
            .await
            .iter()
            .map(|item| &item["name"])
            .eq(["main.rs", "страница.html"])
    );
    let page = app.download(&format!("{chat}/file?path=src/страница.html")).await;
    assert!(
        page.headers()["content-type"] == "application/octet-stream"
            && page.headers()["content-disposition"].to_str().unwrap().starts_with("attachment")
    );
    assert_eq!(page.text().await.unwrap(), "<script>x</script>");
    for path in ["../home/.gitconfig", "out/.gitconfig", app.machine.path("home/.gitconfig").to_str().unwrap()] {
        for route in ["file", "files"] {
            assert_eq!(app.download(&format!("{chat}/{route}?path={path}")).await.status(), 400, "{route} {path}");
        }
    }
    assert_eq!(app.list(&format!("/agents/{agent}/files?q=MAIN")).await, ["src/main.rs"]);
}

#[tokio::test]
async fn a_worktree_is_merged_or_discarded_and_never_lost_unasked() {
    let (app, agent) = start().await;
    let begin = async || {
        let chat = app.start_chat_with(&agent, "say hello", json!({"worktree": true})).await;
        let worktree = app.done(&chat).await["worktree"].as_str().unwrap().to_owned();
        (chat, worktree)
    };
    let ((first, one), (second, two)) = (begin().await, begin().await);
    assert!(
        app.machine.path(&format!("{one}/prompts.log")).exists() && !app.machine.path("project/prompts.log").exists()
    );
    assert_eq!(app.list("/projects").await, [app.machine.path("project").to_str().unwrap()]);
    app.machine.write(&format!("{one}/edited.txt"), "from one\n");
    app.machine.write(&format!("{two}/edited.txt"), "from two\n");
    let merge = async |chat: &Chat| app.outcome(Method::POST, &format!("{chat}/worktree/merge"), Value::Null).await;
    assert!(merge(&first).await.1.contains("commit them first"));
    for chat in [&first, &second] {
        assert_eq!((app.delete(&format!("{chat}/worktree")).await, app.delete(&chat.to_string()).await), (409, 409));
        app.post(&format!("{chat}/commit"), json!({"message": "work"})).await;
        assert_eq!((app.delete(&format!("{chat}/worktree")).await, app.delete(&chat.to_string()).await), (409, 409));
    }
    assert_eq!((merge(&first).await.0, app.machine.read("project/edited.txt")), (204, "from one\n".to_owned()));
    assert_eq!(merge(&second).await, (409, "nothing was merged, because these files conflict: edited.txt".to_owned()));
    assert_eq!(git(&app.machine, &["status", "--short"]).await, "");

    let fork = app.fork(&second, &app.entry_with(&second, "reply", "hello").await).await;
    assert_eq!(
        (app.delete(&second.to_string()).await, app.machine.read(&format!("{two}/edited.txt"))),
        (204, "from two\n".to_owned())
    );
    assert_eq!(app.delete(&format!("{fork}/worktree?discard_unmerged=true")).await, 204);
    assert_eq!(app.turn(&fork, "say again").await["worktree"], Value::Null);
    assert!(app.machine.read("project/prompts.log").contains("> hello"), "it goes on in the project, with a recap");
    std::fs::remove_file(app.machine.path(&format!("{one}/prompts.log"))).unwrap();
    assert_eq!(app.delete(&first.to_string()).await, 204);
    assert!(!app.machine.path(&one).exists() && !app.machine.path(&two).exists());
    assert_eq!(
        (git(&app.machine, &["branch"]).await.as_str(), git(&app.machine, &["worktree", "list"]).await.lines().count()),
        ("* main", 1)
    );
}

#[tokio::test]
async fn a_merge_or_a_commit_that_would_lose_work_is_refused() {
    let (app, agent) = start().await;
    let chat = app.start_chat_with(&agent, "say hello", json!({"worktree": true})).await;
    let worktree = app.done(&chat).await["worktree"].as_str().unwrap().to_owned();
    let post =
        async |route: &str| app.outcome(Method::POST, &format!("{chat}/{route}"), json!({"message": "work"})).await;
    app.machine.write("project/go", "the only copy");
    app.machine.write(&format!("{worktree}/go"), "the agent's");
    app.machine.write(&format!("{worktree}/edited.txt"), "from the chat\n");
    git(&app.machine, &["-C", &worktree, "add", "--force", "go"]).await;
    post("commit").await;
    assert!(post("worktree/merge").await.1.ends_with("does not track: go"));
    assert_eq!(app.machine.read("project/go"), "the only copy");

    std::fs::remove_file(app.machine.path(&format!("{worktree}/go"))).unwrap();
    assert_eq!(changed(&app, &chat).await, ["modified edited.txt +1 -1 committed", "deleted go +0 -1"]);
    assert_eq!(post("commit").await.0, 204);
    git(&app.machine, &["checkout", "--detach"]).await;
    assert!(post("worktree/merge").await.1.contains("no branch checked out"));

    git(&app.machine, &["checkout", "main"]).await;
    app.machine.write("project/edited.txt", "from the person\n");
    git(&app.machine, &["commit", "-am", "theirs"]).await;
    app.machine.command("git").args(["-C", &worktree, "merge", "main"]).output().await.unwrap();
    assert!(post("commit").await.1.contains("in the middle of a merge"));
    assert_eq!(git(&app.machine, &["-C", &worktree, "status", "--short"]).await, "UU edited.txt");
}

#[tokio::test]
async fn plain_files_never_pass_for_a_repository() {
    let (app, agent) = start().await;
    let chat = app.start_chat_with(&agent, "say hello", json!({"folder": app.machine.path("project/src")})).await;
    app.done(&chat).await;
    let config = "[core]\nrepositoryformatversion = 0\nworktree = .\n[filter \"f\"]\nclean = touch ran\n";
    let files = [
        ("HEAD", "ref: refs/heads/x\n"),
        ("objects/k", ""),
        ("refs/k", ""),
        ("info/attributes", "* filter=f"),
        ("config", config),
    ];
    for (name, content) in files {
        app.machine.write(&format!("project/src/{name}"), content);
    }
    assert_eq!(app.outcome(Method::GET, &format!("{chat}/changes"), Value::Null).await.0, 409);
    assert!(!app.machine.path("project/src/ran").exists());
}

#[tokio::test]
async fn a_commit_is_refused_once_the_changes_are_not_those_that_were_shown() {
    let (app, agent) = start().await;
    let chat = app.start_chat(&agent, "say hello").await;
    app.done(&chat).await;
    app.machine.write("project/edited.txt", "reviewed\n");
    let version = async || app.get(&format!("{chat}/changes")).await["version"].clone();
    let commit = async |version| {
        app.outcome(Method::POST, &format!("{chat}/commit"), json!({"message": "work", "version": version})).await
    };
    for (path, content) in [("project/.env.local", "KEY=secret\n"), ("project/edited.txt", "replaced\n")] {
        let shown = version().await;
        app.machine.write(path, content);
        let (status, reason) = commit(shown).await;
        assert!(status == 409 && reason.contains("changed after they were shown"), "{path}: {status} {reason}");
    }
    assert_eq!(git(&app.machine, &["status", "--short"]).await, " M edited.txt\n?? .env.local");

    std::fs::remove_file(app.machine.path("project/.env.local")).unwrap();
    let shown = version().await;
    app.machine.write("project/target/built", "ignored");
    assert_eq!(commit(shown).await.0, 204);
    assert_eq!(git(&app.machine, &["show", "--format=", "--name-only"]).await, "edited.txt");
}

#[tokio::test]
async fn earlier_edits_that_a_commit_takes_are_shown_as_changes() {
    let (app, agent) = start().await;
    app.machine.write("project/edited.txt", "one\nthe person's\n");
    let chat = app.start_chat(&agent, "say hello").await;
    app.done(&chat).await;
    app.machine.append("project/edited.txt", "the agent's\n");
    assert_eq!(changed(&app, &chat).await, ["modified edited.txt +2 -0"]);
    assert_eq!(app.get(&format!("{chat}/changes")).await["files"][0]["has_earlier_edits"], true);
    let shown = app.get(&format!("{chat}/diff?path=edited.txt")).await["patch"].clone();
    app.post(&format!("{chat}/commit"), json!({"message": "work"})).await;
    assert!(git(&app.machine, &["show"]).await.ends_with(shown.as_str().unwrap()), "{shown}");
}

#[tokio::test]
async fn a_file_that_git_was_told_to_forget_is_committed_as_deleted() {
    let (app, agent) = start().await;
    let chat = app.start_chat(&agent, "say hello").await;
    app.done(&chat).await;
    git(&app.machine, &["rm", "--cached", "edited.txt"]).await;
    app.machine.write("project/.git/info/exclude", "edited.txt\n");
    app.machine.write("project/edited.txt", "KEY=secret\n");
    assert_eq!(changed(&app, &chat).await, ["deleted edited.txt +0 -1"]);
    app.post(&format!("{chat}/commit"), json!({"message": "Forget it"})).await;
    assert_eq!(git(&app.machine, &["show", "--name-status", "--format="]).await.trim(), "D\tedited.txt");
    assert_eq!(git(&app.machine, &["status", "--short"]).await.trim(), "");
    assert_eq!(app.machine.read("project/edited.txt"), "KEY=secret\n");
}

#[tokio::test]
async fn a_change_that_no_commit_holds_does_not_read_as_committed() {
    let (app, agent) = start().await;
    app.machine.write("project/draft.txt", "untracked\n");
    let chat = app.start_chat(&agent, "say hello").await;
    app.done(&chat).await;
    std::fs::remove_file(app.machine.path("project/draft.txt")).unwrap();
    let file = app.get(&format!("{chat}/changes")).await["files"][0].clone();
    assert_eq!(
        [&file["change"], &file["uncommitted"], &file["committed"]],
        [&json!("deleted"), &json!(false), &json!(false)]
    );
}

#[tokio::test]
async fn ignored_files_in_a_worktree_are_named_and_go_only_by_discard() {
    let (app, agent) = start().await;
    let prompt = json!({"worktree": true, "attachments": [app.upload("log.txt", "attached").await]});
    let chat = app.start_chat_with(&agent, "say hello", prompt).await;
    let worktree = app.done(&chat).await["worktree"].as_str().unwrap().to_owned();
    app.machine.write(&format!("{worktree}/target/shop.db"), "the only copy");
    for path in [format!("{chat}/worktree"), chat.to_string()] {
        let (status, reason) = app.outcome(Method::DELETE, &path, Value::Null).await;
        assert!(status == 409 && reason.ends_with(": prompts.log, target/"), "{path}: {status} {reason}");
    }
    assert_eq!(app.machine.read(&format!("{worktree}/target/shop.db")), "the only copy");
    assert_eq!(app.delete(&format!("{chat}/worktree?discard_unmerged=true")).await, 204);
    assert!(!app.machine.path(&worktree).exists());
}

#[tokio::test]
async fn a_large_file_is_downloaded_without_being_held_in_memory() {
    let (app, agent) = start().await;
    let chat = app.start_chat(&agent, "say hello").await;
    app.done(&chat).await;
    let content = (0..=250).collect::<Vec<u8>>().repeat(400_000);
    app.machine.write("project/big.bin", &content);
    let peak_megabytes = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", app.process_id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        peak.unwrap().parse::<u64>().unwrap() / 1000
    };
    let before = peak_megabytes();
    let path = format!("{chat}/file?path=big.bin");
    assert!(app.download(&path).await.bytes().await.unwrap() == content);
    assert!(peak_megabytes() < before + 60, "from {before} to {} MB", peak_megabytes());

    let download = app.download(&path).await;
    app.machine.write("project/other.bin", &content);
    std::fs::rename(app.machine.path("project/other.bin"), app.machine.path("project/big.bin")).unwrap();
    assert!(download.bytes().await.is_err(), "a file that was replaced meanwhile is not patched together");
}
