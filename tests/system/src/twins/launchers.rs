//! The ways in which people start programs. Each is a line of shell.

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;
use std::thread;

use rustix::fs::fcntl_getfl;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::tcgetattr;

use super::programs::Program;
use crate::support::wait_for;

pub struct Launcher {
    pub name: &'static str,
    /// `"$@"` is the program. `input` is a file with its input, and `output` is for it to write.
    line: &'static str,
    is_on_a_terminal: bool,
}

const fn launcher(name: &'static str, line: &'static str, is_on_a_terminal: bool) -> Launcher {
    Launcher { name, line, is_on_a_terminal }
}

pub const LAUNCHERS: [Launcher; 8] = [
    launcher("a terminal's foreground", r#""$@""#, true),
    // `wait` also returns if the job is stopped, with the code of that signal.
    launcher("a terminal's background", r#"set -m; "$@" & wait $!"#, true),
    launcher("pipes", r#""$@""#, false),
    launcher("a slow reader", r#"set -o pipefail; "$@" | (sleep 0.3; cat)"#, false),
    launcher("files", r#""$@" <input >output"#, false),
    launcher("nohup", r#"nohup "$@""#, false),
    launcher("blocked signals", r#"env --block-signal=HUP,USR1,USR2,CHLD "$@""#, false),
    launcher("ignored signals", r#"env --ignore-signal=HUP,USR1,USR2,CHLD "$@""#, false),
];

/// What is left when a program has ended.
#[derive(PartialEq)]
pub struct Outcome {
    /// As the shell reports it, so 128 and more for a signal. `None` if the program hangs.
    pub code: Option<i32>,
    pub output: String,
    /// The flags of its standard input, and for a terminal also the settings.
    input_state: String,
}

impl Launcher {
    pub fn launch(&self, executable: [&Path; 2], program: &Program) -> Outcome {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("input"), program.input.unwrap_or("")).unwrap();
        let Connection { mut keyboard, mut screen, stdin, stdout } = self.connect();
        if let Some(input) = program.input {
            let end = if self.is_on_a_terminal { "\x04" } else { "" };
            keyboard.take().unwrap().write_all([input, end].concat().as_bytes()).unwrap();
        }

        let mut command = Command::new("setsid");
        command.args(self.is_on_a_terminal.then_some("--ctty")).current_dir(&folder);
        // The shell's notes about its jobs go nowhere, and `exit` keeps it from becoming the program.
        let line = format!("{{ {}; }} 2>/dev/null; exit $?", self.line);
        command.args(["bash", "-c", &line, "launcher"]).args(executable).arg(program.name);
        command
            .stdin(stdin.try_clone().unwrap())
            .stderr(stdout.try_clone().unwrap())
            .stdout(stdout);
        let mut child = command.spawn().unwrap();
        drop(command);

        // A terminal's reader gets an error in place of the end.
        let reader = thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = screen.read_to_end(&mut bytes);
            bytes
        });
        let code = wait_for(&mut child, || false).and_then(|status| status.code());
        let input_state = format!("{:?} {:?}", fcntl_getfl(&stdin), tcgetattr(&stdin).ok());
        drop(stdin);
        // A program that hangs may outlive its shell, and keep its output open.
        let mut output = code.map_or(Vec::new(), |_| reader.join().unwrap());
        output.extend(fs::read(folder.path().join("output")).unwrap_or_default());
        Outcome { code, output: String::from_utf8(output).unwrap(), input_state }
    }

    fn connect(&self) -> Connection {
        if !self.is_on_a_terminal {
            let [(stdin, keyboard), (screen, stdout)] = [(); 2].map(|()| std::io::pipe().unwrap());
            let [keyboard, screen] =
                [keyboard.into(), screen.into()].map(<File as From<OwnedFd>>::from);
            return Connection {
                keyboard: Some(keyboard),
                screen,
                stdin: stdin.into(),
                stdout: stdout.into(),
            };
        }
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let screen = File::from(openpt(flags).unwrap());
        unlockpt(&screen).unwrap();
        let stdin = ioctl_tiocgptpeer(&screen, flags).unwrap();
        let (keyboard, stdout) = (screen.try_clone().ok(), stdin.try_clone().unwrap());
        Connection { keyboard, screen, stdin, stdout }
    }
}

/// Our ends of a terminal or of two pipes, and the program's.
struct Connection {
    keyboard: Option<File>,
    screen: File,
    stdin: OwnedFd,
    stdout: OwnedFd,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outcome { code, output, input_state } = self;
        let start: String = output.chars().take(200).collect();
        write!(f, "code {code:?}, {} bytes from {start:?}, input {input_state:.90}", output.len())
    }
}
