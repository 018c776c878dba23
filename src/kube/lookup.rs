//! The three answers to "is it there?".

use super::Error;

/// A caller must choose what to make of [`Lookup::Unseen`]: nothing here turns it into "gone".
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Lookup<T> {
    Present(T),
    /// It does not exist, on the word of something that would know.
    Gone,
    /// It may exist. The error says what is in the way.
    Unseen(Error),
}

impl<T> Lookup<T> {
    /// Sorts the result of reading one object. An outage stays an error.
    pub fn from_read(read: Result<T, Error>) -> Result<Self, Error> {
        match read {
            Ok(found) => Ok(Self::Present(found)),
            Err(Error::NotFound(_)) => Ok(Self::Gone),
            Err(error) if error.is_invisible() => Ok(Self::Unseen(error)),
            Err(error) => Err(error),
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Lookup<U> {
        match self {
            Self::Present(found) => Lookup::Present(convert(found)),
            Self::Gone => Lookup::Gone,
            Self::Unseen(error) => Lookup::Unseen(error),
        }
    }

    /// Another object under the same name proves that the wanted one is gone.
    pub fn unless_recreated(self, is_wanted: impl FnOnce(&T) -> bool) -> Self {
        match self {
            Self::Present(found) if !is_wanted(&found) => Self::Gone,
            other => other,
        }
    }

    /// For a caller that cannot go on without knowing. `None` is [`Lookup::Gone`].
    pub fn certain(self) -> Result<Option<T>, Error> {
        match self {
            Self::Present(found) => Ok(Some(found)),
            Self::Gone => Ok(None),
            Self::Unseen(error) => Err(error),
        }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Gone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_apis_own_not_found_is_gone() {
        let sorted = |error| Lookup::<()>::from_read(Err(error)).and_then(Lookup::certain);
        assert_eq!(sorted(Error::NotFound(String::new())), Ok(None));
        for error in [
            Error::Forbidden(String::new()),
            Error::NotServed(String::new()),
            Error::Unreachable(String::new()),
            Error::Unauthorized,
        ] {
            assert_eq!(sorted(error.clone()), Err(error));
        }
    }
}
