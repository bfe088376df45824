//! Where stored data lives.

use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use super::warning::warn;
use crate::data::error::{Context, Error, Kind, Result};

const VARIABLE: &str = "MCP_RUN_HOME";

type Lookup = Box<dyn Fn(&str) -> Option<PathBuf> + Send + Sync>;
static DOTENV: OnceLock<Lookup> = OnceLock::new();

/// Says how to find a variable in `.env`, which the configuration reads.
pub fn look_up_with(dotenv: impl Fn(&str) -> Option<PathBuf> + Send + Sync + 'static) {
    DOTENV.get_or_init(|| Box::new(dotenv));
}

fn find() -> Option<PathBuf> {
    if let Some(named) = std::env::var_os(VARIABLE).and_then(|home| std::path::absolute(home).ok())
    {
        return Some(named);
    }
    let default = dirs::data_dir().map(|data| data.join("mcp-run"));
    match (DOTENV.get().and_then(|dotenv| dotenv(VARIABLE)), default) {
        // Earlier releases ignored that line. An empty journal would repeat what they had written.
        (Some(named), Some(default)) if has_data(&default) && !has_data(&named) => {
            warn(&format!(
                "{VARIABLE} in .env is not used, since your journal is in {} and {} has none; \
                 to change over, copy the files there, or start afresh by setting {VARIABLE} in \
                 the environment for one run",
                default.display(),
                named.display()
            ));
            Some(default)
        }
        (named, default) => named.or(default),
    }
}

fn has_data(folder: &Path) -> bool {
    folder.join("store.sqlite").exists() || folder.join("tokens").exists()
}

/// `MCP_RUN_HOME`, else our folder in the platform's data folder. It may not exist yet.
pub fn path() -> Result<PathBuf> {
    // Found once, since `resume` changes the working folder.
    static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(find);
    HOME.clone().ok_or_else(|| {
        Error::new(Kind::Config, "this user has no data folder")
            .with_hint("set MCP_RUN_HOME to a folder that you can write to")
    })
}

/// Makes `folder` and its parents, for this user's eyes only.
pub fn create_private(folder: PathBuf) -> Result<PathBuf> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(&folder)
        .context(Kind::Store, || format!("cannot make {}", folder.display()))?;
    Ok(folder)
}
