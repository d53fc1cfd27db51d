//! Installs the node as a service of this user's: a systemd unit, or on macOS a launchd agent.

use std::{
    env,
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::PermissionsExt,
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{
    cli::{Dial, Serve},
    data_folder::DataFolder,
};

const NAME: &str = "multiagent-node";
/// A service starts with few variables. These decide which agents and histories are found.
const FINDING: [&str; 8] = [
    "PATH",
    "SHELL",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "OPENCODE_DB",
    "XDG_DATA_HOME",
    "XDG_CONFIG_HOME",
];
/// Programs differ in which case of these they read.
const PROXIES: [&str; 8] =
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"];
/// Paths of the authorities that the node, the agents and their tools trust.
const CERTIFICATES: [&str; 6] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"];

pub fn install(dial: &Dial, folder: &DataFolder, options: &Serve) -> Result<()> {
    let program = env::current_exe()?.display().to_string();
    let data = folder.0.display().to_string();
    let processes = options.max_processes.to_string();
    let mut command =
        [&program, "node", "--hub", dial.hub.as_str(), "--data-dir", &data, "--max-processes", &processes]
            .map(str::to_owned)
            .to_vec();
    command.extend(dial.allow_plain_http.then(|| "--allow-plain-http".to_owned()));
    for path in &options.sandbox_writable {
        command.push(format!("--sandbox-writable={}", std::path::absolute(path)?.display()));
    }
    let variables = kept_variables()?;
    let home = dirs::home_dir().context("there is no home folder")?;
    let (file, text, steps) = if cfg!(target_os = "macos") {
        let file = home.join(format!("Library/LaunchAgents/{NAME}.plist"));
        (
            file.clone(),
            launchd(&command, &variables),
            vec![vec!["launchctl".into(), "load".into(), "-w".into(), file.display().to_string()]],
        )
    } else {
        let file = dirs::config_dir().unwrap_or(home.join(".config")).join(format!("systemd/user/{NAME}.service"));
        // The start needs the lock that this process holds, so it is not waited for.
        let steps = ["daemon-reload".to_owned(), format!("enable {NAME}"), format!("restart --no-block {NAME}")];
        let words = |step| format!("systemctl --user {step}").split(' ').map(str::to_owned).collect::<Vec<_>>();
        (file, systemd(&command, &variables), steps.map(words).to_vec())
    };
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    // A proxy's address can hold a password.
    let mut unit = fs::File::create(&file)?;
    unit.set_permissions(Permissions::from_mode(0o600))?;
    unit.write_all(text.as_bytes())?;
    for words in steps {
        let succeeded = Command::new(&words[0]).args(&words[1..]).status().is_ok_and(|status| status.success());
        ensure!(
            succeeded,
            "`{}` failed. The machine has joined, so you can run `{}` yourself",
            words.join(" "),
            command.join(" ")
        );
    }
    println!("The node runs as a service: {}", file.display());
    if cfg!(target_os = "linux") {
        println!("To keep it running while you are logged out: loginctl enable-linger");
    }
    Ok(())
}

fn kept_variables() -> Result<Vec<(&'static str, String)>> {
    let present = |name: &'static str| Some((name, env::var(name).ok().filter(|value| !value.is_empty())?));
    let mut variables: Vec<_> = FINDING.into_iter().chain(PROXIES).filter_map(present).collect();
    for (name, value) in CERTIFICATES.into_iter().filter_map(present) {
        // The service starts in another folder.
        let paths = env::split_paths(&value).filter_map(|path| std::path::absolute(path).ok());
        variables.push((name, env::join_paths(paths)?.to_string_lossy().into_owned()));
    }
    Ok(variables)
}

/// In systemd's quotes, `%` begins a specifier, and in a command `$` begins a variable.
fn systemd(command: &[String], variables: &[(&str, String)]) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%"))
    };
    let start: Vec<_> = command.iter().map(|word| quoted(&word.replace('$', "$$"))).collect();
    let variables: String =
        variables.iter().map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")))).collect();
    let service = format!("ExecStart={}\n{variables}Restart=always\nRestartSec=5\nKillMode=mixed\n", start.join(" "));
    format!("[Unit]\nDescription=MultiAgent node\n\n[Service]\n{service}\n[Install]\nWantedBy=default.target\n")
}

fn launchd(command: &[String], variables: &[(&str, String)]) -> String {
    let text = |text: &str| format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;"));
    let arguments: String = command.iter().map(|word| text(word)).collect();
    let variables: String = variables.iter().map(|(name, value)| format!("<key>{name}</key>{}", text(value))).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n<key>Label</key>{}\n\
         <key>ProgramArguments</key><array>{arguments}</array>\n<key>EnvironmentVariables</key><dict>{variables}</dict>\n\
         <key>KeepAlive</key><true/>\n</dict></plist>\n",
        text(NAME)
    )
}
