//! Finds the programs that tasks need on `PATH`, or fetches them into a cache folder.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::command::output;

pub const ETCD: Tool = Tool::debian("etcd", "etcd-server");
pub const DIG: Tool = Tool::debian("dig", "bind9-dnsutils");
pub const UNBOUND: Tool = Tool::debian("unbound", "unbound");
pub const DNSTAP: Tool = Tool::debian("dnstap", "golang-github-dnstap-golang-dnstap-cli");
pub const PROMETHEUS: Tool = Tool::debian("prometheus", "prometheus");
pub const PROMTOOL: Tool = Tool::debian("promtool", "prometheus");
const SHELLCHECK: Tool = Tool::debian("shellcheck", "shellcheck");
pub const IP: Tool = Tool::debian("ip", "iproute2");
pub const KUBE_APISERVER: Tool = Tool::kubernetes("kube-apiserver");
pub const KUBECTL: Tool = Tool::conda("kubectl", "kubernetes-client=1.34.3");
pub const HELM: Tool = Tool::conda("helm", "kubernetes-helm");
pub const COREDNS: Tool = Tool::conda("coredns", "coredns=1.8.4");
pub const GO: Tool = Tool::conda("go", "go-nocgo=1.26.3");
const GOFMT: Tool = Tool { program: "gofmt", ..GO };
const CLANG_FORMAT: Tool = Tool::debian("clang-format-14", "clang-format-14");
const ACTIONLINT: Tool = Tool::conda("actionlint", "actionlint=1.7.12");
const BIOME: Tool = Tool::conda("biome", "biome=2.4.10");
const TSC: Tool = Tool::conda("tsc", "typescript=5.9.3");
pub const CARGO_DENY: Tool = Tool::conda("cargo-deny", "cargo-deny=0.19.0");
pub const MUSL: Tool = Tool::system("musl-gcc", "musl-tools");
pub const NFT: Tool = Tool::system("nft", "nftables");
pub const IPTABLES: Tool = Tool::system("iptables", "iptables");
pub const CONNTRACK: Tool = Tool::system("conntrack", "conntrack");
pub const CARES: Tool = Tool::system("/usr/include/ares.h", "libc-ares-dev");

/// A program, and the package that has it.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    pub program: &'static str,
    package: &'static str,
    source: Source,
}

#[derive(Clone, Copy, Debug)]
enum Source {
    Debian,
    System,
    Conda,
}

impl Tool {
    /// From a Debian package that is only unpacked, so that none of its services start.
    pub const fn debian(program: &'static str, package: &'static str) -> Self {
        Self { program, package, source: Source::Debian }
    }

    /// From a Debian package that works only when installed, which takes root. Its services are
    /// not started. `program` may be an absolute path.
    pub const fn system(program: &'static str, package: &'static str) -> Self {
        Self { program, package, source: Source::System }
    }

    /// From conda-forge, through micromamba.
    const fn conda(program: &'static str, package: &'static str) -> Self {
        Self { program, package, source: Source::Conda }
    }

    /// One of Kubernetes' server programs.
    pub const fn kubernetes(program: &'static str) -> Self {
        Self::conda(program, "kubernetes-server=1.34.3")
    }

    /// Where the program is, if it is present.
    pub fn find(&self) -> Option<PathBuf> {
        env::split_paths(&search_path())
            .map(|dir| dir.join(self.program))
            .find(|path| path.is_file())
    }

    /// The program's own file, to copy: for one from conda-forge, [`Self::find`] gives a script.
    pub fn executable(&self) -> Result<PathBuf> {
        let fetched = Some(self.conda_prefix().join("bin").join(self.program));
        let path = fetched.filter(|path| path.is_file()).or_else(|| self.find());
        path.with_context(|| format!("cannot find {}", self.program))
    }

    /// A command that runs the program, which [`require`] has provided.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.env("PATH", search_path());
        command
    }

    fn install(&self) -> Result<()> {
        eprintln!("Fetching {} ({})", self.program, self.package);
        match self.source {
            Source::Debian => self.unpack_debian()?,
            Source::Conda => self.create_conda_prefix()?,
            Source::System => self.install_on_system()?,
        }
        ensure!(self.find().is_some(), "the package has no such program");
        Ok(())
    }

    fn conda_prefix(&self) -> PathBuf {
        cache().join("conda").join(self.package.replace('=', "-"))
    }

    fn install_on_system(&self) -> Result<()> {
        ensure!(rustix::process::geteuid().is_root(), "only root can install it");
        // Debian asks this script before it starts a service. If the machine already has one, it is
        // left in force.
        let policy = Path::new("/usr/sbin/policy-rc.d");
        let is_ours = !policy.exists();
        if is_ours {
            write_script(policy, "exit 101")?;
        }
        let installed =
            output(apt().arg("update")).and_then(|_| output(apt().args(["install", self.package])));
        if is_ours {
            fs::remove_file(policy)?;
        }
        installed.map(drop)
    }

    fn create_conda_prefix(&self) -> Result<()> {
        let prefix = self.conda_prefix();
        let program = prefix.join("bin").join(self.program);
        if !program.is_file() {
            let mut micromamba = Command::new("micromamba");
            micromamba.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
            output(micromamba.arg("--prefix").arg(&prefix).arg(self.package))?;
        }
        // A program for Node.js finds its files and its interpreter as in an activated prefix.
        let activated = format!("CONDA_PREFIX='{0}' PATH='{0}/bin':$PATH ", prefix.display());
        self.write_launcher(
            &program,
            if prefix.join("bin/node").exists() { &activated } else { "" },
        )
    }

    /// Unpacks the package, with those of its dependencies that the machine lacks.
    fn unpack_debian(&self) -> Result<()> {
        let (lists, root) = (cache().join("apt-lists"), cache().join("debian").join(self.package));
        let archives = tempfile::tempdir_in(cache())?;
        for dir in [&lists.join("partial"), &archives.path().join("partial"), &root] {
            fs::create_dir_all(dir)?;
        }
        let private = [
            format!("-oDir::State::Lists={}", lists.display()),
            format!("-oDir::Cache={}", archives.path().display()),
            "-oDir::Cache::Archives=.".to_owned(),
            "-oDebug::NoLocking=1".to_owned(),
        ];
        output(apt().args(&private).arg("update"))?;
        output(apt().args(&private).args([
            "install",
            "--download-only",
            "--reinstall",
            self.package,
        ]))?;
        for entry in fs::read_dir(archives.path())? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "deb") {
                output(Command::new("dpkg-deb").arg("--extract").arg(path).arg(&root))?;
            }
        }
        let program = ["usr/bin", "usr/sbin", "bin", "sbin"]
            .iter()
            .map(|dir| root.join(dir).join(self.program))
            .find(|path| path.is_file())
            .context("the package has no such program")?;
        let libraries = format!("lib/{}-linux-gnu", env::consts::ARCH);
        let root = root.display();
        let setting = format!("LD_LIBRARY_PATH='{root}/usr/{libraries}:{root}/{libraries}' ");
        self.write_launcher(&program, &setting)
    }

    fn write_launcher(&self, program: &Path, setting: &str) -> Result<()> {
        ensure!(program.is_file(), "the package has no such program");
        let launcher = cache().join("bin").join(self.program);
        write_script(&launcher, &format!("{setting}exec '{}' \"$@\"", program.display()))
    }
}

/// Fetches those of `tools` that are missing. It needs the network, so call it outside a sandbox.
pub fn require(tools: &[Tool]) -> Result<()> {
    for tool in tools.iter().filter(|tool| tool.find().is_none()) {
        fs::create_dir_all(cache().join("bin"))?;
        let lock = File::create(cache().join("lock"))?;
        lock.lock()?;
        if tool.find().is_none() {
            tool.install().with_context(|| {
                let origin = match tool.source {
                    Source::Debian | Source::System => "Debian",
                    Source::Conda => "conda-forge",
                };
                let Tool { program, package, .. } = tool;
                format!(
                    "cannot fetch {program}: put it on PATH yourself ({origin} has it in {package})"
                )
            })?;
        }
    }
    Ok(())
}

/// `cargo xtask tools`: fetches the programs that are also run by hand, and prints a `PATH` with them.
pub fn print_path() -> Result<()> {
    require(&[SHELLCHECK, HELM, GO, GOFMT, CLANG_FORMAT, ACTIONLINT, BIOME, TSC, CARGO_DENY])?;
    println!("{}", search_path().display());
    Ok(())
}

/// A folder that outlives the checkout: `$XDG_CACHE_HOME/portolan-xtask`.
pub fn cache() -> PathBuf {
    let home = || env::home_dir().unwrap_or_else(env::temp_dir).join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("portolan-xtask")
}

/// `PATH`, followed by the system's administrative folders and the fetched programs.
pub fn search_path() -> OsString {
    let mut path = env::var_os("PATH").unwrap_or_default();
    path.push(":/usr/sbin:/sbin:");
    path.push(cache().join("bin"));
    path
}

pub fn write_script(path: &Path, line: &str) -> Result<()> {
    fs::write(path, format!("#!/bin/sh\n{line}\n"))?;
    Ok(fs::set_permissions(path, Permissions::from_mode(0o755))?)
}

fn apt() -> Command {
    let mut apt = Command::new("apt-get");
    apt.args(["--yes", "--quiet", "--no-install-recommends"])
        .env("DEBIAN_FRONTEND", "noninteractive");
    apt
}

/// Where a tool is, once it has been fetched if need be.
pub fn provide(tool: Tool) -> Result<PathBuf> {
    require(&[tool])?;
    tool.find().with_context(|| format!("{} is not on PATH", tool.program))
}

/// A binary that an option named, by a path that holds in any working directory.
pub fn find(binary: &Path) -> Result<PathBuf> {
    binary.canonicalize().with_context(|| format!("cannot find {}", binary.display()))
}
