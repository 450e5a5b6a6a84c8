mod gather;

use std::error::Error;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::types::Object;
use aws_sdk_s3::{Client, Config};
use bytes::Bytes;
use dormouse_core::causes;
use dormouse_core::ports::{
    Child, ERASED_AT_ONCE, Expect, File, FileError, FileInfo, FilePath, FileVersion, Files,
    Gathered, Gathering,
};
use futures::future::try_join_all;
use jiff::Timestamp;

use crate::sdk::{at_most, describe, limited, status, timeouts};

const ATTEMPT: Duration = Duration::from_secs(60);
/// A slow home connection. A large file is given the time that it needs at this rate.
const UPLOAD_BYTES_A_SECOND: u64 = 128 * 1024;
const KEYS_PER_PAGE: i32 = 1000;
const DELETES_AT_ONCE: usize = 16;

/// A file's version is its ETag.
pub(crate) struct Bucket {
    pub(crate) client: Client,
    name: String,
    memory: gather::Memory,
}

impl Bucket {
    pub(crate) fn new(sdk: &SdkConfig, name: &str) -> Self {
        Self {
            client: Client::new(&limited(sdk, ATTEMPT)),
            name: name.to_owned(),
            memory: Default::default(),
        }
    }

    /// To a role that may not list the whole bucket, S3 answers 403 for a missing key as for a
    /// forbidden one. A listing of just that key tells the two apart.
    async fn is_known_absent(&self, path: &FilePath) -> bool {
        let call = self.client.list_objects_v2().bucket(&self.name).prefix(path.as_str());
        let listed = call.max_keys(1).send().await;
        listed.is_ok_and(|page| page.contents().iter().all(|o| o.key() != Some(path.as_str())))
    }

    /// The files and folders whose paths go on from `prefix` by one part.
    async fn level(&self, prefix: &str, limit: usize) -> Result<Vec<Child>, FileError> {
        let mut children = Vec::new();
        let mut token = None;
        while children.len() < limit {
            let call = self.client.list_objects_v2().bucket(&self.name).delimiter("/");
            let call = call.prefix(prefix).set_continuation_token(token);
            let call = call.max_keys(at_most(limit - children.len(), KEYS_PER_PAGE));
            let page = call.send().await.map_err(unavailable)?;
            children.extend(page.contents.into_iter().flatten().filter_map(info).map(Child::File));
            children.extend(page.common_prefixes.into_iter().flatten().filter_map(|common| {
                FilePath::new(common.prefix?.strip_suffix('/')?).ok().map(Child::Folder)
            }));
            token = page.next_continuation_token;
            if token.is_none() {
                break;
            }
        }
        children.sort_by_cached_key(|child| match child {
            Child::File(file) => file.path.to_string(),
            Child::Folder(path) => format!("{path}/"),
        });
        Ok(children)
    }

    /// Deletes a page of versions and delete markers. A delete that names a version leaves no marker.
    async fn erase_versions(
        &self,
        prefix: &str,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<bool, FileError> {
        let call = self.client.list_object_versions().bucket(&self.name).prefix(prefix);
        let call = call.max_keys(at_most(ERASED_AT_ONCE, KEYS_PER_PAGE));
        let page = call.send().await.map_err(unavailable)?;
        let versions = page.versions.into_iter().flatten().map(|it| (it.key, it.version_id));
        let markers = page.delete_markers.into_iter().flatten().map(|it| (it.key, it.version_id));
        let found = versions.chain(markers).filter(|(key, _)| key.as_deref().is_some_and(&wanted));
        let found: Vec<_> = found.collect();
        for some in found.chunks(DELETES_AT_ONCE) {
            let deletes = some.iter().cloned().map(|(key, version)| {
                let call = self.client.delete_object().bucket(&self.name);
                call.set_key(key).set_version_id(version).send()
            });
            try_join_all(deletes).await.map_err(unavailable)?;
        }
        Ok(!found.is_empty())
    }
}

#[async_trait]
impl Files for Bucket {
    async fn get(&self, path: &FilePath, max_bytes: u64) -> Result<Option<File>, FileError> {
        let found = self.client.get_object().bucket(&self.name).key(path.as_str()).send().await;
        let object = match found {
            Ok(object) => object,
            Err(error) => {
                let absent = error.code() == Some("NoSuchKey")
                    || (status(&error) == Some(403) && self.is_known_absent(path).await);
                return if absent { Ok(None) } else { Err(unavailable(error)) };
            }
        };
        let size = object.content_length.ok_or_else(|| missing("length"))?.unsigned_abs();
        if size > max_bytes {
            return Err(FileError::TooLarge { size, limit: max_bytes });
        }
        let version = version(object.e_tag)?;
        // The SDK's guard against stalled streams bounds this wait.
        let body = object.body.collect().await;
        let body =
            body.map_err(|error| FileError::Unavailable(format!("S3: {}", causes(&error))))?;
        Ok(Some(File { bytes: body.into_bytes(), version }))
    }

    async fn put(
        &self,
        path: &FilePath,
        bytes: Bytes,
        expect: Expect,
    ) -> Result<FileVersion, FileError> {
        let call = self.client.put_object().bucket(&self.name).key(path.as_str());
        let needed = Duration::from_secs(bytes.len() as u64 / UPLOAD_BYTES_A_SECOND);
        let patient = Config::builder().timeout_config(timeouts(ATTEMPT.max(needed)));
        let call = call.body(bytes.into());
        let call = match expect {
            Expect::Any => {
                let written = call.customize().config_override(patient).send().await;
                return version(written.map_err(unavailable)?.e_tag);
            }
            Expect::Absent => call.if_none_match("*"),
            Expect::Version(version) => call.if_match(version.0),
        };
        // A retry of a conditional write that had landed would be reported as someone else's.
        let once = patient.retry_config(RetryConfig::disabled());
        match call.customize().config_override(once).send().await {
            Ok(written) => version(written.e_tag),
            Err(error) => Err(match error.code() {
                Some("PreconditionFailed" | "ConditionalRequestConflict" | "NoSuchKey") => {
                    FileError::Changed
                }
                _ => unavailable(error),
            }),
        }
    }

    async fn list_after(
        &self,
        folder: &FilePath,
        after: &str,
        limit: usize,
    ) -> Result<Vec<FileInfo>, FileError> {
        let mut files = Vec::new();
        let mut token = None;
        while files.len() < limit {
            let call = self
                .client
                .list_objects_v2()
                .bucket(&self.name)
                .prefix(format!("{folder}/"))
                .set_start_after((!after.is_empty()).then(|| after.to_owned()))
                .max_keys(at_most(limit - files.len(), KEYS_PER_PAGE))
                .set_continuation_token(token);
            let page = call.send().await.map_err(unavailable)?;
            files.extend(page.contents.into_iter().flatten().filter_map(info));
            token = page.next_continuation_token;
            if token.is_none() {
                break;
            }
        }
        Ok(files)
    }

    async fn gather(&self, wanted: &Gathering) -> Gathered {
        match self.list_whole(wanted).await {
            Some(all) => self.gather_from(&all, wanted).await,
            None => self.gather_apart(wanted).await,
        }
    }

    async fn children(&self, folder: &FilePath, limit: usize) -> Result<Vec<Child>, FileError> {
        self.level(&format!("{folder}/"), limit).await
    }

    async fn top_folders(&self) -> Result<Vec<FilePath>, FileError> {
        let top = self.level("", usize::MAX).await?;
        let folders = top.iter().filter(|child| matches!(child, Child::Folder(_)));
        let mut folders = Vec::from_iter(folders.map(|folder| folder.path().clone()));
        folders.sort();
        Ok(folders)
    }

    async fn delete(&self, path: &FilePath) -> Result<(), FileError> {
        let call = self.client.delete_object().bucket(&self.name).key(path.as_str());
        call.send().await.map(drop).map_err(unavailable)
    }

    async fn erase(&self, path: &FilePath) -> Result<bool, FileError> {
        // A key sorts before all others that start with it, so the first page has its versions.
        self.erase_versions(path.as_str(), |key| key == path.as_str()).await
    }

    async fn erase_below(&self, folder: &FilePath) -> Result<bool, FileError> {
        self.erase_versions(&format!("{folder}/"), |_| true).await
    }
}

/// `None` for a key that is no path, such as the S3 console's marker for a folder.
fn info(object: Object) -> Option<FileInfo> {
    Some(FileInfo {
        path: FilePath::new(object.key?).ok()?,
        size: object.size?.unsigned_abs(),
        modified: Timestamp::from_second(object.last_modified?.secs()).ok()?,
        stamp: object.e_tag?,
    })
}

fn version(e_tag: Option<String>) -> Result<FileVersion, FileError> {
    e_tag.map(FileVersion).ok_or_else(|| missing("ETag"))
}

fn missing(part: &str) -> FileError {
    FileError::Unavailable(format!("S3: the response has no {part}"))
}

fn unavailable<E: Error + ProvideErrorMetadata + 'static>(error: SdkError<E>) -> FileError {
    FileError::Unavailable(describe("S3", &error))
}
