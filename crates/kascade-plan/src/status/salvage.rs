//! A stored status that does not decode, as after an edit by hand.
//!
//! A live resource is then left as it is, and says so. A deleted one goes on with what can still be read, so that its
//! deadline fires. Whatever is lost there might have said that a copy is to be kept, and so counts as having said it.

use jiff::Timestamp;
use kascade_api::{
    ClusterStatus, Condition, Entry, Phase, RECORD_VERSION, Reason, Record, Removal, ResourceStatus, Scope, Trigger,
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::conditions::condition;
use crate::{Problem, Resource, one_line, text::first_few};

/// What can be read of a resource's status, and a problem that names the rest.
pub fn resource_status(mut stored: Value) -> (ResourceStatus, Problem) {
    let mut items = |field: &str| match stored.get_mut(field).filter(|list| list.is_array()).map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    };
    let (inventory, clusters) = (items("inventory"), items("clusters"));
    let mut lost = Vec::new();
    let mut status: ResourceStatus = readable(&stored, json!({}), "status", &mut lost).unwrap_or_default();
    for (i, entry) in inventory.iter().enumerate() {
        let (place, before) = (format!("status.inventory[{i}]"), lost.len());
        let entry = readable::<Entry>(entry, json!({"kind": entry["kind"], "name": entry["name"]}), &place, &mut lost);
        status.inventory.extend(entry.map(|entry| Entry { keep: entry.keep || lost.len() > before, ..entry }));
    }
    for (i, cluster) in clusters.iter().enumerate() {
        status.clusters.extend(read_cluster(cluster, &format!("status.clusters[{i}]"), &mut lost));
    }
    let message = format!(
        "{} cannot be read, so the copies are left as they are: correct or remove that with `kubectl edit \
         --subresource=status`",
        if lost.is_empty() { "status".into() } else { first_few(lost.iter().map(|place| one_line(place, 200))) }
    );
    (status, Problem::new(Reason::UnreadableStatus, message))
}

/// What can be read of a PendingRemoval's status.
pub fn cluster_status(stored: &Value) -> Option<ClusterStatus> {
    read_cluster(stored, "status", &mut Vec::new())
}

fn read_cluster(stored: &Value, place: &str, lost: &mut Vec<String>) -> Option<ClusterStatus> {
    if let Ok(cluster) = serde_json::from_value(stored.clone()) {
        return Some(cluster);
    }
    let (mut stored, before, record_place) = (stored.clone(), lost.len(), format!("{place}.record"));
    let old = stored.as_object_mut().and_then(|fields| fields.remove("record")).unwrap_or_default();
    let mut record: Record = readable(&old, json!({}), &record_place, lost).unwrap_or_default();
    // Without its version, fields that this release does not know were skipped.
    let mut is_doubtful = !old.is_null() && old["version"] != RECORD_VERSION;
    for field in &lost[before..] {
        match field.strip_prefix(&record_place) {
            // Then every entry may have been sent there.
            Some(".batch") => record.batch = u32::MAX,
            _ => is_doubtful = true,
        }
    }
    if is_doubtful {
        record.phase =
            Phase::Removing(Box::new(Removal::new(Scope::ORPHAN_ALL, Trigger::Delete, Timestamp::UNIX_EPOCH)));
        record.batch = u32::MAX;
    }
    let cluster = readable(&stored, json!({"name": stored["name"]}), place, lost)?;
    Some(ClusterStatus { record: Record { version: RECORD_VERSION, ..record }, ..cluster })
}

/// Decodes the fields of `stored` that decode beside those in `required`, and adds the others to `lost`.
fn readable<T: DeserializeOwned>(stored: &Value, required: Value, place: &str, lost: &mut Vec<String>) -> Option<T> {
    let decode = |fields: &Map<String, Value>| T::deserialize(Value::Object(fields.clone())).ok();
    let required = required.as_object()?;
    if decode(required).is_none() {
        lost.push(place.into());
        return None;
    }
    let mut kept = required.clone();
    for (name, value) in stored.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        let mut alone = required.clone();
        alone.insert(name.clone(), value.clone());
        match decode(&alone) {
            Some(_) => kept.extend(alone),
            None => lost.push(format!("{place}.{name}")),
        }
    }
    decode(&kept)
}

/// Whether the resource is live and its status cannot be read. Nothing but its conditions may be written then.
pub fn is_unreadable(resource: &Resource) -> bool {
    resource.spec.problem().is_some_and(|problem| problem.reason == Reason::UnreadableStatus)
}

/// The conditions that say so, unless the resource has them already.
pub fn conditions(resource: &Resource, now: Timestamp) -> Option<Vec<Condition>> {
    let (Problem { reason, message }, earlier) = (resource.spec.problem()?, &resource.status.conditions);
    let says = |(kind, truth)| {
        condition(earlier, kind, (truth, reason.as_ref(), message), Some(resource.meta.generation), now)
    };
    Some(Vec::from([("Ready", false), ("Stalled", true)].map(says))).filter(|conditions| conditions != earlier)
}

#[cfg(test)]
mod tests {
    use kascade_api::Action;

    use super::*;

    #[test]
    fn what_is_lost_is_named_and_counts_as_asking_to_keep() {
        let whole = json!({
            "observedGeneration": 3,
            "inventory": [{"kind": "ConfigMap", "name": "x", "batch": 1, "wave": 0}],
            "clusters": [{"name": "a", "clusterID": "1", "deadline": null, "record": {"version": 1, "batch": 1, "kept": []}}],
        });
        for (pointer, place, is_kept, leaving) in [
            ("/observedGeneration", "status.observedGeneration", false, None),
            ("/clusters/0/deadline", "status.clusters[0].deadline", false, None),
            ("/clusters/0/record/batch", "status.clusters[0].record.batch", false, None),
            ("/clusters/0/record/kept", "status.clusters[0].record.kept", false, Some(Action::Orphan)),
            ("/inventory/0/wave", "status.inventory[0].wave", true, None),
        ] {
            let mut stored = whole.clone();
            *stored.pointer_mut(pointer).unwrap() = "damaged".into();
            let (status, problem) = resource_status(stored);
            assert!(problem.message.starts_with(&format!("{place} cannot be read")), "{}", problem.message);
            let (entry, cluster) = (&status.inventory[0], &status.clusters[0]);
            assert_eq!((entry.keep, cluster.record.leaving()), (is_kept, leaving), "{pointer}");
            assert!(cluster.cluster_id.is_some() && entry.batch <= cluster.record.batch, "{pointer}");
        }
    }
}
