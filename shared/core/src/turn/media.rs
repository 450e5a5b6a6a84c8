//! Fetches what a webhook had no time for: attachments, names, quotes and a thread's beginning.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, timeout, timeout_at};

use super::inbox::bounded;
use super::{Halt, Turn};
use crate::history::{self, MAX_PDF_BYTES, MAX_PDF_PAGES};
use crate::ids::Scope;
use crate::notice::{Notice, literal};
use crate::ports::{
    Attachment, AttachmentKind, Background, Channel, DownloadError, Expect, FilePath, Purpose,
    Route, Wanted,
};
use crate::store::message::{Audio, Media, Message, Recorded, StoredPdf, Unfetched, UserMessage};
use crate::workspace::{MAX_FILE_BYTES, Workspace};
use crate::{Agent, text};

/// For all of one message's attachments together.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(180);
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_EARLIER: usize = 50;
const MAX_EARLIER_FILES: usize = 10;

impl Turn<'_> {
    /// Each message is rewritten in a commit of its own, with its notices.
    pub(super) async fn fetch_media(&mut self) -> Result<(), Halt> {
        let first_seq = self.open()?.first_seq;
        while let Some((seq, mut user, mut unfetched)) =
            next_unfetched(&self.session.transcript, first_seq)
        {
            let open = self.open()?.clone();
            let (agent, scope, workspace) =
                (self.agent, self.session.head.scope.clone(), self.workspace(&open));
            let channel = agent.channels.get(&unfetched.route.channel).map(|channel| &**channel);
            if let Some(channel) = channel.filter(|_| unfetched.wanted != Wanted::default()) {
                let lookup = timeout(
                    BACKGROUND_TIMEOUT,
                    channel.background(&unfetched.route, &unfetched.wanted),
                );
                let Background { sender_name, quoted, thread, attachments } =
                    self.attend(lookup, false).await?.unwrap_or_default();
                user.sender.name = user.sender.name.or(sender_name);
                user.quoted = user.quoted.or(quoted.map(bounded));
                let surplus = thread.len().saturating_sub(MAX_EARLIER);
                user.earlier = thread.into_iter().skip(surplus).map(bounded).collect();
                let earlier = attachments.into_iter().take(MAX_EARLIER_FILES);
                unfetched.attachments.extend(earlier.map(|it| Attachment { quoted: true, ..it }));
            }
            let intake = Intake::new(agent, &unfetched.route, &scope, &workspace);
            let mut notices = Vec::new();
            for attachment in &unfetched.attachments {
                let (media, notice) = self.attend(intake.fetch(attachment), false).await?;
                user.media.push(media);
                notices.extend(notice);
            }
            if !notices.is_empty() {
                self.post(&open.route, Purpose::Aside, &self.say(&notices), Vec::new(), None)?;
            }
            self.open()?.note_progress();
            self.session.rewrite(seq, Message::User(user))?;
            self.session.commit().await?;
        }
        self.transcribe().await
    }
}

fn next_unfetched(
    transcript: &[Recorded],
    first_seq: u64,
) -> Option<(u64, UserMessage, Box<Unfetched>)> {
    transcript.iter().filter(|recorded| recorded.seq >= first_seq).find_map(|recorded| {
        let Message::User(user) = &recorded.message else { return None };
        let unfetched = user.unfetched.clone()?;
        Some((recorded.seq, UserMessage { unfetched: None, ..user.clone() }, unfetched))
    })
}

pub(super) struct Intake<'a> {
    agent: &'a Agent,
    channel: Option<&'a dyn Channel>,
    route: &'a Route,
    scope: &'a Scope,
    workspace: &'a Workspace,
    until: Instant,
}

impl<'a> Intake<'a> {
    pub(super) fn new(
        agent: &'a Agent,
        route: &'a Route,
        scope: &'a Scope,
        workspace: &'a Workspace,
    ) -> Self {
        let channel = agent.channels.get(&route.channel).map(|channel| &**channel);
        Self { agent, channel, route, scope, workspace, until: Instant::now() + DOWNLOAD_TIMEOUT }
    }

    pub(super) async fn fetch(&self, attachment: &Attachment) -> (Media, Option<Notice>) {
        let name = file_name(attachment.kind, self.given_name(attachment).await);
        let shown = literal(&name);
        let (path, bytes) = match self.save(attachment, &name).await {
            Ok(saved) => saved,
            Err(DownloadError::TooLarge) => {
                return (Media::Missing { name }, Some(Notice::AttachmentTooLarge { name: shown }));
            }
            Err(DownloadError::Failed(reason)) => {
                tracing::warn!(reason, "an attachment could not be fetched");
                return (Media::Missing { name }, Some(Notice::AttachmentFailed { name: shown }));
            }
        };
        let size = bytes.len() as u64;
        match attachment.kind {
            AttachmentKind::Audio => {
                let (quoted, tries) = (attachment.quoted, Some(0));
                (
                    Media::Audio(Audio { path, quoted, tries, transcript: None, language: None }),
                    None,
                )
            }
            AttachmentKind::Video | AttachmentKind::File => {
                let pdf = self.pdf(bytes).await.unwrap_or_else(|reason| {
                    tracing::info!(reason, "a PDF is left to read_file");
                    None
                });
                (Media::Document { path, size, pdf }, None)
            }
            AttachmentKind::Image => match self.fit(path.clone(), bytes).await {
                Ok(image) => (image, None),
                Err(reason) => {
                    tracing::warn!(reason, "an image could not be prepared");
                    let notice = Notice::ImageUnusable { name: shown };
                    (Media::Document { path, size, pdf: None }, Some(notice))
                }
            },
        }
    }

    async fn given_name(&self, attachment: &Attachment) -> Option<String> {
        if attachment.name.is_some() {
            return attachment.name.clone();
        }
        timeout_at(self.until, self.channel?.file_name(attachment)).await.ok()?
    }

    async fn save(
        &self,
        attachment: &Attachment,
        name: &str,
    ) -> Result<(FilePath, Bytes), DownloadError> {
        let failed = |reason: &dyn ToString| DownloadError::Failed(reason.to_string());
        if attachment.size.is_some_and(|size| size > MAX_FILE_BYTES) {
            return Err(DownloadError::TooLarge);
        }
        let channel = self.channel.ok_or_else(|| failed(&"its channel is no longer configured"))?;
        let download = timeout_at(self.until, channel.download(attachment, MAX_FILE_BYTES));
        let bytes = download.await.map_err(|error| failed(&error))??;
        // Named by content, so that a rerun writes the same file and namesakes do not collide.
        let path = format!("attachments/{}-{name}", text::prefix(&text::digest(&bytes), 8));
        let path = FilePath::new(path).map_err(|error| failed(&error))?;
        self.workspace
            .write(&path, bytes.clone(), Expect::Any)
            .await
            .map_err(|error| failed(&error))?;
        Ok((path, bytes))
    }

    async fn fit(&self, path: FilePath, bytes: Bytes) -> Result<Media, String> {
        let image = self.agent.images.fit(bytes).await?;
        let blob = self
            .agent
            .blobs()
            .put(self.scope, self.route, image.bytes)
            .await
            .map_err(|error| error.to_string())?;
        Ok(Media::Image { path, format: image.format, blob })
    }

    /// Whatever the model is: the turn may yet fall back on one that reads PDFs.
    async fn pdf(&self, bytes: Bytes) -> Result<Option<StoredPdf>, String> {
        if !bytes.starts_with(b"%PDF-") || bytes.len() > MAX_PDF_BYTES {
            return Ok(None);
        }
        let size = timeout_at(self.until, self.agent.inspector.pdf(bytes.clone(), MAX_PDF_PAGES));
        let size = size.await.map_err(|error| error.to_string())??;
        if !history::is_light(size) {
            return Err("its pages hold too much text".into());
        }
        let blob = self.agent.blobs().put(self.scope, self.route, bytes).await;
        Ok(Some(StoredPdf { pages: size.pages, blob: blob.map_err(|error| error.to_string())? }))
    }
}

/// The sender's name for it, made safe on any disk and short, with its ending kept.
fn file_name(kind: AttachmentKind, given: Option<String>) -> String {
    let safe = |c: char| if c.is_alphanumeric() || matches!(c, '.' | '-') { c } else { '_' };
    let given: String = given.unwrap_or_default().chars().map(safe).collect();
    let given = given.trim_matches(['.', '_']);
    match given.rsplit_once('.') {
        Some((stem, ending)) => format!("{}.{}", text::prefix(stem, 120), text::prefix(ending, 16)),
        None if !given.is_empty() => text::prefix(given, 120).to_owned(),
        None => format!("{kind:?}").to_lowercase(),
    }
}
