//! What a forecast knows of Rancher itself.

use crate::cluster::spec::node_config::Filter;
use crate::rancher::ServerVersion;

/// What is known of the Rancher that makes the change. The default stands for any.
#[derive(Default)]
pub struct Server {
    pub filter: Filter,
    pub version: Option<ServerVersion>,
}
