//! Splices snippets and files in place of `import` lines.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use portolan_host::read_text;
use ring::digest::{Context, SHA512};

use super::lexer::Environment;
use super::{MAX_BYTES, MAX_DEPTH, MAX_WORDS, Node, Source, Word, tree};
use crate::problems::Diagnostics;

/// CoreDNS's own limit. Here each file that a glob matches counts.
const MAX_IMPORTS: usize = 10_000;

#[derive(PartialEq)]
enum Import {
    Snippet(String),
    File(PathBuf),
}

pub(crate) struct Importer<'a> {
    environment: Environment<'a>,
    pub report: &'a mut Diagnostics,
    snippets: HashMap<String, Rc<Vec<Node>>>,
    /// The imports that are being spliced, outermost first.
    open: Vec<Import>,
    digest: Context,
    bytes: usize,
    words: usize,
    imports: usize,
    over_limit: bool,
}

impl<'a> Importer<'a> {
    /// `path` is the Corefile's.
    pub fn new(path: &Path, environment: Environment<'a>, report: &'a mut Diagnostics) -> Self {
        Self {
            environment,
            report,
            snippets: HashMap::new(),
            open: vec![identify(path)],
            digest: Context::new(&SHA512),
            bytes: 0,
            words: 0,
            imports: 0,
            over_limit: false,
        }
    }

    /// The tree of `text`, with no imports or snippets left in it. It stands within `depth` braces.
    pub fn splice(&mut self, path: PathBuf, text: String, depth: usize) -> Vec<Node> {
        let nodes = self.parse(Source { path, text, imported_at: None });
        self.copy(&nodes, depth)
    }

    /// Copies lines, and counts them towards the limits. Past those, it gives none.
    pub fn copy(&mut self, nodes: &[Node], depth: usize) -> Vec<Node> {
        let mut expanded = Vec::new();
        self.expand(nodes, depth, &mut expanded);
        if self.over_limit { Vec::new() } else { expanded }
    }

    /// Makes the digest depend on a text that is not in the Corefile's grammar.
    pub fn depend_on(&mut self, text: &str) {
        self.digest.update(format!("\0{text}\0").as_bytes());
    }

    /// The digest of all the text read.
    pub fn finish(self) -> String {
        self.digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn parse(&mut self, source: Source) -> Vec<Node> {
        if source.imported_at.is_some() {
            // No file holds a NUL, so text that moves from one file to the next changes the digest.
            self.digest.update(format!("\0{}\0", source.path.display()).as_bytes());
        }
        self.digest.update(source.text.as_bytes());
        tree::parse(&Rc::new(source), self.environment, self.report)
    }

    fn expand(&mut self, nodes: &[Node], depth: usize, into: &mut Vec<Node>) {
        for node in nodes {
            self.words += node.words().count();
            self.bytes += node.words().map(|word| word.text.len()).sum::<usize>();
            if self.words > MAX_WORDS {
                self.exceed(&node.name, format!("more than {MAX_WORDS} words"));
            }
            self.check_bytes(&node.name);
            if depth > MAX_DEPTH {
                self.exceed(&node.name, format!("braces nested more than {MAX_DEPTH} deep"));
            }
            if self.over_limit {
                return;
            }
            let snippet = node.name.text.strip_prefix('(').and_then(|name| name.strip_suffix(')'));
            if node.name.text == "import" {
                self.import(node, depth, into);
            } else if let (Some(name), 0) = (snippet, depth) {
                self.define(name, node);
            } else {
                let block = node.block.as_ref().map(|block| {
                    let mut expanded = Vec::new();
                    self.expand(block, depth + 1, &mut expanded);
                    expanded
                });
                into.push(Node {
                    name: node.name.clone(),
                    arguments: node.arguments.clone(),
                    block,
                });
            }
        }
    }

    fn define(&mut self, name: &str, node: &Node) {
        let (Some(block), []) = (&node.block, &node.arguments[..]) else {
            return self.report.problem(&node.name, "write a snippet as `(name) { ... }`");
        };
        if self.snippets.insert(name.into(), Rc::new(block.clone())).is_some() {
            self.report.problem(&node.name, format!("the snippet {} is defined twice", node.name));
        }
    }

    fn import(&mut self, node: &Node, depth: usize, into: &mut Vec<Node>) {
        let ([target], None) = (&node.arguments[..], &node.block) else {
            return self.report.problem(&node.name, "`import` takes one snippet, file or glob");
        };
        if let Some(snippet) = self.snippets.get(&target.text).cloned() {
            if self.enter(Import::Snippet(target.text.clone()), target) {
                self.expand(&snippet, depth, into);
                self.open.pop();
            }
            return;
        }
        let paths = matching_files(target).unwrap_or_else(|message| {
            self.report.problem(target, message);
            Vec::new()
        });
        if paths.is_empty() {
            self.imports += 1;
            self.report.empty_globs.push(target.text.clone());
        }
        for path in paths {
            if self.enter(identify(&path), target) {
                self.splice_file(path, target, depth, into);
                self.open.pop();
            }
        }
        self.check_imports(target);
    }

    fn splice_file(&mut self, path: PathBuf, target: &Word, depth: usize, into: &mut Vec<Node>) {
        match read_text(&path, MAX_BYTES) {
            Ok(text) => {
                // Its words are counted as they are expanded, which leaves comments and spaces.
                let (before, len) = (self.bytes, text.len());
                let nodes = self.parse(Source { path, text, imported_at: Some(target.clone()) });
                self.expand(&nodes, depth, into);
                self.bytes = self.bytes.max(before + len);
                self.check_bytes(target);
            }
            Err(error) => {
                // A refused file was read too, so it counts towards the limit on the work done.
                self.bytes +=
                    path.metadata().map_or(0, |file| file.len() as usize).min(MAX_BYTES / 2);
                self.report.problem(target, format!("cannot read {}: {error}", path.display()));
            }
        }
    }

    fn enter(&mut self, import: Import, target: &Word) -> bool {
        self.imports += 1;
        self.check_imports(target);
        if self.open.len() > MAX_DEPTH {
            self.exceed(target, format!("imports nested more than {MAX_DEPTH} deep"));
        }
        if self.over_limit {
            return false;
        }
        if self.open.contains(&import) {
            self.report.problem(target, format!("import cycle: {target} leads back to this line"));
            return false;
        }
        self.open.push(import);
        true
    }

    fn check_bytes(&mut self, word: &Word) {
        if self.bytes > MAX_BYTES {
            self.exceed(word, format!("more than {} MiB", MAX_BYTES >> 20));
        }
    }

    fn check_imports(&mut self, target: &Word) {
        if self.imports > MAX_IMPORTS {
            self.exceed(target, format!("more than {MAX_IMPORTS} imports"));
        }
    }

    /// Only the first limit that is passed is reported.
    fn exceed(&mut self, word: &Word, limit: String) {
        if !std::mem::replace(&mut self.over_limit, true) {
            self.report.problem(word, format!("with its imports, the Corefile has {limit}"));
        }
    }
}

/// One file has one identity, through whichever links it is reached.
fn identify(path: &Path) -> Import {
    Import::File(path.canonicalize().unwrap_or_else(|_| path.into()))
}

/// In order of name. Relative paths start at the importing file as it was named, not where a
/// link leads, because a ConfigMap's files are links into a directory that each update replaces.
fn matching_files(target: &Word) -> Result<Vec<PathBuf>, String> {
    let directory = target.source.path.parent().unwrap_or(Path::new(""));
    if !target.text.contains(['*', '?', '[']) {
        let path = directory.join(&target.text);
        return match path.metadata() {
            Ok(file) if file.is_file() => Ok(vec![path]),
            Ok(_) => Err(format!("{target} is not a file")),
            Err(error) => Err(format!(
                "{target} is neither a snippet defined above nor a file that can be read: {error}"
            )),
        };
    }
    if target.text.matches('*').count() > 1 {
        return Err("a glob may hold only one `*`".into());
    }
    let directory = glob::Pattern::escape(&directory.to_string_lossy());
    let pattern = Path::new(&directory).join(&target.text);
    let matches = glob::glob(&pattern.to_string_lossy())
        .map_err(|error| format!("{target} is not a valid glob: {}", error.msg))?;
    matches
        .filter(|found| found.as_ref().map_or(true, |path| path.is_file()))
        .take(MAX_IMPORTS + 1)
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())
}
