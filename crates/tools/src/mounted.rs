//! A Corefile with the files that its pod mounts beside it, read from this machine.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use portolan_corefile::{Loaded, Problems, flatten, load_text};
use portolan_host::decode_text;
use tempfile::TempDir;

use super::objects::{annotation_files, entries, is_node_pod, items, name};

/// Where distributions and the chart mount the Corefile.
pub const USUAL_PATH: &str = "/etc/coredns/Corefile";

/// Where k3s and AKS mount the ConfigMap `coredns-custom`.
const CUSTOM_FOLDER: &str = "/etc/coredns/custom";

/// Room for the largest Corefile, in YAML with a copy in an annotation.
const MAX_BYTES: usize = 16 << 20;

/// The text of each file, by its path in the pod.
pub type Files = BTreeMap<PathBuf, String>;

pub struct Mounted {
    /// What messages call the Corefile.
    pub title: String,
    path: PathBuf,
    text: String,
    /// A copy of the pod's files, which lasts as long as this does.
    copy: Option<TempDir>,
}

impl Mounted {
    /// Reads a Corefile, or manifests that hold one. The path `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let title = if is_stdin { "<stdin>".into() } else { path.display().to_string() };
        let read = |input: &mut dyn Read| decode_text(input, MAX_BYTES);
        let text = match is_stdin {
            true => read(&mut io::stdin()),
            false => fs::File::open(path).and_then(|mut file| read(&mut file)),
        };
        let text = text.with_context(|| format!("{title}: cannot read it"))?;
        if !is_manifest(&text) {
            return Ok(Self { path: title.clone().into(), title, text, copy: None });
        }
        let files = files_in_manifests(&title, &text)?;
        Self::new(format!("The Corefile in {title}"), Path::new(USUAL_PATH), files)
    }

    /// `files` has the Corefile at `path`.
    pub fn new(title: String, path: &Path, mut files: Files) -> Result<Self> {
        let text = files.remove(path).with_context(|| format!("{} is missing", path.display()))?;
        if files.is_empty() {
            let path = path.file_name().unwrap_or_default().into();
            return Ok(Self { title, path, text, copy: None });
        }
        // The chart's pods have a read-only root, but for their state directory.
        let copy = TempDir::new()
            .or_else(|error| TempDir::new_in(std::env::var_os("PORTOLAN_STATE_DIR").ok_or(error)?))
            .context(
                "cannot copy the files beside the Corefile; set TMPDIR to a writable folder",
            )?;
        let folders: Vec<_> =
            files.keys().map(|file| &**file).chain([path]).filter_map(extent).collect();
        let relocate = |text: &str| relocate(text, &folders, copy.path());
        for (file, text) in &files {
            let target = below(copy.path(), file);
            (target.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| fs::write(&target, relocate(text)))
                .with_context(|| format!("cannot copy {file:?}"))?;
        }
        Ok(Self { title, path: below(copy.path(), path), text: relocate(&text), copy: Some(copy) })
    }

    pub fn load(&self, default_port: u16) -> Result<Loaded, Problems> {
        load_text(&self.path, &self.text, default_port)
    }

    /// As one text, with its imports and values written out.
    pub fn flatten(&self, default_port: u16) -> Result<String, Problems> {
        flatten(&self.path, &self.text, default_port).map(|text| self.as_in_pod(text))
    }

    /// Gives the files in a message the paths that they have in the pod.
    pub fn as_in_pod(&self, message: impl ToString) -> String {
        let message = message.to_string();
        match &self.copy {
            Some(copy) => message.replace(&*copy.path().to_string_lossy(), ""),
            None => message,
        }
    }
}

/// Puts `path` below `root`, so that no `..` in it can lead out.
fn below(root: &Path, path: &Path) -> PathBuf {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    root.join(PathBuf::from_iter(names))
}

/// The folder that the copy replaces: the file's own, but never all of `/etc`, which has resolv.conf.
fn extent(file: &Path) -> Option<&Path> {
    file.parent().map(|folder| if folder == Path::new("/etc") { file } else { folder })
}

/// Points each word that is a path in one of `folders` at the copy under `root`.
fn relocate(text: &str, folders: &[&Path], root: &Path) -> String {
    let is_mounted = |word: &str| {
        let path = Path::new(word.trim_end());
        path.is_absolute()
            && folders.iter().any(|folder| folder.parent().is_some() && path.starts_with(folder))
    };
    let words = text.split_inclusive(|c: char| c.is_whitespace() || c == '"');
    words
        .map(
            |word| if is_mounted(word) { format!("{}{word}", root.display()) } else { word.into() },
        )
        .collect()
}

/// No Corefile starts with a brace, or has a line that starts with one of these keys.
fn is_manifest(text: &str) -> bool {
    let is_key = |line: &str| {
        let line = line.trim_start_matches([' ', '-']);
        ["apiVersion:", "kind: "].iter().any(|key| line.starts_with(key))
    };
    let is_json =
        text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    is_json || text.lines().any(is_key)
}

/// The Corefile of a ConfigMap or of the chart's pods, and what a pod would have beside it.
fn files_in_manifests(title: &str, text: &str) -> Result<Files> {
    let (mut holders, mut files) = (BTreeMap::new(), Files::new());
    let mut on_nodes = BTreeMap::new();
    let usual = Path::new(USUAL_PATH);
    portolan_cluster::parse_manifests(Path::new(title), text, &mut |object| {
        let pod = &object["spec"]["template"];
        let mut corefile = pod["metadata"]["annotations"]["portolan/corefile"].as_str();
        if object["kind"] == "ConfigMap" {
            corefile = object["data"]["Corefile"].as_str();
            let data = entries(&object["data"]).map(|(key, text)| (key, text.to_owned()));
            if corefile.is_some() {
                files.extend(data.map(|(key, text)| (usual.with_file_name(key), text)));
            } else if name(&object) == "coredns-custom" {
                files.extend(data.map(|(key, text)| (Path::new(CUSTOM_FOLDER).join(key), text)));
            }
        }
        let volumes = items(&pod["spec"]["volumes"]).iter();
        let own = Vec::from_iter(volumes.flat_map(|volume| annotation_files(pod, volume)));
        let list = if is_node_pod(pod) { &mut on_nodes } else { &mut holders };
        list.extend(corefile.map(|text| ((text.to_owned(), own), name(&object).to_owned())));
    })?;
    if holders.is_empty() {
        holders = on_nodes;
    }
    let names = Vec::from_iter(holders.values().map(|name| format!("{name:?}"))).join(", ");
    ensure!(holders.len() < 2, "{title} has several Corefiles, in {names}; give only one of them");
    let ((corefile, own), _) = holders.pop_first().with_context(|| {
        format!("{title} has no ConfigMap with the key `Corefile`; give CoreDNS's ConfigMap too")
    })?;
    files.extend(own.into_iter().map(|(path, text)| (usual.with_file_name(path), text)));
    files.insert(usual.into(), corefile);
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_mounted_in_etc_hides_no_other() {
        let text = "hosts /etc/hosts\nforward . /etc/resolv.conf";
        let files = [(USUAL_PATH, text), ("/etc/hosts", "")];
        let files = Files::from(files.map(|(path, text)| (PathBuf::from(path), text.to_owned())));
        let mounted = Mounted::new(String::new(), Path::new(USUAL_PATH), files).unwrap();
        assert!(mounted.text.ends_with(" /etc/resolv.conf"), "{}", mounted.text);
        assert!(!mounted.text.contains(" /etc/hosts"), "{}", mounted.text);
    }
}
