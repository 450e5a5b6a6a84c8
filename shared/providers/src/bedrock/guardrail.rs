//! Bedrock Guardrails. No part of a request is singled out, so a guardrail reads the whole
//! history: a message that it blocked must not reach the model with the next one.

use aws_sdk_bedrockruntime::types::{
    GuardrailAssessment, GuardrailStreamConfiguration, GuardrailStreamProcessingMode,
    GuardrailTrace, GuardrailTraceAssessment,
};
use dormouse_config::Guardrail;

/// Synchronous, so that no word is shown before it has been checked.
pub(super) fn configuration(guardrail: &Guardrail) -> GuardrailStreamConfiguration {
    GuardrailStreamConfiguration::builder()
        .guardrail_identifier(&guardrail.id)
        .guardrail_version(&guardrail.version)
        .stream_processing_mode(GuardrailStreamProcessingMode::Sync)
        .trace(GuardrailTrace::Enabled)
        .build()
}

/// Masking and blocking have the same stop reason, but a masked reply is still the answer.
pub(super) fn only_masked(trace: &GuardrailTraceAssessment) -> bool {
    let input = trace.input_assessment.iter().flat_map(|all| all.values());
    let output = trace.output_assessments.iter().flat_map(|all| all.values()).flatten();
    let taken: Vec<_> = input.chain(output).flat_map(actions).filter(|it| *it != "NONE").collect();
    !taken.is_empty() && taken.iter().all(|action| *action == "ANONYMIZED")
}

fn actions(assessment: &GuardrailAssessment) -> Vec<&str> {
    let mut actions = Vec::new();
    if let Some(policy) = &assessment.topic_policy {
        actions.extend(policy.topics.iter().map(|it| it.action.as_str()));
    }
    if let Some(policy) = &assessment.content_policy {
        actions.extend(policy.filters.iter().map(|it| it.action.as_str()));
    }
    if let Some(policy) = &assessment.word_policy {
        actions.extend(policy.custom_words.iter().map(|it| it.action.as_str()));
        actions.extend(policy.managed_word_lists.iter().map(|it| it.action.as_str()));
    }
    if let Some(policy) = &assessment.sensitive_information_policy {
        actions.extend(policy.pii_entities.iter().map(|it| it.action.as_str()));
        actions.extend(policy.regexes.iter().map(|it| it.action.as_str()));
    }
    if let Some(policy) = &assessment.contextual_grounding_policy {
        actions.extend(policy.filters().iter().map(|it| it.action.as_str()));
    }
    actions
}
