//! Fills a control plane once, and starts later ones from a copy of its etcd.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressIterator, ProgressStyle};
use portolan_load::cluster::{Cluster, Service};
use testbed::cluster::{ControlPlane, Options, objects};
use testbed::{process, sandbox, tools};

/// Raise this when the generated objects change, so that old copies are not used.
const LAYOUT: u32 = 1;

/// The folder that holds etcd's data for `cluster`.
pub fn kept(cluster: &Cluster) -> Result<PathBuf> {
    let folder = tools::cache().join("clusters");
    let kept = folder.join(format!("v{LAYOUT}-{}-{}", cluster.services, cluster.endpoints));
    fs::create_dir_all(folder)?;
    let lock = File::create(kept.with_extension("lock"))?;
    lock.lock()?;
    if !kept.exists() {
        eprintln!("Filling an API server, once; the result is kept in {}", kept.display());
        fill(cluster, &kept)?;
    }
    Ok(kept)
}

pub fn control_plane(cluster: &Cluster) -> Result<ControlPlane> {
    let data_dir = sandbox::scratch("cluster")?.join("etcd");
    copy(&kept(cluster)?, &data_dir)?;
    eprintln!("Starting the control plane");
    ControlPlane::start_with(Options { data_dir: Some(data_dir), ..Options::default() })
}

fn fill(cluster: &Cluster, kept: &Path) -> Result<()> {
    let mut plane = ControlPlane::start()?;
    let namespaces = (0..cluster.namespaces).map(|number| cluster.namespace(number));
    plane.api.create_all(namespaces.map(|name| objects::namespace(&name)))?;

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} Services, {eta} left")?;
    let bar = ProgressBar::new(cluster.services.into()).with_style(style);
    let manifests = |service: Service| {
        if bar.is_hidden() && service.number.is_multiple_of(cluster.services / 10) {
            eprintln!("  {} of {} Services", service.number, cluster.services);
        }
        let slices = service.slices().map(|slice| slice.manifest());
        slices.chain([service.manifest()]).collect::<Vec<_>>()
    };
    plane.api.create_all(cluster.services().progress_with(bar.clone()).flat_map(manifests))?;

    plane.apiserver.kill()?;
    plane.etcd.terminate()?;
    let partial = kept.with_extension("partial");
    if partial.exists() {
        fs::remove_dir_all(&partial)?;
    }
    copy(&plane.data_dir, &partial)?;
    Ok(fs::rename(partial, kept)?)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    process::output(Command::new("cp").arg("-a").arg(from).arg(to)).map(drop)
}
