use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::{Credentials, SharedCredentialsProvider};
use dormouse_aws::Resources;
use dormouse_fakes::Server;
use serde_json::json;

/// A stack whose every service is `server`, and an SDK that retries at once.
pub(crate) fn stack_at(server: &Server) -> (SdkConfig, Resources) {
    let keys = Credentials::new("test", "secret-key", None, None, "test");
    let sdk = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new("us-east-1"))
        .endpoint_url(server.url())
        .credentials_provider(SharedCredentialsProvider::new(keys))
        .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(1)))
        .build();
    let stack = json!({
        "stack": "s", "table": "table", "bucket": "bucket",
        "queue_url": "", "dead_letter_queue_url": "",
    });
    (sdk, serde_json::from_value(stack).unwrap())
}
