fn main() -> std::process::ExitCode {
    admission_ready::main()
}
