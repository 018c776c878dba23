//! Users other than the administrator.

use serde_json::json;

use super::Stage;
use crate::rancher::accounts::User;
use crate::rancher::json::{Json, random};

impl Stage {
    /// A new user with the global role `user`, for [`Workspace::login`](crate::Workspace::login).
    #[track_caller]
    pub fn standard_user(&self) -> User {
        if let Some(rig) = &self.stand_in {
            return rig.standard_user();
        }
        let login = json!({"username": self.name(&random(4)), "password": random(24)});
        let user = self.api.must("POST", "/v3/users", Some(&login));
        let id = user["id"].text().to_owned();
        let binding = json!({"globalRoleId": "user", "userId": id});
        self.api
            .must("POST", "/v3/globalrolebindings", Some(&binding));

        let mut token = String::new();
        self.eventually("the new user can log in", || {
            let path = "/v3-public/localProviders/local?action=login";
            let reply = self.api.send("", "POST", path, Some(&login));
            token = reply.json()["token"].text().into();
            !token.is_empty()
        });
        self.eventually("the new user has their role", || {
            let review = json!({
                "apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
                "spec": {"resourceAttributes": {
                    "verb": "create", "group": "provisioning.cattle.io", "resource": "clusters",
                }},
            });
            let path = "/k8s/clusters/local/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
            self.request_as(&token, "POST", path, review).json()["status"]["allowed"] == true
        });
        User { id, token }
    }
}
