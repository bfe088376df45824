//! How much a command shows, and where.

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub quiet: bool,
    pub verbose: bool,
    pub json: bool,
    /// stdout is taken by rows or a protocol, and many runs go on at once: `print` goes to stderr,
    /// and single effects are shown only under `--verbose`.
    pub many_runs: bool,
}
