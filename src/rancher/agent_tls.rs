//! Whether the agent on a new node can trust this Rancher.

use super::Rancher;
use crate::kube::Error;

const DISTRUST: &str = "agent-tls-mode is strict and cacerts is empty, so the installer on a new \
    node stops for want of a CA checksum. An administrator must set agent-tls-mode to \
    system-store, or give Rancher its certificate's CA";

impl Rancher {
    /// Why no node can join, with the way out; `None` if TLS is no obstacle.
    pub async fn agent_distrust(&self) -> Result<Option<&'static str>, Error> {
        let setting = |name| self.setting(name);
        let is_strict = match setting("agent-tls-mode").await {
            // Before the setting existed, agents used the system's certificates too.
            Err(Error::NotFound(_)) => false,
            mode => mode? == "strict",
        };
        Ok((is_strict && setting("cacerts").await?.is_empty()).then_some(DISTRUST))
    }
}
