//! Brave's Web Search API.

use reqwest::header::ACCEPT;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Hit, Query, Service, from_json};

pub(super) const SERVICE: Service = Service {
    name: "Brave Search",
    api_base: "https://api.search.brave.com",
    path: "/res/v1/web/search",
    request,
    read,
};

#[derive(Deserialize)]
struct Answer {
    /// Only required, so that some other JSON is not taken for an empty answer.
    #[serde(rename = "type")]
    _kind: String,
    /// Left out if nothing was found.
    web: Option<Web>,
}

#[derive(Deserialize)]
struct Web {
    results: Vec<Value>,
}

fn request(client: &Client, url: &str, key: &str, query: &Query) -> RequestBuilder {
    client
        .get(url)
        .header("x-subscription-token", key)
        .header(ACCEPT, "application/json")
        .query(&[("q", &query.words), ("count", &query.count.to_string())])
        .query(&[("text_decorations", "false"), ("result_filter", "web")])
        .query(&[("freshness", query.time_letter().map(|letter| format!("p{letter}")))])
}

fn read(status: StatusCode, body: &str) -> Result<Vec<Hit>, Fault> {
    match status.as_u16() {
        200 => {}
        401 | 403 => return Err(Fault::Key),
        422 if body.contains("SUBSCRIPTION_TOKEN_INVALID") => return Err(Fault::Key),
        402 => return Err(Fault::Quota),
        429 if body.contains("QUOTA_LIMITED") => return Err(Fault::Quota),
        _ => return Err(Fault::of(status, body)),
    }
    let results = from_json::<Answer>(body)?.web.map(|web| web.results).unwrap_or_default();
    let mut hits = Hit::all(&results, "description", "page_age");
    // Snippets are HTML even without decorations.
    for Hit { snippet, .. } in &mut hits {
        *snippet = dom_query::Document::fragment(snippet.as_str()).text().to_string();
    }
    Ok(hits)
}
