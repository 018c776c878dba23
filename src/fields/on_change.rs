//! What a change of a field does to nodes. The forecast and the manual both read it from here.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnChange {
    /// No node restarts.
    Reconfigures,
    Restarts(Scope),
    /// It depends on the values, so the nodes' plans are worked out before and after.
    Rendered,
    /// Its pool's machines are replaced.
    Rebuilds,
    /// No cluster survives it. This holds the refusal's summary and its detail.
    Refused(&'static str, &'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    Servers,
    Etcd,
    ControlPlane,
    Pool,
}

impl OnChange {
    /// For the manual, where one sentence says it all.
    pub(super) fn sentence(self) -> Option<&'static str> {
        Some(match self {
            Self::Reconfigures | Self::Rendered => return None,
            Self::Restarts(Scope::All) => "A change restarts every node.",
            Self::Restarts(Scope::Servers) => "A change restarts the servers.",
            Self::Restarts(Scope::Etcd) => "A change restarts the etcd nodes.",
            Self::Restarts(Scope::ControlPlane) => "A change restarts the control-plane nodes.",
            Self::Restarts(Scope::Pool) => "A change restarts the pool's nodes.",
            Self::Rebuilds => "A change rebuilds the pool's machines.",
            Self::Refused(..) => "It cannot change once the cluster exists.",
        })
    }
}
