//! A model that is called with a login's token, over one of the usual protocols.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use dormouse_config::Protocol;
use dormouse_core::ports::{
    Delta, Model, ModelError, ModelErrorKind as Kind, ModelProfile, ModelReply, ModelRequest,
    OnDelta,
};
use dormouse_core::renewal::Access;
use reqwest::header::HeaderMap;
use tokio::sync::OnceCell;

use super::Account;
use super::copilot::{self, Listed};
use crate::registry::Login;
use crate::target::Target;

pub(super) struct Subscribed {
    account: Account,
    profile: ModelProfile,
    /// Its entry in Copilot's list, which leaves out some names that work.
    listed: OnceCell<Option<Listed>>,
}

impl Subscribed {
    pub(super) fn new(account: Account) -> Self {
        Self { profile: account.issuer.target.guessed_profile(), account, listed: OnceCell::new() }
    }

    async fn call_with(
        &self,
        access: &Access,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError> {
        let (target, request) = match self.account.login {
            Login::Copilot => self.for_copilot(access, request).await?,
            Login::Codex => {
                (self.account.bearing(access, HeaderMap::new())?, Cow::Borrowed(request))
            }
        };
        let model = crate::over_http(target);
        let model = model.map_err(|error| ModelError::new(error.kind(), error.to_string()))?;
        model.call(&request, on_delta).await
    }

    async fn for_copilot<'a>(
        &self,
        access: &Access,
        request: &'a ModelRequest,
    ) -> Result<(Target, Cow<'a, ModelRequest>), ModelError> {
        let mut target = self.account.bearing(access, copilot::call_headers(request))?;
        let find = || async {
            let models = copilot::models(&target).await?;
            Ok::<_, ModelError>(models.into_iter().find(|model| model.id == target.model))
        };
        let listed = self.listed.get_or_try_init(find).await?.as_ref();
        let protocol = target.settings.protocol.or(listed.map(|it| it.protocol));
        target.protocol = protocol.unwrap_or(Protocol::OpenAi);
        let mut request = Cow::Borrowed(request);
        let limit = listed.and_then(|it| it.max_output_tokens);
        if let Some(limit) = limit.filter(|limit| *limit < request.max_output_tokens) {
            request.to_mut().max_output_tokens = limit;
        }
        Ok((target, request))
    }
}

#[async_trait]
impl Model for Subscribed {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError> {
        let began = AtomicBool::new(false);
        let watched = |delta: Delta<'_>| {
            began.store(true, Relaxed);
            on_delta(delta);
        };
        let access = self.account.access(None).await?;
        match self.call_with(&access, request, &watched).await {
            Err(error) if error.kind == Kind::Unauthorized => {
                // A second call would say it all again. The runner's retry meets the refusal first.
                if began.load(Relaxed) {
                    return Err(ModelError { kind: Kind::Unavailable, ..error });
                }
            }
            outcome => return outcome,
        }
        let renewed = self.account.access(Some(&access.token)).await?;
        self.call_with(&renewed, request, on_delta).await.map_err(|error| match error.kind {
            Kind::Unauthorized => ModelError { kind: Kind::LoggedOut, ..error },
            _ => error,
        })
    }
}
