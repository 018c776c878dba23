//! Hosts that come and go while Terraform runs, with a watch on quorum and capacity.

mod crew;
mod groups;
mod rack;
mod run;
mod step;

pub use self::crew::{Boot, Tier};
pub use self::groups::Groups;
pub use self::rack::Rack;
pub use self::run::Fleet;
pub use self::step::{Reaction, Step, node_name};
