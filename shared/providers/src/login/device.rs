//! A login that waits for its owner to enter a code in a browser.

use std::time::Duration;

use dormouse_core::ports::{ModelError, ModelErrorKind as Kind};
use dormouse_net::json::source_at;
use secrecy::SecretString;
use serde_json::Value;
use tokio::time::{Instant, sleep};

/// Both vendors' codes last this long.
const LIFE: Duration = Duration::from_secs(15 * 60);
/// RFC 8628's default interval, and what it adds for each `slow_down`.
const STEP: Duration = Duration::from_secs(5);
const MAX_FAILURES_IN_A_ROW: u32 = 3;

pub struct Device {
    /// Where the owner enters the code.
    pub address: String,
    pub code: String,
    /// What we ask about it by.
    pub(super) id: SecretString,
    pub(super) interval: Duration,
}

pub(super) enum Poll {
    Pending,
    SlowDown,
    Granted(Value),
}

/// OpenAI writes it as a string.
pub(super) fn interval(answer: &Value) -> Duration {
    let seconds = source_at(answer, "/interval").trim().parse();
    seconds.map_or(STEP, Duration::from_secs).clamp(Duration::from_secs(1), LIFE)
}

pub(super) fn expired() -> ModelError {
    ModelError::new(Kind::LoggedOut, "the code was not entered in time")
}

impl Device {
    pub(super) async fn wait<F: Future<Output = Result<Poll, ModelError>>>(
        &self,
        poll: impl Fn() -> F,
    ) -> Result<Value, ModelError> {
        let (began, mut interval, mut failures) = (Instant::now(), self.interval, 0);
        while began.elapsed() < LIFE {
            sleep(interval).await;
            match poll().await {
                Ok(Poll::Granted(answer)) => return Ok(answer),
                Ok(Poll::Pending) => failures = 0,
                Ok(Poll::SlowDown) | Err(ModelError { kind: Kind::Throttled, .. }) => {
                    interval += STEP;
                }
                Err(error) => {
                    failures += 1;
                    let may_pass = matches!(error.kind, Kind::Unavailable | Kind::Unreachable);
                    if !may_pass || failures == MAX_FAILURES_IN_A_ROW {
                        return Err(error);
                    }
                }
            }
        }
        Err(expired())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use serde_json::json;

    use super::*;

    /// How it ends if every poll gives `answer`, and after how many polls.
    async fn ending(answer: fn() -> Result<Poll, ModelError>) -> (String, u32) {
        let (address, code, polls) = (String::new(), String::new(), Cell::new(0));
        let device = Device { address, code, id: "id".into(), interval: STEP };
        let waited = device.wait(|| async {
            polls.set(polls.get() + 1);
            answer()
        });
        (waited.await.unwrap_err().detail, polls.get())
    }

    #[tokio::test(start_paused = true)]
    async fn waiting_ends_with_the_code_or_with_an_outage() {
        assert_eq!(ending(|| Ok(Poll::Pending)).await, (expired().detail, 180));
        assert_eq!(ending(|| Ok(Poll::SlowDown)).await, (expired().detail, 19));
        let down = || Err(ModelError::new(Kind::Unreachable, "down"));
        assert_eq!(ending(down).await, ("down".to_owned(), 3));
    }

    #[test]
    fn any_interval_is_usable() {
        let given = [json!(7), json!(" 7"), json!(0), json!(-1), json!(null), json!(u64::MAX)];
        let seconds = given.map(|it| interval(&json!({ "interval": it })).as_secs());
        assert_eq!(seconds, [7, 7, 1, 5, 5, 900]);
    }
}
