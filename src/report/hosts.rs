//! The grid of hosts by verdict, with a row for each host and a column for each server.

use std::collections::BTreeSet;

use super::Overview;
use crate::outcome::catalogue::tool::HOSTS;
use crate::outcome::{Status, TargetReport};

pub struct HostGrid<'a> {
    /// Each with its position among the targets.
    pub servers: Vec<(usize, &'a TargetReport)>,
    /// A cell is empty where the server did not name the host.
    pub rows: Vec<(String, Vec<Option<Status>>)>,
}

impl Overview {
    pub(super) fn host_grid(&self) -> Option<HostGrid<'_>> {
        let is_shown = |(_, it): &(usize, &TargetReport)| {
            !it.hosts.is_empty() && !it.ignored.iter().any(|id| id == HOSTS.id)
        };
        let servers: Vec<_> = self.targets.iter().enumerate().filter(is_shown).collect();
        let hosts: BTreeSet<_> = servers.iter().flat_map(|(_, it)| it.hosts.keys()).collect();
        let row = |host: &String| {
            let cells = servers.iter().map(|(_, it)| it.hosts.get(host).copied());
            (super::plain::line(host), cells.collect())
        };
        let rows: Vec<_> = hosts.into_iter().map(row).collect();
        (!rows.is_empty()).then_some(HostGrid { servers, rows })
    }
}

impl HostGrid<'_> {
    /// The titles and then each row, for formats that are made of text.
    pub fn cells(&self, show: impl Fn(Status) -> String) -> Vec<Vec<String>> {
        let names = self
            .servers
            .iter()
            .map(|(_, it)| crate::text::excerpt(&it.name, 40));
        let titles = ["host \\ server".to_owned()]
            .into_iter()
            .chain(names)
            .collect();
        let rows = self.rows.iter().map(|(host, cells)| {
            let cells = cells
                .iter()
                .map(|cell| cell.map_or_else(|| "not named".to_owned(), &show));
            [host.clone()].into_iter().chain(cells).collect()
        });
        [titles].into_iter().chain(rows).collect()
    }
}
