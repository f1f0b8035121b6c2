//! When snapshots are written, served and set aside.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use portolan_records::Object;
use tempfile::TempDir;

use super::encode::{self, bookmark, event};
use super::script::Script;
use super::{Running, block_on, service, timing, until};
use crate::snapshot::{self, Directory, Header, Identity};
use crate::timing::Timing;
use crate::{ClusterSettings, Progress};

const HOUR: Duration = Duration::from_secs(3600);

/// A state directory, and an API server that lists Services only when told to.
struct Setup {
    script: Script,
    dir: TempDir,
}

impl Setup {
    fn new() -> Self {
        Self { script: Script::start(), dir: tempfile::tempdir().unwrap() }
    }

    fn start(&self, timing: Timing) -> Running {
        Running::start(
            ClusterSettings { state_dir: Some(self.dir.path().into()), ..self.script.settings() },
            timing,
        )
    }

    fn start_impatiently(&self) -> Running {
        self.start(Timing { restore_after: Some(Duration::from_millis(50)), ..timing() })
    }

    /// Leaves a snapshot of two Services, named as docs/development/formats.md says.
    fn leave(&self, edit: impl FnOnce(&mut Header)) -> PathBuf {
        let mut header = Header {
            identity: Identity { address: self.script.url(), authorities: Vec::new() },
            scope: "slices=true;pods=false;pod_names=false;labels=;namespace_labels=".into(),
            current_at: SystemTime::now() - 23 * HOUR,
        };
        edit(&mut header);
        let [scope, address] =
            [&header.scope, &header.identity.address].map(|text| crc32fast::hash(text.as_bytes()));
        let path = self.dir.path().join(format!("{scope:08x}-{address:08x}.snapshot"));
        let objects = [service("kept-1", "10.96.9.1"), service("kept-2", "10.96.9.2")];
        snapshot::write(File::create(&path).unwrap(), &header, objects).unwrap();
        path
    }

    #[track_caller]
    fn expect_rejection(&self, reason: &str) {
        let running = self.start_impatiently();
        running.log.wait_for(reason);
        assert_eq!(running.log.count("set aside the snapshot"), 1);
        assert_eq!((running.cluster.progress(), running.services()), (Progress::Waiting, 0));
    }
}

fn saved(dir: &Path) -> Vec<(Header, Vec<Object>)> {
    let paths = fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    let snapshots =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "snapshot"));
    snapshots
        .filter_map(|path| fs::read(path).ok())
        .map(|bytes| snapshot::read(&bytes).expect("never a partial file"))
        .collect()
}

#[track_caller]
fn wait_for_saved(dir: &Path, expected: &[Object]) {
    until(|| saved(dir).iter().any(|(_, objects)| objects == expected));
}

#[test]
fn it_is_written_after_the_sync_and_after_changes() {
    let setup = Setup::new();
    let _running = setup.start(timing());
    setup.script.next().list("10", &[encode::service("a", "5", "10.96.0.1")]);
    wait_for_saved(setup.dir.path(), &[service("a", "10.96.0.1")]);
    let _watch = setup
        .script
        .next()
        .accept()
        .send(&event("MODIFIED", &encode::service("a", "11", "10.96.0.2")));
    wait_for_saved(setup.dir.path(), &[service("a", "10.96.0.2")]);
}

#[test]
fn its_date_is_renewed_only_while_every_watch_is_current() {
    let setup = Setup { script: Script::start_for("", Vec::new()), ..Setup::new() };
    let _running = setup.start(Timing { snapshot_renewal: Duration::ZERO, ..timing() });
    let mut watches = Vec::new();
    while watches.len() < 3 {
        match setup.script.next() {
            request if request.parameter("watch").is_some() => watches.push(request.accept()),
            request => request.list("10", &[]),
        }
    }
    wait_for_saved(setup.dir.path(), &[]);
    let date = || saved(setup.dir.path())[0].0.current_at;
    let first = date();

    let mut version = 10;
    let mut confirm = |number: usize| {
        version += 1;
        let bookmark = bookmark(&version.to_string());
        let rest = watches.split_off(number);
        watches = watches.drain(..).map(|watch| watch.send(&bookmark)).chain(rest).collect();
    };
    until(|| {
        confirm(2);
        first.elapsed().unwrap() > Duration::from_secs(3)
    });
    assert_eq!(date(), first);
    confirm(3);
    until(|| date() > first);
}

#[test]
fn it_is_served_until_the_api_server_answers() {
    let setup = Setup::new();
    setup.leave(|_| {});
    let running = setup.start_impatiently();
    block_on(running.cluster.usable());
    assert_eq!((running.cluster.progress(), running.services()), (Progress::Restored, 2));
    assert!(running.watch("services").age >= 23 * HOUR);

    setup.script.next().list("10", &[encode::service("a", "5", "10.96.0.1")]);
    wait_for_saved(setup.dir.path(), &[service("a", "10.96.0.1")]);
    assert_eq!((running.cluster.progress(), running.services()), (Progress::Synced, 1));
}

#[test]
fn it_is_not_preferred_to_an_api_server_that_answers() {
    let setup = Setup::new();
    setup.leave(|_| {});
    let running = setup.start(timing());
    setup.script.next().refuse(429, "busy");
    let list = setup.script.next();
    assert_eq!((running.cluster.progress(), running.services()), (Progress::Waiting, 0));
    list.list("10", &[]);
    wait_for_saved(setup.dir.path(), &[]);
    assert_eq!(running.log.count("snapshot"), 0);
}

#[test]
fn a_list_that_stalls_under_it_is_read_again() {
    let setup = Setup::new();
    setup.leave(|_| {});
    let running = setup.start(Timing { restore_after: Some(Duration::from_secs(2)), ..timing() });
    let page = encode::page("10", "", &[encode::service("a", "5", "10.96.0.1")]);
    let (items, rest) = page.split_at(page.len() - 2);
    let stalled = setup.script.next().accept().send(items);
    block_on(running.cluster.usable());
    assert_eq!(running.services(), 2);
    stalled.send(rest).end();
    // Only a machine too slow to begin the list in time sees it end as it should.
    match setup.script.next() {
        request if request.parameter("watch").is_none() => request.accept().send(&page).end(),
        _ => {}
    }
    wait_for_saved(setup.dir.path(), &[service("a", "10.96.0.1")]);
}

#[test]
fn one_from_the_future_is_served() {
    let setup = Setup::new();
    setup.leave(|header| header.current_at = SystemTime::now() + 1000 * HOUR);
    setup.start_impatiently().wait_for_services(2);
}

#[test]
fn an_old_one_is_set_aside() {
    let setup = Setup::new();
    let path = setup.leave(|header| header.current_at -= 2 * HOUR);
    setup.expect_rejection("current 25 hours ago");
    until(|| !path.exists() && path.with_extension("rejected").exists());
}

#[test]
fn a_damaged_one_is_set_aside_whole() {
    let setup = Setup::new();
    let path = setup.leave(|_| {});
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&path, bytes).unwrap();
    setup.expect_rejection("its checksum is wrong");
}

#[test]
fn one_with_another_ca_is_set_aside() {
    let setup = Setup::new();
    setup.leave(|header| header.identity.authorities.push(b"other".into()));
    setup.expect_rejection("another cluster, with another CA");
}

#[test]
fn one_from_another_address_is_left_to_its_owner() {
    let setup = Setup::new();
    let path = setup.leave(|header| header.identity.address = "https://other.example".into());
    setup.expect_rejection("another cluster, at \"https://other.example\"");
    assert!(path.exists());
}

#[test]
fn clusters_share_a_directory_and_clear_out_only_old_snapshots() {
    let setup = Setup::new();
    let (abandoned, stranger) = (
        setup.leave(|header| header.identity.address.clear()),
        setup.dir.path().join("notes.rejected"),
    );
    for path in [&abandoned, &stranger] {
        File::options()
            .append(true)
            .create(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::now() - 25 * HOUR)
            .unwrap();
    }
    let state_dir = Some(setup.dir.path().to_owned());
    let _other = Running::start(
        ClusterSettings { labels: Some("app".into()), state_dir, ..setup.script.settings() },
        timing(),
    );
    setup.script.next().list("10", &[]);
    let _watch = setup.script.next();
    until(|| !abandoned.exists());
    let _running = setup.start(timing());
    setup.script.next().list("10", &[encode::service("a", "5", "10.96.0.1")]);
    wait_for_saved(setup.dir.path(), &[service("a", "10.96.0.1")]);
    wait_for_saved(setup.dir.path(), &[]);
    assert!(stranger.exists());
}

#[test]
fn writing_removes_this_clusters_snapshots_that_no_one_uses() {
    let setup = Setup::new();
    let unused = setup.leave(|header| header.scope = "earlier".into());
    let used = setup.leave(|header| header.scope = "another process's".into());
    let foreign = setup.leave(|header| header.identity.address = "https://other.example".into());
    let user = File::open(&used).unwrap();
    user.lock_shared().unwrap();
    let _running = setup.start(timing());
    setup.script.next().list("10", &[]);
    wait_for_saved(setup.dir.path(), &[]);
    assert_eq!([unused, used, foreign].map(|path| path.exists()), [false, true, true]);
}

#[test]
fn a_writer_that_is_behind_leaves_a_newer_snapshot_alone() {
    let setup = Setup::new();
    let path = setup.leave(|header| header.current_at = SystemTime::now() - HOUR);
    let (newer, objects) = snapshot::read(&fs::read(&path).unwrap()).unwrap();
    let directory = Directory::new(setup.dir.path(), newer.scope.clone());
    let save = |current_at| {
        directory.save(&Header { current_at, ..newer.clone() }, std::iter::empty()).unwrap()
    };
    assert!(!save(newer.current_at - HOUR));
    assert_eq!(saved(setup.dir.path())[0].1, objects);
    assert!(save(SystemTime::now() + HOUR));
    assert!(save(newer.current_at), "a date in the future must not block later snapshots");
}

#[test]
fn a_directory_that_cannot_be_written_costs_one_warning() {
    let setup = Setup::new();
    let (obstacle, dir) = (setup.dir.path().join("file"), setup.dir.path().join("file/state"));
    fs::write(&obstacle, "").unwrap();
    let running = Running::start(
        ClusterSettings { state_dir: Some(dir.clone()), ..setup.script.settings() },
        timing(),
    );
    setup.script.next().list("10", &[]);
    running.log.wait_for("cannot write a snapshot");
    let _watch = setup
        .script
        .next()
        .accept()
        .send(&event("ADDED", &encode::service("a", "11", "10.96.0.1")));
    running.wait_for_services(1);
    fs::remove_file(obstacle).unwrap();
    wait_for_saved(&dir, &[service("a", "10.96.0.1")]);
    assert_eq!(running.log.count("cannot write a snapshot"), 1);
}
