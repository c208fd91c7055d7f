//! The client that the official conformance suite drives. It only says which tools to call.
//!
//! The server's URL is the last argument. `CONFORMANCE_HTTP=surf` picks surf on async-std.

use std::env;
use std::sync::Arc;

use futures::FutureExt;
use pegboard::adapters::{AsyncStdRuntime, ReqwestClient, SurfClient};
use pegboard::bytes::Bytes;
use pegboard::ports::{BoxFuture, HttpClient, Interaction};
use pegboard::{
    Answer, Builder, Grant, OAuthSettings, Question, QuestionKind, Remote, ServerSpec, Toolkit,
    http, json,
};
use serde_json::Value;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Outcome {
    if env::var("CONFORMANCE_HTTP").is_ok_and(|stack| stack == "surf") {
        let builder = pegboard::builder().runtime(AsyncStdRuntime::new()).http(SurfClient::new());
        async_std::task::block_on(run(builder, Arc::new(SurfClient::new())))
    } else {
        tokio::runtime::Runtime::new()?
            .block_on(async { run(pegboard::builder(), Arc::new(ReqwestClient::new())).await })
    }
}

async fn run(builder: Builder, browser: Arc<dyn HttpClient>) -> Outcome {
    let scenario = env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context: Value =
        serde_json::from_str(&env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into()))?;
    let remote =
        Remote::new(&env::args().next_back().ok_or("no URL")?)?.oauth(oauth(&scenario, &context));
    let toolkit =
        builder.server(ServerSpec::http("s", remote)).interaction(Agreeable(browser)).build()?;
    let outcome = play(&toolkit, &scenario, &context).await;
    toolkit.shutdown().await;
    outcome
}

fn oauth(scenario: &str, context: &Value) -> OAuthSettings {
    let text = |key| context[key].as_str().map(str::to_owned);
    let mut settings = OAuthSettings::default();
    settings.client_metadata_url =
        Some("https://conformance-test.local/client-metadata.json".into());
    (settings.client_id, settings.client_secret) = (text("client_id"), text("client_secret"));
    (settings.private_key, settings.signing_algorithm) =
        (text("private_key_pem"), text("signing_algorithm"));
    if scenario.starts_with("auth/client-credentials") {
        settings.grant = Grant::ClientCredentials;
    } else if let Some(jwt) = text("valid_jwt") {
        settings.grant = Grant::JwtBearer;
        settings.assertion = Some(jwt);
    } else if let Some(id_token) = text("idp_id_token") {
        settings.grant = Grant::Enterprise;
        settings.assertion = Some(id_token);
        settings.idp_issuer = text("idp_issuer");
        settings.idp_client_id = text("idp_client_id");
    }
    settings
}

async fn play(toolkit: &Toolkit, scenario: &str, context: &Value) -> Outcome {
    let call = async |name: &str, arguments: Value| {
        toolkit.call(format!("s/{name}"), arguments).validate(false).await
    };
    if scenario.starts_with("auth/") {
        call("test-tool", json!({})).await?;
        return Ok(());
    }
    if scenario.starts_with("sep-2640") {
        let skills = toolkit.skills();
        for skill in skills.list(None).await?.iter().filter(|_| scenario.contains("verify")) {
            skills.download(skill).await?;
        }
        return Ok(());
    }
    let tools = toolkit.tools().server("s").await?;
    match scenario {
        "json-schema-ref-no-deref" => {}
        "tools_call" => drop(call("add_numbers", json!({ "a": 2, "b": 3 })).await?),
        "json-schema-2020-12-preservation" => {
            let schema = toolkit.tool("s/json_schema_2020_12_tool").await?;
            call("json_schema_echo", json!({ "schema": schema.input_schema() })).await?;
        }
        _ if let Some(calls) = context["toolCalls"].as_array() => {
            for each in calls {
                call(each["name"].as_str().unwrap_or_default(), each["arguments"].clone()).await?;
            }
        }
        _ => {
            for tool in &tools {
                call(tool.name(), json!({})).await?;
            }
            for resource in &toolkit.resources(None).await? {
                toolkit.read("s", resource.uri()).await?;
            }
            for prompt in &toolkit.prompts(None).await? {
                toolkit.prompt(prompt.full_name(), &[]).await?;
            }
        }
    }
    Ok(())
}

/// Says yes to everything, and is its own browser.
struct Agreeable(Arc<dyn HttpClient>);

impl Agreeable {
    async fn redirect_from(&self, url: String) -> Outcome<String> {
        let response = self.0.send(http::Request::get(url).body(Bytes::new())?).await?;
        Ok(response
            .headers()
            .get(http::header::LOCATION)
            .ok_or("no redirect")?
            .to_str()?
            .to_owned())
    }
}

impl Interaction for Agreeable {
    fn can_answer(&self, kind: QuestionKind) -> bool {
        matches!(kind, QuestionKind::Form | QuestionKind::SignIn)
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        async move {
            let Some(url) = question.url() else {
                let boxes = question.fields().into_iter().map(|field| field.parameter);
                let boxes =
                    boxes.filter(|field| field.type_name == "boolean" && field.default.is_none());
                return Answer::accept(boxes.map(|field| (field.name, true)).collect::<Value>());
            };
            match self.redirect_from(url).await {
                Ok(url) => Answer::accept(json!({ "url": url })),
                Err(error) => Answer::cancel().because(error.to_string()),
            }
        }
        .boxed()
    }
}
