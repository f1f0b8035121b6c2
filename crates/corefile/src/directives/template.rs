//! `template` makes up answers from patterns.

use portolan_expression::template::{Piece, RecordTemplate};
use portolan_expression::{Condition, Expression, Scope};
use portolan_wire::{Class, Rcode, Section, Type};

use super::{Block, view};
use crate::line::{Line, Options};
use crate::values::{MetaLabel, Pattern, Zones};

const MAX_REASON: usize = 255;
const MAX_VARIABLES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    /// It answers queries of this class, or of every class if this is ANY.
    pub class: Class,
    /// It answers queries of this type, or of every type if this is ANY.
    pub rtype: Type,
    /// It answers for names in these zones.
    pub zones: Zones,
    /// The name must match one of these. With none, every name matches.
    pub patterns: Vec<Pattern>,
    /// These are worked out in order for a name that matches, each from those before it.
    pub variables: Vec<(String, Expression)>,
    /// All of these must hold too.
    pub conditions: Vec<Condition>,
    /// Its expressions and records read these metadata labels.
    pub labels: Vec<MetaLabel>,
    pub records: Vec<RecordTemplate>,
    pub rcode: Rcode,
    /// The reply has an extended error with this code and text (RFC 8914).
    pub ederror: Option<(u16, String)>,
    /// A name in these zones that matches no pattern goes on to the next template or directive.
    pub fallthrough: Zones,
}

struct Draft {
    template: Template,
    scope: Scope,
}

const OPTIONS: &Options<Draft> = &[
    ("match", |d, line| d.template.patterns.extend(line.each(Line::pattern))),
    ("var", variable),
    ("expr", |d, line| d.template.conditions.extend(view::condition(line, &mut d.scope))),
    ("answer", |d, line| records(Section::Answer, &mut d.template, line)),
    ("authority", |d, line| records(Section::Authority, &mut d.template, line)),
    ("additional", |d, line| records(Section::Additional, &mut d.template, line)),
    ("rcode", |d, line| d.template.rcode = line.rcode().unwrap_or(Rcode::NOERROR)),
    ("ederror", |d, line| {
        let code = line.number(0..=u16::MAX);
        let reason = if line.has_more() { line.text("a reason") } else { None };
        if reason.as_ref().is_some_and(|reason| reason.len() > MAX_REASON) {
            line.refuse(format!("the reason is longer than {MAX_REASON} bytes"));
        }
        d.template.ederror = Some((code, reason.unwrap_or_default()));
    }),
    ("fallthrough", |d, line| d.template.fallthrough = line.zones_or_root()),
    // CoreDNS dropped this from its manual, but still takes it.
    ("upstream", |_, line| {
        line.rest = &[];
        line.notice("`upstream` can be deleted: a template's CNAME is always followed");
    }),
];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let template = Template {
        class: line.parsed("a class, such as IN or ANY").unwrap_or(Class::IN),
        rtype: line.parsed("a record type, such as A or ANY").unwrap_or(Type::A),
        zones: line.zones_or_block(),
        patterns: Vec::new(),
        variables: Vec::new(),
        conditions: Vec::new(),
        labels: Vec::new(),
        records: Vec::new(),
        rcode: Rcode::NOERROR,
        ederror: None,
        fallthrough: Zones::default(),
    };
    let mut draft =
        Draft { template, scope: Scope { variables: Some(Vec::new()), labels: Vec::new() } };
    line.options(&mut draft, OPTIONS);
    let Draft { mut template, scope: Scope { variables, mut labels } } = draft;
    template.variables = variables.unwrap_or_default();
    labels.extend(pieces(&template).filter_map(|piece| match piece {
        Piece::Meta(label) => Some(label.clone()),
        _ => None,
    }));
    template.labels = labels;
    if let Some(missing) = missing(&template) {
        line.conflict(format!("a record uses {missing}"));
    }
    block.template.push(template);
}

fn variable(Draft { scope, .. }: &mut Draft, line: &mut Line<'_, '_>) {
    let name = line.value("a variable's name", |name| {
        let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        match name {
            "true" | "false" | "not" | "and" | "or" | "in" => Err("it is a keyword".into()),
            _ if is_word => Ok(name.to_owned()),
            _ => Err("write letters, digits and `_`".into()),
        }
    });
    let expression = view::expression(line, scope);
    let variables = scope.variables.get_or_insert_default();
    variables.extend(name.zip(expression));
    if variables.len() == MAX_VARIABLES + 1 {
        line.conflict(format!("a template has at most {MAX_VARIABLES} variables"));
    }
}

fn records(section: Section, template: &mut Template, line: &mut Line<'_, '_>) {
    if line.rest.len() > 1 && !line.rest[0].as_written().starts_with('"') {
        return line.abandon("put the whole record in double quotes");
    }
    let read = |text: &str| RecordTemplate::parse(text, section, template.rtype);
    let records = line.each(|line| line.value("a valid record", read));
    template.records.extend(records);
}

fn pieces(template: &Template) -> impl Iterator<Item = &Piece> {
    template.records.iter().flat_map(RecordTemplate::pieces)
}

/// Describes the first group or variable that a record uses and the template lacks.
fn missing(template: &Template) -> Option<String> {
    let regexes = || template.patterns.iter().map(|pattern| &pattern.regex);
    let groups = regexes().map(|regex| regex.captures_len()).max().unwrap_or(1);
    let names: Vec<_> = regexes().flat_map(|regex| regex.capture_names().flatten()).collect();
    let group = |name: &str| Some(format!("the group `{name:.80}`, which no `match` here has"));
    pieces(template).find_map(|piece| match piece {
        Piece::Match(index) if *index >= groups => group(&index.to_string()),
        Piece::Group(name) if !names.contains(&name.as_str()) => group(name),
        Piece::Variable(name) if template.variables.iter().all(|(known, _)| known != name) => {
            Some(format!("the variable `{name:.80}`, which no `var` here sets"))
        }
        _ => None,
    })
}
