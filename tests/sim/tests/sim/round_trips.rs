//! What a pass reads side by side, and that doing so is safe.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dormouse_core::ports::{Due, Key, Range, Row, ServiceError, Table, Write, WriteError};
use dormouse_core::{Error, Lane, Shift};
use dormouse_sim::Hosting;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::bench::{Bench, HOUR, pause};

#[tokio::test(start_paused = true)]
async fn a_warm_turn_waits_for_storage_four_times_before_it_calls_the_model() {
    const LATENCY: Duration = Duration::from_millis(200);
    for person in ["olive", "ann"] {
        let mut bench = Bench::stopped(Hosting::LAMBDA);
        bench.world.policy.allow_from = vec!["*".into()];
        let shift = || Shift::lambda(HOUR, 3);
        let turn = async || {
            bench.post(bench.message(person, person, "hello")).await;
            let queue = &bench.agent.services.queue;
            let receipt = queue.receive(HOUR, HOUR).await.unwrap().unwrap();
            let (began, asked) = (Instant::now(), bench.model.requests().len());
            let called = async {
                while bench.model.requests().len() == asked {
                    sleep(Duration::from_millis(1)).await;
                }
                began.elapsed()
            };
            let (agent, shift) = (async { Ok::<_, String>(&bench.agent) }, shift());
            let (_, waited) =
                tokio::join!(bench.agent.services.work(&receipt, &shift, agent), called);
            queue.ack(&receipt.handle).await.unwrap();
            waited
        };
        turn().await;
        bench.chaos.set_latency(LATENCY);

        let calls = turn().await.as_millis() / LATENCY.as_millis();
        assert_eq!(calls, 4 + 1, "the last is the model's own, for {person}");
    }
}

/// Takes a minute to begin reading a single row, such as a head.
struct SlowGets(Arc<dyn Table>);

#[async_trait]
impl Table for SlowGets {
    async fn get(&self, key: &Key) -> Result<Option<Row>, ServiceError> {
        pause(60).await;
        self.0.get(key).await
    }

    async fn query(&self, range: &Range) -> Result<Vec<Row>, ServiceError> {
        self.0.query(range).await
    }

    async fn due(&self, until: Timestamp) -> Result<Vec<Due>, ServiceError> {
        self.0.due(until).await
    }

    async fn scan(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, ServiceError> {
        self.0.scan(after, limit).await
    }

    async fn transact(&self, writes: &[Write]) -> Result<(), WriteError> {
        self.0.transact(writes).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_answered_between_the_reads_of_inbox_and_head_gets_no_second_turn() {
    for text in ["hello", "/help"] {
        let bench = Bench::stopped(Hosting::Local);
        bench.say(text).await;
        let (session, shift) = ("sim:olive".parse().unwrap(), Shift::local(Default::default()));
        let mut slow = bench.agent.clone();
        slow.services.table = Arc::new(SlowGets(slow.services.table));

        let (late, prompt) = tokio::join!(slow.pass(&session, Lane::Chat, &shift), async {
            pause(1).await;
            bench.agent.pass(&session, Lane::Chat, &shift).await
        });

        assert!(matches!((&late, &prompt), (Err(Error::Fenced), Ok(_))), "{late:?} {prompt:?}");
        assert_eq!(bench.replies().len(), 1);
    }
}
