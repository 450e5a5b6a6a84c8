use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;

use crate::access::Policy;
use crate::budget::{Budget, Ledger};
use crate::ids::SessionKey;
use crate::ports::{
    Alarms, Channel, Files, ImageFitter, Inspector, Model, ModelSource, Transcriber,
};
use crate::skills::Library;
use crate::store::blobs::Blobs;
use crate::workspace::BuiltinFiles;
use crate::{
    Error, Lane, Language, Models, Permissions, Rests, Schedules, Services, Shift, Toolbox, Tuning,
    turn,
};

/// Everything that a turn works with. It holds no session's state, so any number of processes
/// may run one over the same storage.
#[derive(Clone)]
pub struct Agent {
    pub services: Services,
    pub files: Arc<dyn Files>,
    pub builtin: BuiltinFiles,
    pub skills: Library,
    pub model: Arc<dyn Model>,
    pub models: Arc<dyn ModelSource>,
    pub rests: Rests,
    pub ledger: Ledger,
    pub tools: Arc<Toolbox>,
    /// By name, with a [`crate::mailbox::Mailbox`] as `cli` and [`crate::chats::Chats`] as `web`.
    pub channels: BTreeMap<String, Arc<dyn Channel>>,
    pub images: Arc<dyn ImageFitter>,
    pub inspector: Arc<dyn Inspector>,
    pub transcriber: Option<Arc<dyn Transcriber>>,
    /// `None` on one machine, where the tick comes often enough to be the timer.
    pub alarms: Option<Arc<dyn Alarms>>,
    pub settings: Settings,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub timezone: TimeZone,
    /// Of the bot's own notices. `None` follows the user.
    pub language: Option<Language>,
    /// Model replies in one turn, before the one that wraps up.
    pub max_iterations: u32,
    pub max_output_tokens: u32,
    /// The working window, input and output together.
    pub context_tokens: u32,
    /// How far `my` may raise those three.
    pub ceilings: Tuning,
    /// At work at once, for one session.
    pub max_subagents: u32,
    /// Model replies for one goal.
    pub max_goal_steps: u32,
    /// How often Dream runs by itself, in a scope where something has been said.
    pub dream_every: Option<Duration>,
    pub permissions: Permissions,
    /// Those that the config lists, each as `channel:id`.
    pub owners: Vec<String>,
    /// By channel, for work that runs long after its maker was heard.
    pub policies: BTreeMap<String, Policy>,
    pub schedules: Schedules,
    pub models: Models,
    pub budget: Budget,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timezone: TimeZone::UTC,
            language: None,
            max_iterations: 50,
            max_output_tokens: 8192,
            context_tokens: 64_000,
            ceilings: Tuning::default(),
            max_subagents: 4,
            max_goal_steps: 200,
            dream_every: None,
            permissions: Permissions::default(),
            owners: Vec::new(),
            policies: BTreeMap::new(),
            schedules: Schedules::default(),
            models: Models::default(),
            budget: Budget::default(),
        }
    }
}

/// What a pass leaves behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Idle,
    /// There is more to do at once, in this lane.
    More(Lane),
    /// A platform wants a pause before the next send.
    Later(Duration),
    /// Another runner has the session, for at least this long unless it finishes first.
    Taken(Duration),
}

impl Agent {
    /// Takes a session through at most one turn. [`Lane::Background`] resumes any turn, while
    /// [`Lane::Chat`] leaves alone one that has given up its slot. Dropping the future is as safe
    /// as a crash.
    pub async fn pass(
        &self,
        session: &SessionKey,
        lane: Lane,
        shift: &Shift,
    ) -> Result<Outcome, Error> {
        let look = turn::FirstLook::at(&self.services, session, None).await?;
        turn::pass(self, session, lane, shift, look).await
    }

    pub(crate) fn blobs(&self) -> Blobs {
        Blobs(self.files.clone())
    }

    pub(crate) fn window_tokens(&self) -> u32 {
        self.model.profile().context_tokens.unwrap_or(u32::MAX).min(self.settings.context_tokens)
    }

    /// However small the window, half of it is left for input.
    pub(crate) fn output_tokens(&self) -> u32 {
        self.settings.max_output_tokens.min(self.window_tokens() / 2).max(1)
    }

    pub(crate) fn input_tokens(&self) -> usize {
        self.window_tokens().saturating_sub(self.output_tokens()) as usize
    }
}
