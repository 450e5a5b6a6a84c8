//! One client's side of a session: it submits messages, sees that their turns run, and collects
//! what comes back.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use dormouse_core::ids::SessionKey;
use dormouse_core::mailbox::{Mail, Mailbox};
use dormouse_core::ports::{Route, TurnEvent};
use dormouse_core::workspace::attach_project;
use dormouse_core::{Error, Services};
use dormouse_host::Stores;
use tokio::time::sleep;

use super::client::Client;
use super::passes::Passes;
use super::remote::Remote;

/// Short enough for text to flow.
const POLL: Duration = Duration::from_millis(40);
/// How often an idle chat looks for what a job has sent.
const IDLE_POLL: Duration = Duration::from_secs(1);
const IDLE_POLL_OF_STACK: Duration = Duration::from_secs(5);

pub(crate) enum Update {
    Event(TurnEvent),
    /// It comes again until it is dismissed, so that none is lost unseen.
    Mail(Mail),
    Warning(String),
}

enum Turns {
    Here(Box<Passes>),
    Remote(Box<Remote>),
}

pub(crate) struct Conversation {
    services: Services,
    mailbox: Mailbox,
    session: SessionKey,
    client: Client,
    /// Of its messages.
    route: Route,
    turns: Turns,
    /// The ids of this client's messages that have no answer yet.
    awaited: BTreeSet<String>,
    /// A goal or a subagent of this client's has more to bring.
    goes_on: bool,
    /// It carries on the goal and the subagents of a client that has gone.
    adopts: bool,
}

impl Conversation {
    /// Its messages mount the folder `project`.
    pub(crate) fn here(passes: Passes, client: Client, project: Option<&str>) -> Self {
        let (services, session) = (passes.agent.services.clone(), passes.session.clone());
        let mailbox = Mailbox::new(services.clone(), passes.agent.files.clone());
        let mut route = Mailbox::route(&session, &client.name);
        if let Some(folder) = project {
            attach_project(&mut route, folder);
        }
        Self::new(services, mailbox, session, client, route, Turns::Here(Box::new(passes)))
    }

    pub(crate) fn on_stack(stack: &str, stores: Stores, session: SessionKey, home: &Path) -> Self {
        let Stores { services, files, .. } = stores;
        let (client, mailbox) =
            (Client::of_stack(&services, home), Mailbox::new(services.clone(), files));
        let route = Mailbox::route(&session, &client.name);
        let turns = Turns::Remote(Box::new(Remote::new(stack)));
        Self::new(services, mailbox, session, client, route, turns)
    }

    fn new(
        services: Services,
        mailbox: Mailbox,
        session: SessionKey,
        client: Client,
        route: Route,
        turns: Turns,
    ) -> Self {
        let (awaited, goes_on, adopts) = Default::default();
        Self { services, mailbox, session, client, route, turns, awaited, goes_on, adopts }
    }

    /// For a person, who watches replies being written, and can stop abandoned work. A script
    /// would only hang on that.
    pub(crate) fn stay_open(&mut self) {
        self.adopts = true;
        match &mut self.turns {
            Turns::Here(passes) => passes.dream_meanwhile(),
            Turns::Remote(remote) => {
                remote.stream(&self.services, &self.session);
                self.route = Mailbox::remote_route(&self.session, &self.client.name);
            }
        }
    }

    /// What answers, and in which session.
    pub(crate) fn title(&self) -> String {
        match &self.turns {
            Turns::Here(it) => format!("{} · {}", it.agent.model.profile().name, self.session),
            Turns::Remote(remote) => format!("stack {} · {}", remote.stack, self.session),
        }
    }

    /// Returns the id by which [`Mail::answers`] names the message.
    pub(crate) async fn submit(&mut self, text: &str) -> Result<String, Error> {
        let id = self.services.submit(&self.session, self.route.clone(), text.trim()).await?;
        self.awaited.insert(id.clone());
        match &mut self.turns {
            Turns::Here(passes) => passes.wake(),
            Turns::Remote(remote) => remote.wake(&self.services, &self.session).await,
        }
        Ok(id)
    }

    /// What has happened since the last call, in order.
    pub(crate) async fn poll(&mut self) -> anyhow::Result<Vec<Update>> {
        match &mut self.turns {
            Turns::Here(passes) => passes.reap().await?,
            Turns::Remote(remote) => {
                if !remote.is_due() {
                    return Ok(Vec::new());
                }
            }
        }
        // Before the mail is read, so that work which has ended has left all of its mail.
        self.look_ahead().await?;
        let mut mail = self.mailbox.read(&self.session).await?;
        mail.retain(|mail| self.client.collects(mail, self.services.clock.now()));
        let waited = self.awaited.len();
        self.awaited.retain(|id| !mail.iter().any(|mail| mail.answers.contains(id)));

        // Events are taken after the mail is read, and before the next turn can add its own.
        let mut events = match &mut self.turns {
            Turns::Here(passes) => passes.events(),
            Turns::Remote(remote) => remote.events(&mail).await?,
        };
        events.retain(|(client, _)| self.client.stands_for(client.as_deref()));
        let awaits = !self.awaited.is_empty();
        let warning = match &mut self.turns {
            Turns::Here(passes) => {
                passes.taken &= events.is_empty();
                if !passes.advance(awaits, self.goes_on) {
                    // Such messages were cancelled from elsewhere.
                    self.awaited.clear();
                }
                None
            }
            Turns::Remote(remote) => remote
                .advance(awaits || self.goes_on, self.awaited.len() < waited)
                .inspect_err(|_| self.awaited.clear())?,
        };
        let events = events.into_iter().map(|(_, event)| Update::Event(event));
        Ok(events
            .chain(mail.into_iter().map(Update::Mail))
            .chain(warning.map(Update::Warning))
            .collect())
    }

    /// Ends once there is mail to collect, such as a reminder that `serve` has left.
    pub(crate) fn wait_for_mail(&self) -> impl Future<Output = ()> + use<> {
        let (mailbox, session) = (self.mailbox.clone(), self.session.clone());
        let (client, clock) = (self.client.clone(), self.services.clock.clone());
        let pause = if let Turns::Here(_) = self.turns { IDLE_POLL } else { IDLE_POLL_OF_STACK };
        async move {
            loop {
                sleep(pause).await;
                let mail = mailbox.read(&session).await.unwrap_or_default();
                if mail.iter().any(|mail| client.collects(mail, clock.now())) {
                    return;
                }
            }
        }
    }

    pub(crate) async fn dismiss(&self, mail: &Mail) -> Result<(), Error> {
        self.mailbox.remove(&self.session, mail).await
    }

    /// Nothing more will come until another message is submitted.
    pub(crate) fn is_settled(&self) -> bool {
        match &self.turns {
            Turns::Here(passes) => passes.is_settled(),
            Turns::Remote(remote) => remote.settled,
        }
    }

    /// Whether more will come after the answer, from a goal or a subagent.
    pub(crate) fn goes_on(&self) -> bool {
        self.goes_on
    }

    pub(crate) fn subagents_at_work(&self) -> usize {
        match &self.turns {
            Turns::Here(passes) => passes.subagents_at_work(),
            Turns::Remote(remote) => remote.subagents,
        }
    }

    /// Whether this client asked for it, rather than one that has gone.
    pub(crate) fn asked_for(&self, mail: &Mail) -> bool {
        self.client.is(mail.client.as_deref())
    }

    /// Another process is running the session, so its turn sends no events here.
    pub(crate) fn is_elsewhere(&self) -> bool {
        matches!(&self.turns, Turns::Here(passes) if passes.taken)
    }

    /// Waits until it is worth polling again.
    pub(crate) async fn pause(&mut self) {
        match &mut self.turns {
            Turns::Here(passes) => passes.pause(POLL).await,
            Turns::Remote(_) => sleep(POLL).await,
        }
    }

    pub(crate) async fn close(self) {
        if let Turns::Here(passes) = self.turns {
            passes.close().await;
        }
    }

    async fn look_ahead(&mut self) -> anyhow::Result<()> {
        let (own, adopts) = (&self.client, self.adopts);
        let ours = |route: &Route| {
            let client = route.thread.as_deref();
            route.channel == Mailbox::CHANNEL
                && (own.is(client) || adopts && own.stands_for(client))
        };
        let underway = self.services.underway(&self.session, ours).await?;
        self.goes_on = underway.goes_on || (self.goes_on && underway.sending);
        match &mut self.turns {
            Turns::Here(passes) => passes.follow(&underway.subagents).await?,
            Turns::Remote(remote) => remote.follow(&underway),
        }
        Ok(())
    }
}
