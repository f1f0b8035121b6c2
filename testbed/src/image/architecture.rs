//! The processors that Portolan is built for, and the static build for each.

use std::env::consts::ARCH;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::output;
use crate::tools::{self, Tool};
use crate::workspace;

#[derive(Clone, Copy)]
pub struct Architecture {
    /// The name that images and Kubernetes use.
    pub name: &'static str,
    pub rust_target: &'static str,
    /// These three are needed only on a machine of another architecture.
    compiler: Tool,
    c_library: Tool,
    pub emulator: Tool,
}

impl Architecture {
    pub const ALL: [Self; 2] = [
        Self {
            name: "amd64",
            rust_target: "x86_64-unknown-linux-gnu",
            compiler: Tool::system("x86_64-linux-gnu-gcc", "gcc-x86-64-linux-gnu"),
            c_library: Tool::system("/usr/x86_64-linux-gnu/lib/libc.a", "libc6-dev-amd64-cross"),
            emulator: Tool::system("qemu-x86_64", "qemu-user"),
        },
        Self {
            name: "arm64",
            rust_target: "aarch64-unknown-linux-gnu",
            compiler: Tool::system("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"),
            c_library: Tool::system("/usr/aarch64-linux-gnu/lib/libc.a", "libc6-dev-arm64-cross"),
            emulator: Tool::system("qemu-aarch64", "qemu-user"),
        },
    ];

    pub fn of_this_machine() -> Result<Self> {
        let own = Self::ALL.into_iter().find(Self::is_native);
        own.with_context(|| format!("images are built on x86_64 and aarch64, not on {ARCH}"))
    }

    pub fn is_native(&self) -> bool {
        self.rust_target.starts_with(ARCH)
    }

    /// The version of the C library that a static binary has in it.
    pub fn glibc_version(&self) -> Result<String> {
        let mut compiler =
            Command::new(if self.is_native() { "cc" } else { self.compiler.program });
        let macros =
            output(compiler.args(["-dM", "-E", "-include", "features.h", "-xc", "/dev/null"]))?;
        let value = |name: &str| {
            let found =
                macros.lines().find_map(|line| line.strip_prefix(&format!("#define {name} ")));
            found.with_context(|| format!("the C library does not define {name}"))
        };
        Ok(format!("{}.{}", value("__GLIBC__")?, value("__GLIBC_MINOR__")?))
    }

    /// Builds the binary that goes into an image, apart from that of `cargo build --release`.
    pub fn build_static_binary(&self) -> Result<PathBuf> {
        let target = self.rust_target;
        let mut flags = "-C target-feature=+crt-static".to_owned();
        if !self.is_native() {
            tools::require(&[self.compiler, self.c_library])?;
            flags += &format!(" -C linker={}", self.compiler.program);
        }
        // Naming the target keeps the flags from applying to build scripts and macros, which cannot be
        // static.
        let built = workspace::build_portolan_with("release", |cargo| {
            cargo.args(["--target", target]).env("RUSTFLAGS", flags);
        });
        built.with_context(|| {
            format!("cannot build for {target}, which `rustup target add` installs")
        })
    }
}
