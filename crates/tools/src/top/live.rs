//! The live view's loop: readings, keys and signals.

use std::io;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;

use super::LIVE_ROWS;
use super::screen::Screen;
use super::summary::Summary;
use super::target::Target;

pub async fn run(target: Target, first: Summary) -> Result<()> {
    let mut terminal = ratatui::try_init().context("cannot use the terminal; try --once")?;
    let result = follow(&mut terminal, target, Screen::new(first)).await;
    _ = ratatui::try_restore();
    result
}

async fn follow(terminal: &mut DefaultTerminal, target: Target, mut screen: Screen) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut events = events();
    let mut ticks = tokio::time::interval(target.interval());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks.reset();
    // Readings are a stream, so that a key press does not cancel one that is under way.
    let readings = stream::unfold((target, ticks), async |(mut target, mut ticks)| {
        ticks.tick().await;
        Some((target.read(LIVE_ROWS).await, (target, ticks)))
    });
    let mut readings = std::pin::pin!(readings);
    loop {
        terminal.draw(|frame| screen.draw(frame))?;
        tokio::select! {
            Some(reading) = readings.next(), if !screen.paused => screen.update(reading),
            Some(event) = events.recv() => match event? {
                Event::Key(key) if is_quit(key) => return Ok(()),
                Event::Key(key) => screen.press(key.code),
                _ => {}
            },
            _ = terminate.recv() => return Ok(()),
            _ = interrupt.recv() => return Ok(()),
        }
    }
}

fn events() -> mpsc::Receiver<io::Result<Event>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || while sender.blocking_send(event::read()).is_ok() {});
    receiver
}

fn is_quit(key: KeyEvent) -> bool {
    let control = key.modifiers.contains(KeyModifiers::CONTROL);
    key.code == KeyCode::Char('q') || control && key.code == KeyCode::Char('c')
}
