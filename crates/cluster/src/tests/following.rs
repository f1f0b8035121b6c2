//! Finding manifests, and following their edits.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{Running, timing};
use crate::{Cluster, ClusterSettings, Origin, Progress};

fn services(names: &[&str]) -> String {
    let one = |name| {
        format!("---\nkind: Service\nmetadata: {{name: {name}}}\nspec: {{clusterIP: 10.96.0.1}}\n")
    };
    names.iter().map(one).collect()
}

fn settings(paths: &[&Path]) -> ClusterSettings {
    ClusterSettings::new(Origin::Manifests(paths.iter().map(|path| path.to_path_buf()).collect()))
}

/// Writes the file in one step, so that no test depends on how long a write takes.
fn save(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path.with_extension("new"), text).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

#[test]
fn it_says_what_it_loaded_and_what_can_have_no_record() {
    let dir = tempfile::tempdir().unwrap();
    save(
        &dir.path().join("a.yaml"),
        &(services(&["a"]) + "---\nkind: Service\nmetadata: {name: new}\n---\nkind: Job\n"),
    );
    let running = Running::start(settings(&[dir.path()]), timing());
    assert_eq!((running.cluster.progress(), running.services()), (Progress::Synced, 2));
    running.log.wait_for("loaded 1 Namespace, 2 Services, 0 EndpointSlices from 1 file, and skipped 1 object of other kinds");
    running.log.wait_for("a.yaml:6: Service default/new has no cluster IP yet");

    save(&dir.path().join("b.yaml"), &services(&["a"]).replace("0.1", "0.2"));
    running.log.wait_for("b.yaml:2: Service default/a replaces an earlier one");
    assert_eq!(running.log.count("has no cluster IP"), 1);
    let odd = ["my.app", "Web", "my_app", "-web", "web-", &"a".repeat(64)];
    save(&dir.path().join("c.yaml"), &(services(&["3scale"]) + &services(&odd)));
    for (name, line) in odd.iter().zip((6..).step_by(4)) {
        let object = format!("c.yaml:{line}: Service default/{name}");
        running.log.wait_for(&format!("{object} would be refused by Kubernetes"));
    }
    assert_eq!(running.log.count("would be refused"), odd.len());
}

#[test]
fn folders_are_searched_once_and_without_hidden_files() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name| dir.path().join(name);
    save(&at("deep/er/a.yml"), &services(&["a"]));
    save(&at("named-by-the-user"), &services(&["b"]));
    save(&at(".git/c.yaml"), &services(&["c"]));
    save(&at("README.md"), "# Not: [a manifest");
    symlink("..", at("deep/circle")).unwrap();
    symlink("nowhere", at("dangling")).unwrap();
    let running =
        Running::start(settings(&[dir.path(), &at("deep"), &at("named-by-the-user")]), timing());
    running.log.wait_for("2 Services, 0 EndpointSlices from 2 files");
}

#[test]
fn edits_are_followed_and_a_bad_one_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (a, b) = (dir.path().join("a.yaml"), dir.path().join("b.yaml"));
    save(&a, &services(&["a"]));
    let running = Running::start(settings(&[dir.path()]), timing());
    File::options().append(true).open(&a).unwrap().write_all(services(&["b"]).as_bytes()).unwrap();
    running.wait_for_services(2);

    save(&b, &(services(&["c"]) + "\tbroken"));
    running.log.wait_for("b.yaml:5: ");
    running.log.wait_for("still serving the last good manifests");
    assert_eq!(running.services(), 2);
    save(&b, &services(&["c"]));
    running.wait_for_services(3);
    fs::remove_file(&a).unwrap();
    running.wait_for_services(1);
}

#[test]
fn a_file_that_vanishes_for_a_while_keeps_serving() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a.yaml");
    save(&path, &services(&["a"]));
    let running = Running::start(settings(&[&path]), timing());
    fs::remove_file(&path).unwrap();
    running.log.wait_for("a.yaml: No such file");
    assert_eq!(running.services(), 1);
    save(&path, &services(&["a", "b"]));
    running.wait_for_services(2);
    assert_eq!(running.log.count("No such file"), 1);
}

#[test]
fn a_config_map_is_followed_through_its_swapped_link() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name: &str| dir.path().join(name);
    let publish = |version: &str, names| {
        save(&at(version).join("a.yaml"), &services(names));
        symlink(version, at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
    };
    publish("..1", &["a"]);
    symlink("..data/a.yaml", at("a.yaml")).unwrap();
    let followers =
        [dir.path(), &at("a.yaml")].map(|path| Running::start(settings(&[path]), timing()));
    publish("..2", &["b", "c"]);
    followers.iter().for_each(|running| running.wait_for_services(2));
}

#[test]
fn a_pipe_is_read_once_and_remembered() {
    let dir = tempfile::tempdir().unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(services(&["a"]).as_bytes()).unwrap();
    drop(writer);
    let running = Running::start(
        settings(&[Path::new(&format!("/dev/fd/{}", reader.as_raw_fd())), dir.path()]),
        timing(),
    );
    save(&dir.path().join("b.yaml"), &services(&["b"]));
    running.wait_for_services(2);
}

#[test]
fn a_missing_or_huge_file_stops_the_start() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a.yaml");
    let error = || Cluster::start(settings(&[&path])).err().unwrap().to_string();
    assert!(error().contains("a.yaml: No such file"));
    File::create(&path).unwrap().set_len(257 << 20).unwrap();
    assert!(error().contains("limit of 256 MiB"));
}
