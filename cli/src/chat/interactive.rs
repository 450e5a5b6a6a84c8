//! Chat in a terminal: the prompt and the running turn take the screen in turns.

use std::io::{self, Write, stdout};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use crossterm::style::Stylize;
use dormouse_core::Error;
use dormouse_core::ports::Purpose;

use super::conversation::{Conversation, Update};
use super::editor::{Editor, Read};
use super::screen::Screen;
use super::view::View;

/// What is over sooner than this shows no spinner.
const QUIET_START: Duration = Duration::from_millis(120);

pub(super) async fn run(conversation: &mut Conversation, home: &Path) -> anyhow::Result<ExitCode> {
    let about = conversation.title();
    let keys = "/help lists commands. Ctrl-C stops a turn, Ctrl-D leaves.";
    writeln!(stdout(), "{} {}\n{}\n", "Dormouse".bold(), about.dim(), keys.dim())?;

    conversation.stay_open();
    let mail_came = Arc::new(AtomicBool::new(false));
    let mut editor = Editor::new(home, mail_came.clone());
    let mut message = None;
    while let Next::Prompt { typed } = Turn::show(conversation, message).await? {
        mail_came.store(false, Ordering::Relaxed);
        let (mail, came) = (conversation.wait_for_mail(), mail_came.clone());
        let watch = tokio::spawn(async move {
            mail.await;
            came.store(true, Ordering::Relaxed);
        });
        // Only tasks on other threads run while the prompt is up, so it may block.
        let read = editor.read(typed);
        watch.abort();
        message = match read? {
            Read::Message(message) if !is_exit(&message) => Some(message),
            Read::Interrupted => None,
            _ => break,
        };
    }
    Ok(ExitCode::SUCCESS)
}

fn is_exit(message: &str) -> bool {
    ["/exit", "/quit", "exit", "quit"].iter().any(|word| message.trim().eq_ignore_ascii_case(word))
}

enum Next {
    Prompt { typed: String },
    Leave,
}

struct Turn<'a> {
    conversation: &'a mut Conversation,
    screen: Screen,
    view: View,
    /// The next message so far.
    typed: String,
    /// The ids of commands such as /status, whose answers leave the turn running.
    inquiries: Vec<String>,
    leaving: bool,
}

impl<'a> Turn<'a> {
    /// Sends `message`, and shows what follows until the session has nothing more for us.
    async fn show(conversation: &'a mut Conversation, message: Option<String>) -> io::Result<Next> {
        let mut turn = Self {
            conversation,
            screen: Screen::open()?,
            view: View::default(),
            typed: String::new(),
            inquiries: Vec::new(),
            leaving: false,
        };
        if let Err(error) = turn.follow(message).await {
            turn.view.note(&format!("error: {error:#}"));
        }
        turn.screen.draw(&turn.view.finish(), Vec::new())?;
        Ok(if turn.leaving { Next::Leave } else { Next::Prompt { typed: turn.typed } })
    }

    async fn follow(&mut self, message: Option<String>) -> anyhow::Result<()> {
        let began = Instant::now();
        if let Some(message) = message {
            self.submit(&message).await?;
        }
        while !self.leaving {
            self.view.width = Screen::width();
            let mut shown = Vec::new();
            for update in self.conversation.poll().await? {
                match update {
                    Update::Event(event) => self.view.event(event),
                    Update::Warning(text) => self.view.note(&format!("warning: {text}")),
                    Update::Mail(mail) => {
                        let inquiry = mail.answers.iter().any(|id| self.inquiries.contains(id));
                        if inquiry || mail.purpose == Purpose::Aside {
                            self.view.markdown(&mail.text);
                        } else {
                            self.view.reply(&mail.text, mail.purpose);
                        }
                        shown.push(mail);
                    }
                }
            }

            self.view.elsewhere = self.conversation.is_elsewhere();
            self.view.subagents = self.conversation.subagents_at_work();
            let settled = self.view.take_settled();
            let quiet = self.conversation.is_settled() || began.elapsed() < QUIET_START;
            let live = (!quiet).then(|| self.view.live(began.elapsed(), &self.typed));
            self.screen.draw(&settled, live.unwrap_or_default())?;
            for mail in &shown {
                self.conversation.dismiss(mail).await?;
            }
            if self.conversation.is_settled() {
                break;
            }
            self.conversation.pause().await;
            while !self.leaving && event::poll(Duration::ZERO)? {
                self.input(event::read()?).await?;
            }
        }
        Ok(())
    }

    /// Just enough editing to steer a turn. What is left unsent goes on to the prompt.
    async fn input(&mut self, input: Event) -> Result<(), Error> {
        let key = match input {
            Event::Key(key) => key,
            Event::Paste(text) => {
                self.typed.push_str(&dormouse_core::text::plain_newlines(&text));
                return Ok(());
            }
            _ => return Ok(()),
        };
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) if !self.view.stopping => self.submit("/stop").await?,
            (KeyCode::Char('d'), true) if self.typed.is_empty() => self.leaving = true,
            (KeyCode::Char('u'), true) => self.typed.clear(),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => {
                let message = std::mem::take(&mut self.typed);
                self.leaving = is_exit(&message);
                if !self.leaving && !message.trim().is_empty() {
                    self.view.said(&message);
                    self.submit(&message).await?;
                }
            }
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => drop(self.typed.pop()),
            (KeyCode::Char(c), false) => self.typed.push(c),
            _ => {}
        }
        Ok(())
    }

    async fn submit(&mut self, message: &str) -> Result<(), Error> {
        let id = match self.conversation.submit(message).await {
            // A turn may be running, and must still be followed.
            Err(Error::TooLarge(fault)) => {
                self.view.note(&format!("Not sent: {fault}."));
                return Ok(());
            }
            submitted => submitted?,
        };
        match message.split_whitespace().next().map(str::to_ascii_lowercase).as_deref() {
            Some("/status") => self.inquiries.push(id),
            Some("/goal") if message.split_whitespace().count() == 1 => self.inquiries.push(id),
            Some("/stop" | "/new") => self.view.stopping = true,
            _ => {}
        }
        Ok(())
    }
}
