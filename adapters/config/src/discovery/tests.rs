//! What needs an administrator's folder, or shows only in a spec.

use std::fs;
use std::time::Duration;

use pegboard_core::{Command, OAuthSettings, Remote, ServerSpec};
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::Host;
use crate::loader::tests::NoTrust;

struct Home(TempDir);

impl Home {
    fn with(files: &[(&str, Value)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        fs::create_dir_all(home.path("app/.git")).unwrap();
        for (name, contents) in files {
            fs::create_dir_all(home.path(name).parent().unwrap()).unwrap();
            let text = contents.as_str().map_or(contents.to_string(), str::to_owned);
            fs::write(home.path(name), text).unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn folders(&self) -> Folders {
        let (home, system) = (Some(self.path("")), Some(self.path("etc")));
        Folders { home, system, ..Folders::under(self.path("own")) }
    }

    fn load(&self) -> Config {
        Config::discover(&self.folders(), &self.path("app"), &NoTrust).unwrap()
    }

    /// The servers that are on, and in a host's own files.
    fn started(&self) -> Vec<String> {
        let config = self.load();
        let names = config.servers.iter().map(|spec| spec.name().to_owned());
        names.filter(|name| !config.started_by(name).is_empty()).collect()
    }

    /// Checks that `file` gives just the server `s`, as `expected`.
    #[track_caller]
    fn gives(&self, file: &str, client: &str, expected: ServerSpec) -> Config {
        let suffixed = format!("s-{client}");
        let expected = expected.alias("s").alias("s").alias(&suffixed).alias(suffixed);
        let config = self.load();
        assert_eq!(config.servers, [expected.source(self.path(file).display().to_string())]);
        config
    }
}

fn servers(names: &[&str]) -> Value {
    let entries: Value = names.iter().map(|name| (*name, json!({"command": name}))).collect();
    json!({"mcpServers": entries})
}

fn by_name(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"serverName": name})).collect()
}

fn stdio() -> ServerSpec {
    ServerSpec::stdio("s", Command::new("s"))
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[test]
fn an_administrators_files_bind_claude_code() {
    let settings = "etc/claude-code/managed-settings.json";
    let locked = json!({"allowedMcpServers": by_name(&["a"]), "allowManagedMcpServersOnly": true});
    for (file, contents, expected) in [
        (settings, json!({"allowedMcpServers": by_name(&["a"])}), &["a", "b"][..]),
        (settings, locked, &["a"]),
        (settings, json!({"strictPluginOnlyCustomization": ["mcp"]}), &[]),
        (
            "etc/claude-code/managed-settings.d/1.json",
            json!({"deniedMcpServers": by_name(&["b"])}),
            &[],
        ),
        ("etc/claude-code/managed-mcp.json", json!("{ broken"), &[]),
        ("etc/claude-code/managed-mcp.json", servers(&["team"]), &["team"]),
    ] {
        let own = servers(&["a", "b", "c"]);
        let allowed = json!({"allowedMcpServers": by_name(&["b", "team"])});
        let home = Home::with(&[
            (".claude.json", own),
            (".claude/settings.json", allowed),
            (file, contents),
        ]);
        assert_eq!(home.started(), expected, "{file}");
    }
}

#[test]
fn an_untrusted_list_of_allowed_servers_only_tightens() {
    let allowing = |name| json!({"allowedMcpServers": by_name(&[name])});
    let files = [
        (".claude.json", servers(&["a", "b"])),
        ("app/.claude/settings.json", allowing("b")),
        (".claude/settings.json", allowing("a")),
    ];
    assert_eq!(Home::with(&files[..2]).started(), ["b"]);
    assert_eq!(Home::with(&files).started(), ["a"]);
}

#[test]
fn an_administrators_files_bind_gemini() {
    let system = json!({"mcp": {"excluded": ["b"]}, "mcpServers": {"theirs": {"command": "x"}}});
    let home = Home::with(&[
        (".gemini/settings.json", servers(&["a", "b"])),
        ("etc/gemini-cli/settings.json", system),
    ]);
    assert_eq!(home.started(), ["a"]);
    assert!(
        matches!(&home.load().warnings[..], [warning] if warning.contains("`theirs` is skipped"))
    );
}

#[test]
fn a_timeout_is_in_its_clients_unit() {
    let cline = ".cline/data/settings/cline_mcp_settings.json";
    for (file, key, client, written, meant, warnings) in [
        (".config/zed/settings.json", "context_servers", "zed", 120, 120, 0),
        (cline, "mcpServers", "cline", 3600, 3600, 0),
        (".cursor/mcp.json", "mcpServers", "cursor", 60, 60, 1),
        (".cursor/mcp.json", "mcpServers", "cursor", 2000, 2, 0),
    ] {
        let entry = json!({"command": "s", "timeout": written, "startup_timeout_ms": 500});
        let expected = stdio().timeout(seconds(meant)).start_timeout(Duration::from_millis(500));
        let home = Home::with(&[(file, json!({key: {"s": entry}}))]);
        let config = home.gives(file, client, expected.secondary(file == cline));
        assert_eq!(config.warnings.len(), warnings);
    }
    let home = Home::with(&[(
        "plain.json",
        json!({"mcpServers": {"s": {"command": "s", "timeout": 60}}}),
    )]);
    let named = Config::from_file(home.path("plain.json")).unwrap().servers.remove(0);
    assert_eq!(named.clone().timeout(Duration::from_millis(60)), named);
}

#[test]
fn opencode_2_has_its_own_layout_timeouts_and_redirect() {
    let entry = json!({"type": "remote", "url": "https://example.com/", "timeout": {"startup": 5000}, "oauth": {"client_id": "me"}});
    let file = ".config/opencode/opencode.json";
    let home = Home::with(&[(
        file,
        json!({"mcp": {"timeout": {"startup": 1, "execution": 9000}, "servers": {"s": entry}}}),
    )]);
    let mut oauth = OAuthSettings::default();
    oauth.client_id = Some("me".to_owned());
    oauth.redirect_uri = Some("http://127.0.0.1:19876/mcp/oauth/callback".to_owned());
    let expected = ServerSpec::http("s", Remote::new("https://example.com/").unwrap().oauth(oauth));
    home.gives(
        file,
        "opencode",
        expected.start_timeout(seconds(5)).timeout(seconds(9)).secondary(true),
    );

    let older = json!({"mcp": {"servers": {"type": "local", "command": ["s"]}}});
    assert_eq!(Home::with(&[(file, older)]).started(), ["servers"]);
}

#[test]
fn codex_merges_tables_but_sends_no_header_to_another_url() {
    let own =
        "[mcp_servers.s]\nurl = 'https://example.com/'\nauth = 'oauth'\nhttp_headers.x-key = 'k'";
    let home = Home::with(&[
        ("own.toml", json!(own)),
        ("slow.toml", json!("mcp_servers.s.tool_timeout_sec = 90")),
        ("other.toml", json!("mcp_servers.s.url = 'https://example.org/'")),
        ("none.toml", json!("model = 'm'")),
    ]);
    let load = |names: &[&str]| {
        let files: Vec<_> = names.iter().map(|name| home.path(name)).collect();
        Config::with_files(&home.folders(), &files).unwrap().servers
    };
    let alone = load(&["own.toml"]).remove(0);
    assert!(format!("{alone:?}").contains("x-key"));
    assert_eq!(load(&["own.toml", "slow.toml"]), [alone.timeout(seconds(90))]);
    assert_eq!(load(&["own.toml", "other.toml"]), load(&["other.toml"]));
    assert_eq!(load(&["none.toml"]), []);
}

#[test]
fn an_overlay_sets_its_keys_and_keeps_the_rest() {
    let entry =
        json!({"mcpServers": {"s": {"command": "s", "timeout": 5000, "start_timeout": 7000}}});
    let overlay = json!("servers.s = { timeout = 9000, share = true }");
    let untrusted = json!("servers.s = { timeout = 1, isolate = true }");
    let home = Home::with(&[
        (".cursor/mcp.json", entry),
        ("own/pegboard.toml", overlay),
        ("app/pegboard.toml", untrusted),
    ]);
    let expected = stdio().timeout(seconds(9)).start_timeout(seconds(7)).share(true);
    let config = home.gives(".cursor/mcp.json", "cursor", expected);
    assert_eq!(config.project[0].settings, ["sets isolate, timeout on the server s"]);
}

#[test]
fn a_server_knows_its_hosts_and_its_unset_variable() {
    let mut gemini = servers(&["a", "b"]);
    gemini["mcp"] = json!({"excluded": ["b"]});
    let moved = json!("servers.c = { command = '${NEVER_SET}', from = ['gemini'] }");
    let home = Home::with(&[
        (".cursor/mcp.json", servers(&["a", "b"])),
        (".gemini/settings.json", gemini),
        ("own/pegboard.toml", moved),
    ]);
    let config = home.load();
    assert_eq!(config.started_by("a"), [Host::Gemini, Host::Cursor]);
    assert_eq!(config.started_by("b"), [Host::Cursor]);
    assert_eq!(config.started_by("c"), []);
    assert_eq!((config.unset_variable("c"), config.unset_variable("a")), (Some("NEVER_SET"), None));
}

#[test]
fn a_secondary_copy_changes_nothing_that_names_a_saved_catalogue() {
    let home = Home::with(&[
        (".cursor/mcp.json", servers(&["s"])),
        (".copilot/mcp-config.json", servers(&["s"])),
    ]);
    let listed = format!("{:?}", home.load().servers);
    assert!(listed.contains(".cursor/mcp.json\"") && !listed.contains(".copilot"), "{listed}");
}

#[test]
fn a_gateway_for_others_has_a_secondary_server_only_if_an_overlay_names_it() {
    let home = Home::with(&[
        (".cursor/mcp.json", servers(&["a"])),
        (".copilot/mcp-config.json", servers(&["b", "c", "d"])),
        ("own/pegboard.toml", json!("[servers.b]")),
        ("app/pegboard.toml", json!("[servers.c]")),
    ]);
    let loader = crate::Loader::discover(&home.folders(), home.path("app"), NoTrust);
    let servers = loader.without_secondary_servers().load().unwrap().servers;
    assert_eq!(servers.iter().map(ServerSpec::name).collect::<Vec<_>>(), ["a", "b"]);
}
