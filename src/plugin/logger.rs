//! Writes `log` records to stderr as the JSON lines that Terraform merges into its own log.

use std::env;
use std::io::{self, Write};

use jiff::Timestamp;
use log::{LevelFilter, Log, Metadata, Record};
use serde_json::json;

/// Switches logging on if Terraform will show it. Otherwise no record is even formatted.
pub fn init() {
    if log::set_logger(&JsonLines).is_ok() {
        log::set_max_level(requested_level(|name| env::var(name).ok()));
    }
}

fn requested_level(variable: impl Fn(&str) -> Option<String>) -> LevelFilter {
    let mut settings = ["TF_LOG_PROVIDER", "TF_LOG"]
        .into_iter()
        .filter_map(variable);
    match settings.find(|level| !level.is_empty()) {
        // Terraform reads `JSON`, and any word it does not know, as the most verbose level.
        Some(level) => level.parse().unwrap_or(LevelFilter::Trace),
        None => LevelFilter::Off,
    }
}

struct JsonLines;

impl Log for JsonLines {
    /// Dependencies stay silent: they log URLs and headers, and Terraform redacts nothing.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().split("::").next() == Some(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            // If Terraform has closed the pipe, there is nowhere left to say so.
            let _ = io::stderr().write_all(line(record, Timestamp::now()).as_bytes());
        }
    }

    fn flush(&self) {}
}

fn line(record: &Record<'_>, time: Timestamp) -> String {
    let entry = json!({
        "@level": record.level().as_str().to_lowercase(),
        "@message": record.args().to_string(),
        // Terraform accepts exactly six decimals.
        "@timestamp": format!("{time:.6}"),
    });
    format!("{entry}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_one_json_line() {
        let record = Record::builder()
            .level(log::Level::Warn)
            .args(format_args!("two\nlines"))
            .build();
        assert_eq!(
            line(&record, Timestamp::UNIX_EPOCH),
            "{\"@level\":\"warn\",\"@message\":\"two\\nlines\",\
             \"@timestamp\":\"1970-01-01T00:00:00.000000Z\"}\n"
        );
    }

    #[test]
    fn dependencies_are_not_logged() {
        let enabled = |target| JsonLines.enabled(&Metadata::builder().target(target).build());
        assert!(enabled(module_path!()));
        assert!(!enabled("reqwest::connect"));
    }

    #[test]
    fn the_provider_level_overrides_the_general_one() {
        for (provider, general, expected) in [
            ("", "", LevelFilter::Off),
            ("", "DEBUG", LevelFilter::Debug),
            ("", "json", LevelFilter::Trace),
            ("warn", "TRACE", LevelFilter::Warn),
            ("off", "TRACE", LevelFilter::Off),
        ] {
            let variable = |name: &str| match name {
                "TF_LOG" => Some(general.to_owned()),
                _ => Some(provider.to_owned()),
            };
            assert_eq!(requested_level(variable), expected);
        }
    }
}
