//! One run of a CLI, and assertions on what it said.

use std::fmt;
use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::process::{Process, scratch_directory};

/// Long enough for a fleet on a loaded machine, short enough that a hang fails the test.
const LONGEST_RUN: Duration = Duration::from_secs(300);

/// A command that has been started. Dropping it kills the command and its children.
pub struct Running {
    process: Process,
    command_line: String,
    output: TempDir,
    started: Instant,
    longest: Duration,
}

impl Running {
    /// Starts any command, capturing its output.
    pub fn spawn(command: &mut Command) -> Self {
        let output = scratch_directory();
        let file = |name| File::create(output.path().join(name)).expect("create an output file");
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let command_line = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        let started = Instant::now();
        let process = Process::spawn(command.stdout(file("stdout")).stderr(file("stderr")));
        Self {
            process,
            command_line,
            output,
            started,
            longest: LONGEST_RUN,
        }
    }

    /// Lets it run for this long before it counts as hung.
    pub(crate) fn allowing(self, longest: Option<Duration>) -> Self {
        let longest = longest.unwrap_or(self.longest);
        Self { longest, ..self }
    }

    /// The process id, which is also that of its process group.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.exit_status().is_none()
    }

    pub(crate) fn is_overdue(&self) -> bool {
        self.started.elapsed() > self.longest
    }

    /// What it has printed so far, on both streams.
    pub fn printed(&self) -> String {
        self.read("stdout") + &self.read("stderr")
    }

    /// Waits until it has printed something between these two texts.
    pub(crate) fn printed_between(&mut self, start: &str, end: &str) -> String {
        let mut found = None;
        super::eventually(&format!("`{}` has started", self.command_line), || {
            assert!(self.is_running(), "{}", self.printed());
            let printed = self.read("stdout");
            let rest = printed.split_once(start).map(|(_, rest)| rest);
            found = rest.and_then(|rest| Some(rest.split_once(end)?.0.to_owned()));
            found.is_some()
        });
        found.unwrap_or_default()
    }

    /// Presses Ctrl-C and waits for the end.
    pub fn interrupt(mut self) -> Run {
        self.process.signal("INT");
        self.wait()
    }

    /// Kills the command and its providers, as when a CI runner is lost.
    pub fn kill(mut self) -> Run {
        self.process.signal("KILL");
        self.wait()
    }

    pub fn wait(mut self) -> Run {
        while self.is_running() {
            let hung = self.is_overdue();
            assert!(!hung, "`{}` hangs:\n{}", self.command_line, self.printed());
            std::thread::sleep(Duration::from_millis(5).max(self.started.elapsed() / 100));
        }
        Run {
            code: self.process.exit_status().and_then(|status| status.code()),
            elapsed: self.started.elapsed(),
            stdout: self.read("stdout"),
            stderr: self.read("stderr"),
            command_line: self.command_line,
        }
    }

    fn read(&self, stream: &str) -> String {
        let bytes = fs::read(self.output.path().join(stream)).expect("read captured output");
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// A finished command. Assertions chain, ignore line wrapping, and print all output on failure.
#[must_use = "say how the run should have ended, with `succeeds` or `fails_with`"]
pub struct Run {
    /// `None` after a kill.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    command_line: String,
}

impl Run {
    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.check(self.code == Some(0), "to succeed")
    }

    #[track_caller]
    pub fn fails(&self) -> &Self {
        self.check(self.code != Some(0), "to fail")
    }

    /// Asserts failure with an error that contains `text`. Quoted lines of HCL do not count.
    #[track_caller]
    pub fn fails_with(&self, text: &str) -> &Self {
        let found = self
            .errors()
            .iter()
            .any(|error| error.contains(&unwrapped(text)));
        self.fails()
            .check(found, &format!("to report an error with {text:?}"))
    }

    /// Asserts a warning that contains `text`, however the run ended.
    #[track_caller]
    pub fn warns(&self, text: &str) -> &Self {
        let found = self
            .warnings()
            .iter()
            .any(|warning| warning.contains(&unwrapped(text)));
        self.check(found, &format!("to warn with {text:?}"))
    }

    #[track_caller]
    pub fn warns_only(&self, text: &str) -> &Self {
        let are_alike = self.warnings().iter().all(|one| one.contains(text));
        self.check(are_alike, &format!("to warn only with {text:?}"));
        self.warns(text)
    }

    #[track_caller]
    pub fn has_no_warnings(&self) -> &Self {
        self.check(self.warnings().is_empty(), "to give no warning")
    }

    /// Asserts that `text` is anywhere in the output.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.check(
            self.text().contains(&unwrapped(text)),
            &format!("to say {text:?}"),
        )
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        self.check(
            !self.text().contains(&unwrapped(text)),
            &format!("not to say {text:?}"),
        )
    }

    /// Both streams as one line.
    pub fn text(&self) -> String {
        unwrapped(&format!("{}\n{}", self.stdout, self.stderr))
    }

    /// Each error as one line: summary, place and detail.
    pub fn errors(&self) -> Vec<String> {
        self.diagnostics("Error: ")
    }

    /// Each warning as one line, but for the CLI's own about how the rig installs providers.
    /// The CLI prints only the first of several warnings with the same summary.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.diagnostics("Warning: ");
        warnings.retain(|warning| !warning.starts_with("Provider development overrides"));
        warnings
    }

    /// Standard output, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in the output of {self}"))
    }

    #[track_caller]
    pub(crate) fn check(&self, holds: bool, expectation: &str) -> &Self {
        assert!(holds, "expected the command {expectation}: {self}");
        self
    }

    fn diagnostics(&self, heading: &str) -> Vec<String> {
        const OTHER_OUTPUT: [&str; 10] = [
            "Error: ",
            "Warning: ",
            "───",
            "Apply complete",
            "Destroy complete",
            "Success!",
            "No changes.",
            "Plan: ",
            "Terraform used the selected",
            "OpenTofu used the selected",
        ];
        let mut found = Vec::new();
        for stream in [&self.stdout, &self.stderr] {
            let mut lines = stream
                .lines()
                .map(|line| line.trim_start_matches("│ "))
                .peekable();
            let continues = |line: &&str| !OTHER_OUTPUT.iter().any(|start| line.starts_with(start));
            while let Some(line) = lines.next() {
                let Some(summary) = line.strip_prefix(heading) else {
                    continue;
                };
                let rest = std::iter::from_fn(|| lines.next_if(continues));
                let detail: Vec<_> = rest.filter(|line| !quotes_source(line)).collect();
                found.push(unwrapped(&format!("{summary} {}", detail.join(" "))));
            }
        }
        found
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            command_line,
            code,
            stdout,
            stderr,
            ..
        } = self;
        write!(
            formatter,
            "`{command_line}` ended with {code:?}\n{stdout}\n{stderr}"
        )
    }
}

/// Whether this is a numbered line of HCL, such as `  12:   name = "demo"`.
fn quotes_source(line: &str) -> bool {
    let number = line.split_once(':').map(|(number, _)| number.trim_start());
    line.starts_with(' ') && number.is_some_and(|number| number.parse::<u32>().is_ok())
}

fn unwrapped(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || "│╷╵".contains(c));
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
