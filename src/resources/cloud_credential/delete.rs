//! Deleting a credential, which Rancher needs for as long as it has machines to delete with it.

use crate::common::{Tracked, listed};
use crate::kube::{Check, Error, until};
use crate::rancher::credential;
use crate::terraform::Diagnostic;

/// Rancher would refuse too, but it names only one cluster and overlooks snapshots.
pub async fn unless_in_use(credential: &Tracked<'_>) -> Result<(), Diagnostic> {
    let failed = |error| credential.failure("delete", &error);
    let users = lasting_users(credential).await.map_err(failed)?;
    if !users.is_empty() {
        return Err(Diagnostic::error(
            format!(
                "Cloud credential {} is in use",
                credential::id(&credential.reference)
            ),
            format!("It is used by {}, so it was not deleted.", listed(users)),
        )
        .advise(
            "Give those another credential, or destroy them, and apply that first. To swap \
             credentials in one apply, this resource needs create_before_destroy. To rotate a \
             secret, edit it in place.",
        ));
    }
    credential
        .rancher
        .delete_credential(&credential.reference, &credential.deadline)
        .await
        .map_err(failed)?;
    credential.await_removal().await.map_err(failed)
}

/// What uses the credential. Clusters that are being deleted are waited for: they need it to delete
/// their machines.
async fn lasting_users(credential: &Tracked<'_>) -> Result<Vec<String>, Error> {
    let look = || async {
        let clusters = credential
            .rancher
            .clusters(None, &credential.deadline)
            .await?;
        let users = |terminating: bool| {
            let clusters = clusters
                .iter()
                .filter(|cluster| cluster.is_terminating() == terminating);
            Vec::from_iter(
                clusters.flat_map(|cluster| cluster.uses_of_credential(&credential.reference)),
            )
        };
        Ok(match (users(false), users(true)) {
            (staying, leaving) if staying.is_empty() && !leaving.is_empty() => {
                Check::Pending(format!(
                    "it is used by {}, which Rancher is still deleting",
                    listed(leaving)
                ))
            }
            (staying, _) => Check::Done(staying),
        })
    };
    until(
        "the users of a cloud credential to go",
        &credential.deadline,
        look,
    )
    .await
}
