//! A spinner on a terminal's stderr, which becomes a bar when a tool reports its total.

use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use pegboard::Progress;
use pegboard::text::one_line;

/// Anything quicker than this would only flicker.
const DELAY: Duration = Duration::from_millis(200);
const TICK: Duration = Duration::from_millis(80);
const STEPS: u64 = 1000;

#[derive(Clone)]
pub(crate) struct Spinner(ProgressBar, Arc<AtomicBool>);

/// Keeps the spinner off the screen until it is dropped.
pub(crate) struct Paused(Arc<AtomicBool>);

impl Drop for Paused {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

impl Spinner {
    pub(crate) fn new() -> Self {
        Self(ProgressBar::hidden(), Arc::default())
    }

    /// Animates until it is dropped. indicatif draws nothing when stderr is a pipe.
    pub(crate) async fn spin(&self, doing: &str) -> Infallible {
        self.0.set_prefix(one_line(doing, 60));
        self.restyle("{spinner:.cyan} {prefix} {wide_msg:.dim}");
        tokio::time::sleep(DELAY).await;
        loop {
            if self.0.is_hidden() && !self.1.load(Ordering::Relaxed) {
                self.0.set_draw_target(ProgressDrawTarget::stderr());
            }
            self.0.tick();
            tokio::time::sleep(TICK).await;
        }
    }

    pub(crate) fn report(&self, progress: &Progress) {
        if let Some(total) = progress.total.filter(|total| *total > 0.0) {
            self.restyle("{spinner:.cyan} {prefix} {bar:30.cyan} {percent:>3}% {wide_msg:.dim}");
            self.0.set_length(STEPS);
            self.0.set_position((progress.progress / total * STEPS as f64) as u64);
        }
        self.0.set_message(one_line(progress.message.as_deref().unwrap_or_default(), 200));
    }

    /// A callback that shows `done` of `total` of some `unit`.
    pub(crate) fn counter(
        &self,
        unit: &'static str,
    ) -> impl Fn(usize, usize) + Send + Sync + use<> {
        let spinner = self.clone();
        move |done, total| {
            spinner.report(
                &Progress::new(done as f64)
                    .of(total as f64)
                    .with_message(format!("{done} of {total} {unit}")),
            )
        }
    }

    pub(crate) fn pause(&self) -> Paused {
        self.1.store(true, Ordering::Relaxed);
        self.clear();
        Paused(Arc::clone(&self.1))
    }

    pub(crate) fn clear(&self) {
        self.0.finish_and_clear();
        self.0.set_draw_target(ProgressDrawTarget::hidden());
        self.0.reset();
    }

    fn restyle(&self, template: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style);
        }
    }
}

/// Writes to stderr without tearing the spinner's line.
impl Write for Spinner {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| crate::stderr::write(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
