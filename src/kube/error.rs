//! What can go wrong with a request, sorted by what the caller may conclude from it.

use std::time::Duration;

/// Messages are already redacted, and safe to show or log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The API itself says that this very object does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The API does not serve this kind or path, which says nothing about the object.
    #[error("{0}")]
    NotServed(String),
    #[error(
        "Rancher rejected the token: check that token_key (RANCHER_TOKEN_KEY) is whole, has not \
         expired and is not scoped to one cluster"
    )]
    Unauthorized,
    #[error("the token's user lacks permission: {0}")]
    Forbidden(String),
    #[error("{0}")]
    AlreadyExists(String),
    #[error("other writers kept changing the object: {0}")]
    Conflict(String),
    /// The API server's unexplained 422 for a patch whose paths do not fit the object.
    #[error("the API server could not apply the patch")]
    Unpatchable,
    #[error("Rancher refused the request: {0}")]
    Invalid(String),
    #[error("this Rancher does not know {} and would drop it silently; correct or remove the \
             setting, or upgrade Rancher", .0.join(", "))]
    UnknownFields(Vec<String>),
    #[error("the write removed the finalizers {}, which this provider never does; look for an \
             admission webhook or proxy that rewrites objects, and do not delete the object until \
             Rancher has put them back", .0.join(", "))]
    FinalizersLost(Vec<String>),
    /// Worth retrying. The request may or may not have taken effect.
    #[error("{message}")]
    Transient {
        message: String,
        retry_after: Option<Duration>,
    },
    /// Like `Transient`, of a request that must not be repeated.
    #[error("{0}")]
    InDoubt(String),
    /// The webhook ran and failed, which it does both on some input and while its cache is behind.
    #[error(
        "Rancher's webhook failed on the request, and its reason was cut off; it is in the log of \
         rancher-webhook, in the namespace cattle-system of Rancher's own cluster"
    )]
    WebhookFailed,
    /// The request never got to Rancher.
    #[error("{0}")]
    Unreachable(String),
    /// AWS has refused a call only because the account makes too many.
    #[error("{0}")]
    Throttled(String),
    /// The provider's settings are wrong, so retrying is pointless.
    #[error("{0}")]
    Misconfigured(String),
    #[error("it was deleted, and another object now has its name")]
    Replaced,
    #[error("it is being deleted")]
    Terminating,
    /// Holds the last thing that was known.
    #[error("the time ran out: {0}")]
    TimedOut(String),
    #[error("the run was interrupted")]
    Interrupted,
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Transient { .. } | Self::Unreachable(_) | Self::Throttled(_)
        )
    }

    /// Whether this user cannot see the object, be it absent, not served or forbidden.
    pub fn is_invisible(&self) -> bool {
        matches!(
            self,
            Self::NotFound(_) | Self::NotServed(_) | Self::Forbidden(_)
        )
    }

    pub fn transient(message: String) -> Self {
        Self::Transient {
            message,
            retry_after: None,
        }
    }
}
