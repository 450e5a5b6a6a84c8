//! Getting one reply from the chosen model or its fallbacks. A round tries each once, with no
//! pause; only when all have failed is there a wait, and another round of those that may recover.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::time::Duration;

use crate::Agent;
use crate::budget::{Account, CallError};
use crate::ports::{ModelError, ModelErrorKind as Kind, ModelReply, ModelRequest, OnDelta};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub(crate) struct Persistence {
    pub retries: u32,
    pub throttled_retries: u32,
    pub first_wait: Duration,
}

pub(crate) enum Next {
    /// After this wait, with [`Failover::agent`], which `switched` says is on another model.
    Try {
        wait: Duration,
        switched: bool,
    },
    GiveUp {
        error: CallError,
        model: String,
    },
}

/// A fallback's name, or `None` for the chosen model.
type Candidate<'a> = Option<&'a str>;

pub(crate) struct Failover<'a> {
    chosen: &'a Agent,
    persistence: Persistence,
    current: (Candidate<'a>, Cow<'a, Agent>),
    this_round: VecDeque<Candidate<'a>>,
    next_round: VecDeque<Candidate<'a>>,
    rounds: u32,
    asked_wait: Option<Duration>,
    /// What the user is told in the end: the chosen model's failure, else the first.
    blame: Option<(CallError, String)>,
}

impl<'a> Failover<'a> {
    /// `last` made the run's previous reply. It goes first, as only it can read its own reasoning.
    pub(crate) async fn new(
        chosen: &'a Agent,
        persistence: Persistence,
        last: Option<&str>,
    ) -> Self {
        let (models, own) = (&chosen.settings.models, chosen.model.profile().name.as_str());
        let others = models.fallback.iter().filter(|name| models.model_of(name) != own);
        let mut order = Vec::from_iter([None].into_iter().chain(others.map(|it| Some(&**it))));
        order.sort_by_key(|candidate| {
            let model = candidate.map_or(own, |name| models.model_of(name));
            (chosen.rests.has(&chosen.services, model), Some(model) != last)
        });
        let mut this_round = VecDeque::from(order);
        let first = this_round.pop_front().flatten();
        Self {
            chosen,
            persistence,
            current: (first, chosen.helped_by(first).await),
            this_round,
            next_round: VecDeque::new(),
            rounds: 0,
            asked_wait: None,
            blame: None,
        }
    }

    /// On the model whose turn it is.
    pub(crate) fn agent(&self) -> &Agent {
        &self.current.1
    }

    pub(crate) fn model(&self) -> &str {
        &self.agent().model.profile().name
    }

    pub(crate) async fn call(
        &self,
        account: &Account<'_>,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, CallError> {
        // A model that is merely slow gets all the time it needs once the others have failed too.
        let in_a_hurry = self.rounds == 0 && !self.this_round.is_empty();
        let patience = in_a_hurry.then_some(self.chosen.settings.models.fallback_after);
        // Boxed, or the nesting of futures passes the compiler's limit.
        let outcome =
            Box::pin(account.call(&*self.agent().model, request, on_delta, patience)).await;
        match &outcome {
            Ok(_) => self.chosen.rests.end(self.model()),
            Err(CallError::Model(ModelError { kind, detail, .. })) => {
                let (model, retries) = (self.model(), self.rounds);
                tracing::warn!(?kind, detail, model, retries, "a model call failed")
            }
            Err(_) => {}
        }
        outcome
    }

    pub(crate) async fn after(&mut self, error: CallError) -> Next {
        let (candidate, model) = (self.current.0, self.model().to_owned());
        let services = &self.chosen.services;
        match &error {
            CallError::Model(ModelError { kind, retry_after, .. })
                if let Some(retries) = self.retries_for(*kind) =>
            {
                self.chosen.rests.begin(services, &model, *retry_after);
                if self.rounds < retries && retry_after.is_none_or(|wait| wait <= LONGEST_WAIT) {
                    self.next_round.push_back(candidate);
                    self.asked_wait = self.asked_wait.max(*retry_after);
                }
            }
            // A fallback that cannot be used must not keep the next from its turn.
            CallError::Model(_) | CallError::Refused(_) if candidate.is_some() => {}
            // A fallback would only hide a wrong key or name, and must not stretch the budget.
            _ => return Next::GiveUp { error, model },
        }
        let earlier = self.blame.take().filter(|_| candidate.is_some());
        let (error, model) = earlier.unwrap_or((error, model));
        let mut wait = Duration::ZERO;
        if self.this_round.is_empty() {
            let backoff = services.backoff(self.persistence.first_wait, self.rounds);
            wait = self.asked_wait.take().unwrap_or(backoff);
            self.this_round = std::mem::take(&mut self.next_round);
            self.rounds += 1;
        }
        let Some(next) = self.this_round.pop_front() else { return Next::GiveUp { error, model } };
        self.blame = Some((error, model));
        if next != candidate {
            self.current = (next, self.chosen.helped_by(next).await);
            tracing::info!(model = self.model(), "trying another model");
        }
        Next::Try { wait, switched: next != candidate }
    }

    /// `None` for a failure that is neither an outage, throttling nor a spent quota.
    fn retries_for(&self, kind: Kind) -> Option<u32> {
        match kind {
            Kind::Throttled => Some(self.persistence.throttled_retries),
            Kind::Unavailable | Kind::Unreachable => Some(self.persistence.retries),
            Kind::QuotaSpent | Kind::NoQuota => Some(0),
            _ => None,
        }
    }
}
