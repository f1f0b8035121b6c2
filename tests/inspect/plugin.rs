//! The binary under the name `kubectl-portolan`.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Whether it succeeded, and all that it printed.
fn plugin(arguments: &str) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    command.arg0("/usr/local/bin/kubectl-portolan").args(arguments.split_whitespace());
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn kubectls_flags_may_come_ahead_of_the_command() {
    for flag in ["-n logging explain", "--namespace=logging explain", "explain -n logging"] {
        let (succeeded, shown) = plugin(&format!("{flag} loki --manifests examples/cluster"));
        assert!(succeeded && shown.contains("IN A 10.96.56.78"), "{shown}");
    }
}

#[test]
fn it_starts_no_server() {
    for arguments in ["", "--manifests examples/cluster", "--context staging"] {
        let (succeeded, shown) = plugin(arguments);
        assert!(!succeeded && shown.contains("Usage: kubectl portolan <COMMAND>"), "{shown}");
    }
}

#[test]
fn commands_for_running_servers_go_to_the_cluster() {
    for command in ["top --once", "tail", "flush a.test", "top --cluster", "uses"] {
        // `--selector` is refused without `--cluster`.
        let (_, shown) = plugin(&format!("--kubeconfig /no/such {command} --selector a=b"));
        assert!(shown.contains("cannot use /no/such"), "{shown}");
    }
}
