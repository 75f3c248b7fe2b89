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

struct Terminal {
    child: Child,
    output: Receiver<Vec<u8>>,
    unread: String,
}

impl Terminal {
    fn open(history: &Path) -> Self {
        let mut command = Command::new("script");
        command.args(["-qefc", "stty cols 120 rows 40; exec \"$NILAS\" --format jsonl --threads 2", "/dev/null"]);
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
