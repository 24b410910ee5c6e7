//! The `prefixsim` command.

fn main() -> std::process::ExitCode {
    prefixsim::cli::main()
}
