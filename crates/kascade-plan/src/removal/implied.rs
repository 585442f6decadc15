//! What follows from a live resource's spec and the fleet: where it is placed, and the removals that nobody typed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kascade_api::{
    Action, ClusterStatus, Entry, Phase, Reason, Removal, ResourceStatus, Scope, StageStep, State, Trigger,
};

use super::{
    inventory::{self, Changes},
    staging, transitions,
};
use crate::{
    Fleet, Member, Reachability, Resource,
    spec::{Content, selection::Selection},
};

/// `content` is `None` while the spec is suspended or invalid.
pub(crate) fn record(
    status: &mut ResourceStatus,
    resource: &Resource,
    content: Option<&Content>,
    fleet: &Fleet,
    now: Timestamp,
) {
    let is_edited = status.observed_generation != resource.meta.generation;
    let changes = content.map(|content| inventory::merge(&mut status.inventory, content)).unwrap_or_default();
    inventory::note_marks(&mut status.inventory, resource);
    list_clusters(&mut status.clusters, resource.spec.meant_for.as_ref(), fleet);
    status.rollout.is_complete &= !is_edited;

    for cluster in &mut status.clusters {
        if is_edited && cluster.record.leaving().is_none() {
            cluster.record.stage = StageStep::NotStarted;
        }
        let member = fleet.member_of(cluster);
        let is_placed = member.is_some_and(|member| resource.is_meant_for(member));
        // What is recorded first counts as the install, and the spec may be another by the time of the cluster's stage.
        let is_early = cluster.cluster_id.is_none() && staging::is_waiting(&cluster.record, resource, &status.rollout);
        if let Some(member) = member.filter(|_| is_placed && content.is_some() && !is_early) {
            place(cluster, &status.inventory, member, is_edited);
        }
        if cluster.cluster_id.is_none() {
            continue;
        }
        raise_revision(cluster, resource.meta.generation.max(status.first_revision), is_edited);
        let leaving = cluster.record.removal().filter(|_| cluster.record.leaving().is_some());
        match (member, leaving.map(|removal| removal.trigger)) {
            (Some(member), _) if member.unjoined_at.is_some() => unjoin(cluster, resource, now),
            (_, Some(trigger)) if is_placed && (content.is_some() || trigger == Trigger::Labels) => {
                come_back(cluster, &status.inventory, resource, fleet, now);
            }
            (_, Some(_)) => {}
            // Even while nothing is acted on, so that the brake counts it, and it is still held when that ends.
            (Some(member), None) if resource.is_deselected_by_labels(member) => {
                transitions::leave(cluster, resource.action().into(), Trigger::Labels, now);
            }
            (Some(member), None) if !is_placed && content.is_some() => {
                let trigger = if member.evacuate { Trigger::Evacuate } else { Trigger::Edit };
                transitions::leave(cluster, resource.action().into(), trigger, now);
            }
            (_, None) => follow_manifests(cluster, changes, &status.inventory, resource, fleet, now),
        }
        if cluster.record.leaving().is_some() && resource.action() == Action::Orphan {
            transitions::orphan_all(cluster);
        }
    }
    if content.is_some() {
        status.placement.clone_from(&resource.spec.placement_digest);
    }
    status.observed_generation = resource.meta.generation;
    status.restored_from = resource.restored_from().cloned().collect();
}

/// Keeps the recorded clusters, and lists beside them those that the placement has.
pub(crate) fn list_clusters(clusters: &mut Vec<ClusterStatus>, placement: Option<&Selection>, fleet: &Fleet) {
    let placed = fleet.members.values().filter(|member| placement.is_some_and(|it| it.places(member)));
    let unknown =
        placement.and_then(Selection::names).into_iter().flatten().filter(|name| !fleet.members.contains_key(*name));
    let mut names: BTreeSet<_> = placed.map(|member| &member.name).chain(unknown).collect();
    clusters.retain(|cluster| names.remove(&cluster.name) || cluster.cluster_id.is_some());
    clusters.extend(names.into_iter().map(|name| ClusterStatus { name: name.clone(), ..ClusterStatus::default() }));
    clusters.sort_by(|a, b| a.name.cmp(&b.name));
}

/// A placed cluster is recorded only when it could be written to, so one that never answers is never waited for.
fn place(cluster: &mut ClusterStatus, inventory: &[Entry], member: &Member, is_edited: bool) {
    let batch = inventory::newest_batch(inventory);
    let is_behind = cluster.cluster_id.is_none() || cluster.record.batch < batch;
    let grows = is_behind && member.reachability == Reachability::Up && !member.paused;
    if is_edited {
        cluster.record.awaited = None;
    }
    if grows && cluster.cluster_id.is_none() {
        cluster.record.first_batch = batch;
    }
    if grows {
        cluster.cluster_id.clone_from(&member.cluster_id);
        (cluster.record.batch, cluster.record.creating) = (batch, true);
    }
    if cluster.cluster_id.is_some() && (is_edited || grows) {
        cluster.verdicts.retain(|verdict| verdict.reason == Reason::HostRestored.as_ref());
        cluster.show(State::Pending, Reason::Applying, "");
    }
}

/// Not while the host is behind the copies: any edit could then catch up with them, and so end the hold.
fn raise_revision(cluster: &mut ClusterStatus, at_least: i64, is_edited: bool) {
    let is_held = cluster.hold.as_ref().is_some_and(|hold| hold.has(Reason::HostRestored));
    let revision = &mut cluster.record.revision;
    // Only at the edit itself, because the hold is not shown while the gates judge what the edit has changed.
    if !is_held && (is_edited || *revision == 0) {
        *revision = revision.saturating_add(is_edited.into()).max(at_least);
    }
}

/// Forgets the clusters that have been left. Copies that are placed there again get a higher revision, or a backup of
/// the host from the middle of the removal would delete them when it is restored.
pub(crate) fn forget_left(status: &mut ResourceStatus) {
    for left in status.clusters.extract_if(.., |cluster| cluster.record.is_settled()) {
        status.first_revision = status.first_revision.max(left.record.revision.saturating_add(1));
    }
}

/// The cluster was being left, and is placed again.
fn come_back(cluster: &mut ClusterStatus, inventory: &[Entry], resource: &Resource, fleet: &Fleet, now: Timestamp) {
    transitions::call_off(&mut cluster.record);
    transitions::stay(cluster);
    cluster.show(State::Pending, Reason::Applying, "");
    if inventory::entries_of(inventory, cluster).any(|entry| entry.dropped) {
        prune(cluster, resource, fleet, now);
    }
}

fn prune(cluster: &mut ClusterStatus, resource: &Resource, fleet: &Fleet, now: Timestamp) {
    transitions::prune(cluster, Trigger::Edit, &Vec::from_iter(&resource.status.inventory), &fleet.rules, now);
}

fn follow_manifests(
    cluster: &mut ClusterStatus,
    changes: Changes,
    inventory: &[Entry],
    resource: &Resource,
    fleet: &Fleet,
    now: Timestamp,
) {
    let was_sent = |batch: Option<u32>| batch.is_some_and(|batch| batch <= cluster.record.batch);
    let (drops, restores) = (was_sent(changes.dropped), was_sent(changes.restored));
    if restores && cluster.record.removal().is_some() {
        transitions::call_off(&mut cluster.record);
        if cluster.record.replaced().is_empty() && !inventory::entries_of(inventory, cluster).any(|it| it.dropped) {
            transitions::stay(cluster);
        }
    }
    if drops {
        prune(cluster, resource, fleet, now);
    }
}

/// The MemberCluster was deleted. Deletes that had passed their gates go on, and every other copy is orphaned.
pub(super) fn unjoin(cluster: &mut ClusterStatus, resource: &Resource, now: Timestamp) {
    let is_early = staging::is_waiting(&cluster.record, resource, &resource.status.rollout);
    let was_stopped = cluster.hold.is_some() || cluster.wait.is_some() || resource.spec.suspend || is_early;
    // By the stored inventory: a manifest that is dropped after the unjoin is not deleted there.
    let dropped = inventory::entries_of(&resource.status.inventory, cluster);
    let dropped = dropped.filter(|entry| entry.dropped && !resource.spec.names(&entry.key));
    let dropped: BTreeSet<_> = dropped.map(|entry| entry.key.id()).collect();
    match cluster.record.removal().cloned() {
        None => transitions::leave(cluster, Scope::ORPHAN_ALL, Trigger::Unjoin, now),
        Some(removal @ Removal { scope: Scope::Outdated { .. }, .. }) => {
            // What replaces them is about to be orphaned, so this is the last moment to know that it is there.
            let has_successor = cluster.applied_generation == Some(resource.status.observed_generation);
            transitions::leave(cluster, Scope::ORPHAN_ALL, Trigger::Unjoin, now);
            if has_successor {
                cluster.record.phase =
                    Phase::Removing(Box::new(Removal { scope: Scope::Orphan { except: dropped }, ..removal }));
            }
        }
        Some(_) => {
            if let Some(Removal { scope: Scope::Orphan { except }, .. }) = cluster.record.removal_mut() {
                except.retain(|id| dropped.contains(id));
            }
        }
    }
    if was_stopped {
        transitions::orphan_all(cluster);
    }
}
