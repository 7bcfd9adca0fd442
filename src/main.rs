use std::process::ExitCode;

fn main() -> ExitCode {
    halosphere::cli::main()
}
