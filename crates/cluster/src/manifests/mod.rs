//! Files of YAML or JSON as a source.

mod document;
mod files;
mod gather;
mod mirror;
mod mistake;
mod outline;
mod pod;
mod split;
mod text;
mod walk;
mod whole;
mod yaml;

use std::path::PathBuf;
use std::time::Duration;

use portolan_records::{Change, Object, Store};
use tracing::{error, info, warn};

use crate::Error;
use crate::resource::Resource;
use files::{Files, Stamp};
use gather::Gathered;
pub(crate) use pod::find_pod;
pub use whole::{parse_manifests, read_manifests};
use yaml::Expansion;

pub(crate) struct Manifests {
    files: Files,
    resources: Vec<Resource>,
    /// How the files looked just before they were last read.
    seen: Result<Vec<Stamp>, String>,
    /// What the last load warned of, so that an edit does not repeat it all.
    warned: Vec<String>,
}

impl Manifests {
    pub fn new(paths: Vec<PathBuf>, resources: Vec<Resource>) -> Self {
        Self { files: Files::new(paths), resources, seen: Ok(Vec::new()), warned: Vec::new() }
    }

    pub fn objects(&mut self) -> Result<Vec<Object>, Error> {
        let mut gathered = self.read()?;
        gathered.take_warnings().iter().for_each(|warning| warn!("{warning}"));
        Ok(gathered.into_objects().collect())
    }

    /// Replaces what the store holds. After an error it is untouched.
    pub fn load_into(&mut self, store: &mut Store) -> Result<(), Error> {
        let mut gathered = self.read()?;
        let (summary, warnings) = (gathered.summary(), gathered.take_warnings());
        self.resources.iter().for_each(|resource| store.apply(Change::ListBegan(resource.kind)));
        gathered.into_objects().for_each(|object| store.apply(Change::Put(object)));
        self.resources.iter().for_each(|resource| store.apply(Change::ListEnded(resource.kind)));
        store.publish();
        store.take_refusals().iter().for_each(|refusal| warn!("{refusal}"));

        for warning in warnings.iter().filter(|warning| !self.warned.contains(warning)) {
            warn!("{warning}");
        }
        self.warned = warnings;
        info!("{summary}");
        Ok(())
    }

    /// Never returns. It polls by path, which notices an editor's rename and a ConfigMap's new link.
    pub async fn follow(&mut self, store: &mut Store, interval: Duration) {
        let mut previous = self.seen.clone();
        loop {
            tokio::time::sleep(interval).await;
            let current = self.files.find().map_err(|error| error.to_string());
            // A file that is still changing may be half written.
            if current != self.seen
                && current == previous
                && let Err(error) = self.load_into(store)
            {
                error!("{error}; still serving the last good manifests");
            }
            previous = current;
        }
    }

    fn read(&mut self) -> Result<Gathered, Error> {
        let found = self.files.find();
        self.seen = found.as_ref().map_err(Error::to_string).cloned();
        let mut gathered = Gathered::new(self.resources.clone());
        let mut expansion = Expansion::default();
        for stamp in found? {
            let text = self.files.open(&stamp).inspect_err(|error| {
                if matches!(error, Error::Unopened { .. }) {
                    self.seen = Err(error.to_string());
                }
            })?;
            gathered.add_file(&stamp.path, &text, &mut expansion)?;
        }
        gathered.prefer_written_slices();
        Ok(gathered)
    }
}
