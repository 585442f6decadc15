//! The `kascade` command line. Its Rust interface is internal; its commands and flags are the public contract.
//!
//! Each command is a module of `commands` with its flags and a `run`. They reach clusters only through
//! `cluster::Cluster`, which gives every call a deadline, and the terminal only through `terminal`, which keeps data on
//! stdout and messages on stderr.

mod attribution;
mod cluster;
mod commands;
mod draft;
mod guarded;
mod input;
mod kubeconfig;
mod lookup;
mod membership;
mod output;
mod page;
mod parse;
mod progress;
mod receipts;
mod report;
mod retained;
mod stored;
mod terminal;
mod verdicts;
mod wait;
mod web;

use std::{env, path::Path, process::ExitCode};

use clap::{Args, CommandFactory, FromArgMatches, Parser};
use kascade_view::status::advice::Advisor;

/// Places Kubernetes objects on member clusters, and takes them away again.
///
/// Kascade deletes only what you meant, confirms that it is gone, remembers what it could not reach, and can take
/// it back.
#[derive(Parser)]
#[command(name = "kascade", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: Global,
}

const EXAMPLES: &str = "\
Examples:
  kascade demo                    watch four deletes on local clusters
  kascade sandbox up              start local clusters of your own
  kascade install --image IMAGE   make the current cluster a host
  kascade status -A               see the fleet
  kascade ui                      see it in a web page
  kascade delete shop -n shop     see what would go, then watch it go
  kascade restore shop -n shop    take that back";

/// The flags that every command takes.
#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The host's kubeconfig [default: $KUBECONFIG, ~/.kube/config, then the Pod's own credentials]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<std::path::PathBuf>,
    /// The host's context in the kubeconfig
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// A resource's namespace [default: the context's], or in commands that manage Kascade itself, its own
    /// [default: kascade-system]
    #[arg(long, short, global = true, value_name = "NAME", value_parser = parse::namespace)]
    namespace: Option<String>,
    /// How long to wait for each answer from a cluster
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = parse::timeout)]
    request_timeout: kascade_api::Duration,
    /// Answer yes to every question
    #[arg(long, short, global = true)]
    yes: bool,
}

impl Global {
    async fn host_config(&self) -> anyhow::Result<kube::Config> {
        kubeconfig::find(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }

    async fn host(&self) -> anyhow::Result<cluster::Cluster> {
        cluster::Cluster::new("the host", self.host_config().await?, self.request_timeout)
    }

    fn advisor(&self) -> Advisor {
        Advisor::new(self.kubeconfig.as_deref(), self.context.as_deref())
    }

    /// Where the user works.
    fn namespace_on<'a>(&'a self, host: &'a cluster::Cluster) -> &'a str {
        self.namespace.as_deref().unwrap_or(host.client().default_namespace())
    }

    /// Never the context's namespace, which is where the user works and not where Kascade lives.
    fn own_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(kascade_api::DEFAULT_NAMESPACE)
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let is_plugin = env::args_os().next().is_some_and(|it| Path::new(&it).ends_with("kubectl-kascade"));
    let matches = Cli::command().bin_name(if is_plugin { "kubectl kascade" } else { "kascade" }).get_matches();
    let Cli { command, global } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // Long work runs beside the worker. More of them would only cost the controller CPU time and memory for each core.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if matches!(command, commands::Command::Controller(_)) {
        runtime.worker_threads(1);
        kascade_controller::share_one_heap();
    }
    let runtime = runtime.enable_all().build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(command.run(&global));
        // A credential plugin that hangs must not keep the process.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        terminal::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add_help(command: &mut clap::Command, page: &mut String) {
        let (name, help) =
            (command.get_bin_name().unwrap_or("kascade").to_owned(), command.render_long_help().to_string());
        // The global options are the same everywhere, and stand once.
        let (own, rest) = help.split_once("Global options:").filter(|_| name != "kascade").unwrap_or((&help, ""));
        let after = ["Exit codes:", "Examples:"].iter().find_map(|title| rest.find(title)).map_or("", |at| &rest[at..]);
        let lines: Vec<_> = [own, after].concat().lines().map(|line| line.trim_end().to_owned()).collect();
        *page += &format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n").trim());
        command
            .get_subcommands_mut()
            .filter(|it| it.get_name() != "help" && !it.is_hide_set())
            .for_each(|it| add_help(it, page));
    }

    #[test]
    fn the_command_reference_is_what_help_says() {
        let mut page =
            "# Commands\n\nWhat `--help` prints. [Using the command line](cli.md) has the conventions.\n".to_owned();
        let mut cli = Cli::command().term_width(100);
        cli.build();
        add_help(&mut cli, &mut page);
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/commands.md");
        if env::var_os("KASCADE_TEST_REWRITE").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with KASCADE_TEST_REWRITE=1");
    }

    #[test]
    fn every_command_shows_examples_that_parse() {
        let mut cli = Cli::command();
        cli.build();
        for command in cli.get_subcommands().filter(|command| command.get_name() != "help").chain([&cli]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default().replace("\\\n", " ");
            let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  kascade ")).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let example = example.split(" | ").next().unwrap();
                // The overview explains each example in a second column.
                let columns = if command.get_name() == "kascade" { 1 } else { usize::MAX };
                let words = example.trim().split("  ").take(columns).flat_map(str::split_whitespace);
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
