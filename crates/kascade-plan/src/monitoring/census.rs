//! Counts what the host's records say is still open.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kascade_api::{ClusterStatus, Health, Hold, Reason, ResourceStatus, State};
use strum::IntoEnumIterator;

use crate::{Fleet, PendingRemoval, Resource};

#[derive(Debug, PartialEq, Eq)]
pub struct Census {
    /// By `ready`, `progressing`, `stalled` and `deleting`.
    pub resources: BTreeMap<&'static str, usize>,
    /// Live resources by their health on each joined cluster, with every health present.
    pub health: BTreeMap<String, BTreeMap<Health, usize>>,
    /// Every joined cluster, and any other for as long as it is owed something.
    pub clusters: BTreeMap<String, Owed>,
}

/// One resource's removals from the cluster count as one, and so does a PendingRemoval.
#[derive(Debug, PartialEq, Eq)]
pub struct Owed {
    /// By the reason in status.
    pub open: BTreeMap<String, usize>,
    /// By the hold's first reason, with every reason present.
    pub held: BTreeMap<String, usize>,
    pub overdue: usize,
    pub pending_removals: usize,
    /// Counted from its `notBefore`, if it has one.
    pub oldest_pending_removal: Option<Timestamp>,
    pub retained_volumes: usize,
}

impl Default for Owed {
    fn default() -> Self {
        let held = Reason::HOLDS.iter().map(|reason| (reason.to_string(), 0)).collect();
        Self {
            open: BTreeMap::new(),
            held,
            overdue: 0,
            pending_removals: 0,
            oldest_pending_removal: None,
            retained_volumes: 0,
        }
    }
}

impl Owed {
    /// Reasons are open strings that anyone with access can write, and only known ones may become labels.
    fn add(&mut self, reason: &str, hold: Option<&Hold>) {
        *self.open.entry(reason.parse().unwrap_or(Reason::Removing).to_string()).or_default() += 1;
        if let Some(count) = hold.and_then(|hold| self.held.get_mut(&hold.reason)) {
            *count += 1;
        }
    }

    fn add_cluster(&mut self, cluster: &ClusterStatus, now: Timestamp) {
        self.add(&cluster.reason, cluster.hold.as_deref());
        self.overdue += usize::from(!cluster.is(State::Deferred) && cluster.deadline.is_some_and(|it| it <= now));
    }
}

pub fn census<'a>(
    resources: impl Iterator<Item = &'a Resource>,
    pending_removals: impl Iterator<Item = &'a PendingRemoval>,
    fleet: &Fleet,
    now: Timestamp,
) -> Census {
    let mut census = Census {
        resources: ["ready", "progressing", "stalled", "deleting"].map(|state| (state, 0)).into(),
        health: fleet.members.keys().map(|name| (name.clone(), Health::iter().map(|it| (it, 0)).collect())).collect(),
        clusters: fleet.members.keys().map(|name| (name.clone(), Owed::default())).collect(),
    };
    for resource in resources.filter(|it| !it.is_done()) {
        let is_current = resource.status.observed_generation == resource.meta.generation;
        let state = match &resource.status {
            _ if !resource.is_live() => "deleting",
            status if is_current && is(status, "Stalled") => "stalled",
            status if is_current && is(status, "Ready") => "ready",
            _ => "progressing",
        };
        *census.resources.entry(state).or_default() += 1;
        for cluster in resource.status.clusters.iter().filter(|_| resource.is_live()) {
            if let (Some(counts), Ok(health)) = (census.health.get_mut(&cluster.name), cluster.health.parse()) {
                *counts.entry(health).or_default() += 1;
            }
        }
        for cluster in resource.status.clusters.iter().filter(|it| is_removing(it)) {
            census.clusters.entry(cluster.name.clone()).or_default().add_cluster(cluster, now);
        }
    }
    for PendingRemoval { meta, spec, status, .. } in pending_removals.filter(|it| it.meta.deleted_at.is_none()) {
        let name = fleet.reach(&spec.cluster, &spec.cluster_id).member().map_or(&spec.cluster, |it| &it.name);
        let owed = census.clusters.entry(name.clone()).or_default();
        match status {
            Some(status) => owed.add(&status.reason, status.hold.as_deref()),
            None => owed.add(spec.hold.as_ref().map_or("", |hold| &hold.reason), spec.hold.as_ref()),
        }
        owed.pending_removals += 1;
        owed.retained_volumes += usize::from(spec.volume.is_some());
        let due_since = meta.created_at.max(spec.not_before);
        owed.oldest_pending_removal = owed.oldest_pending_removal.into_iter().chain(due_since).min();
    }
    census
}

pub(super) fn is(status: &ResourceStatus, condition: &str) -> bool {
    status.conditions.iter().any(|it| it.type_ == condition && it.status == "True")
}

/// Whether some copy is to leave the cluster and has not settled.
pub(super) fn is_removing(cluster: &ClusterStatus) -> bool {
    let record = &cluster.record;
    let has_begun = record.removal().is_some() || cluster.is(State::Deleting);
    cluster.cluster_id.is_some() && !record.is_settled() && (has_begun || cluster.hold.is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cluster_is_open_held_or_overdue_as_its_entry_says() {
        let (past, future) = ("1970-01-01T00:00:01Z", "1970-01-01T00:00:09Z");
        let removing =
            |scope| json!({"version": 1, "phase": {"removing": {"scope": scope, "trigger": "Edit", "since": past}}});
        let (leaving, pruning) = (removing(json!("all")), removing(json!({"outdated": {"replaced": []}})));
        let removed = json!({"version": 1, "phase": {"removed": "Delete"}});
        // The reason that it is open for, and how many are held and overdue.
        for (mut entry, expected) in [
            (json!({"state": "Applied", "reason": "Applied"}), None),
            (json!({"state": "Unreachable", "reason": "NoAnswer"}), None),
            (json!({"state": "Deleted", "deadline": past, "record": removed}), None),
            (json!({"reason": "NoAnswer", "deadline": future, "record": leaving}), Some(("NoAnswer", 0, 0))),
            (json!({"reason": "NoAnswer", "deadline": past, "record": leaving}), Some(("NoAnswer", 0, 1))),
            (
                json!({"state": "Deferred", "reason": "Paused", "deadline": past, "record": leaving}),
                Some(("Paused", 0, 0)),
            ),
            (json!({"reason": "Forbidden", "record": pruning}), Some(("Forbidden", 0, 0))),
            (
                json!({"reason": "MassRemoval", "hold": {"reason": "MassRemoval", "id": "1"}}),
                Some(("MassRemoval", 1, 0)),
            ),
            (
                json!({"reason": "Settling", "wait": {"reason": "Settling", "id": "1"}, "record": pruning}),
                Some(("Settling", 0, 0)),
            ),
            (json!({"reason": "HasData", "hold": {"reason": "HasData", "id": "1"}}), Some(("HasData", 1, 0))),
            (json!({"reason": "made up", "hold": {"reason": "made up", "id": "1"}}), Some(("Removing", 0, 0))),
        ] {
            (entry["name"], entry["clusterID"]) = ("a".into(), "id".into());
            let cluster: ClusterStatus = serde_json::from_value(entry.clone()).unwrap();
            let mut owed = Owed::default();
            if is_removing(&cluster) {
                owed.add_cluster(&cluster, Timestamp::from_second(5).unwrap());
            }
            let found = owed.open.keys().next().map(|it| (it.as_str(), owed.held.values().sum(), owed.overdue));
            assert_eq!(found, expected, "{entry}");
        }
    }
}
