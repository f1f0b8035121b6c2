//! What every page has around it.

use maud::{DOCTYPE, Markup, html};

const TABS: [(&str, &str); 5] = [
    ("/", "Map"),
    ("/tail", "Live tail"),
    ("/explain", "Explain"),
    ("/unused", "Unused"),
    ("/servers", "Servers"),
];

pub struct Page {
    pub title: String,
    pub body: Markup,
}

pub fn around(page: &Page, path: &str, origin: &str, is_example: bool) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · Portolan" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/page.css";
                script src="/page.js" {}
            }
            body {
                a.skip.button href="#main" { "Skip to the content" }
                header.bar {
                    a.brand href="/" { img src="/icon.svg" alt="" width="26" height="26"; "Portolan" }
                    nav.tabs aria-label="Pages" { @for (own, name) in TABS {
                        a href=(own) aria-current=[(own == path).then_some("page")] { (name) }
                    } }
                    form.search action="/find" role="search" {
                        input #search type="search" name="q" aria-label="Search" autocomplete="off"
                            aria-keyshortcuts="/" spellcheck="false"
                            placeholder="Press / to find a name, Service, workload or address";
                    }
                    @if is_example {
                        span.badge.unsteady { "Example: a made-up cluster" }
                    } @else {
                        span.origin { (origin) }
                    }
                    div { button #copy { "Copy link" } " " button #theme { "Theme" } }
                }
                main #main {
                    (page.body)
                    @if is_example {
                        p.faint {
                            "This is an example. A real server on this machine is answering made-up \
                             pods, and the hours before it started are invented."
                        }
                    }
                }
            }
        }
    }
}

/// A page's title, a line about it, and its controls.
pub fn heading(title: &str, about: Markup, controls: Markup) -> Markup {
    html! { .heading { div { h1 { (title) } p { (about) } } (controls) } }
}

pub fn field(label: &str, name: &str, value: Option<&str>, example: &str) -> Markup {
    html! {
        label { (label) input name=(name) value=[value] placeholder=(example) spellcheck="false"; }
    }
}
