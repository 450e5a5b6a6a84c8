//! Why no image was made, in words that the model can pass on.

use dormouse_core::ports::{ModelError, ModelErrorKind as Kind, ToolError};

pub(super) fn explain(model: &str, ModelError { kind, detail, .. }: ModelError) -> ToolError {
    let cause = match kind {
        Kind::BudgetSpent => return ToolError(format!("No image was made. {detail}")),
        Kind::Throttled => "is busy; try again in a minute",
        Kind::Unavailable | Kind::Unreachable => "failed or could not be reached",
        Kind::Invalid | Kind::Overflow => "refused the request; a simpler one may work",
        Kind::Unauthorized | Kind::LoggedOut => {
            "refused the credentials; the owner must check them"
        }
        Kind::Forbidden | Kind::NoQuota | Kind::NeedsUseCase => {
            "is not open to this account; the owner must ask its provider for access"
        }
        Kind::NotSubscribed => {
            "needs an AWS Marketplace subscription; the owner must call it once as an \
             administrator in the Bedrock console"
        }
        Kind::QuotaSpent => "has no quota or credit left at its provider",
        Kind::UnknownModel | Kind::NeedsProfile => {
            "was not found; the owner must check its name and, on Bedrock, the provider's region"
        }
        Kind::NoGuardrail => "cannot use the provider's `guardrail`, which must be in its region",
        Kind::Misconfigured => "is set up wrongly; the owner must check the provider's settings",
    };
    tracing::warn!(?kind, detail, model, "an image could not be generated");
    ToolError(format!("No image was made: {model} {cause}."))
}
