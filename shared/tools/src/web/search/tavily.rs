//! Tavily's Search API.

use reqwest::{Client, RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fault, Hit, Query, Service, from_json};

pub(super) const SERVICE: Service =
    Service { name: "Tavily", api_base: "https://api.tavily.com", path: "/search", request, read };

#[derive(Serialize)]
struct Search<'a> {
    query: &'a str,
    max_results: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_range: Option<&'a str>,
}

#[derive(Deserialize)]
struct Answer {
    results: Vec<Value>,
}

fn request(client: &Client, url: &str, key: &str, query: &Query) -> RequestBuilder {
    let time_range = query.time_range.as_deref();
    let search = Search { query: &query.words, max_results: query.count, time_range };
    client.post(url).bearer_auth(key).json(&search)
}

fn read(status: StatusCode, body: &str) -> Result<Vec<Hit>, Fault> {
    match status.as_u16() {
        200 => Ok(Hit::all(&from_json::<Answer>(body)?.results, "content", "published_date")),
        401 => Err(Fault::Key),
        // The plan's limit, and that of pay-as-you-go.
        432 | 433 => Err(Fault::Quota),
        _ => Err(Fault::of(status, body)),
    }
}
