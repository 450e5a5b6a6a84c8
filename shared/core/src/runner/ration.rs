//! Keeps the tools of sources from making every request too large for the model.

use std::collections::BTreeSet;

use crate::ports::ToolSpec;

/// OpenAI refuses more.
const MAX_TOOLS: usize = 128;

/// The names of the tools to leave out, so that the rest take at most `room` bytes. Only tools
/// under one of `prefixes` are left out, and those sources take turns, so the longest list loses.
pub(super) fn excess(specs: &[ToolSpec], prefixes: &[String], room: usize) -> BTreeSet<String> {
    let mut counts = vec![0; prefixes.len()];
    let mut turn = |spec: &ToolSpec| {
        let mut sources = prefixes.iter().zip(&mut counts);
        let (_, count) = sources.find(|(prefix, _)| spec.name.starts_with(*prefix))?;
        *count += 1;
        Some(*count)
    };
    let mut queue = Vec::from_iter(specs.iter().map(|spec| (turn(spec), spec)));
    queue.sort_by_key(|(turn, _)| *turn);
    let (mut tools, mut bytes, mut excess) = (0, 0, BTreeSet::new());
    for (turn, spec) in queue {
        let size = spec.name.len() + spec.description.len() + spec.parameters.as_str().len();
        if turn.is_some() && (tools >= MAX_TOOLS || bytes + size > room) {
            excess.insert(spec.name.clone());
        } else {
            (tools, bytes) = (tools + 1, bytes + size);
        }
    }
    excess
}
