//! Commands that run to their end.

use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Runs a command to its end and returns its standard output, or an error with all that it said.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let (out, err) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let arguments =
        command.get_args().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    ensure!(
        output.status.success(),
        "`{program} {arguments}` ended with {}\n{out}{err}",
        output.status
    );
    Ok(out.into_owned())
}
