//! The gauges of zones.

use portolan_wire::Name;
use portolan_zone::BlockZones;

use crate::{Gauge, Series};

pub fn of(zones: &BlockZones) -> Vec<Gauge> {
    let mut gauges = Vec::new();
    for (live, _) in zones.all() {
        let gauge = |name, help, value| (series(name, help, live.origin()), value);
        let help = "1 if the last attempt to read or transfer the zone failed.";
        gauges.push(gauge("portolan_zone_failing", help, u8::from(live.is_failing()).into()));
        let zone = live.load();
        let records = zone.as_ref().map_or(0, |zone| zone.record_count());
        gauges.push(gauge("portolan_zone_records", "Records that are served.", records as f64));
        gauges.extend(zone.map(|zone| serial_gauge(zone.origin(), zone.soa().serial)));
    }
    gauges
}

pub fn serial_gauge(zone: Name<'_>, serial: u32) -> Gauge {
    (series("portolan_zone_serial", "The serial that is served.", zone), serial.into())
}

fn series(name: &'static str, help: &'static str, zone: Name<'_>) -> Series {
    Series::new(name, help, &[("zone", &zone.to_string())])
}
