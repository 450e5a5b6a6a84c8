//! People's names, for platforms whose events carry only ids.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dormouse_core::ports::Quote;
use futures::future::join_all;

const MAX_REMEMBERED: usize = 1_000;
/// For one message. Any further author is shown by id.
const MAX_LOOKUPS: usize = 12;

/// An earlier message, whose author may still need a name.
pub(crate) struct Said {
    pub author: Author,
    pub text: String,
}

pub(crate) enum Author {
    Id(String),
    Name(String),
}

#[derive(Default)]
pub(crate) struct Names(Mutex<BTreeMap<String, String>>);

impl Names {
    /// Looks up the sender and the authors that are not known yet, latest first.
    pub(crate) async fn learn<'a, F: Future<Output = Option<String>>>(
        &self,
        sender: Option<&'a str>,
        said: [&'a [Said]; 2],
        look_up: impl Fn(&'a str) -> F,
    ) {
        let mut unknown = Vec::new();
        {
            let (known, mut listed) = (self.known(), BTreeSet::new());
            unknown.extend(sender);
            for said in said.iter().flat_map(|said| said.iter().rev()) {
                if let Author::Id(id) = &said.author {
                    unknown.push(id);
                }
            }
            unknown.retain(|id| !known.contains_key(*id) && listed.insert(*id));
            unknown.truncate(MAX_LOOKUPS);
        }
        let lookups: Vec<F> = unknown.iter().copied().map(look_up).collect();
        let names = join_all(lookups).await;
        let mut known = self.known();
        if known.len() > MAX_REMEMBERED {
            known.clear();
        }
        known.extend(
            unknown.iter().zip(names).filter_map(|(id, name)| Some((id.to_string(), name?))),
        );
    }

    pub(crate) fn get(&self, id: &str) -> Option<String> {
        self.known().get(id).cloned()
    }

    pub(crate) fn quote(&self, said: Said) -> Quote {
        let author = match said.author {
            Author::Id(id) => self.get(&id).unwrap_or(id),
            Author::Name(name) => name,
        };
        Quote { author: Some(author), text: said.text }
    }

    fn known(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
