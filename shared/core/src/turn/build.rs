//! BUILD. The prompt is stored with the first step that depends on it, and only if it changed.

use super::{Halt, Turn, TurnState};
use crate::ports::{Key, Row};
use crate::prompt::{self, Prompt, Sources};
use crate::runner::{Kit, Role};
use crate::store::{keys, record};
use crate::{Agent, Error, text};

impl Turn<'_> {
    pub(super) async fn build(&mut self) -> Result<TurnState, Halt> {
        let open = self.open()?.clone();
        let (agent, goal) = (self.agent, self.goal_of(&open).cloned());
        let mut kit = self.kit().await?;
        kit.ration(crate::history::bytes_in(agent.input_tokens()) / 2);
        let key = keys::prompt(&self.session.key);
        if open.frozen {
            if let Some(prompt) = self.attend(stored(self.agent, &key), false).await?? {
                return Ok(TurnState::Run(prompt, kit));
            }
            self.session.head.prompt = None;
        }
        let workspace = self.workspace(&open);
        let scope = self.session.head.scope.clone();
        let sources = match self.sources.take() {
            Some(sources) => sources,
            None => self.attend(Sources::read(agent, &scope), false).await??,
        };
        let mut prompt =
            prompt::build(agent, sources, &workspace, &scope, &open, &kit, goal.as_ref());
        prompt.instruct(agent, &self.session.instructions);
        let body = record::encode(&prompt)?;
        let digest = Some(text::digest(&body));
        if self.session.head.prompt != digest {
            self.session.head.prompt = digest;
            let expires = self.session.expiry();
            self.session.stage_row(Row { expires, ..record::row(key, body) });
        }
        self.open()?.frozen = true;
        Ok(TurnState::Run(prompt, kit))
    }

    /// The tools of the open turn.
    pub(super) async fn kit(&mut self) -> Result<Kit, Halt> {
        let (agent, open) = (self.agent, self.open()?.clone());
        if agent.model.profile().tiny {
            return Ok(Kit::default());
        }
        let role = Role {
            owner: open.sender.owner,
            subagent: open.cause.is_subagent(),
            job: open.cause.is_job(),
            has_goal: self.goal_of(&open).is_some(),
            may_spawn: agent.settings.max_subagents > 0,
        };
        let own = Vec::from_iter(self.cron_tool(&open));
        self.attend(agent.tools.kit(&agent.settings.permissions, role, own), false).await
    }
}

async fn stored(agent: &Agent, key: &Key) -> Result<Option<Prompt>, Error> {
    let Some(row) = agent.services.table.get(key).await? else { return Ok(None) };
    Ok(agent.blobs().open(&row.body).await?.ok())
}
