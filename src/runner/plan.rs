//! The chosen targets into the jobs of a run.

use std::collections::BTreeMap;

use crate::config::{Role, Target};
use crate::outcome::Kind;

pub enum Job<'a> {
    /// With `sdk`, on that release of the official SDK.
    Target {
        target: &'a Target,
        sdk: Option<&'a str>,
    },
    Pair {
        client: &'a Target,
        server: &'a Target,
    },
    Parity {
        group: &'a str,
        members: Vec<&'a Target>,
    },
}

impl<'a> Job<'a> {
    pub fn name(&self) -> String {
        match self {
            Self::Target { target, sdk: None } => target.name.clone(),
            Self::Target {
                target,
                sdk: Some(version),
            } => format!("{}@{version}", target.name),
            Self::Pair { client, server } => format!("{}+{}", client.name, server.name),
            Self::Parity { group, .. } => format!("parity:{group}"),
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Target { target, .. } => kind_of(target),
            Self::Pair { .. } => Kind::Pair,
            Self::Parity { .. } => Kind::Parity,
        }
    }

    pub fn members(&self) -> Vec<&'a Target> {
        match self {
            Self::Target { target, .. } => vec![target],
            Self::Pair { client, server } => vec![client, server],
            Self::Parity { members, .. } => members.clone(),
        }
    }
}

pub fn kind_of(target: &Target) -> Kind {
    match target.role {
        Role::Server(_) => Kind::Server,
        Role::Client(_) => Kind::Client,
    }
}

/// In an order that depends on the config alone, so that shards agree on it.
pub fn plan<'a>(targets: &[&'a Target], deep: bool) -> Vec<Job<'a>> {
    let mut jobs = Vec::new();
    for &target in targets {
        let versions = target
            .sdk_versions
            .iter()
            .map(|version| Some(version.as_str()));
        jobs.extend(
            [None]
                .into_iter()
                .chain(versions)
                .map(|sdk| Job::Target { target, sdk }),
        );
    }
    if !deep {
        return jobs;
    }
    for &client in targets {
        let servers = targets.iter().filter(|server| can_pair(client, server));
        jobs.extend(servers.map(|&server| Job::Pair { client, server }));
    }
    let mut groups: BTreeMap<&str, Vec<&Target>> = BTreeMap::new();
    for &target in targets {
        if let Role::Server(server) = &target.role
            && let Some(group) = &server.parity
        {
            groups.entry(group).or_default().push(target);
        }
    }
    let comparable = groups.into_iter().filter(|(_, members)| members.len() > 1);
    jobs.extend(comparable.map(|(group, members)| Job::Parity { group, members }));
    jobs
}

/// A server that is someone else's is never paired, since a client may call any of its tools.
fn can_pair(client: &Target, server: &Target) -> bool {
    let (Role::Client(_), Role::Server(settings)) = (&client.role, &server.role) else {
        return false;
    };
    let mentions = |placeholder| {
        let words = client.run.iter().flatten();
        words
            .chain(client.env.values().flatten())
            .any(|it| it.contains(placeholder))
    };
    let starts_its_server = client.run.is_none() || mentions("{server") || mentions("{config}");
    match settings.url {
        None => starts_its_server,
        Some(_) => server.run.is_some() && !starts_its_server && mentions("{url}"),
    }
}
