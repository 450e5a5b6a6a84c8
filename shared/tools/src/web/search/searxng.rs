//! A SearXNG instance's search API. It takes no count, and answers with a page of results.

use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Hit, Query, Service, from_json};

/// It has no address of its own: the config requires one.
pub(super) const SERVICE: Service =
    Service { name: "SearXNG", api_base: "", path: "/search", request, read };

#[derive(Deserialize)]
struct Answer {
    results: Vec<Value>,
    /// Each is an engine's name and its trouble.
    #[serde(default)]
    unresponsive_engines: Vec<Value>,
}

fn request(client: &Client, url: &str, _: &str, query: &Query) -> RequestBuilder {
    let request = client.get(url).query(&[("q", query.words.as_str()), ("format", "json")]);
    request.query(&[("time_range", &query.time_range)])
}

fn read(status: StatusCode, body: &str) -> Result<Vec<Hit>, Fault> {
    let Answer { results, unresponsive_engines } = match status.as_u16() {
        200 => from_json(body)?,
        403 => {
            return Err(Fault::Known(
                "does not serve JSON. The owner must add `json` to `search.formats` in its \
                 settings.yml.",
            ));
        }
        429 => {
            return Err(Fault::Known(
                "turned the search away. If its limiter is on, the owner must let this address \
                 through, with `pass_ip` in limiter.toml.",
            ));
        }
        _ => return Err(Fault::of(status, body)),
    };
    if results.is_empty() && !unresponsive_engines.is_empty() {
        let engines = Value::from(unresponsive_engines);
        return Err(Fault::Other(format!("No results, and these engines failed: {engines}")));
    }
    Ok(Hit::all(&results, "content", "publishedDate"))
}
