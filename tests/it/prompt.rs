//! `redferry sql` on a pseudo-terminal.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::null_mut;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::harness::{Workdir, database};

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";
/// The editor turns bracketed paste on as it starts to read.
const READY: &str = "\x1b[?2004h";
const HISTORY: &str = ".local/state/redferry/history";

struct Terminal {
    shell: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn open(work: &Workdir, flags: &[&str]) -> Self {
        let (mut master, mut slave) = (0, 0);
        let mut size = libc::winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are to locals, and each new descriptor gets one owner.
        let (master, slave) = unsafe {
            assert_eq!(libc::openpty(&raw mut master, &raw mut slave, null_mut(), null_mut(), &raw mut size), 0);
            [master, slave].iter().for_each(|&end| assert_eq!(libc::fcntl(end, libc::F_SETFD, libc::FD_CLOEXEC), 0));
            (File::from_raw_fd(master), File::from_raw_fd(slave))
        };
        let mut command = work.command(env!("CARGO_BIN_EXE_redferry"));
        command.args(["sql", "--format", "csv"]).args(flags).env("HOME", work.path("")).env("TERM", "xterm");
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: both calls are safe after a fork. They make it the shell's own terminal, so that Ctrl-C signals it.
        unsafe {
            command.pre_exec(|| match libc::setsid() < 0 || libc::ioctl(0, libc::TIOCSCTTY as _, 0) < 0 {
                true => Err(std::io::Error::last_os_error()),
                false => Ok(()),
            })
        };
        let ((sender, screen), mut output) = (channel(), master.try_clone().unwrap());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                let _ = sender.send(bytes[..length].to_vec());
            }
        });
        let mut terminal = Self { shell: command.spawn().unwrap(), keyboard: master, screen, unread: Vec::new() };
        terminal.shows(READY);
        terminal
    }

    fn types(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Reads up to the end of `text`, and returns what came before. The limit only turns a hang into a failure.
    #[track_caller]
    fn shows(&mut self, text: &str) -> String {
        loop {
            if let Some(at) = self.unread.windows(text.len()).position(|window| window == text.as_bytes()) {
                let read: Vec<_> = self.unread.drain(..at + text.len()).collect();
                return String::from_utf8_lossy(&read[..at]).replace("\r\n", "\n");
            }
            match self.screen.recv_timeout(Duration::from_secs(120)) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    /// The keys lead to the next prompt, and `expected` is printed on the way.
    #[track_caller]
    fn answers(&mut self, keys: &str, expected: &str) {
        let printed = self.types(keys).shows(READY);
        assert!(printed.contains(expected), "no {expected:?} in {printed:?}");
    }

    fn leaves_on(mut self, keys: &str) {
        assert_eq!(self.types(keys).shell.wait().unwrap().code(), Some(0));
    }

    fn echoes(&self) -> bool {
        // SAFETY: the struct holds only integers, and tcgetattr fills it.
        unsafe {
            let mut modes: libc::termios = std::mem::zeroed();
            assert_eq!(libc::tcgetattr(self.keyboard.as_raw_fd(), &raw mut modes), 0);
            modes.c_lflag & libc::ECHO != 0
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}

#[test]
fn statements_span_lines_are_timed_and_outlive_mistakes() {
    let work = Workdir::new();
    let mut terminal = Terminal::open(&work, &[]);
    terminal.types("CREATE VIEW v AS\r").shows("a semicolon ends the statement");
    terminal.answers("SELECT 'a;\rb' AS t;\r", "done in ");
    terminal.answers("SELECT nope FROM v;\r", "error: no column is named nope");
    terminal.answers("SELECT length(t) AS n FROM v;\r", "n\n4\n1 row in ");
    terminal.answers("\\d v\r", "t,Utf8");
    terminal.answers("help\r", "SHOW TABLES");
    terminal.answers("SELECT 6 * 7;\rSELECT 7 * 8;\r", "\n42\n");
    terminal.answers("", "\n56\n");
    terminal.leaves_on("quit\r");
}

#[test]
fn tab_completes_catalogs_tables_columns_and_keywords() {
    let work = Workdir::new();
    let source = work.bacpac(&database(
        "CREATE TABLE [Order Details] (Quantity int, [Unit Cost] int); CREATE TABLE Orders (Id int);
         INSERT [Order Details] VALUES (3, 20)",
    ));
    let mut terminal = Terminal::open(&work, &["--source", source]);
    terminal.types("SELECT * FROM so\t\t\t\t").shows("\"order details\"");
    terminal.shows("orders");
    terminal.answers("\"order d\t d WHER\t d.qu\t = 3;\r", "quantity,unit cost\n3,20\n");
    // Before its own FROM, a statement has the columns of the last one.
    terminal.answers("sel\t un\t * 2 from source.dbo.\"Order Details\";\r", "\n40\n");
    terminal.leaves_on(CTRL_D);
}

#[test]
fn the_history_outlasts_the_shell_but_its_secrets_do_not() {
    let work = Workdir::new();
    let mut terminal = Terminal::open(&work, &[]);
    terminal.answers("SELECT 6\r* 7;\r", "\n42\n");
    for secret in ["ATACH 'mssql://ann:s3cr3t@db/x' AS a;\r", "SELECT 'Server=db;PWD=s3cr3t' AS a;\r"] {
        terminal.answers(secret, "");
    }
    terminal.answers(&format!("{UP}\r"), "a\nServer=db;PWD=s3cr3t\n");
    terminal.leaves_on(CTRL_D);
    assert!(!fs::read_to_string(work.path(HISTORY)).unwrap().contains("s3cr3t"));
    assert_eq!(fs::metadata(work.path(HISTORY)).unwrap().permissions().mode() & 0o077, 0);
    Terminal::open(&work, &[]).answers(&format!("{UP}\r"), "\n42\n");
}

#[test]
fn ctrl_c_ends_a_line_or_a_query_and_not_the_shell() {
    let work = Workdir::new();
    let mut terminal = Terminal::open(&work, &[]);
    terminal.answers("CREATE VIEW v AS SELECT 6 * 7;\r", "done in ");
    terminal.answers(&format!("SELECT 'unfinished\r{CTRL_C}"), "");
    for _ in 0..2 {
        terminal.types("SELECT 7 * 8; SELECT sum(value % 7) FROM range(9000000000000000);\r").shows("\n56\r\n");
        terminal.answers(CTRL_C, "interrupted after ");
    }
    terminal.answers("SELECT * FROM v;\r", "\n42\n");
    terminal.leaves_on(CTRL_D);
}

#[test]
fn a_signal_at_the_prompt_leaves_the_terminal_as_it_was() {
    let work = Workdir::new();
    let mut terminal = Terminal::open(&work, &[]);
    assert!(!terminal.echoes());
    // SAFETY: it takes no pointers, and the process is this test's child.
    unsafe { libc::kill(terminal.shell.id() as libc::pid_t, libc::SIGTERM) };
    assert_eq!(terminal.shell.wait().unwrap().code(), Some(2));
    assert!(terminal.echoes());
}
