//! DuckDuckGo's page for browsers without JavaScript. It needs no key, and is not an official API.

use dom_query::{Document, Selection};
use reqwest::header::USER_AGENT;
use reqwest::{Client, RequestBuilder, StatusCode};
use url::Url;

use super::{Fault, Hit, Query, Service};

pub(super) const SERVICE: Service = Service {
    name: "DuckDuckGo",
    api_base: "https://html.duckduckgo.com",
    path: "/html/",
    request,
    read,
};

const TURNED_AWAY: Fault = Fault::Known(
    "turned the search away, as it often does to programs and cloud addresses. Don't retry now; \
     web_fetch still works. For dependable search the owner can set `provider` under \
     [tools.web_search] to brave, tavily or searxng.",
);

fn request(client: &Client, url: &str, _: &str, query: &Query) -> RequestBuilder {
    // Unquoted, a word such as `!important` would redirect to another site's search.
    let quote =
        |word: &str| if word.starts_with('!') { format!("\"{word}\"") } else { word.into() };
    let words: Vec<_> = query.words.split(' ').map(quote).collect();
    let form = [("q", Some(words.join(" "))), ("df", query.time_letter().map(String::from))];
    client.post(url).header(USER_AGENT, crate::web::USER_AGENT).form(&form)
}

fn read(status: StatusCode, body: &str) -> Result<Vec<Hit>, Fault> {
    let page = Document::from(body);
    if matches!(status.as_u16(), 202 | 403 | 418) || page.select("#challenge-form").exists() {
        return Err(TURNED_AWAY);
    }
    if status != StatusCode::OK {
        return Err(Fault::of(status, &page.select("title").text()));
    }
    let results = page.select(".result:not(.result--ad)");
    let hits: Vec<_> = results.iter().filter_map(|result| hit(&result)).collect();
    // A change in the page's markup must not pass for an empty answer.
    if hits.is_empty() && !page.select(".no-results, .result--no-result").exists() {
        return Err(Fault::Unreadable);
    }
    Ok(hits)
}

fn hit(result: &Selection<'_>) -> Option<Hit> {
    let link = result.select_single("a.result__a");
    let url = Url::parse(SERVICE.api_base).ok()?.join(&link.attr("href")?).ok()?;
    // Some links go by way of DuckDuckGo's own redirect.
    let target = url.query_pairs().find(|(name, _)| name == "uddg").map(|(_, to)| to.into_owned());
    Some(Hit {
        title: link.text().to_string(),
        url: target.unwrap_or_else(|| url.to_string()),
        snippet: result.select_single(".result__snippet").text().to_string(),
        date: String::new(),
    })
}
