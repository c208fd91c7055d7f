//! The promises of [`Interaction`].

use std::time::Duration;

use serde_json::{Value, json};

use super::eventually;
use crate::base::json::to_raw;
use crate::model::Question;
use crate::ports::{Interaction, Runtime, within};
use crate::wire::method;

const SERVER: &str = "contract";

/// Checks an [`Interaction`], with a question of each kind that it can answer.
///
/// `reply` plays the person. It is called when a question has been asked, with the result that they
/// mean to give, as the specification writes it: `{"action": "accept", "content": {…}}` or
/// `{"action": "decline"}`, and for sampling and roots their own results.
pub async fn interaction(
    runtime: &dyn Runtime,
    interaction: &dyn Interaction,
    reply: impl Fn(&Question, &Value),
) {
    let mut cases = cases();
    cases.retain(|(question, _)| interaction.can_answer(question.kind()));
    assert!(!cases.is_empty(), "it can answer some kind of question");
    for (question, meant) in &cases {
        if question.kind().is_for_a_person() {
            // If this has not ended by then it is dropped, as when its call is cancelled.
            let unanswered = within(runtime, Duration::from_millis(10), interaction.ask(question));
            if let Some(answer) = unanswered.await {
                let is_yes = question.checked(answer).is_ok_and(|answer| answer.is_yes());
                assert!(!is_yes, "only the person says yes");
            }
        }
        let asked = futures::future::join(interaction.ask(question), async {
            reply(question, meant);
        });
        let (answer, ()) = eventually(runtime, "an answer after a dropped question", asked).await;
        let answer = question.checked(answer).expect("an answer fits its question");
        let given: Value = serde_json::from_str(answer.result.get()).unwrap();
        assert_eq!(&given, meant, "the answer is the one that was given");
        assert!(interaction.can_answer(question.kind()), "it can go on answering");
    }
}

/// Each question, with a result for it.
fn cases() -> Vec<(Question, Value)> {
    let from_server = |method: &str, params: Value| {
        Question::read(SERVER, &to_raw(&json!({ "method": method, "params": params }))).unwrap()
    };
    let fields = json!({ "city": { "type": "string" }, "nights": { "type": "integer" } });
    let schema = json!({ "type": "object", "properties": fields, "required": ["city", "nights"] });
    let form =
        from_server(method::ELICIT, json!({ "message": "Where?", "requestedSchema": schema }));
    let page = json!({ "mode": "url", "message": "Pay here", "url": "https://shop.example/pay" });
    let page = from_server(method::ELICIT, page);
    let approval = Question::approval(SERVER, "contract/delete", &to_raw(&json!({ "id": 7 })));
    let back = "https://client.example/back";
    let sign_in = Question::sign_in(SERVER, "https://issuer.example/authorize?state=s", back);
    let sampling = from_server(method::SAMPLE, json!({ "messages": [], "maxTokens": 1 }));
    let completion = json!({ "type": "text", "text": "Hello" });

    let yes = json!({ "action": "accept" });
    let yes_with = |content: Value| json!({ "action": "accept", "content": content });
    let no = json!({ "action": "decline" });
    vec![
        (form.clone(), yes_with(json!({ "city": "Tromsø", "nights": 2 }))),
        (form, no.clone()),
        (page.clone(), yes.clone()),
        (page, no.clone()),
        (approval.clone(), yes),
        (approval, no),
        (sign_in, yes_with(json!({ "url": format!("{back}?code=c&state=s") }))),
        (sampling, json!({ "role": "assistant", "model": "m", "content": completion })),
        (
            from_server(method::LIST_ROOTS, json!({})),
            json!({ "roots": [{ "uri": "file:///work" }] }),
        ),
    ]
}
