//! OAuth for remote servers: logging in, and keeping a token fresh.

mod authority;
mod callback;
mod challenge;
mod issuer;
mod login;
mod saved;
mod tokens;

pub use challenge::Challenge;
pub use login::LoginOptions;
pub use tokens::Tokens;
