//! News of a long apply. Terraform gives a resource no way to print any.

use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::Write;

use jiff::Timestamp;

/// Names a file to append to, which a pipeline can follow.
const VARIABLE: &str = "RKE2_PROGRESS";

type Listener<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// Writes each line to the log, to that file, and to an action's events or the terminal.
#[derive(Clone)]
pub struct Reporter<'a> {
    subject: String,
    listener: Option<Listener<'a>>,
}

impl<'a> Reporter<'a> {
    pub fn new(subject: impl Display) -> Self {
        Self {
            subject: subject.to_string(),
            listener: None,
        }
    }

    pub fn with_listener(self, listener: Listener<'a>) -> Self {
        let listener = Some(listener);
        Self { listener, ..self }
    }

    pub fn report(&self, news: &str) {
        let subject = &self.subject;
        log::info!("{subject}: {news}");
        self.listener.inspect(|listener| listener(news));
        let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
            return;
        };
        let line = format!("{:.0} {subject}: {news}\n", Timestamp::now());
        let file = OpenOptions::new().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            log::warn!("cannot write to {VARIABLE}: {error}");
        }
    }
}
