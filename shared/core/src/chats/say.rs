//! The owner's message, on its way into the inbox and the feed.

use bytes::Bytes;

use super::{ChatFile, Chats, MAX_ATTACHMENTS, Watch};
use crate::access::Code;
use crate::command::Command;
use crate::ids::{Scope, Sender, SessionKey};
use crate::ports::{Attachment, AttachmentKind, Condition, Write};
use crate::schedule::trigger::redact;
use crate::store::chat::{self, Brief, Context, Earlier, Listing, Position, Saying, Shown};
use crate::store::inbox::{Entry, Request, Said};
use crate::store::work::Approval;
use crate::store::{keys, record};
use crate::{Admission, Error, intake, text};

const TITLE_CHARS: usize = 60;
/// The newest of a client's own conversation. A model is shown no more.
const MAX_PAST_MESSAGES: usize = 1000;
const MAX_PAST_FILES: usize = 10;

#[derive(Default)]
pub struct Message {
    /// Sent again with the same id, it starts no second turn.
    pub id: String,
    pub text: String,
    pub locale: Option<String>,
    pub files: Vec<Enclosure>,
    /// Makes it a request of the API's, which has a turn to itself.
    pub briefing: Option<Briefing>,
}

pub enum Enclosure {
    Uploaded { id: String, name: String, media_type: String, size: u64 },
    Inline { name: String, media_type: String, bytes: Bytes },
    LinkedImage { url: String },
}

#[derive(Default)]
pub struct Briefing {
    pub preset: Option<String>,
    pub instructions: String,
    /// Oldest first. Only for a one-off session.
    pub past: Vec<PastMessage>,
}

pub struct PastMessage {
    pub from_user: bool,
    pub text: String,
    pub files: Vec<Enclosure>,
}

impl Chats {
    /// Stores it and rings. The watch shows all that follows from it.
    pub async fn say(&self, session: &SessionKey, message: Message) -> Result<Watch, Error> {
        let Message { id, text, locale, files, briefing } = message;
        let (services, text) = (&self.services, redact(text.trim()));
        if text.is_empty() && files.is_empty() {
            return Err(Error::BadInput("the message is empty".to_owned()));
        }
        if files.len() > MAX_ATTACHMENTS {
            return Err(Error::TooLarge(format!(
                "a message holds at most {MAX_ATTACHMENTS} files"
            )));
        }
        intake::check_size(text.len())?;
        let (asker, is_doomed) =
            futures::join!(self.asker(session, &text), self.is_being_erased(session));
        if is_doomed? {
            return Err(Error::BadInput(
                "this chat is being deleted; try again in a moment".to_owned(),
            ));
        }
        let asker = asker?;
        let session = asker.as_ref().unwrap_or(session);
        let (files, attachments) = self.enclose(session, files).await?;
        let brief = match briefing {
            Some(briefing) => Some(Box::new(self.brief(session, briefing).await?)),
            None => None,
        };
        let title_key = Listing::title_key(session);
        let (head, title) =
            futures::join!(services.versioned_head(session), services.table.get(&title_key));
        let (head, at) = (head?, services.clock.now());
        let end = Self::end(head.1.as_ref());

        let mut writes = vec![self.touch(session, !session.is_one_off())?];
        if title?.is_none() && !session.is_one_off() && Command::parse(&text).is_none() {
            let named = files.first().filter(|_| text.is_empty()).map_or(&text, |file| &file.name);
            let title = Listing::Title { text: text::one_line(named, TITLE_CHARS) };
            writes.push(record::put(title_key, &title)?);
        }
        let saying = Shown::Said(Saying { id: id.clone(), at, text: text.clone(), files });
        writes.push(Write::Put(self.feed_row(session, &head, &saying).await?, Condition::Any));

        let door = if brief.is_some() { Self::API } else { Self::CHANNEL };
        let entry = Entry {
            id,
            arrived: at,
            sender: Sender { id: format!("{door}:owner"), name: None, owner: true },
            scope: Some(Scope::Owner),
            route: Self::route(session),
            locale: locale.map(|tag| text::one_line(&tag, 35)),
            request: Request::Say(Said { text, attachments, brief, ..Said::default() }),
        };
        let admission = services.store(session, &entry, writes).await?;
        // A sender who was told of a failure would send it again, and not always under this id.
        if let Err(error) = services.ring_from(session, entry.scope).await {
            tracing::warn!(%error, "a message is stored, and waits for the tick");
        }
        let from = if admission == Admission::Stored { end } else { Position::default() };
        Ok(Watch::new(self, session, from))
    }

    /// A decision in a one-off session goes to the one that asked for it, so that the rest of that
    /// turn is its answer.
    async fn asker(&self, session: &SessionKey, text: &str) -> Result<Option<SessionKey>, Error> {
        let code = match Command::parse(text) {
            Some(Command::Decide { code, .. }) if session.is_one_off() => Code::read(code),
            _ => None,
        };
        let Some(code) = code else { return Ok(None) };
        let row = self.services.table.get(&keys::approval(&code)).await?;
        let approval = row.and_then(|row| record::decode::<Approval>(&row.body).ok());
        Ok(approval.map(|it| it.session).filter(SessionKey::is_one_off))
    }

    async fn enclose(
        &self,
        session: &SessionKey,
        files: impl IntoIterator<Item = Enclosure>,
    ) -> Result<(Vec<ChatFile>, Vec<Attachment>), Error> {
        let (mut kept, mut attachments) = (Vec::new(), Vec::new());
        for file in files {
            let (bytes, name, media_type) = match file {
                Enclosure::Uploaded { id, name, media_type, size } => {
                    (self.uploaded(&id, &name, size).await?, name, media_type)
                }
                Enclosure::Inline { name, media_type, bytes } => (bytes, name, media_type),
                Enclosure::LinkedImage { url } => {
                    let name = url.split(['?', '#']).next().and_then(|it| it.rsplit('/').next());
                    attachments.push(attachment(
                        AttachmentKind::Image,
                        &url,
                        name.unwrap_or_default(),
                    ));
                    continue;
                }
            };
            let file = self.keep(session, &name, bytes).await?;
            let path = format!("{}/{}", chat::folder(session), file.digest);
            attachments.push(attachment(kind_of(&media_type), &path, &file.name));
            kept.push(file);
        }
        Ok((kept, attachments))
    }

    async fn brief(&self, session: &SessionKey, briefing: Briefing) -> Result<Brief, Error> {
        let Briefing { preset: model, instructions, past } = briefing;
        if instructions.is_empty() && past.is_empty() {
            return Ok(Brief { model, ..Brief::default() });
        }
        let (mut earlier, mut room) = (Vec::new(), MAX_PAST_FILES);
        for PastMessage { from_user, text, files } in past.into_iter().rev().take(MAX_PAST_MESSAGES)
        {
            let (_, attachments) = self.enclose(session, files.into_iter().take(room)).await?;
            room -= attachments.len();
            earlier.push(Earlier { from_user, text: redact(&text), attachments });
        }
        earlier.reverse();
        let count = earlier.len() as u64;
        let body = record::encode(&Context { instructions, earlier })?;
        let context = self.blobs.put_into(&chat::folder(session), body.into()).await?;
        Ok(Brief { model, context: Some(context), earlier: count })
    }
}

fn attachment(kind: AttachmentKind, id: &str, name: &str) -> Attachment {
    let (id, name) = (id.to_owned(), Some(name.to_owned()));
    Attachment { kind, id, name, size: None, quoted: false, extra: Default::default() }
}

fn kind_of(media_type: &str) -> AttachmentKind {
    match media_type.to_ascii_lowercase().split_once('/') {
        Some(("image", "png" | "jpeg" | "jpg" | "gif" | "webp")) => AttachmentKind::Image,
        Some(("audio", _)) => AttachmentKind::Audio,
        Some(("video", _)) => AttachmentKind::Video,
        _ => AttachmentKind::File,
    }
}
