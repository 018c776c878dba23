//! Which clusters use an object, and what changing it would do to them.

mod forecast;
mod search;
mod uses;

pub use forecast::{Alteration, forecast};
pub use search::{Dependent, find, reached};
pub use uses::{Dependency, Sort, Use};
