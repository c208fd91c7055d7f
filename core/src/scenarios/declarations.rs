//! What each provider would refuse in a declaration.

use serde_json::json;

use super::fake_child::Program;
use super::*;
use crate::{Mode, Provider};

const PROVIDERS: [Provider; 4] =
    [Provider::OpenAi, Provider::OpenAiResponses, Provider::Anthropic, Provider::Gemini];

/// A server whose `tools` return their arguments.
fn offering(world: &World, tools: Value) -> Program {
    Program::answering(world, move |request| match method(request) {
        "tools/list" => Some(result(request, json!({ "tools": tools }))),
        "tools/call" => Some(text(request, &request["params"]["arguments"].to_string())),
        _ => modern(request),
    })
}

#[test]
fn more_functions_than_openai_takes_are_all_given_with_a_problem() {
    for count in [128, 129] {
        World::run(async |world| {
            let tools = (0..count).map(|n| json!({ "name": format!("t{n}") })).collect();
            let toolkit = offering(world, tools).toolkit();
            for (provider, has_limit) in PROVIDERS.into_iter().zip([true, true, false, false]) {
                let declared = toolkit.declarations(provider, Mode::Direct).await.unwrap();
                assert_eq!(declared.len(), count);
                assert_eq!(declared.problems().len(), usize::from(has_limit && count > 128));
                for problem in declared.problems() {
                    assert!(problem.to_string().contains("search mode"), "{problem}");
                }
            }
        });
    }
}

#[test]
fn a_declaration_changes_only_for_the_provider_that_would_refuse_it() {
    World::run(async |world| {
        let schema = json!({ "type": "object", "properties": { "$to": { "pattern": "^(?!a)" } } });
        let tools = json!([
            { "name": "a", "description": "é".repeat(1025), "inputSchema": schema },
            { "name": "b", "description": "é".repeat(1024) },
        ]);
        let toolkit = offering(world, tools).toolkit();
        let expected = [
            (1024, r#"{"$to":{}}"#),
            (1025, r#"{"$to":{}}"#),
            (1025, r#"{"_to":{"pattern":"^(?!a)"}}"#),
            (1025, r#"{"$to":{"pattern":"^(?!a)"}}"#),
        ];
        for (provider, (chars, properties)) in PROVIDERS.into_iter().zip(expected) {
            let declared = toolkit.declarations(provider, Mode::Direct).await.unwrap();
            assert_eq!(declared[0].description().chars().count(), chars);
            assert_eq!(
                declared[0].parameters().get(),
                format!(r#"{{"properties":{properties},"type":"object"}}"#)
            );
            assert_eq!(declared[1].description(), "é".repeat(1024));
        }
    });
}

#[test]
fn an_alias_is_undone_by_a_toolkit_that_declared_nothing() {
    World::run(async |world| {
        let schema = json!({ "properties": { "$filter": {}, "q": {} }, "required": ["$filter"] });
        let program = offering(world, json!([{ "name": "find", "inputSchema": schema }]));
        for given in [r#"{"_filter":"a","q":1}"#, r#"{"$filter":"a","q":1}"#] {
            let reply = program.toolkit().run_model_call("s_find", given).await;
            assert_eq!(reply.text, r#"{"$filter":"a","q":1}"#);
        }
        let both = program.toolkit().run_model_call("s_find", r#"{"_filter":1,"$filter":2}"#).await;
        assert!(both.is_error && both.text.contains("given twice"), "{both:?}");
    });
}
