//! A line on the terminal that shows how far long work has come.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const BETWEEN_UPDATES: Duration = Duration::from_millis(250);

pub struct Progress {
    unit: &'static str,
    /// When it was last drawn or began, and whether it is on the screen.
    drawn: Mutex<(Instant, bool)>,
}

impl Progress {
    pub fn new(unit: &'static str) -> Self {
        Self { unit, drawn: Mutex::new((Instant::now(), false)) }
    }

    pub fn show(&self, done: u64, all: Option<u64>) {
        let mut drawn = self.drawn.lock().unwrap_or_else(PoisonError::into_inner);
        if drawn.0.elapsed() > BETWEEN_UPDATES && io::stderr().is_terminal() {
            *drawn = (Instant::now(), true);
            let of = all.map(|all| format!(" of {all}")).unwrap_or_default();
            drop(write!(io::stderr(), "\r\x1b[K{done}{of} {}", self.unit));
        }
    }

    pub fn clear(&self) {
        if std::mem::take(&mut self.drawn.lock().unwrap_or_else(PoisonError::into_inner).1) {
            drop(write!(io::stderr(), "\r\x1b[K"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
