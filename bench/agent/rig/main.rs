//! What the agent benchmark needs around a client: a model, an MCP server and a stopwatch.

mod limits;
#[cfg(target_os = "linux")]
mod measure;
mod model;
mod server;
mod tls;
mod walk;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Part {
    /// Serves a model on loopback over TLS. It prints its URL, and once stdin ends, its counts
    Model(model::Options),
    /// Serves MCP on stdio
    Server(server::Options),
    /// Runs a command, and writes what its own process cost to a file, as JSON
    #[cfg(target_os = "linux")]
    Measure(measure::Options),
}

fn main() -> anyhow::Result<()> {
    match Part::parse() {
        Part::Model(options) => model::serve(options),
        Part::Server(options) => server::serve(&options),
        #[cfg(target_os = "linux")]
        Part::Measure(options) => measure::run(&options),
    }
}
