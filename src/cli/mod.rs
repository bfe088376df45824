//! Arguments and output. Each subcommand's `run` gives the exit code.

mod apply;
mod batch;
mod call;
mod check;
mod command;
mod completions;
mod description;
mod estimate;
mod eval;
mod flags;
mod help;
mod init;
mod login;
mod lsp;
mod resume;
mod runs;
mod script;
mod serve;
mod temporal;
mod test;
mod tools;
mod up;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Args as _, FromArgMatches, Parser, Subcommand as _};

use crate::data::error::{Error, Kind, Result};
use crate::host::Planning;
use crate::modes::plan::PlanFile;
use crate::system::output::{self, Stream};
use crate::system::{runtime, signal, wait, warning};
use command::Command;
use description::Description;
use flags::Flags;

/// The exit code after Ctrl-C. SIGTERM and SIGHUP stop in the same way, and get their own at the end.
const INTERRUPTED: u8 = 130;

/// Runs agents whose policy is a short Rhai script, on your MCP servers and your model
#[derive(Parser)]
#[command(
    name = "mcp-run",
    version,
    override_usage = "mcp-run [OPTIONS] SCRIPT [TEXT]...\n       mcp-run [OPTIONS] COMMAND",
    arg_required_else_help = true,
    subcommand_negates_reqs = true,
    after_help = "New here? `mcp-run init` writes a project that runs at once."
)]
pub struct Cli {
    #[command(subcommand)]
    subcommand: Option<Subcommand>,
    #[command(flatten)]
    script: script::Args,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Run a script for each row of a file
    Batch(Box<batch::Args>),
    /// Score a script on rows, and compare models, prompts or scripts
    Eval(Box<crate::modes::eval::Options>),
    /// Run scripts on schedules, webhooks and new files
    Up(Box<crate::modes::up::Options>),
    /// Show what the servers offer
    Tools(tools::Args),
    /// Call one tool, with no model
    Call(call::Args),
    /// Find a script's mistakes before anything is paid for
    Check(check::Args),
    /// Run the tests in *_test.rhai files, and replay recordings, offline
    Test(test::Args),
    /// List runs, or show one
    Runs(runs::Args),
    /// Look at runs, batches and evals in a browser
    View(view::Args),
    /// Go on with a run that stopped
    Resume(resume::Args),
    /// Cancel what a --deferred batch has with its provider, and keep what is done
    Cancel(resume::CancelArgs),
    /// Send the writes that are left in a plan
    Apply(apply::Args),
    /// Offer scripts as MCP tools
    Serve(serve::Args),
    /// Log in to a remote server
    Login(login::Args),
    /// Take rows of batches that were started with --temporal
    Worker(temporal::WorkerArgs),
    /// Be an editor's language server, on stdio
    Lsp,
    /// Write a starter project
    Init(init::Args),
    /// Write completions for a shell
    Completions(completions::Args),
}

impl Cli {
    fn description(&self) -> Description {
        let mut description = Description {
            flags: self.flags.clone(),
            record: self.script.record.clone(),
            ..Description::default()
        };
        match &self.subcommand {
            Some(Subcommand::Batch(args)) => description.batch = Some(*args.clone()),
            Some(Subcommand::Eval(options)) => description.eval = Some(*options.clone()),
            Some(Subcommand::Up(options)) => description.up = Some(*options.clone()),
            _ => {}
        }
        description
    }

    /// Only the first word can be a subcommand: in `agent.rhai test it`, `test` is text.
    fn read(words: &[OsString]) -> Result<Self, clap::Error> {
        // Setting up every subcommand's flags takes a millisecond, so a script is tried without them.
        let parser = Flags::augment_args(script::Args::augment_args(clap::Command::new("mcp-run")));
        let as_script = parser.try_get_matches_from(words);
        let names_subcommand = |cli: &Self| {
            let word = cli.script.path.as_ref().and_then(|path| path.to_str());
            word.is_some_and(|word| word == "help" || Subcommand::has_subcommand(word))
        };
        match as_script.and_then(|matches| Self::from_arg_matches(&matches)) {
            Ok(cli) if !names_subcommand(&cli) => Ok(cli),
            _ => Self::try_parse_from(words),
        }
    }
}

/// Runs the `mcp-run` command.
pub fn main() -> ExitCode {
    // SAFETY: the command has started no thread yet.
    unsafe { crate::store::configure_sqlite() };
    crate::config::running_as_command();
    let words: Vec<_> = std::env::args_os().collect();
    let cli = Cli::read(&words).unwrap_or_else(|error| help::exit(&error, &words));
    let many_runs = matches!(
        cli.subcommand,
        Some(
            Subcommand::Batch(_)
                | Subcommand::Eval(_)
                | Subcommand::Up(_)
                | Subcommand::Serve(_)
                | Subcommand::Worker(_)
        )
    );
    if many_runs || cli.subcommand.is_none() {
        // Rhai takes as long to set up as the configuration does to read.
        drop(std::thread::Builder::new().spawn(crate::script::Engine::plain));
    }
    let command = Command::new(cli.description(), many_runs);
    warning::show_on(command.terminal.clone());
    wait::limit_to(cli.flags.max_time);
    crate::config::look_for_home_in_dotenv(cli.flags.options());
    let code = runtime::block_on(async {
        signal::listen();
        output::queue_when_blocked();
        let code = tokio::select! {
            biased;
            () = signal::unclaimed() => Ok(INTERRUPTED),
            code = Box::pin(run_as_flagged(cli, &command)) => code,
        };
        let code = code.unwrap_or_else(|error| report(&error, &command));
        command.shutdown().await;
        tokio::select! {
            biased;
            code = flush(code, &command) => code,
            () = signal::unclaimed() => INTERRUPTED,
        }
    });
    ExitCode::from(
        match code.unwrap_or_else(|error| report(&error, &command)) {
            INTERRUPTED => signal::exit_code().unwrap_or(INTERRUPTED),
            code => code,
        },
    )
}

/// Shows the error, and gives its exit code.
fn report(error: &Error, command: &Command) -> u8 {
    command.terminal.error(error);
    error.exit_code()
}

/// Waits for pipes to take the rest of the output. A command whose stdout is cut short has failed.
async fn flush(mut code: u8, command: &Command) -> u8 {
    match Stream::Out.flush().await {
        Err(error) if code == 0 => code = report(&error, command),
        Err(error) if error.kind != Kind::Interrupted => command.terminal.error(&error),
        _ => {}
    }
    // There is nowhere left to report this.
    let _ = Stream::Err.flush().await;
    code
}

/// Under `--plan` or `--estimate`, the command runs as usual on a host that holds its effects back.
async fn run_as_flagged(cli: Cli, command: &Command) -> Result<u8> {
    let Flags { plan, estimate, .. } = &command.flags;
    let can_hold_back = matches!(
        cli.subcommand,
        None | Some(Subcommand::Batch(_) | Subcommand::Resume(_))
    );
    if !can_hold_back && (plan.is_some() || *estimate) {
        return Err(Error::new(
            Kind::Usage,
            "--plan and --estimate are for a script, a batch or `resume`",
        ));
    }
    let has_days = matches!(
        cli.subcommand,
        Some(Subcommand::Up(_) | Subcommand::Resume(_))
    );
    if !has_days && command.flags.has_daily_budget()? {
        return Err(Error::new(
            Kind::Usage,
            "a budget by the day is for `mcp-run up`; leave out /day",
        ));
    }
    if let Some(path) = plan {
        let store = command.store()?;
        let file = PlanFile::new(path, &store).await?;
        command.plan(Planning::All, file.id);
        let code = run(cli, command).await?;
        return file.publish(&store, &command.terminal).await.map(|()| code);
    }
    let code = run(cli, command).await?;
    if let Some(estimate) = command.estimate().filter(|_| code == 0) {
        estimate::report(estimate, command)?;
    }
    Ok(code)
}

async fn run(cli: Cli, command: &Command) -> Result<u8> {
    match cli.subcommand {
        None => script::run(cli.script, command).await,
        Some(Subcommand::Batch(args)) => batch::run(*args, command, None).await,
        Some(Subcommand::Eval(options)) => eval::run(*options, command, None).await,
        Some(Subcommand::Up(options)) => up::run(*options, command).await,
        Some(Subcommand::View(args)) => view::run(args, command).await,
        Some(Subcommand::Tools(args)) => tools::run(args, command).await,
        Some(Subcommand::Call(args)) => call::run(args, command).await,
        Some(Subcommand::Check(args)) => check::run(args, command).await,
        Some(Subcommand::Test(args)) => test::run(args, command).await,
        Some(Subcommand::Runs(args)) => runs::run(args, command).await,
        Some(Subcommand::Resume(args)) => resume::run(args, command).await,
        Some(Subcommand::Cancel(args)) => resume::cancel(args, command).await,
        Some(Subcommand::Apply(args)) => apply::run(args, command).await,
        Some(Subcommand::Serve(args)) => serve::run(args, command).await,
        Some(Subcommand::Login(args)) => login::run(args, command).await,
        Some(Subcommand::Worker(args)) => temporal::run_worker(args, command).await,
        Some(Subcommand::Lsp) => lsp::run(command).await,
        Some(Subcommand::Init(args)) => init::run(args, command).await,
        Some(Subcommand::Completions(args)) => completions::run(args, command).await,
    }
}
