//! Sending a person to sign in, and getting the address that their browser ends at.

use std::future::pending;
use std::io::{self, IsTerminal};
use std::time::Duration;

use pegboard::adapters::Loopback;
use pegboard::{Answer, Error, Question, json};

use super::{Inner, Opening};

const PATIENCE: Duration = Duration::from_secs(300);

impl Inner {
    pub(super) async fn sign_in(&self, question: &Question) -> Result<Answer, String> {
        let (url, redirect_uri) =
            (question.url().unwrap_or_default(), question.redirect_uri().unwrap_or_default());
        let listener = Loopback::listen(&redirect_uri);
        self.keyboard.say(&format!("To sign in to {}, open:\n  {url}", question.server()));
        let opens = match self.opening {
            Opening::IfAllowed if self.is_present => {
                match self.keyboard.confirm("Open it in your browser?", true).await {
                    Some(opens) => opens,
                    None => return Err("there was no answer".to_owned()),
                }
            }
            opening => opening == Opening::AtOnce,
        };
        if let Err(error) = &listener {
            self.keyboard.say(&format!("Pegboard can't listen at {redirect_uri}: {error}."));
        }
        if opens {
            self.open(url);
        }
        let takes_a_paste = self.is_present || self.opening == Opening::Never || listener.is_err();
        let caught = async {
            match listener {
                Ok(listener) => listener.redirect().await.map_err(|error| error.to_string()),
                Err(_) => pending().await,
            }
        };
        let outcome = tokio::select! {
            caught = caught => caught,
            pasted = self.pasted(question), if takes_a_paste => pasted,
            () = tokio::time::sleep(PATIENCE) => Err(
                "the browser didn't come back in five minutes. If it doesn't know the client, sign in again, which registers anew, or check your own client's id and redirect URI. If it refuses `resource` or `prompt`, set `oauth.resource = false` or `oauth.authorize_params = { prompt = \"\" }`".to_owned()
            ),
        };
        if takes_a_paste {
            self.keyboard.say("");
        }
        answer(question, &outcome?)
    }

    async fn pasted(&self, question: &Question) -> Result<String, String> {
        self.keyboard.say("A browser on another machine will end at a page that can't load. Paste its address here.");
        loop {
            let line = self.keyboard.line("Address>").await.ok_or("no address was pasted")?;
            match answer(question, &line) {
                Err(_) if line.is_empty() => {}
                Err(mistake) if io::stdin().is_terminal() => self.keyboard.say(&mistake),
                _ => return Ok(line),
            }
        }
    }
}

fn answer(question: &Question, url: &str) -> Result<Answer, String> {
    let answer = Answer::accept(json!({ "url": url }));
    match question.check(&answer) {
        Err(Error::Arguments { reasons, .. }) => Err(reasons.join("; ")),
        _ => Ok(answer),
    }
}
