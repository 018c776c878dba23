//! What the resources, data sources and actions share.

mod binding;
mod impact;
pub mod kube_config;
mod lifecycle;
mod lookup;
mod one_of;
mod private;
pub mod registration_token;
mod session;
mod timeouts;
mod tracked;
mod wording;
mod write_only;

pub use binding::{Binding, require_managed_cluster};
pub use impact::Impact;
pub use lifecycle::{conclude_create, create_object, left_alone_warning, unconfigured_warning};
pub use lookup::{cluster_id_attribute, require_any_cluster, require_cluster, validate_cluster_id};
pub use one_of::require_one_block;
pub use private::{Identity, Tracking, decode_private, encode_private};
pub use session::Session;
pub use timeouts::Timeouts;
pub use tracked::{Tracked, drop_bookkeeping, import_miss};
pub use wording::{counted, failure, listed};
pub use write_only::SecretArgument;
pub(crate) use write_only::secret_argument;
