//! The SES receipt rule that leads a stack's mail to its function. The user adds it: a region has
//! one active rule set, which may serve other mail.

use anyhow::Context;
use dormouse_aws::Inlet;
use dormouse_channels::email::SES_FOLDER;
use dormouse_config::PlatformKind;
use dormouse_core::text;
use serde_json::json;

use crate::target::Target;

pub(super) async fn steps(channel: &str, address: &str, target: &Target) -> anyhow::Result<String> {
    let inlet = target.inlet(PlatformKind::Email).await?;
    let (Some(stack), Some(bucket), Some(Inlet::Function(function))) =
        (target.stack(), target.bucket(), inlet)
    else {
        anyhow::bail!("the stack has no function for email; deploy it again");
    };
    let region = function.split(':').nth(3).context("the email function's ARN has no region")?;
    let rule = json!({
        // At most 64 characters, and the last must be a letter or a digit.
        "Name": format!("{}-{channel}-rule", text::prefix(stack, 25)),
        "Enabled": true,
        "ScanEnabled": true,
        "Recipients": [address],
        "Actions": [
            { "S3Action": { "BucketName": bucket, "ObjectKeyPrefix": format!("{SES_FOLDER}/") } },
            { "LambdaAction": { "FunctionArn": function, "InvocationType": "Event" } },
        ],
    });
    // An address may hold an apostrophe, which would end the shell's quotes.
    let rule = rule.to_string().replace('\'', "\\u0027");
    let ses = format!("aws ses --region {region}");
    Ok(format!(
        "No mail arrives until SES has a rule for it. See which rule set is active:\n\n  \
         {ses} describe-active-receipt-rule-set\n\n\
         Only if that prints none, make one:\n\n  \
         {ses} create-receipt-rule-set --rule-set-name dormouse\n  \
         {ses} set-active-receipt-rule-set --rule-set-name dormouse\n\n\
         Add the rule, with the active set's name in place of `dormouse`. If it is there from \
         before, use update-receipt-rule.\n\n  \
         {ses} create-receipt-rule --rule-set-name dormouse --rule '{rule}'\n"
    ))
}
