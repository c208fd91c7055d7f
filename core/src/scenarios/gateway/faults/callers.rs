//! Callers at each front, who answer questions, and may leave before their result comes.

use std::time::Duration;

use futures::StreamExt;
use futures::future::{BoxFuture, FutureExt, select};
use serde_json::{Value, json};

use super::super::Host;
use super::ledger::{Ledger, call_name};
use super::plan::{Call, Front, Leaving};
use crate::ports::{Interaction, Runtime, within};
use crate::scenarios::World;
use crate::wire::meta;
use crate::{Answer, Error, Mode, Question, QuestionKind, Toolkit};

const THINKING: Duration = Duration::from_millis(300);

/// Answers the library's questions.
pub(super) struct Person(pub(super) World);

impl Interaction for Person {
    fn can_answer(&self, kind: QuestionKind) -> bool {
        kind == QuestionKind::Form
    }

    fn ask<'a>(&'a self, _: &'a Question) -> BoxFuture<'a, Answer> {
        self.0.runtime.sleep(THINKING).map(|()| Answer::accept(json!({}))).boxed()
    }
}

pub(super) struct Callers {
    pub(super) world: World,
    pub(super) ledger: Ledger,
    pub(super) toolkit: Toolkit,
    pub(super) host: Host,
    pub(super) mode: Mode,
}

impl Callers {
    /// Makes `call`, and says whether its result came.
    pub(super) async fn make(&self, number: usize, call: &Call) -> bool {
        let name = call_name(call.token, number);
        let arguments = json!({ "call": name, "work": call.work, "pad": "x".repeat(call.padding) });
        let host = self.host.with_token(call.token).in_era(call.front == Front::LegacyHost).await;
        let mut attempt = Box::pin(async {
            match call.front {
                Front::Library => self.call_library(&name, call, arguments).await,
                Front::ModernHost | Front::LegacyHost => {
                    self.call_gateway(&name, &host, self.params(call, arguments)).await;
                }
            }
        });

        let patience =
            call.leaves.map_or(Duration::MAX, |(millis, _)| Duration::from_millis(millis));
        let has_ended = within(&self.world.runtime, patience, &mut attempt).await.is_some();
        match call.leaves {
            Some((_, Leaving::HangsUp)) if !has_ended && call.front == Front::LegacyHost => {}
            Some((_, Leaving::Cancels)) if !has_ended && call.front == Front::LegacyHost => {
                let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
                drop(host.send(host.post(&[], cancel.to_string())).await);
                self.ledger.note_given_up(&name);
                // It goes on reading for a while, as hosts do.
                select(&mut attempt, self.world.runtime.sleep(THINKING)).await;
            }
            _ => self.ledger.note_given_up(&name),
        }
        self.ledger.note(&name, |record| record.has_result)
    }

    async fn call_library(&self, name: &str, call: &Call, arguments: Value) {
        let ledger = self.ledger.clone();
        let own_name = name.to_owned();
        let tool = format!("{}/{}", call.server.name(), call.tool);
        let invocation = self.toolkit.call(tool, arguments).on_progress(move |progress| {
            let about = progress.message.clone().unwrap_or_default();
            ledger.note(&own_name, |record| record.replies.push(about));
        });
        let outcome = invocation.await;
        self.ledger.note(name, |record| match outcome {
            Ok(result) => {
                record.has_result = true;
                record.replies.push(result.text().to_string());
            }
            Err(Error::Server(failure)) => record.is_said_not_run = !failure.may_have_run(),
            Err(_) => record.is_said_not_run = true,
        });
    }

    fn params(&self, call: &Call, arguments: Value) -> Value {
        let server = call.server.name();
        if self.mode == Mode::Search {
            let inner =
                json!({ "name": format!("{server}/{}", call.tool), "arguments": arguments });
            json!({ "name": "call_tool", "arguments": inner })
        } else {
            json!({ "name": format!("{server}_{}", call.tool), "arguments": arguments })
        }
    }

    async fn call_gateway(&self, name: &str, host: &Host, mut params: Value) {
        loop {
            let result = self.read_to_result(name, host, params.clone()).await;
            let Some(questions) = result["inputRequests"].as_object() else {
                return self.note_result(name, &result);
            };
            params["requestState"] = result["requestState"].clone();
            for (key, question) in questions {
                params["inputResponses"][key] = self.answer(name, question).await;
            }
        }
    }

    /// Null if the request ends in an error, or in nothing.
    async fn read_to_result(&self, name: &str, host: &Host, params: Value) -> Value {
        let mut heard = host.begin("tools/call", params).await;
        while let Some(mut message) = heard.next().await {
            match message["method"].as_str() {
                None => return message["result"].take(),
                Some("elicitation/create") => {
                    let answer = self.answer(name, &message).await;
                    let response =
                        json!({ "jsonrpc": "2.0", "id": message["id"], "result": answer });
                    drop(host.send(host.post(&[], response.to_string())).await);
                }
                Some(_) => {
                    let about = call_named_in(&message["params"]["message"]);
                    self.ledger.note(name, |record| record.replies.extend(about));
                }
            }
        }
        Value::Null
    }

    async fn answer(&self, name: &str, question: &Value) -> Value {
        let about = call_named_in(&question["params"]["message"]).unwrap();
        self.ledger.note(name, |record| record.questions.push(about));
        self.world.runtime.sleep(THINKING).await;
        json!({ "action": "accept", "content": {} })
    }

    fn note_result(&self, name: &str, result: &Value) {
        self.ledger.note(name, |record| {
            if result["isError"] == true {
                record.is_said_not_run = result["_meta"][meta::FAILURE]["mayHaveRun"] == false;
            } else if let Some(blocks) = result["content"].as_array() {
                record.has_result = true;
                // A notice of a restart may stand beside the server's own text.
                let about = blocks.iter().find_map(|block| call_named_in(&block["text"]));
                record.replies.push(about.unwrap());
            }
        });
    }
}

fn call_named_in(text: &Value) -> Option<String> {
    text.as_str()?.split_whitespace().find(|word| word.contains('#')).map(str::to_owned)
}
