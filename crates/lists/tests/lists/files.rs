//! Lists in files.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use portolan_lists::{Followed, ListSettings, Lists, Source, Spec};
use tokio::runtime::Runtime;

use crate::{fails_with, has, wait_until};

fn spec(path: &Path) -> Spec {
    let refresh = Some(Duration::from_millis(10));
    Spec { name: "bad".into(), source: Source::File(path.into()), refresh }
}

/// Opens the list as a new process would.
fn start(dir: &Path, file: &str, runtime: &Runtime) -> Arc<Followed> {
    let settings = ListSettings { state_dir: Some(dir.join("state")), ..ListSettings::default() };
    Lists::new(settings).open(&spec(&dir.join(file)), runtime.handle())
}

#[test]
fn the_last_good_copy_serves_while_the_file_is_bad_empty_or_gone() {
    let (dir, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
    let path = dir.path().join("list");
    fs::write(&path, "a.example\nwhat?\n").unwrap();
    let list = start(dir.path(), "list", &runtime);
    assert_eq!((has(&list, "a.example"), list.list.status().skipped), (Some(true), 1));
    for (text, cause) in
        [(Some("<html>"), "web page"), (Some("#"), "it has no names"), (None, "No such")]
    {
        text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
        wait_until(&list, |list| fails_with(list, cause));
        let restarted = start(dir.path(), "list", &runtime);
        assert!(fails_with(&restarted, cause));
        assert_eq!([&list, &restarted].map(|list| has(list, "a.example")), [Some(true); 2]);
    }
    fs::write(&path, "b.example\n").unwrap();
    wait_until(&list, |list| list.list.status().failure.is_none());
    assert_eq!(["a.example", "b.example"].map(|name| has(&list, name)), [Some(false), Some(true)]);
}

#[test]
fn a_list_with_another_source_starts_from_nothing_and_removes_the_old_copy() {
    let (dir, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
    fs::write(dir.path().join("old"), "a.example").unwrap();
    drop(start(dir.path(), "old", &runtime));
    let list = start(dir.path(), "new", &runtime);
    assert_eq!((has(&list, "a.example"), list.is_awaited()), (None, true));

    fs::write(dir.path().join("new"), "# No names yet").unwrap();
    wait_until(&list, |list| !list.is_awaited());
    assert_eq!(has(&list, "a.example"), Some(false));
    let files = fs::read_dir(dir.path().join("state/lists")).unwrap();
    let mut texts = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    assert!(texts.all(|text| !text.contains("a.example")));
}

#[test]
fn a_state_directory_that_cannot_be_written_does_not_stop_a_list() {
    let (dir, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
    fs::write(dir.path().join("state"), "a.example").unwrap();
    assert_eq!(has(&start(dir.path(), "state", &runtime), "a.example"), Some(true));
}

#[test]
fn equal_declarations_share_a_list_until_the_last_is_dropped() {
    let (dir, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
    let (lists, spec) = (Lists::default(), spec(&dir.path().join("list")));
    let [first, second] = [(); 2].map(|()| lists.open(&spec, runtime.handle()));
    assert!(Arc::ptr_eq(&first, &second));
    let (weak, other) = (Arc::downgrade(&first), start(dir.path(), "other", &runtime));
    drop((first, second));
    wait_until(&other, |_| weak.strong_count() == 0);
}
