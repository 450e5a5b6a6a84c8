//! From `api_base`, as people paste it, to an endpoint's address.

use dormouse_config::Protocol;
use url::Url;

use crate::registry::without_endpoint;
use crate::target::{SetupError, Target};

const API_VERSION: &str = "api-version";

pub(super) fn of(target: &Target, path: &str) -> Result<Url, SetupError> {
    let no_address = || SetupError::NoAddress(target.provider.clone());
    let given = target.api_base.as_ref().ok_or_else(no_address)?;
    let base = without_endpoint(given.path());
    let mut url = given.clone();
    match target.protocol {
        Protocol::Azure => return azure(target, given, path).ok_or_else(no_address),
        // Anthropic's SDKs take the address without its version, so services publish it so.
        Protocol::Anthropic => url.set_path(&format!("{}/v1/{path}", base.trim_end_matches("/v1"))),
        _ => url.set_path(&format!("{base}/{path}")),
    }
    Ok(url)
}

/// The portal shows a resource's address with several endings, all of them from `/openai` on.
fn azure(target: &Target, given: &Url, path: &str) -> Option<Url> {
    let resource = given.path_segments()?.take_while(|segment| *segment != "openai");
    let mut url = given.clone();
    url.set_path(&resource.collect::<Vec<_>>().join("/"));
    // The dated API has no Responses under a deployment.
    let version = target.settings.api_version.as_deref().filter(|_| path != "responses");
    let api = if version.is_some() { vec!["deployments", &target.model] } else { vec!["v1"] };
    url.path_segments_mut().ok()?.pop_if_empty().push("openai").extend(api).extend(path.split('/'));

    url.set_query(None);
    let others = given.query_pairs().filter(|(name, _)| name != API_VERSION);
    for (name, value) in others.chain(version.map(|it| (API_VERSION.into(), it.into()))) {
        url.query_pairs_mut().append_pair(&name, &value);
    }
    Some(url)
}
