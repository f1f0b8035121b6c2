//! Prometheus's text format, version 0.0.4. Bucket bounds are spelled as CoreDNS spells them,
//! because dashboards select on them.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use portolan_histogram::{Buckets, Histogram};

pub type Labels<'a> = [(&'a str, &'a str)];

/// Samples with equal labels are added up.
#[derive(Default)]
pub struct Exposition(BTreeMap<&'static str, Family>);

struct Family {
    kind: &'static str,
    help: &'static str,
    /// In the order of first appearance, which keeps a histogram's buckets rising.
    order: Vec<String>,
    samples: BTreeMap<String, f64>,
}

/// A metric's name and its help text.
pub type Metric = (&'static str, &'static str);

impl Exposition {
    pub fn counter(&mut self, metric: Metric, labels: &Labels<'_>, value: f64) {
        self.family(metric, "counter").add(series(metric.0, "", labels), value);
    }

    pub fn gauge(&mut self, metric: Metric, labels: &Labels<'_>, value: f64) {
        self.family(metric, "gauge").add(series(metric.0, "", labels), value);
    }

    pub fn histogram<B: Buckets>(
        &mut self,
        metric: Metric,
        labels: &Labels<'_>,
        histogram: &Histogram<B>,
    ) {
        let family = self.family(metric, "histogram");
        let bounds = B::BOUNDS.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
        let mut count = 0;
        for (bound, bucket) in bounds.zip(histogram.counts) {
            count += bucket;
            let labels = [labels, &[("le", &bound)]].concat();
            family.add(series(metric.0, "_bucket", &labels), count as f64);
        }
        family.add(series(metric.0, "_sum", labels), histogram.sum);
        family.add(series(metric.0, "_count", labels), count as f64);
    }

    fn family(&mut self, (name, help): Metric, kind: &'static str) -> &mut Family {
        let new = || Family { kind, help, order: Vec::new(), samples: BTreeMap::new() };
        self.0.entry(name).or_insert_with(new)
    }
}

impl Family {
    fn add(&mut self, series: String, value: f64) {
        *self.samples.entry(series).or_insert_with_key(|series| {
            self.order.push(series.clone());
            0.0
        }) += value;
    }
}

fn series(name: &str, suffix: &str, labels: &Labels<'_>) -> String {
    let mut labels = labels.to_vec();
    labels.sort_by_key(|&(key, _)| (key == "le", key));
    let mut text = format!("{name}{suffix}");
    for (index, (key, value)) in labels.iter().enumerate() {
        let value = value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        _ = write!(text, r#"{}{key}="{value}""#, if index == 0 { '{' } else { ',' });
    }
    text + if labels.is_empty() { "" } else { "}" }
}

impl fmt::Display for Exposition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, Family { kind, help, order, samples }) in &self.0 {
            writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
            for series in order {
                writeln!(f, "{series} {}", samples[series])?;
            }
        }
        Ok(())
    }
}
