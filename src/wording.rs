//! Phrases that diagnostics share.

use std::fmt::Display;
use std::time::Duration;

use crate::kube::Error;
use crate::terraform::Diagnostic;

/// The error for a request that failed. `action` completes "Cannot …", as in "read cluster a/b".
/// Only the caller knows whether anything was written, so this does not say.
pub fn failure(action: impl Display, error: &Error) -> Diagnostic {
    let diagnostic = Diagnostic::error(format!("Cannot {action}"), sentence(error));
    match error {
        Error::Replaced => diagnostic.advise(
            "To manage the new object, remove this resource with `terraform state rm` and import it.",
        ),
        Error::Terminating => {
            diagnostic.advise("Plan again once the deletion has finished.")
        }
        Error::Transient { .. } | Error::Conflict(_) => diagnostic.advise(
            "The request was retried until the time ran out. Run again, or raise the provider's \
             timeout.",
        ),
        _ => diagnostic,
    }
}

pub fn sentence(clause: impl Display) -> String {
    let mut clause = clause.to_string();
    // A server's message, or ours, may start with a name, which must keep its case.
    let first_word = clause.split(' ').next();
    let starts_with_a_word = first_word.is_some_and(|word| word.chars().all(char::is_alphabetic));
    if let Some(first) = clause.get_mut(..1).filter(|_| starts_with_a_word) {
        first.make_ascii_uppercase();
    }
    format!("{}.", clause.trim_end_matches('.'))
}

/// "1 machine", "2 machines".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "40 s", "12 min", "3 h" or "5 days".
pub fn length_of_time(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// "a, b and c", cut short after eight.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    listed_up_to(8, items)
}

/// Like [`listed`], or `None` if there are no items.
pub fn listed_if_any(items: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let mut items = items.into_iter().peekable();
    items.peek().is_some().then(|| listed(items))
}

pub fn listed_up_to(most: usize, items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect();
    let last = match items.count() {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if shown.is_empty() {
        last
    } else {
        format!("{} and {last}", shown.join(", "))
    }
}
