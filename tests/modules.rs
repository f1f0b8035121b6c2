//! No sibling modules, at any depth of any crate, import each other, directly or round a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each child of a module, with the siblings that it imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_modules_import_each_other() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let crates = fs::read_dir(root.join("crates")).unwrap().map(|entry| entry.unwrap().path());
    let mut circles = Vec::new();
    let others = ["", "bench", "e2e", "testbed", "xtask"].map(|name| root.join(name));
    for package in crates.chain(others) {
        find_circles(&package.join("src"), "crate::", &mut circles);
    }
    assert!(circles.is_empty(), "these modules import each other:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_through_every_form_of_import() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("c")).unwrap();
    let write = |path: &str, text: &str| fs::write(source.path().join(path), text).unwrap();
    write(
        "lib.rs",
        "mod a;\npub mod b;\nmod c;\nmod d;\npub use b::{Other, Renamed as B};\npub use d::*;",
    );
    write("a.rs", "use crate::{\n    B,\n    lock,\n};");
    write("b.rs", "fn f() { super::c::g() }");
    write("c/mod.rs", "mod inner;");
    write("c/inner.rs", "use crate::{D, c::{a, b}};");
    write(
        "d.rs",
        "// See crate::a.\npub struct D;\n#[cfg(test)]\nmod tests {\n    use crate::a;\n}",
    );
    assert_eq!(circle(&graph(source.path(), "crate::")), None);
    write("d.rs", "use crate::a::A;\npub struct D;");
    assert_eq!(circle(&graph(source.path(), "crate::")).unwrap(), "a -> b -> c -> d -> a");

    write("c/mod.rs", "mod inner;\nmod other;");
    write("c/inner.rs", "use super::other::Other;");
    let nested = || circle(&graph(&source.path().join("c"), "crate::c::"));
    write("c/other.rs", "use super::super::inner;");
    assert_eq!(nested(), None);
    write("c/other.rs", "use crate::c::inner;");
    assert_eq!(nested().unwrap(), "inner -> other -> inner");
}

/// `path` is how the crate names the module whose children are in `source`.
fn find_circles(source: &Path, path: &str, circles: &mut Vec<String>) {
    let graph = graph(source, path);
    circles.extend(circle(&graph).map(|circle| format!("{}: {circle}", source.display())));
    for child in graph.keys().filter(|child| source.join(child).is_dir()) {
        find_circles(&source.join(child), &format!("{path}{child}::"), circles);
    }
}

fn graph(source: &Path, path: &str) -> Graph {
    let own = ["lib.rs", "main.rs", "mod.rs"].into_iter().map(|name| source.join(name));
    let lib = code(&own.chain([source.with_extension("rs")]).find(|file| file.exists()).unwrap());
    let declared = Regex::new(r"(?m)^(#\[cfg\(test\)\]\n)?(?:pub\S* )?mod (\w+);").unwrap();
    let modules: BTreeMap<_, _> = (declared.captures_iter(&lib))
        .filter(|module| module.get(1).is_none())
        .map(|module| (module[2].to_owned(), files(&source.join(&module[2]))))
        .collect();

    // A name that the parent imports stands for the module that it comes from.
    let mut homes: BTreeMap<_, _> = modules.keys().map(|name| (name.clone(), name)).collect();
    let export = Regex::new(r"use (?:self::|crate::)?(\w+)::([^;]*);").unwrap();
    let exported = Regex::new(r"(\w+)\s*(?:[,}]|$)").unwrap();
    let public = Regex::new(r"(?m)^pub (?:const )?\w+ (\w+)").unwrap();
    for export in export.captures_iter(&lib) {
        let Some((module, files)) = modules.get_key_value(&export[1]) else { continue };
        let (pattern, text) = match &export[2] {
            "*" => (&public, files.iter().map(|file| code(file)).collect()),
            names => (&exported, names.to_owned()),
        };
        for name in pattern.captures_iter(&text) {
            homes.entry(name[1].to_owned()).or_insert(module);
        }
    }

    let imports = |(module, files): (&String, &Vec<PathBuf>)| {
        let names = files.iter().flat_map(|file| names_from_the_parent(source, path, file));
        let others = names.filter_map(|name| homes.get(&name)).filter(|home| **home != module);
        (module.clone(), others.map(|home| (*home).clone()).collect())
    };
    modules.iter().map(imports).collect()
}

/// The files of the module at `path`, which has no extension, without those of its tests.
fn files(path: &Path) -> Vec<PathBuf> {
    let below = fs::read_dir(path).into_iter().flatten();
    let below: BTreeSet<_> = below.map(|entry| entry.unwrap().path().with_extension("")).collect();
    let below = below.iter().filter(|path| !path.ends_with("tests")).flat_map(|path| files(path));
    below.chain(Some(path.with_extension("rs")).filter(|file| file.exists())).collect()
}

/// The text of a file, without its comments and its tests.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The first name of each path in `file` that starts at the module of `source`.
fn names_from_the_parent(source: &Path, path: &str, file: &Path) -> Vec<String> {
    let depth = file.strip_prefix(source).unwrap().iter().count();
    let supers = "super::".repeat(depth - usize::from(file.ends_with("mod.rs")));
    let text = code(file);
    let starts = [path, &supers].into_iter().flat_map(|start| text.match_indices(start));
    let whole = starts.filter(|&(at, _)| !text[..at].ends_with("::"));
    whole.flat_map(|(at, start)| first_names(&text[at + start.len()..])).collect()
}

/// Gives `a` for `a::b`, and `a` and `c` for `{a::{b}, c}`. Any text may follow the path.
fn first_names(path: &str) -> Vec<String> {
    let name = |text: &str| {
        text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let Some(group) = path.strip_prefix('{') else { return vec![name(path)] };
    let mut names = vec![name(group)];
    let mut depth = 0;
    for (at, c) in group.char_indices() {
        match c {
            '{' => depth += 1,
            '}' if depth == 0 => break,
            '}' => depth -= 1,
            ',' if depth == 0 => names.push(name(&group[at + 1..])),
            _ => {}
        }
    }
    names
}

fn circle(graph: &Graph) -> Option<String> {
    fn walk(graph: &Graph, path: &[&str], module: &str) -> Option<String> {
        let longer = [path, &[module]].concat();
        match path.iter().position(|&earlier| earlier == module) {
            Some(start) => Some(longer[start..].join(" -> ")),
            None => graph[module].iter().find_map(|next| walk(graph, &longer, next)),
        }
    }
    graph.keys().find_map(|module| walk(graph, &[], module))
}
