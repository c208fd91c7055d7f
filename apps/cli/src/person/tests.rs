//! The contract of `Interaction`, with lines from a channel in place of stdin.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};

use pegboard::adapters::TokioRuntime;
use pegboard::testing::contract;
use serde_json::Value;

use super::keyboard::Terminal;
use super::*;

struct Typed(Mutex<Receiver<String>>);

impl Terminal for Typed {
    fn show(&self, _: &str) {}

    fn read_line(&self) -> Option<String> {
        self.0.lock().unwrap().recv().ok()
    }
}

/// What a person types to give `meant`. They never let a browser be opened.
fn lines_for(question: &Question, meant: &Value) -> Vec<String> {
    let yes_or_no = if meant["action"] == "accept" { "y" } else { "n" }.to_owned();
    let value = |name: &str| match &meant["content"][name] {
        Value::String(text) => text.clone(),
        // A form has to be filled in before it can be declined.
        Value::Null => "1".to_owned(),
        other => other.to_string(),
    };
    match question.kind() {
        QuestionKind::Form => {
            let fields = question.fields();
            fields.iter().map(|field| value(&field.parameter.name)).chain([yes_or_no]).collect()
        }
        QuestionKind::Url => vec!["n".to_owned(), yes_or_no],
        QuestionKind::SignIn => vec!["n".to_owned(), value("url")],
        _ => vec![yes_or_no],
    }
}

#[tokio::test]
async fn the_terminal_keeps_the_contract() {
    let (typist, lines) = channel();
    let person = Person(Arc::new(Inner {
        keyboard: Keyboard::new(Typed(Mutex::new(lines))),
        spinner: Spinner::new(),
        is_present: true,
        may_be_asked: true,
        opening: Opening::IfAllowed,
        expects_sign_in: AtomicBool::new(false),
    }));
    contract::interaction(&TokioRuntime::current().unwrap(), &person, |question, meant| {
        for line in lines_for(question, meant) {
            typist.send(line).unwrap();
        }
    })
    .await;
}
