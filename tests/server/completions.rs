use crate::support::portolan;

#[test]
fn each_shell_learns_the_subcommands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let (code, script, _) = portolan(&["completions", shell]);
        assert_eq!(code, 0);
        for word in ["explain", "verify", "kubeconfig", "once"] {
            assert!(script.contains(word), "{word} for {shell}");
        }
    }
}
