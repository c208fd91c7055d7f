//! Filling in a server's form, a line for each field.

use pegboard::schema::FormField;
use pegboard::text::one_line;
use pegboard::{Answer, Arguments, Question};
use serde_json::Value;

use super::keyboard::as_boolean;
use super::{Inner, asked};

impl Inner {
    pub(super) async fn fill_in(&self, question: &Question) -> Option<Answer> {
        self.keyboard.say(&format!("{}\n(Ctrl-D cancels.)", asked(question)));
        let mut values = Arguments::new();
        for field in question.fields() {
            for text in self.ask_for(&field).await? {
                values = values.text(&field.parameter.name, text);
            }
        }
        let is_sent = self
            .keyboard
            .confirm(&format!("Send this to {}?", question.server()), !question.fields().is_empty())
            .await?;
        Some(if is_sent { Answer::accept(values) } else { Answer::decline() })
    }

    /// No texts leaves the field out, or at its default.
    async fn ask_for(&self, field: &FormField) -> Option<Vec<String>> {
        let title = one_line(&field.title, 200);
        self.keyboard.say(&format!("{title}: {}", field_summary(field)));
        for (number, choice) in (1..).zip(&field.choice_titles) {
            self.keyboard.say(&format!("  {number}. {}", one_line(choice, 200)));
        }
        loop {
            let line = self.keyboard.line(&format!("{title}>")).await?;
            let parts = if field.is_list && !field.choice_titles.contains(&line) {
                line.split(',').map(str::trim).collect()
            } else {
                vec![&*line]
            };
            let texts: Vec<String> = parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .map(|part| as_meant(field, part))
                .collect();
            let is_missing =
                texts.is_empty() && field.parameter.required && field.parameter.default.is_none();
            match field.mistake(&texts).filter(|_| !texts.is_empty()) {
                Some(_) if !field.choice_titles.is_empty() && field.rules.is_empty() => {
                    self.keyboard.say("Type a number from the list.")
                }
                Some(mistake) => self.keyboard.say(&one_line(&mistake, 500)),
                None if is_missing => self.keyboard.say("This one is required."),
                None => return Some(texts),
            }
        }
    }
}

/// A choice may be given by its value, its title or its number, in that order.
fn as_meant(field: &FormField, typed: &str) -> String {
    let choices = &field.parameter.choices;
    let place = (choices.iter().position(|choice| plain(choice) == typed))
        .or_else(|| field.choice_titles.iter().position(|title| title.eq_ignore_ascii_case(typed)))
        .or_else(|| typed.parse::<usize>().ok()?.checked_sub(1));
    match (place.and_then(|place| choices.get(place)), as_boolean(typed)) {
        (Some(choice), _) => plain(choice),
        (None, Some(flag)) if field.parameter.type_name == "boolean" => flag.to_string(),
        _ => typed.to_owned(),
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What a field takes and means, on one line.
pub(crate) fn field_summary(field: &FormField) -> String {
    let facts = [&[crate::commands::facts(&field.parameter)], &field.rules[..]].concat().join(", ");
    one_line(&format!("{} ({facts})", field.parameter.description), 2000)
}
