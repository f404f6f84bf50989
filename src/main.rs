//! Implements the `procura` command line, which reads flags, calls the other crates, and prints.

mod allocator;
mod commands;
mod connection;
mod help;
mod output;
mod progress;
mod review;
mod saved_login;
mod scope_values;
mod signal;
mod user_dirs;
mod values;
#[cfg(unix)]
mod variables;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::commands::{
    admin, allow, approval, audit, check, completions, configuration, console, demo, hook, login,
    man_pages, mcp, outcome, passport, policy, principal, run, scope, serve, session, status,
    suspend, team, template, trust,
};
use self::connection::ConnectionFlags;
use self::output::{Exit, Output};

/// A thread keeps some freed memory for as long as it lives.
const IDLE_THREAD_LIFETIME: std::time::Duration = std::time::Duration::from_millis(500);
/// SQLite's threads wake the sequencer through the runtime's global queue. Looking there after
/// every other task keeps a commit from waiting behind many requests.
const GLOBAL_QUEUE_INTERVAL: u32 = 2;

/// Give AI agents exactly the authority you mean to, and prove what was done with it.
#[derive(Parser)]
#[command(
    name = "procura",
    version,
    after_help = "\
Examples:
  procura init
  procura status
  procura demo
  procura serve
  procura passport issue --agent reader --allow 'fs.read(/srv/shop/**)' --output reader.passport
  procura check --passport-file reader.passport fs.read path=/srv/shop/README.md

Credentials come from PROCURA_KEY, and PROCURA_PASSPORT or PROCURA_PASSPORT_FILE. Only when none
is set does procura use a saved login, or else the admin.key of a service on this machine.

Exit status: 0 success or allow, 1 deny, a failed verification or a finding, 2 error, 3 ask."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: ConnectionFlags,
    /// Print JSON, for programs
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
}

/// Holds what follows `procura hook`. Describing every other command would slow each tool call.
#[derive(Parser)]
struct HookCli {
    #[command(subcommand)]
    command: hook::HookCommand,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl HookCli {
    /// Leaves help and errors to [`Cli`].
    fn parse_if_given() -> Option<Cli> {
        std::env::args_os().nth(1).filter(|word| word == "hook")?;
        let Self { command, connection } =
            Self::try_parse_from(std::env::args_os().skip(1)).ok()?;
        Some(Cli { command: Command::Hook(command), connection, json: false })
    }
}

#[derive(Subcommand)]
enum Command {
    /// Put a project's coding agents behind Procura, and start all that this needs
    ///
    /// Starts the service for you unless one answers, installs the hooks, keeps their files out of
    /// git, runs a trial, and starts the keeper that renews the passports. The service gets the
    /// PROCURA_* variables that are set now. Run again, it changes only what is missing or given
    /// anew, but --observe and --replace-prompts must be given each time.
    #[command(after_help = "\
Examples:
  procura init
  procura init claude-code codex --user
  PROCURA_LISTEN=127.0.0.1:9000 procura init
  procura init --undo")]
    Init(hook::init::InitArgs),
    Daemon(hook::init::DaemonArgs),
    Status(status::StatusArgs),
    Console(console::ConsoleArgs),
    Serve(Box<serve::ServeArgs>),
    Demo(demo::DemoArgs),
    #[command(subcommand)]
    Passport(passport::PassportCommand),
    Check(check::CheckArgs),
    Run(run::RunArgs),
    #[command(subcommand)]
    Hook(hook::HookCommand),
    Doctor(hook::doctor::DoctorArgs),
    #[command(subcommand)]
    Mcp(mcp::McpCommand),
    Allow(allow::AllowArgs),
    #[command(subcommand)]
    Approval(approval::ApprovalCommand),
    Outcome(outcome::OutcomeArgs),
    #[command(subcommand)]
    Scope(scope::ScopeCommand),
    #[command(subcommand)]
    Audit(audit::AuditCommand),
    #[command(subcommand)]
    Session(session::SessionCommand),
    #[command(subcommand)]
    Principal(principal::PrincipalCommand),
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    #[command(subcommand)]
    Team(team::TeamCommand),
    Suspend(suspend::SuspendArgs),
    #[command(subcommand)]
    Template(template::TemplateCommand),
    #[command(subcommand)]
    Trust(trust::TrustCommand),
    Apply(configuration::ApplyArgs),
    #[command(subcommand)]
    Config(configuration::ConfigCommand),
    Admin(admin::AdminArgs),
    Login(login::LoginArgs),
    Logout(login::LogoutArgs),
    Completions(completions::CompletionsArgs),
    ManPages(man_pages::ManPagesArgs),
}

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if std::env::args_os()
        .next()
        .is_some_and(|name| name == procura_guard::sandbox::inside::PROGRAM)
    {
        let (status, cause) = procura_guard::sandbox::inside::enter();
        Output::new(false).warn(&format!("error: {cause}"));
        return status.into();
    }
    #[cfg(unix)]
    if let Err(cause) = variables::drop_carriage_returns() {
        Output::new(false).warn(&format!("error: a PROCURA_ variable ends in a CR: {cause}"));
        return ExitCode::from(2);
    }
    let cli = HookCli::parse_if_given().unwrap_or_else(help::parse);
    let output = Output::new(cli.json);
    // Threads cost more to start than most commands take to run.
    let is_service = matches!(cli.command, Command::Serve(_));
    let mut runtime = if is_service {
        allocator::release_freed_memory();
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    runtime.thread_keep_alive(IDLE_THREAD_LIFETIME).global_queue_interval(GLOBAL_QUEUE_INTERVAL);
    let result = runtime.enable_all().build().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(dispatch(cli, output));
        if !is_service {
            // A read of standard input cannot be cancelled, and would hold the exit up.
            runtime.shutdown_background();
        }
        result
    });
    result.unwrap_or_else(|error| output.error(&error)).into()
}

async fn dispatch(Cli { command, connection, .. }: Cli, output: Output) -> anyhow::Result<Exit> {
    let done = |()| Exit::Success;
    match command {
        Command::Init(command) => command.run(&connection, output).await,
        Command::Daemon(command) => command.run(),
        Command::Status(command) => command.run(&connection, output).await,
        Command::Console(command) => command.run(&connection, output).await.map(done),
        Command::Check(command) => command.run(&connection, output).await,
        Command::Run(command) => command.run(&connection, output).await,
        Command::Audit(command) => command.run(&connection, output).await,
        Command::Admin(command) => command.run(&connection, output).await,
        Command::Hook(command) => command.run(connection, output).await,
        Command::Doctor(command) => command.run(&connection, output).await,
        Command::Mcp(command) => command.run(&connection, output).await,
        Command::Scope(command) => command.run(&connection, output).await,
        Command::Serve(command) => command.run(&connection, output).await.map(done),
        Command::Demo(command) => command.run(output).await.map(done),
        Command::Passport(command) => command.run(&connection, output).await.map(done),
        Command::Allow(command) => command.run(&connection, output).await.map(done),
        Command::Approval(command) => command.run(&connection, output).await.map(done),
        Command::Outcome(command) => command.run(&connection, output).await.map(done),
        Command::Session(command) => command.run(&connection, output).await.map(done),
        Command::Principal(command) => command.run(&connection, output).await.map(done),
        Command::Policy(command) => command.run(&connection, output).await.map(done),
        Command::Team(command) => command.run(&connection, output).await.map(done),
        Command::Suspend(command) => command.run(&connection, output).await.map(done),
        Command::Template(command) => command.run(&connection, output).await.map(done),
        Command::Trust(command) => command.run(&connection, output).await,
        Command::Apply(command) => command.run(&connection, output).await,
        Command::Config(command) => command.run(&connection, output).await.map(done),
        Command::Login(command) => command.run(&connection, output).await.map(done),
        Command::Logout(command) => command.run(output).map(done),
        Command::Completions(command) => command.run::<Cli>(output).map(done),
        Command::ManPages(command) => command.run::<Cli>(output).map(done),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_has_a_description_and_an_example() {
        fn check(command: &clap::Command) {
            let name = command.get_name();
            assert!(command.get_about().is_some(), "{name}");
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(command.has_subcommands() || examples.contains("procura "), "{name}");
            command.get_subcommands().for_each(check);
        }
        super::Cli::command().debug_assert();
        check(&super::Cli::command());
    }
}
