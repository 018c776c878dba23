//! Whether the agent on a new node can trust this Rancher.

use super::Rancher;
use crate::kube::{Deadline, Error, Request, text};

const DISTRUST: &str = "agent-tls-mode is strict and cacerts is empty, so the installer on a new \
    node stops for want of a CA checksum. An administrator must set agent-tls-mode to \
    system-store, or give Rancher its certificate's CA";

impl Rancher {
    /// Why no node can join, with the way out; `None` if TLS is no obstacle.
    pub async fn agent_distrust(&self, deadline: &Deadline) -> Result<Option<&'static str>, Error> {
        let setting = async |name| {
            let request = Request::get(["v3", "settings", name]).optional();
            let setting = self.client.send(&request, deadline).await?;
            let value = Some(text(&setting["value"])).filter(|value| !value.is_empty());
            Ok::<_, Error>(value.unwrap_or(text(&setting["default"])).trim().to_owned())
        };
        let is_strict = match setting("agent-tls-mode").await {
            // Before the setting existed, agents used the system's certificates too.
            Err(Error::NotFound(_)) => false,
            mode => mode? == "strict",
        };
        Ok((is_strict && setting("cacerts").await?.is_empty()).then_some(DISTRUST))
    }
}
