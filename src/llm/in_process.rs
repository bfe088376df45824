//! The local model, which takes and gives chat completions with no connection in between.

use super::reply::Assembly;
use crate::data::error::{Kind, Result};
use crate::data::ui::Ui;
#[cfg(feature = "local")]
pub use crate::local::{DEFAULT_MODEL, choose};

#[cfg(not(feature = "local"))]
pub const DEFAULT_MODEL: &str = "local";

#[cfg(feature = "local")]
pub async fn run(model: &str, body: &[u8], into: &mut Assembly<'_>, ui: &dyn Ui) -> Result<()> {
    use futures::TryStreamExt;

    use crate::config::models::Wire;
    use crate::data::error::Context;

    let body = serde_json::from_slice(body)
        .context(Kind::Limit, || "the request is nested too deeply".into())?;
    let mut chunks = crate::local::complete(model, body, ui).await?;
    let mut reader = super::wire::reader(Wire::Chat);
    while let Some(chunk) = chunks.try_next().await? {
        into.take(&mut *reader, &chunk.to_string())?;
    }
    Ok(())
}

#[cfg(not(feature = "local"))]
pub async fn run(_: &str, _: &[u8], _: &mut Assembly<'_>, _: &dyn Ui) -> Result<()> {
    Err(left_out())
}

#[cfg(not(feature = "local"))]
pub async fn choose(
    _: &str,
    _: serde_json::Value,
    _: &[String],
    _: &dyn Ui,
) -> Result<(Vec<f64>, crate::data::message::Usage)> {
    Err(left_out())
}

#[cfg(not(feature = "local"))]
fn left_out() -> crate::data::error::Error {
    let message =
        "this mcp-run was built without the `local` feature, so it has no model of its own";
    crate::data::error::Error::new(Kind::Config, message)
        .with_hint("name a model with `--model PROVIDER:MODEL` or `--base-url URL`")
}
