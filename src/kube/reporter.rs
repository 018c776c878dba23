//! News of a long apply. Terraform has no way for a resource to print any.

use std::fs::OpenOptions;
use std::io::Write;

use jiff::Timestamp;

/// Names a file to append to, which a pipeline can follow.
const VARIABLE: &str = "RKE2_PROGRESS";

/// Writes each line to the log, and to that file.
pub fn reporter(subject: String) -> impl Fn(&str) + Send + Sync {
    move |news| {
        log::info!("{subject}: {news}");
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
