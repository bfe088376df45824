//! Questions, put on the controlling terminal whatever stdin and stderr are.

use super::proposal::describe;
use super::screen::PromptLock;
use super::text::{paint, safe};
use super::tty::Tty;
use crate::data::ui::{Question, refusal, yes_or_no};

/// `None` if there is no terminal, or the person ends its input.
pub async fn ask(question: Question<'_>) -> Option<String> {
    let _prompt = PromptLock::take().await;
    let mut tty = Tty::open(!matches!(question, Question::Secret(_)))?;
    let mark = paint("?").yellow().bold();
    // Later lines are set off, so that none can pass for a question of its own.
    let opening = |text: &str| format!("{mark} {}", safe(text.trim()).replace('\n', "\n  │ "));
    match question {
        Question::Text(text) | Question::Secret(text) => {
            tty.prompt(&format!("{} ", opening(text))).await
        }
        Question::Confirm(text) => choose(&mut tty, &opening(text), false).await,
        Question::Approve(proposal) => {
            // What was typed before the call was shown is no answer to it.
            tty.discard_typed();
            let call = format!("{mark} {}", describe(proposal));
            choose(&mut tty, &call, true).await
        }
    }
}

async fn choose(tty: &mut Tty, question: &str, offers_always: bool) -> Option<String> {
    let choices = if offers_always {
        "[y]es, [n]o and why, [a]lways for this chat: "
    } else {
        "[y]es, [n]o: "
    };
    let mut prompt = format!("{question} {choices}");
    loop {
        let typed = tty.prompt(&prompt).await?;
        if offers_always && refusal(&typed).is_some() {
            return Some(typed);
        }
        let answer = typed.trim().to_lowercase();
        match yes_or_no(&answer) {
            Some(true) => return Some("yes".into()),
            Some(false) => return Some("no".into()),
            None if offers_always && matches!(&*answer, "a" | "always") => {
                return Some("always".into());
            }
            None => prompt = format!("  Please answer {choices}"),
        }
    }
}
