//! What the account and the region must offer.

use anyhow::{anyhow, ensure};
use dormouse_admin::{Account, Stack};

use super::step;
use crate::output::note;

/// By CloudFormation's schemas for each region, as of December 2026.
const WITHOUT_FUNCTION_URLS: [&str; 14] = [
    "ap-east-2",
    "ap-south-2",
    "ap-southeast-4",
    "ap-southeast-5",
    "ap-southeast-6",
    "ap-southeast-7",
    "ca-west-1",
    "cn-northwest-1",
    "eu-central-2",
    "il-central-1",
    "me-central-1",
    "mx-central-1",
    "us-gov-east-1",
    "us-gov-west-1",
];
/// For the webhooks and the web app.
const SPARE_SLOTS: u32 = 4;
/// Each turn spends money, so a large quota is no reason for more.
const MOST_TURNS: u32 = 10;

/// With its number, which shows that the credentials work.
pub(crate) async fn account() -> anyhow::Result<(Account, String)> {
    let account = Account::at_hand().await?;
    let id = account.id().await.map_err(|error| {
        anyhow!(
            "{error}\nAWS could not be reached with working credentials: set AWS_PROFILE, or \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or renew them with `aws sso login`"
        )
    })?;
    Ok((account, id))
}

pub(super) fn region(region: &str, is_insisted_on: bool) -> anyhow::Result<()> {
    ensure!(
        is_insisted_on || !WITHOUT_FUNCTION_URLS.contains(&region),
        "CloudFormation cannot make Lambda function URLs in {region}, and webhooks need them; set \
         AWS_REGION to another, such as {}, or give --any-region if that has changed",
        if region.starts_with("cn-") { "cn-north-1" } else { "us-east-1" }
    );
    if region.starts_with("cn-") {
        note(
            "warning",
            "AWS in China has no Bedrock and no sandbox; see Regions in docs/deploy.md",
        );
    }
    Ok(())
}

pub(crate) fn is_idle(name: &str, Stack { status, .. }: &Stack) -> anyhow::Result<()> {
    ensure!(
        !status.ends_with("_IN_PROGRESS"),
        "the stack `{name}` is busy ({status}); run this when it has finished"
    );
    Ok(())
}

pub(super) fn can_be_updated(name: &str, Stack { status, .. }: &Stack) -> anyhow::Result<()> {
    ensure!(
        !status.ends_with("ROLLBACK_FAILED") && status != "DELETE_FAILED",
        "the stack `{name}` is {status}, so CloudFormation will not update it; mend what its events \
         name, run `dormouse --stack {name} destroy --keep-data`, and deploy again"
    );
    Ok(())
}

/// What is `wanted`, or else what the quota has room for, if it can be read.
pub(super) async fn concurrency(account: &Account, wanted: Option<u32>) -> Option<u32> {
    let slots = match account.lambda_slots().await {
        Ok(slots) => slots,
        Err(error) => {
            note("warning", format_args!("the Lambda quota could not be read: {error}"));
            return wanted;
        }
    };
    // A turn that runs a program holds two.
    let room = slots.saturating_sub(SPARE_SLOTS) / 2;
    let turns = wanted.unwrap_or(room.clamp(2, MOST_TURNS));
    step("Quota", format_args!("{slots} Lambda slots; {turns} turns at once"));
    if turns > room {
        let needed = 2 * turns + SPARE_SLOTS;
        let remedy = "ask Service Quotas for more of Lambda's \"Concurrent executions\"";
        note(
            "warning",
            format_args!("with under {needed} slots, webhooks may be refused; {remedy}"),
        );
    }
    Some(turns)
}
