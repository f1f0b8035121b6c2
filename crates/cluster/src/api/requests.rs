//! The three requests that Portolan makes: a page of a list, a watch, and a probe of etcd.

use std::cell::Cell;
use std::time::{Duration, Instant};

use http::header::{ACCEPT, ACCEPT_ENCODING};
use http::{HeaderValue, Request};
use kube::api::{ListParams, VersionMatch, WatchParams};
use portolan_records::{Key, Kind};

use super::decoders::{ListDecoder, WatchDecoder, format_of};
use super::failure::Failure;
use super::reply::Reply;
use super::session::Session;
use crate::protobuf::{Event, Item, Page};
use crate::resource::Resource;

/// client-go's page size, which the API server's fairness rules are tuned for.
const PAGE_SIZE: u32 = 500;
const METADATA_ONLY: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;\
    g=meta.k8s.io;v=v1,application/vnd.kubernetes.protobuf";

/// How new a list must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Freshness {
    /// Whatever the API server's cache holds.
    Any,
    /// From the cache, at this version or later. It has no page size, because an API server that
    /// is still filling its cache sends a list with one to etcd.
    NotOlderThan(u64),
    /// What etcd holds, in pages.
    Consistent,
}

/// What etcd holds now.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    pub revision: u64,
    /// The version of the object that was asked for, if it exists.
    pub object: Option<u64>,
}

pub(super) struct WatchStream {
    /// When the API server is due to end the watch.
    pub end: Instant,
    reply: Reply,
    decoder: WatchDecoder,
    grace: Duration,
    bookmark_silence: Duration,
}

impl Session {
    /// Passes on each item of one page as it arrives. `token` is the last page's, or empty.
    pub async fn page(
        &self,
        resource: &Resource,
        freshness: Freshness,
        token: &str,
        longest_silence: Duration,
        each: impl FnMut(Item),
    ) -> Result<Page, Failure> {
        let params = ListParams {
            label_selector: resource.label_selector(),
            field_selector: resource.field_selector(),
            continue_token: Some(token.to_owned()),
            ..ListParams::default()
        };
        let params = match freshness {
            Freshness::Any => params.at("0"),
            Freshness::NotOlderThan(version) => {
                params.at(&version.to_string()).matching(VersionMatch::NotOlderThan)
            }
            Freshness::Consistent => params.limit(PAGE_SIZE),
        };
        let request = kube::core::Request::new(resource.path(None)).list(&params);
        let mut request = request.map_err(|error| self.unreachable(&error))?;
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(format_of(resource.kind)));
        // After an outage every replica lists at once, and the API server's network is the limit.
        // A start is quicker without compression.
        if freshness != Freshness::Any {
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        self.read_list(request, resource.kind, longest_silence, each).await
    }

    /// A consistent read of one object's metadata, which costs etcd a single key.
    pub async fn probe(&self, resource: &Resource, key: Option<&Key>) -> Result<Probe, Failure> {
        let (namespace, name) =
            key.map_or(("default", "kubernetes"), |key| (&key.namespace, &key.name));
        let params = ListParams::default().fields(&format!("metadata.name={name}"));
        let request = kube::core::Request::new(resource.path(Some(namespace))).list(&params);
        let mut request = request.map_err(|error| self.unreachable(&error))?;
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(METADATA_ONLY));
        let mut object = None;
        // Of a Namespace, only the metadata is decoded.
        let page = self.read_list(request, Kind::Namespace, self.timing.probe, |item| {
            object = item.version.parse().ok();
        });
        let revision = version_of(&page.await?)?;
        Ok(Probe { revision, object })
    }

    pub async fn watch(&self, resource: &Resource, version: u64) -> Result<WatchStream, Failure> {
        let timing = &self.timing;
        let range =
            if self.has_pings() { &timing.watch_seconds } else { &timing.http1_watch_seconds };
        let seconds = rand::random_range(range.clone());
        let params = WatchParams {
            label_selector: resource.label_selector(),
            field_selector: resource.field_selector(),
            timeout: Some(seconds),
            bookmarks: true,
            ..WatchParams::default()
        };
        let request =
            kube::core::Request::new(resource.path(None)).watch(&params, &version.to_string());
        let mut request = request.map_err(|error| self.unreachable(&error))?;
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(format_of(resource.kind)));
        // An open watch is not in flight, or a low limit would shut out the other resources.
        let _permit = self.admit().await;
        let reply = self.send(request, timing.longest_silence()).await?;
        Ok(WatchStream {
            end: Instant::now() + Duration::from_secs(seconds.into()),
            reply,
            decoder: WatchDecoder::new(resource.kind),
            grace: timing.grace,
            bookmark_silence: timing.bookmark_silence,
        })
    }

    async fn read_list(
        &self,
        request: Request<Vec<u8>>,
        kind: Kind,
        longest_silence: Duration,
        mut each: impl FnMut(Item),
    ) -> Result<Page, Failure> {
        let began = Instant::now();
        let _permit = self.admit().await;
        let read = async {
            let mut reply = self.send(request, longest_silence).await?;
            let mut decoder = ListDecoder::new(kind);
            while reply.read(longest_silence, |bytes| decoder.feed(bytes, &mut each)).await? {}
            Ok(decoder.finish()?)
        };
        let page = read.await;
        self.shared
            .count_request(|requests| requests.durations.observe(began.elapsed().as_secs_f64()));
        page
    }
}

impl WatchStream {
    /// Passes on events until the server ends the watch, or `each` fails. `has_bookmarks` says
    /// whether this watch or an earlier one of its resource has had a bookmark.
    pub async fn read(
        mut self,
        has_bookmarks: &Cell<bool>,
        mut each: impl FnMut(Event) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        loop {
            let mut limit = self.end.saturating_duration_since(Instant::now()) + self.grace;
            // Once bookmarks have begun, one comes every minute. Their absence shows a watch that
            // died behind a proxy which still answers our pings.
            if has_bookmarks.get() {
                limit = limit.min(self.bookmark_silence);
            }
            let mut outcome = Ok(());
            let has_more = self.reply.read(limit, |bytes| {
                self.decoder.feed(bytes, |event| {
                    has_bookmarks.update(|has| has || matches!(event, Event::Bookmark(_)));
                    if outcome.is_ok() {
                        outcome = each(event);
                    }
                })
            });
            let has_more = has_more.await;
            outcome?;
            if !has_more? {
                return self.decoder.finish().map_err(|_| Failure::Broken);
            }
        }
    }
}

pub(super) fn version_of(page: &Page) -> Result<u64, Failure> {
    let problem = "the list's resource version is not a number; is this an API server?";
    page.version.parse().map_err(|_| Failure::Unreachable(problem.to_owned()))
}
