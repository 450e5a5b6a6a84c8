//! Real programs in the `sandbox` function.
//!
//! Its role can reach nothing, so what is too large for a payload passes through the bucket, by
//! presigned URLs: one to read the request, and one to write the reply a single time. The bucket
//! expires both.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_lambda::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_lambda::operation::invoke::InvokeError;
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::{Client, Config};
use aws_sdk_s3::presigning::{PresignedRequest, PresigningConfig};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use dormouse_core::causes;
use dormouse_core::ports::{Expect, FileError, FilePath, Files, Sandbox, SandboxError, SandboxJob};
use dormouse_core::text;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::files::Bucket;
use crate::sdk::{CONNECT, describe, status};

/// In base64, this leaves room for the URLs in a payload of 6 MB.
const MAX_INLINE_BYTES: usize = 4 * 1024 * 1024;
/// Of Lambda's Python runtime, which is built on the minimal image of Amazon Linux 2023.
const PROGRAMS: &str = "awk base64 basename bash cat chmod comm cp curl cut date dirname du env \
    expr grep head join ln ls md5sum mkdir mktemp mv od paste python python3 rm sed seq sh \
    sha256sum sleep sort split stat tail tee timeout touch tr uniq wc";

pub(crate) struct Function {
    sdk: SdkConfig,
    name: String,
    bucket: String,
    /// Made on first use, which keeps them out of a cold start.
    clients: OnceLock<(Client, Bucket)>,
}

#[derive(Deserialize)]
struct Answer {
    /// `None` if it was uploaded.
    reply: Option<String>,
}

impl Function {
    pub(crate) fn new(sdk: &SdkConfig, name: &str, bucket: &str) -> Self {
        let (name, bucket) = (name.to_owned(), bucket.to_owned());
        Self { sdk: sdk.clone(), name, bucket, clients: OnceLock::new() }
    }

    fn clients(&self) -> &(Client, Bucket) {
        self.clients.get_or_init(|| (Client::new(&self.sdk), Bucket::new(&self.sdk, &self.bucket)))
    }

    async fn event(&self, job: &SandboxJob<'_>) -> Result<Value, FileError> {
        let bucket = &self.clients().1;
        let upload = bucket.client.put_object().bucket(&self.bucket).if_none_match("*");
        let upload = upload.key(parcel(job, "reply")?.as_str()).presigned(lasting(job.patience)?);
        let upload = signed(upload.await)?;
        let (key, request) = if job.request.len() <= MAX_INLINE_BYTES {
            ("request", BASE64_STANDARD.encode(&job.request).into())
        } else {
            let path = parcel(job, "request")?;
            bucket.put(&path, job.request.clone(), Expect::Any).await?;
            let download = bucket.client.get_object().bucket(&self.bucket).key(path.as_str());
            ("download", signed(download.presigned(lasting(job.patience)?).await)?)
        };
        Ok(json!({ key: request, "upload": upload, "max_inline_bytes": MAX_INLINE_BYTES }))
    }

    async fn invoke(&self, job: &SandboxJob<'_>, event: Value) -> Result<Answer, SandboxError> {
        let limits = TimeoutConfig::builder().connect_timeout(CONNECT);
        // An invocation that failed may still have run.
        let once = Config::builder()
            .retry_config(RetryConfig::disabled())
            .timeout_config(limits.operation_timeout(job.patience).build());
        let call = self.clients().0.invoke().function_name(&self.name).tenant_id(tenant(job));
        let call = call.payload(Blob::new(event.to_string())).customize().config_override(once);
        let answer = call.send().await.map_err(failed)?;
        if answer.function_error.is_some() {
            // What it says of itself is the program's to choose, so it is not repeated.
            return Err(lost("the function crashed, or ran out of memory or time"));
        }
        let payload = answer.payload.map(Blob::into_inner).unwrap_or_default();
        serde_json::from_slice(&payload).map_err(|_| lost("the function's answer is garbled"))
    }
}

#[async_trait]
impl Sandbox for Function {
    fn has_program(&self, name: &str) -> bool {
        PROGRAMS.split(' ').any(|program| program == name)
    }

    fn remark(&self) -> &'static str {
        "Python has openpyxl."
    }

    async fn run(&self, job: SandboxJob<'_>) -> Result<Bytes, SandboxError> {
        let event = self.event(&job).await.map_err(|error| {
            tracing::warn!(%error, "a job for the sandbox could not be prepared");
            SandboxError::NotRun("the files could not be sent to the sandbox".into())
        })?;
        if let Some(inline) = self.invoke(&job, event).await?.reply {
            let reply = BASE64_STANDARD.decode(inline);
            return reply.map(Bytes::from).map_err(|_| lost("the function's answer is garbled"));
        }
        let bucket = &self.clients().1;
        match async { bucket.get(&parcel(&job, "reply")?, job.max_reply_bytes).await }.await {
            Ok(Some(file)) => Ok(file.bytes),
            Ok(None) => Err(lost("the function left no reply")),
            Err(FileError::TooLarge { .. }) => Err(lost("the sandbox's reply is over the limits")),
            Err(error) => {
                tracing::warn!(%error, "the sandbox's reply could not be fetched");
                Err(lost("the reply could not be fetched"))
            }
        }
    }
}

/// A scope's name may hold characters that a tenant id may not.
fn tenant(job: &SandboxJob<'_>) -> String {
    text::digest(job.scope.name())
}

fn parcel(job: &SandboxJob<'_>, kind: &str) -> Result<FilePath, FileError> {
    FilePath::new(format!("sandbox/{}/{}.{kind}", tenant(job), text::digest(job.key)))
}

fn lasting(time: Duration) -> Result<PresigningConfig, FileError> {
    PresigningConfig::expires_in(time).map_err(|error| FileError::Unavailable(causes(&error)))
}

fn signed<E: std::error::Error + 'static>(
    request: Result<PresignedRequest, E>,
) -> Result<Value, FileError> {
    let request = request.map_err(|error| FileError::Unavailable(causes(&error)))?;
    Ok(json!({ "url": request.uri(), "headers": BTreeMap::from_iter(request.headers()) }))
}

fn lost(cause: &str) -> SandboxError {
    SandboxError::Lost(cause.to_owned())
}

/// Lambda's own message names the account, so only the log has it.
fn failed(error: SdkError<InvokeError>) -> SandboxError {
    tracing::warn!(cause = describe("Lambda", &error), "the sandbox could not be invoked");
    match status(&error) {
        Some(429) => SandboxError::NotRun(
            "the AWS account has no free Lambda slot. Try again shortly; if this goes on, the \
             owner can raise Lambda's quota of concurrent executions"
                .into(),
        ),
        Some(400..500) => {
            let code = error.code().unwrap_or("no reason given");
            SandboxError::NotRun(format!("Lambda refused the call ({code})"))
        }
        _ => lost("Lambda failed, or did not answer in time"),
    }
}
