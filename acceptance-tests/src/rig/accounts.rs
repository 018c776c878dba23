//! Users and tokens.

use std::time::Duration;

use jiff::Timestamp;

use super::Rancher;
use crate::harness::lock;
use crate::rancher::accounts::{Grant, User};
use crate::rancher::controllers::access;
use crate::rancher::kind::{Key, Kind};
use crate::rancher::records::RegistrationToken;

impl Rancher {
    /// The administrator, `user-admin`.
    pub fn admin(&self) -> User {
        lock(&self.state.accounts).admin.clone()
    }

    /// A new user with the global role `user`, for [`Workspace::login`](crate::Workspace::login).
    pub fn standard_user(&self) -> User {
        lock(&self.state.accounts).add_standard_user()
    }

    /// Gives a standard user every right on one object that they did not create, such as
    /// `Kind::Secret` and `cattle-global-data:cc-shared` for a seeded credential.
    #[track_caller]
    pub fn grant(&self, user: &User, kind: Kind, name: &str) {
        let key = Key::parse(name);
        let role = key.sibling(&format!("{}-{}-{}", user.id, kind.plural(), key.name));
        let grant = Grant {
            user: user.id.clone(),
            objects: [(kind, key)].into(),
        };
        self.must(access::grant(&self.state, &role, grant));
    }

    /// The `name:secret` of every kubeconfig token that has been minted and not revoked.
    pub fn kubeconfig_tokens(&self) -> Vec<String> {
        let accounts = lock(&self.state.accounts);
        accounts
            .tokens
            .values()
            .filter(|token| token.name.starts_with("kubeconfig-") || token.scope.is_some())
            .map(|token| token.key())
            .collect()
    }

    /// Makes an API token, given as `name` or `name:secret`, expire now.
    #[track_caller]
    pub fn expire_token(&self, token: &str) {
        let mut accounts = lock(&self.state.accounts);
        accounts
            .tokens
            .get_mut(token_name(token))
            .expect("a known token")
            .expires = Some(Timestamp::now());
    }

    #[track_caller]
    pub fn delete_token(&self, token: &str) {
        lock(&self.state.accounts)
            .tokens
            .remove(token_name(token))
            .expect("a known token");
    }

    /// The names of a cluster's registration tokens. Rancher's own is `default-token`.
    pub fn registration_tokens(&self, cluster: &str) -> Vec<String> {
        let (key, management) = (Key::parse(cluster), lock(&self.state.management));
        management
            .values()
            .filter(|cluster| cluster.key == key)
            .flat_map(|cluster| cluster.tokens.keys().cloned())
            .collect()
    }

    /// The secret that a registration token's commands hold now.
    #[track_caller]
    pub fn registration_secret(&self, cluster: &str, token: &str) -> String {
        self.with_registration_token(cluster, token, |token| token.secret.clone())
    }

    /// Gives a registration token a new secret and lifetime, as Rancher does when it expires.
    #[track_caller]
    pub fn rotate_registration_token(&self, cluster: &str, token: &str) {
        self.with_registration_token(cluster, token, |token| token.rotate(&self.state));
    }

    /// Moves a registration token's `expiresAt` to this long from now.
    #[track_caller]
    pub fn expire_registration_token_in(&self, cluster: &str, token: &str, remaining: Duration) {
        self.with_registration_token(cluster, token, |token| {
            token.expires = Some(Timestamp::now() + remaining)
        });
    }

    #[track_caller]
    fn with_registration_token<T>(
        &self,
        cluster: &str,
        name: &str,
        access: impl FnOnce(&mut RegistrationToken) -> T,
    ) -> T {
        let (key, mut management) = (Key::parse(cluster), lock(&self.state.management));
        let cluster = management
            .values_mut()
            .find(|cluster| cluster.key == key)
            .expect("a known cluster");
        access(
            cluster
                .tokens
                .get_mut(name)
                .expect("a known registration token"),
        )
    }
}

fn token_name(token: &str) -> &str {
    token.split_once(':').map_or(token, |(name, _)| name)
}
