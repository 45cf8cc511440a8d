//! What is shown while targets run: a live list on a terminal, plain lines elsewhere.

use std::collections::HashMap;
use std::fmt;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use super::overview::time;
use super::{Terminal, plain};
use crate::outcome::{Event, Phase, Status};

const MOST_LIVE_ROWS: usize = 16;
const WIDEST_NAME: usize = 48;
const TICK: Duration = Duration::from_millis(100);
const DRAWS_A_SECOND: u8 = 15;
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// The live list is cleared when this is dropped, so on Ctrl-C too.
pub struct Progress {
    board: Arc<Mutex<Board>>,
    terminal: Terminal,
    stream: Term,
    bar: Option<ProgressBar>,
}

#[derive(Clone, Copy)]
enum State {
    Queued,
    Running(Phase, Instant),
    Done(Status, &'static str, f64),
}

#[derive(Default)]
struct Board {
    targets: Vec<(String, State)>,
    positions: HashMap<String, usize>,
    done: usize,
    failed: usize,
}

impl Progress {
    pub fn new(stream: Term, terminal: Terminal, live: bool) -> Self {
        let board = Arc::default();
        let bar = live.then(|| live_bar(&stream, terminal, Arc::clone(&board)));
        Self {
            board,
            terminal,
            stream,
            bar,
        }
    }

    pub fn event(&self, event: Event) {
        let (name, state) = match event {
            Event::Queued { name, .. } => (name, State::Queued),
            Event::Failed { .. } => return,
            Event::Entered { name, phase } => (name, State::Running(phase, Instant::now())),
            Event::Finished(target) => (
                &*target.name,
                State::Done(target.status, target.label(), target.seconds),
            ),
        };
        let name = plain::line(name);
        let mut board = lock(&self.board);
        board.set(&name, state);
        let (done, total) = (board.done, board.targets.len());
        // The bar takes this lock in order to draw.
        drop(board);
        let line = match (&self.bar, state) {
            (Some(bar), _) => return bar.tick(),
            (None, State::Running(Phase::Build, _)) => format!("building {name}"),
            // For a single target the report follows at once.
            (None, State::Done(status, label, seconds)) if total > 1 => {
                let status = self.terminal.marked(status, label);
                format!("[{done}/{total}] {status} {name} ({})", time(seconds))
            }
            (None, _) => return,
        };
        let gap = if done == total { "\n" } else { "" };
        let _ = (&self.stream).write_all(format!("{line}\n{gap}").as_bytes());
    }
}

fn lock(board: &Mutex<Board>) -> MutexGuard<'_, Board> {
    board.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One bar of many lines: one thread keeps it moving, however many targets there are.
fn live_bar(stream: &Term, terminal: Terminal, board: Arc<Mutex<Board>>) -> ProgressBar {
    let screen = stream.clone();
    let draw = move |state: &ProgressState, out: &mut dyn fmt::Write| {
        let (height, width) = screen.size();
        let rows = usize::from(height).saturating_sub(3).min(MOST_LIVE_ROWS);
        let lines = lock(&board).lines(terminal, rows, state.elapsed());
        let lines: Vec<_> = lines
            .iter()
            .map(|line| truncate_str(line, width.into(), "…"))
            .collect();
        // The echo of Ctrl-C moves the cursor down, which strands the top line; so that is blank.
        let _ = write!(out, " \n{}", lines.join("\n"));
    };
    let style = ProgressStyle::with_template("{board}").expect("the template is valid");
    let target = ProgressDrawTarget::term(stream.clone(), DRAWS_A_SECOND);
    let bar = ProgressBar::with_draw_target(None, target).with_style(style.with_key("board", draw));
    bar.enable_steady_tick(TICK);
    crate::process::user::share_terminal_with(&bar);
    bar
}

impl Board {
    fn set(&mut self, name: &str, state: State) {
        match self.positions.get(name) {
            Some(&at) => self.targets[at].1 = state,
            None => {
                self.positions.insert(name.to_owned(), self.targets.len());
                self.targets.push((name.to_owned(), state));
            }
        }
        if let State::Done(status, ..) = state {
            self.done += 1;
            self.failed += usize::from(status == Status::Fail);
        }
    }

    /// Every target if all fit in `rows`, else those that are running; then the totals.
    fn lines(&self, terminal: Terminal, rows: usize, elapsed: Duration) -> Vec<String> {
        let total = self.targets.len();
        if total == 0 {
            return Vec::new();
        }
        let spinner = SPINNER[elapsed.div_duration_f64(TICK) as usize % SPINNER.len()];
        let names = self
            .targets
            .iter()
            .map(|(name, _)| measure_text_width(name));
        let width = names.max().unwrap_or(0).min(WIDEST_NAME);
        let targets = self.targets.iter();
        let shown =
            targets.filter(|(_, state)| total <= rows || matches!(state, State::Running(..)));
        let line = |(name, state): &(String, State)| {
            let (label, seconds) = match *state {
                State::Queued => (terminal.dim("· queued"), None),
                State::Running(phase, since) => (
                    format!("{spinner} {}ing", phase.as_str()),
                    Some(since.elapsed().as_secs_f64()),
                ),
                State::Done(status, label, seconds) => {
                    (terminal.marked(status, label), Some(seconds))
                }
            };
            let label = pad_str(&label, "· building".chars().count(), Alignment::Left, None);
            let name = truncate_str(name, width, "…");
            let name = pad_str(&name, width, Alignment::Left, None);
            format!(
                "{label}  {name}  {}",
                terminal.dim(&seconds.map(time).unwrap_or_default())
            )
        };
        let mut lines: Vec<_> = shown.take(rows).map(line).collect();
        let mut totals = terminal.dim(&format!(
            "{} of {total} done in {}",
            self.done,
            time(elapsed.as_secs_f64())
        ));
        if self.failed > 0 {
            totals = format!(
                "{totals}  {}",
                terminal.marked(Status::Fail, &format!("{} failed", self.failed))
            );
        }
        lines.push(totals);
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::sample::PIPE;

    fn board(size: usize) -> Board {
        let mut board = Board::default();
        (0..size).for_each(|n| board.set(&format!("t{n}"), State::Queued));
        board.set("t0", State::Done(Status::Fail, "fail", 0.5));
        board
    }

    #[test]
    fn a_small_run_lists_every_target() {
        let mut board = board(3);
        board.set("t1", State::Running(Phase::Build, Instant::now()));
        let lines = board.lines(PIPE, 10, Duration::from_secs(2));
        assert_eq!(lines[0], "✗ fail      t0  0.50s");
        assert!(lines[1].starts_with("⠋ building  t1"), "{lines:?}");
        assert_eq!(
            lines[2..],
            ["· queued    t2  ", "1 of 3 done in 2.0s  ✗ 1 failed"]
        );
    }

    #[test]
    fn a_large_run_lists_what_runs_and_fits() {
        let mut board = board(500);
        (100..200).for_each(|n| {
            board.set(
                &format!("t{n}"),
                State::Running(Phase::Test, Instant::now()),
            )
        });
        let lines = board.lines(PIPE, 10, Duration::ZERO);
        assert_eq!(lines.len(), 11);
        assert!(lines[..10].iter().all(|line| line.contains("testing")));
    }
}
