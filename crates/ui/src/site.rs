//! Which address gives which page.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};
use http::{StatusCode, Uri};
use http_body_util::StreamBody;
use hyper::body::Frame;
use maud::html;
use tokio::sync::Semaphore;

use crate::guard::Initiator;
use crate::pages::find::Found;
use crate::pages::frame::{self, Page};
use crate::pages::{explain, find, servers, tail, unused, uses};
use crate::source::Source;
use crate::view::{Parameters, View};

/// Each page may read every server, so further ones wait their turn.
const PAGES_AT_ONCE: usize = 4;

const HTML: &str = "text/html; charset=utf-8";
const STYLES: &str = concat!(include_str!("../assets/page.css"), include_str!("../assets/map.css"));

pub type Body = StreamBody<LocalBoxStream<'static, Result<Frame<Bytes>, Infallible>>>;

pub struct Reply {
    pub status: StatusCode,
    pub kind: &'static str,
    pub body: Body,
    /// Where the browser should go instead.
    pub location: Option<String>,
}

impl Reply {
    pub fn whole(status: StatusCode, kind: &'static str, body: impl Into<Bytes>) -> Self {
        Self { status, ..Self::stream(kind, stream::iter([body.into()]).boxed_local()) }
    }

    fn stream(kind: &'static str, pieces: LocalBoxStream<'static, Bytes>) -> Self {
        let body = StreamBody::new(pieces.map(|piece| Ok(Frame::data(piece))).boxed_local());
        Self { status: StatusCode::OK, kind, body, location: None }
    }
}

/// The pages of one source.
pub struct Site {
    source: Box<dyn Source>,
    origin: String,
    is_example: bool,
    turns: Semaphore,
}

impl Site {
    /// Each page names `origin`, such as the kubeconfig's context.
    pub fn new(source: Box<dyn Source>, origin: String) -> Self {
        Self { source, origin, is_example: false, turns: Semaphore::new(PAGES_AT_ONCE) }
    }

    pub(crate) fn of_example(source: Box<dyn Source>) -> Self {
        Self { is_example: true, ..Self::new(source, String::new()) }
    }

    pub(crate) async fn reply(&self, uri: &Uri, initiator: Initiator) -> Reply {
        let asked = Parameters::parse(uri.query().unwrap_or_default());
        let file = |kind, text: &'static str| Reply::whole(StatusCode::OK, kind, text);
        match uri.path() {
            "/page.css" => file("text/css", STYLES),
            "/page.js" => file("text/javascript", include_str!("../assets/page.js")),
            "/icon.svg" => file("image/svg+xml", include_str!("../assets/icon.svg")),
            tail::STREAM_PATH if initiator == Initiator::OtherSite => {
                Reply::whole(StatusCode::FORBIDDEN, "text/plain", "Only the page starts a tail.\n")
            }
            tail::STREAM_PATH => {
                Reply::stream("text/event-stream", tail::stream(&*self.source, &asked))
            }
            path => self.page(path, &asked, initiator).await,
        }
    }

    async fn page(&self, path: &str, asked: &Parameters, initiator: Initiator) -> Reply {
        let _turn = self.turns.acquire().await;
        let source = &*self.source;
        let page = match path {
            "/" => match View::parse(asked) {
                Ok(view) => uses::page(source, view).await,
                Err(why) => return self.failure(StatusCode::BAD_REQUEST, path, &why.to_string()),
            },
            "/find" => match find::find(source, asked).await {
                Ok(Found::One(view)) => {
                    let location = Some(view.link());
                    return Reply { location, ..Reply::whole(StatusCode::OK, HTML, "") };
                }
                Ok(Found::List(page)) => Ok(page),
                Err(error) => Err(error),
            },
            "/unused" => unused::page(source).await,
            "/explain" => Ok(explain::page(source, asked, initiator).await),
            "/tail" => Ok(tail::page(asked, initiator)),
            "/servers" => servers::page(source).await,
            _ => return self.failure(StatusCode::NOT_FOUND, path, "There is no such page."),
        };
        match page {
            Ok(page) => self.framed(StatusCode::OK, path, &page),
            Err(error) => self.failure(StatusCode::BAD_GATEWAY, path, &format!("{error:#}")),
        }
    }

    fn failure(&self, status: StatusCode, path: &str, reason: &str) -> Reply {
        let title = "This cannot be shown";
        let body = html! { h1 { (title) } p.notice.failing role="alert" { (reason) } };
        self.framed(status, path, &Page { title: title.into(), body })
    }

    fn framed(&self, status: StatusCode, path: &str, page: &Page) -> Reply {
        let whole = frame::around(page, path, &self.origin, self.is_example);
        Reply::whole(status, HTML, whole.into_string())
    }
}
