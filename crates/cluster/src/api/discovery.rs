//! Finds the version at which the cluster serves a custom resource. Every account may ask this.

use http::Request;
use http::header::ACCEPT;

use super::failure::Failure;
use super::reply::JSON;
use super::session::Session;
use crate::objects::Tree;
use crate::protobuf::Malformed;
use crate::resource::Resource;

/// The Gateway API has four versions, and each has a few KiB of description.
const MOST_VERSIONS: usize = 16;
const LARGEST_DESCRIPTION: usize = 1 << 20;

impl Session {
    /// Sets the resource's version, unless it is already known.
    pub async fn discover(&self, resource: &Resource) -> Result<(), Failure> {
        if resource.version.borrow().is_some() {
            return Ok(());
        }
        let group = format!("/apis/{}", resource.group());
        // The most stable version is listed first. Resources of one group may be served at different
        // versions.
        for version in self.describe(&group).await?.list("versions").iter().take(MOST_VERSIONS) {
            let version = version.text("version");
            let served = self.describe(&format!("{group}/{version}")).await?;
            if served.list("resources").iter().any(|one| one.text("name") == resource.name()) {
                resource.version.replace(Some(version.to_owned()));
                return Ok(());
            }
        }
        Err(Failure::Undefined(format!("{}.{}", resource.name(), resource.group())))
    }

    /// A path that does not exist has an empty description.
    async fn describe(&self, path: &str) -> Result<Tree, Failure> {
        let request = Request::get(path).header(ACCEPT, JSON).body(Vec::new());
        let request = request.map_err(|_| Malformed("a version's name is not valid"))?;
        let (_permit, limit) = (self.admit().await, self.timing.probe);
        let mut reply = match self.send(request, limit).await {
            Err(failure) if failure.code() == Some(404) => return Ok(Tree::default()),
            reply => reply?,
        };
        let mut body = Vec::new();
        let mut keep = |bytes: &[u8]| {
            body.extend(bytes);
            (body.len() <= LARGEST_DESCRIPTION)
                .then_some(())
                .ok_or(Malformed("a group's description is over 1 MiB"))
        };
        while reply.read(limit, &mut keep).await? {}
        Ok(Tree::from_json(&body)
            .map_err(|_| Malformed("a group's description does not decode"))?)
    }
}
