//! Cloud credentials. Each is a Secret, which `/v3` presents as one flat object without passwords.
//!
//! They are created and deleted through `/v3`, which checks them. In between, the Secret is read
//! and patched like any other object: `/v3` could only overwrite it with no guard against races.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Rancher;
use super::secret::{self, SECRET};
use super::write_client::WriteClient;
use crate::kube::{
    CreateError, CreateId, Error, Object, ObjectRef, Request, WaitFor, WaitStatus, Written,
    members, text,
};

const NAMESPACE: &str = "cattle-global-data";
const COLLECTION: [&str; 2] = ["v3", "cloudcredentials"];
/// Members of the flat form that the Secret keeps as annotations.
const ANNOTATED: [(&str, &str); 2] = [
    ("name", "field.cattle.io/name"),
    ("description", "field.cattle.io/description"),
];
/// How long a credential can take to show in its creator's list.
const LIST_LAG: Duration = Duration::from_secs(3);

/// The Secret behind an id such as `cattle-global-data:cc-abc12`, or just `cc-abc12`.
pub fn reference(id: &str) -> ObjectRef {
    let (namespace, name) = id.split_once(':').unwrap_or((NAMESPACE, id));
    SECRET.named(namespace, name)
}

pub fn id(reference: &ObjectRef) -> String {
    format!("{}:{}", reference.namespace, reference.name)
}

/// The flat form of a Secret, passwords included. The key `aConfig-b` becomes the member `b` of
/// `aConfig`.
pub fn flatten(secret: &Object) -> Json {
    let annotations = secret.at("/metadata/annotations").as_object();
    let mut annotations = annotations.cloned().unwrap_or_default();
    let mut flat = json!({"labels": secret.at("/metadata/labels")});
    for (member, annotation) in ANNOTATED {
        flat[member] = annotations.remove(annotation).unwrap_or_default();
    }
    flat["annotations"] = annotations.into();
    for (key, value) in secret::data(secret) {
        if let Some((config, option)) = split_key(&key) {
            flat[config][option] = value.into();
        }
    }
    flat
}

/// The Secret with an edited flat form put back into it.
pub fn unflatten(flat: &Json, secret: &Object) -> Object {
    let mut annotations = flat["annotations"].as_object().cloned().unwrap_or_default();
    for (member, annotation) in ANNOTATED {
        if flat[member].is_string() {
            annotations.insert(annotation.into(), flat[member].clone());
        }
    }
    let mut data = secret::data(secret);
    data.retain(|key, _| split_key(key).is_none());
    for (config, options) in members(flat).filter(|(member, _)| member.ends_with("Config")) {
        for (option, value) in members(options) {
            data.insert(format!("{config}-{option}"), text(value).to_owned());
        }
    }

    let mut edited = secret.clone();
    edited.0["metadata"]["labels"] = flat["labels"].clone();
    edited.0["metadata"]["annotations"] = annotations.into();
    secret::set_data(&mut edited, &data);
    edited
}

/// Trims each text of `flat` that differs from `before`, as `/v3` does to all that it is sent.
pub fn trim_edits(flat: &mut Json, before: &Json) {
    each_text(flat, before, &|text, before| {
        if before != text.as_str() {
            *text = text.trim().to_owned();
        }
    });
}

/// Puts back the white space that was trimmed from the texts of `sent`.
pub fn untrim(flat: &mut Json, sent: &Json) {
    each_text(flat, sent, &|text, sent| {
        if let Some(sent) = sent.as_str().filter(|sent| sent.trim() == text) {
            sent.clone_into(text);
        }
    });
}

/// Visits each text in nested objects, with what `other` has in its place.
fn each_text(json: &mut Json, other: &Json, visit: &impl Fn(&mut String, &Json)) {
    match json {
        Json::String(text) => visit(text, other),
        Json::Object(members) => {
            for (key, member) in members {
                each_text(member, &other[key], visit);
            }
        }
        _ => {}
    }
}

fn split_key(key: &str) -> Option<(&str, &str)> {
    key.split_once('-')
        .filter(|(config, _)| config.ends_with("Config"))
}

impl Rancher {
    /// The credentials that the user can see, in flat form and without passwords.
    pub async fn credentials(&self) -> Result<Vec<Json>, Error> {
        self.collection(|| Request::get(COLLECTION)).await
    }

    async fn await_marked(&self, create_id: &CreateId) -> Result<Option<String>, Error> {
        let look = || async {
            let found = self.marked_credential(create_id).await;
            // Wrapped, so that a list that fails does not pass for one that lacks the credential.
            Ok(match found {
                Ok(None) => WaitStatus::pending(WaitFor::Creation, "it is not in the list"),
                other => WaitStatus::Done(other),
            })
        };
        let rancher = self.renewed(LIST_LAG);
        match rancher.until("the new cloud credential", look).await {
            Err(Error::TimedOut(_)) => Ok(None),
            looked => looked?,
        }
    }

    pub async fn marked_credential(&self, create_id: &CreateId) -> Result<Option<String>, Error> {
        let credentials = self.credentials().await?;
        let found = credentials
            .iter()
            .find(|flat| create_id.is_among(&flat["annotations"]));
        Ok(found.map(|flat| text(&flat["id"]).to_owned()))
    }
}

impl WriteClient {
    /// Creates a credential from its flat form. Rancher picks the name, so
    /// after a lost reply only the create id can tell whether to send the request again.
    pub async fn create_credential(&self, mut flat: Json) -> Result<Written, CreateError> {
        let create_id = CreateId::random();
        create_id.add_to(&mut flat["annotations"]);
        let request = Request::post(COLLECTION, &flat);
        let mut retry = self.retry();
        let mut unconfirmed = None;
        loop {
            let error = match self.api().send_once(&request).await {
                Ok(created) if !text(&created["id"]).is_empty() => {
                    return Ok(created_as(text(&created["id"])));
                }
                Ok(_) => Error::transient(format!("{request} answered without an id")),
                Err(error) => error,
            };
            if matches!(error, Error::Transient { .. } | Error::Interrupted) {
                unconfirmed = Some(create_id.clone());
                match self.await_marked(&create_id).await {
                    Ok(Some(id)) => return Ok(created_as(&id)),
                    Ok(None) => unconfirmed = None,
                    Err(error) => return Err(CreateError { error, unconfirmed }),
                }
            }
            if let Err(error) = retry.after(error).await {
                return Err(CreateError { error, unconfirmed });
            }
        }
    }

    /// Rancher refuses while a cluster or pool uses it. One that is already gone is no error.
    pub async fn delete_credential(&self, credential: &ObjectRef) -> Result<(), Error> {
        let id = id(credential);
        let request = Request::delete(COLLECTION.into_iter().chain([id.as_str()]));
        match self.send(&request).await {
            Ok(_) | Err(Error::NotFound(_)) => Ok(()),
            // After a lost reply, a standard user is refused what they have just deleted.
            Err(Error::Forbidden(_)) if self.is_gone(credential).await => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// The reply tells nothing of the Secret but its name.
fn created_as(id: &str) -> Written {
    let secret = Object(reference(id).skeleton());
    Written {
        before: Object::default(),
        sent: secret.clone(),
        stored: secret,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_an_edit_sends_is_trimmed_and_reads_back_as_it_was_sent() {
        let before = json!({"aConfig": {"theirs": " x ", "key": "old"}});
        let sent = json!({"name": " n", "aConfig": {"theirs": " x ", "key": "new\n"}});
        let mut flat = sent.clone();
        trim_edits(&mut flat, &before);
        assert_eq!(
            flat,
            json!({"name": "n", "aConfig": {"theirs": " x ", "key": "new"}})
        );
        untrim(&mut flat, &json!({"aConfig": {"key": "old\n"}}));
        assert_eq!(flat["aConfig"]["key"], "new");
        untrim(&mut flat, &sent);
        assert_eq!(flat, sent);
    }

    #[test]
    fn an_edit_of_the_flat_form_changes_only_that_in_the_secret() {
        let secret = Object(json!({
            "metadata": {"labels": {"a": "b"}, "annotations": {"field.cattle.io/name": "old", "x": "y"}},
            "data": {"s3credentialConfig-secretKey": "YQ==", "s3credentialConfig-defaultBucket": "Yg==", "other-key": "/v4A"},
        }));
        let mut flat = flatten(&secret);
        assert_eq!(unflatten(&flat, &secret), secret);

        flat["name"] = "new".into();
        flat["s3credentialConfig"] = json!({"secretKey": "c"});
        let expected = json!({
            "metadata": {"labels": {"a": "b"}, "annotations": {"field.cattle.io/name": "new", "x": "y"}},
            "data": {"s3credentialConfig-secretKey": "Yw==", "other-key": "/v4A"},
        });
        assert_eq!(unflatten(&flat, &secret).0, expected);
    }
}
