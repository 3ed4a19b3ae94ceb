//! An S3 bucket, reached with the credentials that Redshift is reached with.

use std::error::Error as StdError;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::{ClientConfigKey, CredentialProvider, RetryConfig};
use redferry_core::{Error, ErrorKind, Result};
use redferry_redshift::SdkConfig;
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, Semaphore};

use super::causes;

/// Credentials are renewed this long before they expire, and this often if they do not say when.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// The client repeats a request with the same signature, so the longer waits are `Store::attempt`'s.
const QUICK_RETRIES: usize = 2;
const REQUEST_TIMEOUT: &str = "5 minutes";

/// How to reach AWS. Clones share one credential chain, which is loaded when it is first needed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Aws {
    pub(crate) region: Option<String>,
    pub(crate) kms_key: Option<String>,
    pub(crate) uploads: usize,
    pub(crate) retries: u32,
    #[serde(skip)]
    pub(crate) loaded: Arc<OnceCell<SdkConfig>>,
}

impl Default for Aws {
    fn default() -> Self {
        Self { region: None, kms_key: None, uploads: 16, retries: 8, loaded: Arc::default() }
    }
}

impl Aws {
    pub(crate) async fn config(&self) -> &SdkConfig {
        self.loaded.get_or_init(|| redferry_redshift::aws_config(self.region.as_deref())).await
    }
}

#[derive(Debug)]
pub(crate) struct Bucket {
    pub(crate) client: Arc<AmazonS3>,
    /// One for each request that sends Parquet.
    pub(crate) uploads: Semaphore,
    pub(super) retries: u32,
    name: String,
    region: String,
    credentials: Arc<Credentials>,
    /// Until it has, an endpoint that cannot be reached is a typo and not a passing fault.
    has_answered: AtomicBool,
}

impl Bucket {
    pub(super) async fn open(name: &str, aws: &Aws) -> Result<Self> {
        let config = aws.config().await;
        let chain = config.credentials_provider().ok_or_else(|| no_credentials(&"none are configured"))?;
        let credentials = Arc::new(Credentials { chain, cached: Mutex::default(), renewing: Default::default() });
        credentials.current().await.map_err(|cause| no_credentials(&cause))?;
        let region = config.region().map_or("us-east-1".into(), ToString::to_string);
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(name)
            .with_region(&region)
            .with_credentials(credentials.clone())
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), REQUEST_TIMEOUT)
            .with_retry(RetryConfig { max_retries: QUICK_RETRIES, ..RetryConfig::default() });
        let chosen = std::env::var("AWS_ENDPOINT_URL_S3").ok().or(config.endpoint_url().map(String::from));
        if let Some(endpoint) = chosen.or_else(|| partition_endpoint(&region)) {
            builder = builder.with_allow_http(endpoint.starts_with("http://")).with_endpoint(endpoint);
        }
        if let Some(key) = &aws.kms_key {
            builder = builder.with_sse_kms_encryption(key);
        }
        let client = builder.build().map_err(|cause| Error::usage(format!("s3://{name} cannot be used: {cause}")))?;
        Ok(Self {
            client: Arc::new(client),
            uploads: Semaphore::new(aws.uploads),
            retries: aws.retries,
            name: name.into(),
            region,
            credentials,
            has_answered: AtomicBool::new(false),
        })
    }

    pub(super) fn note_answer(&self) {
        self.has_answered.store(true, Ordering::Relaxed);
    }

    pub(super) fn fault(&self, place: &str, error: &(dyn StdError + 'static)) -> Error {
        let Self { name, region, .. } = self;
        // The client keeps S3's error code only as text.
        let text = error.to_string();
        let has_code = |code: &str| text.contains(&format!("<Code>{code}"));
        let refused = |message: String, hint: &str| Error::new(ErrorKind::Storage, message).with_hint(hint);
        let cannot_connect = causes(error)
            .filter_map(|cause| cause.downcast_ref::<HttpError>())
            .any(|cause| cause.kind() == HttpErrorKind::Connect);
        match causes(error).find_map(|cause| cause.downcast_ref::<object_store::Error>()) {
            _ if has_code("NoSuchBucket") => {
                refused(format!("the bucket {name} does not exist"), "Create it, or correct its name")
            }
            _ if has_code("AuthorizationHeaderMalformed")
                || has_code("IllegalLocationConstraint")
                || text.contains("redirect without LOCATION") =>
            {
                let hint = "Set AWS_REGION to the bucket's region, which must also be Redshift's";
                refused(format!("the bucket {name} is not in the region {region}"), hint)
            }
            _ if has_code("KMS.") => refused(
                format!("S3 cannot use the KMS key for {place}: {text}"),
                "Give --kms-key an enabled key of the bucket's region",
            ),
            Some(object_store::Error::NotFound { .. }) => Error::damaged(format!("{place} is missing")),
            Some(object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. }) => {
                refused(
                    format!("S3 denied access to {place}"),
                    "Check the AWS credentials, and their rights on the bucket and its key (docs/aws.md)",
                )
            }
            Some(object_store::Error::Precondition { .. }) => {
                refused(format!("{place} was replaced while it was read"), "Run the command again with --restart")
            }
            _ if cannot_connect && !self.has_answered.load(Ordering::Relaxed) => refused(
                format!("cannot reach S3 for {place}: {}", causes(error).last().unwrap_or(error)),
                "Check the network, AWS_REGION and AWS_ENDPOINT_URL",
            ),
            _ => {
                // The answer to a HEAD request has no body that would tell an expired token from other faults.
                self.credentials.forget();
                Error::new(ErrorKind::Transient, format!("{place}: {text}"))
                    .with_hint("Check S3 and the AWS credentials, then run the same command to resume")
            }
        }
    }
}

/// The client's own choice ends in `amazonaws.com`, which is right everywhere but in China.
fn partition_endpoint(region: &str) -> Option<String> {
    region.starts_with("cn-").then(|| format!("https://s3.{region}.amazonaws.com.cn"))
}

fn no_credentials(cause: &dyn std::fmt::Display) -> Error {
    Error::usage(format!("there are no AWS credentials: {cause}"))
        .with_hint("Set AWS_PROFILE or AWS_ACCESS_KEY_ID, or run `aws sso login`")
}

/// The chain's credentials, kept until they are about to expire or are refused.
struct Credentials {
    chain: SharedCredentialsProvider,
    cached: Mutex<Option<(Arc<AwsCredential>, SystemTime)>>,
    renewing: tokio::sync::Mutex<()>,
}

impl Credentials {
    async fn current(&self) -> Result<Arc<AwsCredential>, String> {
        let _alone = self.renewing.lock().await;
        let (cached, now) = (self.cached.lock().unwrap_or_else(PoisonError::into_inner).clone(), SystemTime::now());
        if let Some((credential, _)) = cached.filter(|(_, renew_at)| now < *renew_at) {
            return Ok(credential);
        }
        let fresh = self.chain.provide_credentials().await;
        let fresh = fresh.map_err(|error| causes(&error).last().unwrap_or(&error).to_string())?;
        let left = fresh.expiry().map(|expiry| expiry.duration_since(now).unwrap_or_default());
        let lifetime = left.map_or(RENEWAL_MARGIN, |left| left.saturating_sub(RENEWAL_MARGIN).max(left / 2));
        let credential = Arc::new(AwsCredential {
            key_id: fresh.access_key_id().into(),
            secret_key: fresh.secret_access_key().into(),
            token: fresh.session_token().map(String::from),
        });
        *self.cached.lock().unwrap_or_else(PoisonError::into_inner) = Some((credential.clone(), now + lifetime));
        Ok(credential)
    }

    fn forget(&self) {
        *self.cached.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.current().await.map_err(|cause| object_store::Error::Generic { store: "S3", source: cause.into() })
    }
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Credentials")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_china_has_another_domain() {
        assert_eq!(partition_endpoint("cn-northwest-1").unwrap(), "https://s3.cn-northwest-1.amazonaws.com.cn");
        assert_eq!(partition_endpoint("us-gov-west-1"), None);
    }
}
