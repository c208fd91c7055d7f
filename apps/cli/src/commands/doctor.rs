//! `doctor`.

use std::path::Path;

use pegboard::adapters::FsStore;
use pegboard::config::{Config, Finding, FindingKind, Host, Installer};
use pegboard::text::visible;
use pegboard::toolkit::{ServerReport, ServerStatus, label_for};
use pegboard::{BuildError, Error, RANKERS, ServerSpec};
use serde::Serialize;

use crate::args::Cli;
use crate::error::{CliError, Exit};
use crate::output::Output;
use crate::wiring::{self, Wiring};
use crate::{log, model, shell, signals};

#[derive(Serialize)]
pub(super) struct Row {
    kind: &'static str,
    server: Option<String>,
    host: Option<&'static str>,
    message: String,
}

impl From<&Finding> for Row {
    fn from(finding: &Finding) -> Self {
        Self {
            kind: finding.kind.as_str(),
            server: finding.server.clone(),
            host: Some(finding.host.as_str()),
            message: finding.message.clone(),
        }
    }
}

impl Row {
    fn of_files(kind: &'static str, message: String) -> Self {
        Self { kind, server: None, host: None, message }
    }
}

pub(crate) async fn doctor(cli: &Cli, output: &Output) -> Result<Exit, CliError> {
    let (rows, warnings) = log::with_warnings(findings(cli, output)).await;
    let rows = rows?;
    if output.json {
        output.print_json(&rows)?;
    } else if rows.is_empty() {
        let besides = if warnings.is_empty() { "" } else { " but the warnings above" };
        output.note(format_args!("found nothing wrong{besides}."));
    } else {
        for Row { kind, message, .. } in &rows {
            // Spaces within a line stay as they are, since they may be in a command's quotes.
            let lines: Vec<_> = message.lines().map(str::trim).collect();
            output.print(&format!("{kind}: {}", visible(&lines.join(" "), 2000)))?;
        }
    }
    Ok(if rows.is_empty() { Exit::Done } else { Exit::ToolError })
}

async fn findings(cli: &Cli, output: &Output) -> Result<Vec<Row>, CliError> {
    match Wiring::at(cli, None, Path::new("."), None).await {
        Ok(wiring) => {
            model::note_if_missing(wiring.config(), &wiring.folders, output);
            examine(cli, output, &wiring).await
        }
        Err(CliError::Config(error)) => Ok(vec![Row::of_files("config", error.to_string())]),
        Err(CliError::Build(error @ BuildError::StoreUrl(_))) => {
            Ok(vec![Row::of_files("store", error.to_string())])
        }
        Err(error) => Err(error),
    }
}

async fn examine(cli: &Cli, output: &Output, wiring: &Wiring) -> Result<Vec<Row>, CliError> {
    let config = wiring.config();
    let reports = connect(output, wiring).await?;
    let mut rows: Vec<_> =
        config.warnings.iter().map(|it| Row::of_files("config", it.clone())).collect();
    rows.extend(wiring::untrusted_files(config).map(|it| Row::of_files("untrusted", it)));
    if let Some(name) =
        config.ranker.as_deref().filter(|name| *name != "auto" && !RANKERS.contains(name))
    {
        let message = format!("search.ranker is `{name}`. Choose auto, {}.", RANKERS.join(", "));
        rows.push(Row::of_files("config", message));
    }
    if cli.global.discovers() {
        if config.servers.is_empty() {
            output.note(format_args!("no servers are set up. {}", wiring::ADD_A_SERVER));
        }
        let is_served = |name: &str| {
            reports.iter().any(|it| is_about(it, name) && it.status != ServerStatus::Disabled)
        };
        let store = FsStore::new(&wiring.folders.state);
        for finding in Installer::new(&wiring.folders, &store).check(config) {
            if finding.kind != FindingKind::Doubled
                || finding.server.as_deref().is_some_and(is_served)
            {
                rows.push(Row::from(&finding));
            }
        }
    }
    let command =
        shell::command_line(["pegboard".to_owned()].iter().chain(&wiring::flags(&cli.global)));
    let problems = super::store::problems(&wiring.store, &command);
    rows.extend(problems.into_iter().map(|it| Row::of_files("store", it)));
    if let Some(jwt) = &config.gateway.jwt
        && let Err(error) = wiring::jwt_authenticator(jwt, None).check().await
    {
        let message = format!("{error}. Check the issuer, and `issuer` in [gateway.jwt].");
        rows.push(Row::of_files("issuer", message));
    }
    for report in &reports {
        rows.extend(of_server(report, config, &command));
        if let Some(problem) = &report.unreviewed {
            let server = Some(report.label.clone());
            rows.push(Row { kind: "changed", server, host: None, message: problem.to_string() });
        }
    }
    Ok(rows)
}

/// Never through a session, whose servers may have started with another config or environment.
async fn connect(output: &Output, wiring: &Wiring) -> Result<Vec<ServerReport>, CliError> {
    let toolkit = wiring.builder.clone().watch(false).build()?;
    let reports = tokio::select! {
        reports = toolkit.servers() => Ok(reports),
        number = signals::catch(toolkit.clone()) => Err(CliError::Interrupted(number)),
        never = output.spinner.spin("connecting") => match never {},
    };
    output.spinner.clear();
    toolkit.shutdown().await;
    reports
}

fn is_about(report: &ServerReport, name: &str) -> bool {
    report.label == name || report.label == label_for(name)
}

/// `pegboard` is the command with the flags that choose these servers.
fn of_server(report: &ServerReport, config: &Config, pegboard: &str) -> Option<Row> {
    let (label, error) = (&report.label, report.error.as_ref()?);
    let spec = config.servers.iter().find(|spec| is_about(report, spec.name()));
    let name = spec.map_or(label.as_str(), ServerSpec::name);
    let is_sandboxed = spec.and_then(ServerSpec::get_sandbox).is_some();
    let said = error.to_string();
    let said = said.trim_end_matches('.');
    let source = report.source.as_deref().unwrap_or("its file");
    let (kind, message) = match (report.status, config.unset_variable(name), error) {
        // One row has covered all untrusted files.
        (ServerStatus::Untrusted, ..) => return None,
        (ServerStatus::Disabled, ..) if config.is_own_gateway(name) => return None,
        (ServerStatus::Disabled, ..) => (
            "skipped",
            format!(
                "{said}. To leave it to its host, add `[servers.{label}]` with `disabled = true` to pegboard.toml."
            ),
        ),
        (ServerStatus::NeedsLogin, ..) => {
            ("needs-login", format!("{label} needs a sign-in. Run `{pegboard} login {label}`."))
        }
        (_, Some(variable), _) => (
            "unset-variable",
            format!(
                "{label} needs a value in the variable {variable}. Run `export {}=…`, or put that in your shell's profile.",
                shell::quoted(variable)
            ),
        ),
        (.., Error::Server(failure)) if failure.lacks_program() => (
            "missing-program",
            format!("{label}: {}. Install it, or mend `command` in {source}.", failure.message()),
        ),
        (.., Error::Server(failure)) if is_sandboxed => (
            "sandbox",
            format!(
                "{label} fails in its sandbox: {}.{} `{pegboard} -v servers {label}` shows more.",
                failure.message(),
                what_was_denied(failure.stderr())
            ),
        ),
        _ => ("failed", format!("{said}. `{pegboard} -v servers {label}` shows more.")),
    };
    let host = config.started_by(name).first().copied().map(Host::as_str);
    Some(Row { kind, server: Some(label.clone()), host, message })
}

/// The lines of a server's `stderr` that most likely name what its sandbox kept from it.
fn what_was_denied(stderr: &[String]) -> String {
    const SIGNS: [&str; 7] = [
        "permission denied",
        "eacces",
        "not permitted",
        "enotcached",
        "network was disabled",
        "name resolution",
        "cannot find",
    ];
    let has_sign = |line: &String| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
    let Some(last) = stderr.len().checked_sub(1) else { return String::new() };
    let at = stderr.iter().position(has_sign).unwrap_or(last);
    // Some programs name the file on the line before the cause, and some on the one after.
    let lines = &stderr[at.saturating_sub(1)..=last.min(at + 1)];
    format!(" It said: {}.", lines.join("\n").trim_end_matches('.'))
}
