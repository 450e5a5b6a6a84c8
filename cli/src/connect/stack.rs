//! What a stack needs before a platform can reach it.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Context, ensure};
use dormouse_aws::Inlet;
use dormouse_config::PlatformKind;

use crate::deploy;
use crate::provider::ask;
use crate::target::Target;

/// It adds the platform's function if the stack lacks it.
pub(super) async fn inlet(
    stack: &str,
    kind: PlatformKind,
    target: &Target,
) -> anyhow::Result<Inlet> {
    if let Some(inlet) = target.inlet(kind).await? {
        return Ok(inlet);
    }
    let title = dormouse_channels::guide(kind).title;
    let question = format!("The stack `{stack}` has no function for {title}. Add one?");
    let asks = stdin().is_terminal() && stderr().is_terminal();
    ensure!(!asks || ask::yes(&question).unwrap_or(false), "cancelled; nothing was changed");
    deploy::channels::add(stack, &[kind]).await?;
    let inlet = target.inlet(kind).await?;
    inlet.with_context(|| {
        format!("the stack `{stack}` has no function for {title}; deploy it again")
    })
}
