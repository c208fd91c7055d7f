//! `[gateway.jwt]`.

use super::*;

#[test]
fn a_mistake_is_named_with_its_place() {
    let scratch = Scratch::new();
    let (issuer, audience) = ("https://login.example.com", MockIssuer::AUDIENCE);
    for (text, message) in [
        (table("login.example.com", audience, BY_GROUP), "`issuer` must be a URL"),
        (table("https://login.example.com?t=1", audience, BY_GROUP), "`issuer` must be a URL"),
        (table("http://login.example.com", audience, BY_GROUP), "must be an https URL"),
        (table(issuer, "", BY_GROUP), "`audience` must be"),
        (table(issuer, "https://mcp.example.com/#a", BY_GROUP), "`audience` must be"),
        (table(issuer, "https://${HOST}/mcp", BY_GROUP), "Write the value out"),
        (table(issuer, audience, ""), "missing field `claim`"),
        (table(issuer, audience, "claim = ''"), "`claim` must name one"),
        (table(issuer, audience, "claims = 'groups'"), "unknown field `claims`"),
        (table(issuer, audience, "claim = 'a'\ngrants.b = ['files']"), "mean `tools/files/*`"),
        (table(issuer, audience, "claim = 'a'\ngrants.b = 'tools/*'"), "expected a sequence"),
    ] {
        scratch.write(USER_FILE, text);
        // These are refused by whatever reads the file, so no gateway is started.
        scratch.run("--no-session servers").exits(2).says("pegboard.toml:").says(message);
    }
}

#[test]
fn a_project_cannot_name_an_issuer() {
    let team = Team::new();
    std::fs::rename(team.scratch.path(USER_FILE), team.scratch.path("pegboard.toml")).unwrap();
    let text =
        team.scratch.read("pegboard.toml") + "[servers.s]\ncommand = 'sh'\nargs = ['server.sh']";
    team.scratch.write("pegboard.toml", text);
    team.scratch.run("trust --yes").exits(0);
    let mut gateway = Gateway::serving(&team.scratch, "serve");
    gateway.log_until("[gateway] is not read from a project's file");
    assert_eq!(challenge(&gateway.greet(&team.token(json!({})))), (401, "Bearer"));
    assert_eq!(gateway.send("GET", METADATA, &[]).status(), 401);
    assert!(team.issuer.take_requests().is_empty());
}

#[test]
fn without_authentication_it_is_unused() {
    let team = Team::new();
    let mut gateway = Gateway::start(&team.scratch, " --no-auth");
    gateway.log_until("[gateway.jwt] is not used");
    assert_eq!(gateway.send("POST", "/mcp", &[]).status(), 200);
    assert!(team.issuer.take_requests().is_empty());
}

#[test]
fn a_running_gateway_follows_it() {
    let team = Team::new();
    team.scratch.write(USER_FILE, "");
    let mut gateway = Gateway::start(&team.scratch, "");
    let token = team.token(json!({}));
    assert_eq!(gateway.status(&token), 401);

    team.configure(BY_GROUP);
    wait_until(|| gateway.status(&token) == 200);

    // The keys outlast a change of grants, so none of the rest needs the issuer.
    team.issuer.set_health(Health::Down);
    team.configure("claim = 'groups'\ngrants.engineers = ['files']");
    gateway.log_until("matches no permission");
    assert_eq!(gateway.tools(&token), ["add"]);

    team.configure("claim = 'groups'");
    wait_until(|| gateway.status(&token) == 403);

    team.scratch.write(USER_FILE, "");
    wait_until(|| gateway.status(&token) == 401);
}

#[test]
fn doctor_says_when_the_issuer_gives_no_key() {
    let team = Team::new();
    let doctor = || team.scratch.run("--demo doctor --json");
    doctor().exits(0);
    team.issuer.publish_keys(&[]);
    assert_eq!(doctor().exits(1).column("kind"), ["issuer"]);
    team.issuer.set_health(Health::Down);
    assert!(doctor().exits(1).stdout.contains("can't get the keys"));
}
