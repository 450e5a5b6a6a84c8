//! What `dormouse connect mochat` asks of Mochat, and tells its user.

use async_trait::async_trait;
use dormouse_core::ports::SendError;

use super::Mochat;
use crate::checkup::Account;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};

pub(crate) const GUIDE: Guide = Guide {
    title: "Mochat",
    limits: "Mochat has no webhook, so it is polled. `serve` looks every few seconds. A stack looks \
             once a minute, so an answer can start a minute late, and that costs up to $0.50 a \
             month even when nobody writes.\n\
             Replies are not streamed, and have no files or buttons.\n",
    way: Way::Fetched,
    instructions: |_| INSTRUCTIONS.to_owned(),
    credentials: |_| {
        vec![
            Credential::secret("claw_token", "Token (claw_…)"),
            Credential::plain("agent_user_id", "botUserId"),
        ]
    },
};

const INSTRUCTIONS: &str = "\
1. Register an agent, unless you have one. The answer holds its token and its botUserId:

   curl https://mochat.io/api/claw/agents/selfRegister --json '{\"name\":\"Dormouse\"}'

2. Bind it to the address with which you sign in at https://mochat.io. That opens your chat with it:

   curl https://mochat.io/api/claw/agents/bind -H 'X-Claw-Token: TOKEN' --json '{\"email\":\"ADDRESS\"}'
";

const NOTES: &str = "Messages from over five minutes before the first poll are not answered. Every \
    panel of the workspace is read unless `panels` lists some, and each one slows the polling.\n";

#[async_trait]
impl Setup for Mochat {
    /// The agent's id can be checked only against the members of its sessions.
    async fn connect(&self, _reach: &Reach) -> Result<Connected, SendError> {
        let (sessions, mut notes) = (self.sessions().await?, NOTES.to_owned());
        if sessions.iter().any(|session| session.lacks(&self.settings.agent_user_id)) {
            notes += "This agent's sessions do not list the id that you gave. Check that it is the \
                      botUserId, or the agent will take its own replies for messages.\n";
        }
        Ok(Connected { bot: self.title(), notes, start_link: None })
    }

    async fn account(&self) -> Result<Account, SendError> {
        self.sessions().await?;
        Ok(Account { bot: self.title(), webhook: None })
    }
}

impl Mochat {
    fn title(&self) -> String {
        format!("agent {}", self.settings.agent_user_id)
    }
}
