//! Paying for calls on behalf of one scope.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use jiff::civil::Date;
use tokio::time::{Instant, sleep};

use super::{Amount, Cause, Figures, Price, Refusal, Unit, ledger, price, warning, worst_case};
use crate::ids::{Scope, SessionKey};
use crate::ports::{
    Bill, Delta, Meter, Model, ModelError, ModelErrorKind, ModelReply, ModelRequest, OnDelta,
    Quantity, Reservation, Route, StopReason, Usage,
};
use crate::store::timeline::EventKind;
use crate::store::usage::{Day, Heading, Hold};
use crate::timeline::{Mark, Timeline};
use crate::{Agent, Error, Language};

/// How long a call waits for room that calls under way may give back. A wait that outlasts
/// the function's time-out counts against the turn.
const MAX_WAIT: Duration = Duration::from_secs(20);
/// A call that began before this is more likely dead than about to end.
const USUAL_CALL: Duration = Duration::from_secs(120);
/// A request with next to no history, by its worst case.
const SMALL_REQUEST: u64 = 16_000;
/// Keeps a day within one row. The owner's own lines come on top.
const MAX_LINES: usize = 1000;

pub(crate) struct Account<'a> {
    pub agent: &'a Agent,
    pub scope: Scope,
    pub cause: Cause,
    /// Where an owner is talking to the agent in private, if that is what the calls are for.
    pub owners_chat: Option<(SessionKey, Route)>,
    /// Outside a turn, one that nobody reads.
    pub timeline: Timeline,
}

#[derive(Debug)]
pub(crate) enum CallError {
    Model(ModelError),
    Refused(Refusal),
    /// The ledger could not be written, so the call was not made.
    Ledger(Error),
}

impl Agent {
    pub(crate) fn account(&self, scope: &Scope, cause: Cause) -> Account<'_> {
        let timeline = Timeline::new(self.services.clock.clone());
        Account { agent: self, scope: scope.clone(), cause, owners_chat: None, timeline }
    }

    pub(crate) fn today(&self) -> Date {
        self.settings.timezone.to_datetime(self.services.clock.now()).date()
    }

    pub(crate) fn end_of(&self, date: Date) -> Timestamp {
        let next =
            date.tomorrow().and_then(|next| self.settings.timezone.to_timestamp(next.into()));
        next.unwrap_or(Timestamp::MAX)
    }
}

impl Account<'_> {
    /// One paid call. It is abandoned if its reply has not begun within `patience`.
    pub(crate) async fn call(
        &self,
        model: &dyn Model,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
        patience: Option<Duration>,
    ) -> Result<ModelReply, CallError> {
        let worst = worst_case::of_request(request);
        let reservation = self.hold(&model.profile().name, Quantity::Tokens(worst)).await?;
        let event = reservation.event;
        let (began, spoke) = (AtomicBool::new(false), AtomicBool::new(false));
        let watched = |delta: Delta<'_>| {
            began.store(true, Relaxed);
            if !matches!(delta, Delta::Began) && !spoke.swap(true, Relaxed) {
                self.timeline.first_token(event);
            }
            on_delta(delta);
        };
        let silence = async {
            if let Some(patience) = patience {
                sleep(patience).await;
                if !began.load(Relaxed) {
                    return ModelError::new(ModelErrorKind::Unavailable, "no reply began in time");
                }
            }
            std::future::pending().await
        };
        let (outcome, bill) = tokio::select! {
            biased;
            outcome = model.call(request, &watched) => {
                let broke = |error: &ModelError| error.kind == ModelErrorKind::Unavailable;
                let bill = match &outcome {
                    Ok(reply) => Bill::For(Quantity::Tokens(worst_case::of_reply(reply, worst))),
                    Err(error) if error.may_be_billed || spoke.load(Relaxed) => Bill::Unknown,
                    Err(error) if began.load(Relaxed) && broke(error) => Bill::Unknown,
                    Err(_) => Bill::Nothing,
                };
                (outcome, bill)
            }
            error = silence => (Err(error), Bill::Unknown),
        };
        match &outcome {
            Ok(reply) if reply.stop == StopReason::Filtered => self.remark(event, "filtered"),
            Ok(_) => {}
            Err(error) => self.remark(event, &format!("{:?}", error.kind)),
        }
        self.settle(reservation, bill).await;
        outcome.map_err(CallError::Model)
    }

    async fn hold(&self, model: &str, worst: Quantity) -> Result<Reservation, CallError> {
        let (agent, services) = (self.agent, &self.agent.services);
        let price = agent.settings.budget.price(model);
        let shrunk = match worst {
            Quantity::Tokens(it) => {
                Quantity::Tokens(Usage { input: it.input.min(SMALL_REQUEST), ..it })
            }
            other => other,
        };
        let [amount, least] =
            [worst, shrunk].map(|it| price::amount(price.map(Price::at_most), it));
        let under = Heading {
            scope: ledger::label(&self.scope),
            model: model.to_owned(),
            cause: self.cause,
        };
        let (id, give_up) = (services.random.id(), Instant::now() + MAX_WAIT);
        loop {
            let day = agent.today();
            let hold = Hold { under: under.clone(), at: services.clock.now(), amount };
            let attempt = agent.ledger.update(services, day, &[], |today| {
                if today.holds.contains_key(&id) {
                    return None;
                }
                let Some(refusal) = self.refusal(day, today, &hold, least, Timestamp::MAX) else {
                    today.holds.insert(id.clone(), hold.clone());
                    return None;
                };
                let lasting = self.refusal(day, today, &hold, least, services.ago(USUAL_CALL));
                let refusal = lasting.unwrap_or(refusal);
                let is_news = warning::is_due_on(refusal, today, &agent.settings.budget);
                Some((refusal, lasting.is_none(), is_news))
            });
            let (refusal, is_news) = match attempt.await.map_err(CallError::Ledger)? {
                None => return Ok(Reservation { day, id, event: self.enter(model, amount) }),
                Some((_, true, _)) if Instant::now() < give_up => {
                    sleep(services.backoff(Duration::from_secs(1), 0)).await;
                    continue;
                }
                Some((refusal, _, is_news)) => (refusal, is_news),
            };
            tracing::warn!(model, own = refusal.own, "the budget has no room for a call");
            let event = self.enter(model, Amount::default());
            self.remark(event, "over budget");
            self.timeline.end(event, true);
            // An owner who is being refused needs no warning besides.
            if is_news && self.owners_chat.is_none() {
                self.warn(day, refusal.unit).await;
            }
            return Err(CallError::Refused(refusal));
        }
    }

    /// Until it is settled a call counts for all that is `held`, as it does in the ledger.
    fn enter(&self, model: &str, held: Amount) -> Mark {
        let event = self.timeline.begin(EventKind::Model, model);
        self.timeline.edit(event, |event| event.amount = Some(held));
        match self.cause {
            Cause::Summary => self.remark(event, "summary"),
            Cause::Dream => self.remark(event, "Dream"),
            _ => {}
        }
        event
    }

    fn remark(&self, event: Mark, words: &str) {
        self.timeline.edit(event, |event| event.remark(words));
    }

    /// Why `wanted` does not fit beside what is spent and the holds made up to `until`. `least`
    /// is what it would need with no history.
    fn refusal(
        &self,
        date: Date,
        day: &Day,
        wanted: &Hold,
        least: Amount,
        until: Timestamp,
    ) -> Option<Refusal> {
        let (budget, resets) = (&self.agent.settings.budget, self.agent.end_of(date));
        let is_owner = self.scope == Scope::Owner;
        if !is_owner
            && day.lines.len() >= MAX_LINES
            && day.lines.iter().all(|line| line.under != wanted.under)
        {
            return Some(Refusal {
                own: true,
                unit: Unit::Microdollars,
                figures: None,
                resets,
                too_large: false,
            });
        }
        let own = (!is_owner).then_some((Some(wanted.under.scope.as_str()), budget.per_scope));
        [(None, budget.daily)].into_iter().chain(own).find_map(|(scope, limit)| {
            let held = day.holds.values().filter(|it| it.at <= until && it.under.is_of(scope));
            let used = day.spent(scope) + held.map(|hold| hold.amount).sum::<Amount>();
            Unit::BOTH.into_iter().find_map(|unit| {
                let (limit, needed) = (day.raised(limit).of(unit), wanted.amount.of(unit));
                let (left, own) = (limit.saturating_sub(used.of(unit)), scope.is_some());
                let figures = (own || is_owner).then_some(Figures { limit, left, needed });
                let too_large = (least.of(unit)..needed).contains(&limit);
                (needed > left).then_some(Refusal { own, unit, figures, resets, too_large })
            })
        })
    }
}

#[async_trait]
impl Meter for Account<'_> {
    async fn reserve(&self, model: &str, worst: Quantity) -> Result<Reservation, ModelError> {
        self.hold(model, worst).await.map_err(|error| match error {
            CallError::Model(error) => error,
            CallError::Refused(refusal) => {
                let told = self.agent.tell_of(refusal).text(Language::English);
                ModelError::new(ModelErrorKind::BudgetSpent, told)
            }
            CallError::Ledger(error) => {
                ModelError::new(ModelErrorKind::Unavailable, format!("the ledger failed: {error}"))
            }
        })
    }

    async fn settle(&self, Reservation { day, id, event }: Reservation, bill: Bill) {
        let (agent, budget) = (self.agent, &self.agent.settings.budget);
        let cost = |model: &str, used| {
            let usage = if let Quantity::Tokens(it) = used { it } else { Usage::default() };
            (usage, price::amount(budget.price(model), used))
        };
        self.timeline.end(event, !matches!(bill, Bill::For(_)));
        self.timeline.edit(event, |event| match bill {
            Bill::For(used) => (event.usage, event.amount) = Some(cost(&event.name, used)).unzip(),
            Bill::Nothing => event.amount = Some(Amount::default()),
            Bill::Unknown => {}
        });
        let settled = agent.ledger.update(&agent.services, day, &[], |day| {
            match (bill, day.holds.get(&id)) {
                (Bill::For(used), Some(hold)) => {
                    day.settle(&id, Some(cost(&hold.under.model, used)))
                }
                (Bill::Unknown, _) => day.settle(&id, None),
                _ => drop(day.holds.remove(&id)),
            }
            warning::due(day, budget)
        });
        match settled.await {
            Ok(None) => {}
            Ok(Some(unit)) => self.warn(day, unit).await,
            // No reason to lose what has been paid for.
            Err(error) => tracing::warn!(%error, "a call stays in the ledger at its worst case"),
        }
    }
}
