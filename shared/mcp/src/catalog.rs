//! What a server offers, as the model will see it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use dormouse_core::ports::ToolSpec;
use dormouse_core::text;
use dormouse_net::Redactor;
use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::content::redacted;
use crate::failure::within;
use crate::transport::{Connection, MAX_MESSAGE_BYTES};
use crate::{Failure, names, schema};

const MAX_PAGES: usize = 100;
const MAX_LISTED: usize = 5000;
/// All of it is stored in one row.
const MAX_BYTES: usize = 340 * 1024;
const MAX_DESCRIPTION_CHARS: usize = 2000;
const MAX_NOTES: usize = 20;
const SIDE_LIST_WAIT: Duration = Duration::from_secs(5);
const RESOURCES: &str = "resources";
const PROMPTS: &str = "prompts";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    pub entries: Vec<Entry>,
    /// For the owner: what was left out, and why.
    pub notes: Vec<String>,
    /// Whether the server needs `initialize`, as before protocol 2026-07-28.
    pub(crate) handshake: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub spec: ToolSpec,
    pub(crate) action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    /// `name` is the server's own, and `renamed` leads to its own names for arguments.
    Call {
        name: String,
        renamed: BTreeMap<String, String>,
    },
    Resources,
    Prompts,
}

pub(crate) async fn survey(
    connection: &Connection,
    prefix: &str,
    enabled: Option<&[String]>,
    redactor: &Redactor,
) -> Result<Catalog, Failure> {
    let info = connection.peer_info();
    let can = info.as_ref().map(|info| info.capabilities.clone()).unwrap_or_default();
    let wanted = |name: &str| enabled.is_none_or(|names| names.iter().any(|it| it == name));
    // Servers claim both of these whether or not they have any, and each tool costs tokens.
    let (resources, prompts) =
        (can.resources.is_some() && wanted(RESOURCES), can.prompts.is_some() && wanted(PROMPTS));
    let (tools, fixed, templated, prompts) = tokio::join!(
        list_tools(connection),
        has_any(resources, async { Ok(connection.list_resources(None).await?.resources) }),
        has_any(resources, async {
            Ok(connection.list_resource_templates(None).await?.resource_templates)
        }),
        has_any(prompts, async { Ok(connection.list_prompts(None).await?.prompts) }),
    );
    let tools = match tools {
        Err(Failure::Answered(_)) if can.tools.is_none() => Vec::new(),
        listed => listed?,
    };
    let tools = Vec::from_iter(tools.into_iter().map(|tool| redacted(tool, redactor)));
    let own = [(fixed || templated, resources_entry(prefix)), (prompts, prompts_entry(prefix))];
    let own = own.into_iter().filter_map(|(offered, entry)| offered.then_some(entry)).collect();
    let mut catalog = Catalog::of(&tools, own, prefix, enabled);
    catalog.handshake = info.is_some_and(|info| info.protocol_version.has_initialize());
    if catalog.entries.is_empty() {
        let why = catalog.notes.first().map(|note| format!(": {note}")).unwrap_or_default();
        return Err(Failure::Broken(format!("it offers nothing that can be used{why}")));
    }
    Ok(catalog)
}

/// As plain JSON, so that one malformed tool does not take the others with it.
async fn list_tools(connection: &Connection) -> Result<Vec<Value>, Failure> {
    let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
    for _ in 0..MAX_PAGES {
        let request = ListToolsRequest::with_param(page(cursor));
        let listed =
            json!(connection.send_request(ClientRequest::ListToolsRequest(request)).await?);
        let Some(more) = listed.get("tools").and_then(Value::as_array) else {
            return Err(Failure::Broken("its answer to `tools/list` holds no list".into()));
        };
        bytes += listed.to_string().len();
        if bytes > MAX_MESSAGE_BYTES || tools.len() + more.len() > MAX_LISTED {
            break;
        }
        tools.extend_from_slice(more);
        match listed.get("nextCursor").and_then(Value::as_str) {
            None | Some("") => return Ok(tools),
            Some(next) => cursor = Some(next.to_owned()),
        }
    }
    Err(Failure::Broken("its list of tools is over 100 pages, 5,000 tools or 16 MiB".into()))
}

pub(crate) fn page(cursor: Option<String>) -> PaginatedRequestParams {
    PaginatedRequestParams::default().with_cursor(cursor)
}

/// A list that is slow or broken gets the benefit of the doubt.
async fn has_any<T>(claimed: bool, list: impl Future<Output = Result<Vec<T>, Failure>>) -> bool {
    claimed
        && match within(SIDE_LIST_WAIT, list).await {
            Ok(items) => !items.is_empty(),
            Err(failure) => !matches!(failure, Failure::Answered(_)),
        }
}

impl Catalog {
    fn of(tools: &[Value], own: Vec<Entry>, prefix: &str, enabled: Option<&[String]>) -> Self {
        let named: BTreeMap<&str, &Value> =
            tools.iter().filter_map(|tool| Some((tool["name"].as_str()?, tool))).collect();
        let mut notes = Vec::new();
        if named.len() < tools.len() {
            notes.push("tools with no name, or with another's, are left out".to_owned());
        }
        let names = names::assign(prefix, named.keys().copied(), &[RESOURCES, PROMPTS]);
        let (mut entries, mut bytes) = (own, 0);
        let mut met = BTreeSet::from([RESOURCES, PROMPTS]);
        for ((original, tool), name) in named.into_iter().zip(names.into_values()) {
            let spellings = [original, &name, name.strip_prefix(prefix).unwrap_or_default()];
            let asked_for = enabled.into_iter().flatten().map(String::as_str);
            let asked_for = Vec::from_iter(asked_for.filter(|it| spellings.contains(it)));
            if enabled.is_some() && asked_for.is_empty() {
                continue;
            }
            met.extend(asked_for);
            let fitted = (bytes <= MAX_BYTES).then(|| call_entry(original, name, tool));
            bytes += fitted.iter().flatten().map(|it| json!(it).to_string().len()).sum::<usize>();
            let why = match fitted {
                Some(Ok(entry)) if bytes <= MAX_BYTES => {
                    entries.push(entry);
                    continue;
                }
                Some(Err(why)) => why,
                _ => "the list is over 340 KiB; choose some with `enabled_tools`",
            };
            notes.push(format!("`{}` is left out: {why}", text::one_line(original, 64)));
        }
        for name in enabled.into_iter().flatten().filter(|name| !met.contains(name.as_str())) {
            notes.push(format!(
                "it has no `{}`, named in `enabled_tools`",
                text::one_line(name, 64)
            ));
        }
        if notes.len() > MAX_NOTES {
            let more = notes.split_off(MAX_NOTES).len();
            notes.push(format!("and {more} more"));
        }
        Self { entries, notes, handshake: false }
    }
}

fn call_entry(original: &str, name: String, tool: &Value) -> Result<Entry, &'static str> {
    let input = &tool["inputSchema"];
    if !input.is_object() {
        return Err("it has no `inputSchema`");
    }
    let parameters = schema::simplify(input).ok_or("its schema is over 24 KiB")?;
    // Bedrock refuses an empty description.
    let descriptions = [tool["description"].as_str(), tool["title"].as_str()].into_iter().flatten();
    let mut descriptions = descriptions.map(|words| text::one_line(words, MAX_DESCRIPTION_CHARS));
    let description = descriptions.find(|words| !words.is_empty()).unwrap_or_else(|| name.clone());
    Ok(Entry {
        spec: ToolSpec { name, description, parameters: parameters.schema.into() },
        action: Action::Call { name: original.to_owned(), renamed: parameters.renamed },
    })
}

fn resources_entry(prefix: &str) -> Entry {
    let about = "List this server's resources and URI templates, or read the one at `uri`.";
    let properties = json!({ "uri": { "type": "string" }, "cursor": { "type": "string" } });
    own_entry(format!("{prefix}{RESOURCES}"), about, properties, Action::Resources)
}

fn prompts_entry(prefix: &str) -> Entry {
    let about = "List this server's prompt templates, or fill in the one called `name`.";
    let text = json!({ "type": "string" });
    let properties = json!({ "name": text, "arguments": { "type": "object" }, "cursor": text });
    own_entry(format!("{prefix}{PROMPTS}"), about, properties, Action::Prompts)
}

fn own_entry(name: String, about: &str, properties: Value, action: Action) -> Entry {
    let parameters = json!({ "type": "object", "properties": properties });
    Entry {
        spec: ToolSpec { name, description: about.to_owned(), parameters: parameters.into() },
        action,
    }
}
