//! The stand-in for Rancher: a TLS front with Rancher's three routes, its admission webhook, and
//! its controllers, all around a real kube-apiserver. It shares no code with the provider.
//!
//! Paths in the headers are those of rancher/rancher, unless they name another repository.

pub(crate) mod accounts;
pub(crate) mod backend;
mod cache;
pub(crate) mod controllers;
pub(crate) mod crds;
mod downstream;
mod drivers;
mod empty_cluster;
pub(crate) mod faults;
mod front;
pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod kind;
pub(crate) mod kube;
pub(crate) mod log;
mod management;
mod norman;
pub(crate) mod outline;
pub(crate) mod profile;
mod proxy;
pub(crate) mod records;
mod registration;
pub(crate) mod releases;
mod replies;
mod start;
mod state;
mod steve;
mod watches;
mod webhook;
pub(crate) mod world;
mod writes;

pub(crate) use self::start::start;
pub(crate) use self::state::State;
