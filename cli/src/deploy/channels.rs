//! The template's `Channels` parameter: the platforms that get a function only when named.

use std::collections::BTreeSet;

use anyhow::Context;
use dormouse_admin::Account;
use dormouse_config::PlatformKind;

use super::{checks, step, working};
use crate::output::note;
use crate::target::Target;

pub(crate) const PARAMETER: &str = "Channels";
const ALWAYS_THERE: [PlatformKind; 3] =
    [PlatformKind::Telegram, PlatformKind::Slack, PlatformKind::Feishu];

/// The parameter's value for what someone typed.
pub(crate) fn list(text: &str) -> Result<String, String> {
    let text = text.to_lowercase();
    let kind = |name| {
        PlatformKind::named(name).ok_or_else(|| {
            let optional = PlatformKind::ALL.into_iter().filter(|it| !ALWAYS_THERE.contains(it));
            let names = Vec::from_iter(optional.map(PlatformKind::name)).join(", ");
            format!("`{name}` is not one of {names}")
        })
    };
    let kinds: Result<Vec<_>, _> = names(&text).map(kind).collect();
    Ok(with("", &kinds?))
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|name| !name.is_empty())
}

/// The names in `list` may be those of a newer version.
fn with(list: &str, kinds: &[PlatformKind]) -> String {
    let added = kinds.iter().filter(|kind| !ALWAYS_THERE.contains(kind)).map(|kind| kind.name());
    let mut all = BTreeSet::from_iter(names(list));
    added.for_each(|name| _ = all.insert(name));
    Vec::from_iter(all).join(",")
}

/// Gives a stack the functions of these platforms. It needs neither SAM nor the code.
pub(crate) async fn add(name: &str, kinds: &[PlatformKind]) -> anyhow::Result<()> {
    let account = Account::at_hand().await?;
    let stack = account.stack(name).await?.with_context(|| format!("`{name}` is not a stack"))?;
    checks::is_idle(name, &stack)?;
    checks::can_be_updated(name, &stack)?;
    let added = with("", kinds);
    let current = stack.parameters.get(PARAMETER).with_context(|| {
        format!(
            "the stack `{name}` is of a version that lacks {added}; upgrade it with \
             `dormouse --stack {name} deploy --channels {added}`"
        )
    })?;
    let wanted = with(current, kinds);
    let updating = account.set_parameter(name, &stack, PARAMETER, &wanted);
    working(&format!("Adding {added} to the stack (a few minutes)"), updating).await.with_context(
        || format!("the stack was not changed; try `dormouse --stack {name} deploy --channels {wanted}`"),
    )?;
    step("Channels", wanted);
    Ok(())
}

/// Looks for channels in the config that have no function. A stack that `inherits` the config gets them.
pub(crate) async fn settle(name: &str, target: &Target, inherits: bool) -> anyhow::Result<()> {
    let mut lacking = Vec::new();
    for channel in target.stores.config.load().await?.channels.values() {
        let kind = channel.platform.kind();
        if target.inlet(kind).await?.is_none() && !lacking.contains(&kind) {
            lacking.push(kind);
        }
    }
    if inherits && !lacking.is_empty() {
        return add(name, &lacking).await;
    }
    for app in lacking.into_iter().map(PlatformKind::name) {
        let remedy = format!("`dormouse --stack {name} connect {app}` adds one");
        note("warning", format_args!("{app} is in the config, but has no function; {remedy}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_list_is_tidied_and_a_stray_name_refused() {
        assert_eq!(list("QQ, telegram,discord,qq,").unwrap(), "discord,qq");
        assert_eq!(list("").unwrap(), "");
        assert!(list("qq,irc").unwrap_err().starts_with("`irc` is not one of discord, whatsapp"));
    }

    #[test]
    fn adding_keeps_what_a_newer_version_named() {
        assert_eq!(with("signal,qq", &[PlatformKind::Email]), "email,qq,signal");
    }
}
