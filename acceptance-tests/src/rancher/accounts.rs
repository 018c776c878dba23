//! Users, their API tokens, and what each has been granted.
//!
//! Follows `pkg/auth/requests/authenticate.go` and `pkg/auth/tokens/manager.go`.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_URL_SAFE, Engine};
use jiff::{SignedDuration, Timestamp};

use super::json::random;
use super::kind::{Key, Kind};

pub(crate) const ADMIN: &str = "user-admin";

/// A Rancher user and one of their API tokens.
#[derive(Clone, Debug)]
pub struct User {
    pub id: String,
    /// `name:secret`, as `RANCHER_TOKEN_KEY` takes it.
    pub token: String,
}

pub(crate) fn is_standard_user(id: &str) -> bool {
    id.starts_with("u-")
}

#[derive(Clone)]
pub(crate) struct Token {
    pub name: String,
    pub secret: String,
    pub user: String,
    /// The one management cluster it is good for, if it is scoped.
    pub scope: Option<String>,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
}

impl Token {
    pub fn key(&self) -> String {
        format!("{}:{}", self.name, self.secret)
    }

    pub fn is_expired(&self) -> bool {
        self.expires
            .is_some_and(|expires| expires <= Timestamp::now())
    }
}

/// The objects that one Role in kube-apiserver names, and the user bound to it.
#[derive(Clone, PartialEq)]
pub(crate) struct Grant {
    pub user: String,
    pub objects: BTreeSet<(Kind, Key)>,
}

pub(crate) struct Accounts {
    pub admin: User,
    pub tokens: BTreeMap<String, Token>,
    /// By the Role's namespace and name.
    pub grants: BTreeMap<Key, Grant>,
    /// The token behind each `ext.cattle.io` kubeconfig.
    pub kubeconfigs: BTreeMap<String, Token>,
}

impl Accounts {
    pub fn new() -> Self {
        let mut accounts = Self {
            admin: User {
                id: ADMIN.into(),
                token: String::new(),
            },
            tokens: BTreeMap::new(),
            grants: BTreeMap::new(),
            kubeconfigs: BTreeMap::new(),
        };
        accounts.admin.token = accounts.mint("token-", ADMIN, None, 0).key();
        accounts
    }

    pub fn add_standard_user(&mut self) -> User {
        let id = format!("u-{}", random(5));
        User {
            token: self.mint("token-", &id, None, 0).key(),
            id,
        }
    }

    /// Issues a token. A lifetime of zero seconds means that it never expires.
    pub fn mint(&mut self, prefix: &str, user: &str, scope: Option<&str>, seconds: i64) -> Token {
        let created = Timestamp::now();
        let name = std::iter::repeat_with(|| format!("{prefix}{}", random(5)))
            .find(|name| !self.tokens.contains_key(name));
        let token = Token {
            name: name.expect("an endless supply of names"),
            secret: random(54),
            user: user.into(),
            scope: scope.map(Into::into),
            created,
            expires: created
                .checked_add(SignedDuration::from_secs(seconds))
                .ok()
                .filter(|_| seconds > 0),
        };
        self.tokens.insert(token.name.clone(), token.clone());
        token
    }

    /// The user behind an `Authorization` header, if it is good for this path.
    pub fn authenticate(&self, header: &str, path: &str) -> Option<String> {
        let key = match header.split_once(' ')? {
            ("Bearer", key) => key.trim().to_owned(),
            ("Basic", pair) => String::from_utf8(BASE64_URL_SAFE.decode(pair).ok()?).ok()?,
            _ => return None,
        };
        let (name, secret) = key.split_once(':')?;
        let token = self.tokens.get(name)?;
        let in_scope = token
            .scope
            .as_ref()
            .is_none_or(|cluster| path.contains(&format!("/clusters/{cluster}")));
        (token.secret == secret && in_scope && !token.is_expired()).then(|| token.user.clone())
    }

    /// The objects of a kind that a standard user has been granted.
    pub fn granted(&self, user: &str, kind: Kind) -> BTreeSet<Key> {
        let objects = self
            .grants
            .values()
            .filter(|grant| grant.user == user)
            .flat_map(|grant| &grant.objects);
        objects
            .filter(|(granted, _)| *granted == kind)
            .map(|(_, key)| key.clone())
            .collect()
    }

    pub fn may_read(&self, user: &str, kind: Kind, key: &Key) -> bool {
        !is_standard_user(user) || self.granted(user, kind).contains(key)
    }
}
