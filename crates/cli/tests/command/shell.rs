//! The shell, on a pseudo-terminal that util-linux's `script` provides.

#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::BINARY;

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// The line editor turns bracketed paste on each time it starts to read an entry.
const READING: &str = "\x1b[?2004h";
/// It turns it off when it has the whole entry.
const RUNNING: &str = "\x1b[?2004l";

struct Terminal {
    child: Child,
    output: Receiver<Vec<u8>>,
    unread: String,
}

impl Terminal {
    fn open(history: &Path) -> Self {
        Self::with_flags(history, "--threads 2")
    }

    fn with_flags(history: &Path, flags: &str) -> Self {
        let mut command = Command::new("script");
        command.args(["-qefc", "stty cols 120 rows 40; exec \"$NILAS\" --format jsonl $FLAGS", "/dev/null"]);
        command.env("FLAGS", flags);
        command.env("NILAS", BINARY).env("NILAS_HISTORY", history).env("TERM", "xterm").env("SHELL", "/bin/sh");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("script is installed");
        let (mut screen, (sender, output)) = (child.stdout.take().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        let mut terminal = Self { child, output, unread: String::new() };
        terminal.expect(READING);
        terminal
    }

    fn send(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn expect(&mut self, text: &str) {
        while !self.unread.contains(text) {
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else { panic!("no {text:?} in {:?}", self.unread) };
            self.unread += &String::from_utf8_lossy(&bytes);
        }
        self.unread = self.unread.split_once(text).unwrap().1.to_owned();
    }

    /// Types `keys`, then waits for `answer` and the next prompt.
    #[track_caller]
    fn ask(&mut self, keys: &str, answer: &str) {
        self.send(keys);
        self.expect(answer);
        self.expect(READING);
    }

    fn leave(mut self, keys: &str) {
        self.send(keys);
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn the_shell_takes_several_lines_completes_names_and_outlives_errors() {
    let folder = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(&folder.path().join("history"));
    terminal.ask("CREATE VIEW Harbours AS\rSELECT 'a;\rb' AS \"Quay Side\";\r", "");
    terminal.ask("SELECT nope;\r", "error: no column named 'nope'");
    terminal.ask("sele\t quay\t FROM harb\t;\r", r#"{"Quay Side":"a;\nb"}"#);
    terminal.ask(".tab\t\r", "Harbours\r\n");
    terminal.ask(".help\r", "list tables and views");
    terminal.ask(".nope\r", "cannot understand '.nope'");
    terminal.ask(".format csv\r", "");
    terminal.ask(".timer on\r", "");
    terminal.ask("SELECT 6 * 7 AS n;\r", "n\r\n42\r\ntime: ");
    terminal.leave(".quit\r");
}

#[test]
fn the_shell_knows_the_tables_of_its_warehouse() {
    let folder = tempfile::tempdir().unwrap();
    let flags = format!("--warehouse {}/lake", folder.path().display());
    let mut terminal = Terminal::with_flags(&folder.path().join("history"), &flags);
    terminal.ask("CREATE TABLE Harbours AS SELECT 7 AS n;\r", "");
    terminal.ask(".tables\r", "Harbours\r\n");
    terminal.ask("FROM harb\t;\r", r#"{"n":7}"#);
    terminal.leave(".quit\r");
}

#[test]
fn control_c_cancels_the_query_or_the_entry_only() {
    let folder = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(&folder.path().join("history"));
    terminal.send("SELECT max(value % 7) FROM range(9000000000000000000);\r");
    // The progress line ends in the seconds so far.
    terminal.expect(" s");
    terminal.ask("\x03", "error: cancelled");
    terminal.ask("SELECT half\x03", "");
    terminal.ask("SELECT 6 * 7 AS n;\r", r#"{"n":42}"#);
    terminal.leave("\x04");
}

#[test]
fn history_outlives_the_shell() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    let mut first = Terminal::open(&history);
    first.ask("SELECT 6 * 7\rAS n;\r", r#"{"n":42}"#);
    first.leave("\x04");
    let mut second = Terminal::open(&history);
    second.ask("\x1b[A\r", r#"{"n":42}"#);
    second.leave("\x04");
}

#[test]
fn long_joins_and_table_creation_show_progress_and_can_be_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let product = "SELECT max(a.value + b.value) AS m FROM range(1000000) a, range(1000000) b";
    let orders = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/orders");
    for threads in ["1", "2"] {
        let mut terminal = Terminal::with_flags(&folder.path().join("history"), &format!("--threads {threads}"));
        let scanning = format!("CREATE TABLE made AS {product}, '{orders}'");
        for (statement, bar) in [(product, " s"), (&scanning, "% ")] {
            terminal.send(&format!("{statement};\r"));
            terminal.expect(RUNNING);
            terminal.expect(bar);
            terminal.ask("\x03", "error: cancelled");
        }
        terminal.ask("FROM made;\r", "no table named 'made'");
        // This needs the workers, which a join that ran on would still hold.
        terminal.ask("SELECT sum(n) AS n FROM (SELECT 40 AS n UNION ALL SELECT 2);\r", r#"{"n":42}"#);
        terminal.leave("\x04");
    }
}

#[test]
fn a_step_that_never_gives_way_holds_up_neither_the_bar_nor_control_c() {
    let folder = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::with_flags(&folder.path().join("history"), "--threads 1");
    terminal.send("SELECT count(*) FROM range(1000000) a, range(1000000) b WHERE a.value + b.value < 0;\r");
    terminal.expect(RUNNING);
    terminal.expect(" s");
    terminal.ask("\x03", "error: cancelled");
    terminal.ask("SELECT 6 * 7 AS n;\r", r#"{"n":42}"#);
    terminal.leave("\x04");
}

#[test]
fn a_url_with_a_secret_stays_out_of_the_history() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    let mut terminal = Terminal::open(&history);
    for url in ["s3://lake/day=?/kept", "https://127.0.0.1/a?sig=hush", "https://me:hush@127.0.0.1/a"] {
        terminal.ask(&format!("SELECT length('{url}') > 0 AS n;\r"), r#"{"n":true}"#);
    }
    terminal.leave("\x04");
    let kept = std::fs::read_to_string(history).unwrap();
    assert!(kept.contains("kept") && !kept.contains("hush"), "{kept}");
}
