//! What the resources, data sources and actions share.

mod lifecycle;
mod lookup;
mod private;
pub mod registration_token;
mod session;
mod timeouts;
mod wording;

pub use lifecycle::{create_object, left_alone_warning, unconfigured_warning};
pub use lookup::{cluster_id_attribute, require_cluster};
pub use private::{Identity, Tracking, decode_private, encode_private};
pub use session::Session;
pub use timeouts::Timeouts;
pub use wording::{counted, failure, listed};
