//! AWS on loopback: moto, behind a front that can fail.

mod account;
pub(crate) mod fence;
mod front;
mod moto;
mod web_identity;
mod wire;

pub(crate) use self::account::element;
pub use self::account::{Aws, GroupInstance};
pub use self::front::{AwsCall, AwsFault};
