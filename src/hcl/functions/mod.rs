//! Functions that HCL calls as `provider::rke2::NAME`.

mod user_data;

pub use user_data::UserData;
