//! Which clusters use an object, and what changing it would do to them.

mod forecast;
mod search;
mod uses;

pub use forecast::{Alteration, forecast, withdrawal};
pub use search::{Dependent, find, reached, running};
pub use uses::{Dependency, Sort, Use};
