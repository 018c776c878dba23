//! Turning a request's error into a diagnostic.

use crate::kube::Error;
use crate::terraform::Result;
use crate::wording::failure;

pub trait OrCannot<T> {
    /// `action` completes "Cannot …", as for [`failure`].
    fn or_cannot(self, action: impl AsRef<str>) -> Result<T>;
}

impl<T> OrCannot<T> for Result<T, Error> {
    fn or_cannot(self, action: impl AsRef<str>) -> Result<T> {
        self.map_err(|e| failure(action.as_ref(), &e))
    }
}
