//! PendingRemovals: writing them when a resource leaves, and carrying them out afterwards.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use kascade_api::{
    Action, ClusterStatus, DepartedOwner, Entry, HookRun, ObjectKey, OwedHooks, PendingRemovalSpec, Phase, Reason,
    Record, Removal, Scope, StageStep, State, Trigger, marks,
};

use super::cluster::plan_cluster;
use crate::{
    Cause, Fleet, HostObject, HostView, HostWrite, Marks, PendingRemoval, Problem, Resource, Work,
    gates::{brake, successor::Destinations},
    kinds,
    observed::{Context, fleet::Reach},
    receipts::Draft,
    removal::{
        fate::{Goal, Target, is_kept},
        grace::Grace,
        inventory, transitions,
    },
    spec::{HEALTH_TIMEOUT, hooks},
    status::verdicts,
    text::digest,
};

/// One per resource and cluster, and one for each retained volume, so that writing it twice is harmless.
pub(super) fn name_of(spec: &PendingRemovalSpec) -> String {
    let part = |name: &str| name.chars().take(40).collect::<String>().trim_end_matches(['-', '.']).to_owned();
    let claim = spec.volume.as_ref().map(|volume| &volume.claim_uid);
    let unique = digest([&spec.owner.uid, &spec.cluster_id].into_iter().chain(claim), 10);
    format!("{}-{}-{unique}", part(&spec.owner.owner.name), part(&spec.cluster))
}

pub(super) fn not_joined(name: &str, is_owed: bool) -> Problem {
    let message = match is_owed {
        true => format!(
            "the cluster that was {name} is not joined: join it again, or accept its successor with spec.clusterID"
        ),
        false => format!("there is no MemberCluster named {name}: run `kascade join`, or correct the placement"),
    };
    Problem::new(Reason::NotJoined, message)
}

/// What a resource owes a recorded cluster beyond the copies that are `settled`.
pub(super) fn owed(
    resource: &Resource,
    inventory: &[Entry],
    cluster: &ClusterStatus,
    settled: &BTreeSet<ObjectKey>,
    fleet: &Fleet,
) -> Option<PendingRemovalSpec> {
    let record = Some(&cluster.record).filter(|record| !record.is_settled())?;
    let entries = || inventory::entries_of(inventory, cluster);
    let keep = |entry: &Entry| is_kept(entry, record, None, None) || resource.spec.keeps(&entry.key);
    let is_written = |entry: &Entry| inventory::may_be_written(&entry.key, record);
    let deletes =
        resource.action() == Action::Delete && entries().any(|it| it.hook.is_none() && is_written(it) && !keep(it));
    let is_to_run = |entry: &&Entry| deletes && entry.hook.is_some_and(|hook| record.run_of(hook) != HookRun::Finished);
    let hooks = resource.spec.hooks(entries().filter(is_to_run), fleet.member_of(cluster));
    let is_open = |entry: &Entry| match entry.hook {
        Some(_) if hooks.contains_key(&entry.key) => true,
        Some(hook) => record.run_of(hook).may_have_objects() && !settled.contains(&entry.key) && is_written(entry),
        // Whether the hooks may run depends on what becomes of all the copies, also of those that are settled.
        None => (!settled.contains(&entry.key) || !hooks.is_empty()) && is_written(entry),
    };
    // The workloads still have to wait for the custom resources of a CRD that was kept.
    let has_workload = entries().any(|entry| is_open(entry) && kinds::is_workload(&entry.key));
    let entries = entries().filter(|entry| is_open(entry) || has_workload && entry.key.is_crd() && entry.keep);
    let plain = |entry: &Entry| Entry { keep: keep(entry), batch: 0, dropped: false, ..entry.clone() };
    let objects: Vec<_> = entries.map(plain).collect();
    let orphans = resource.action() == Action::Orphan || objects.iter().all(|entry| entry.keep);
    // The gates go on from where they were. What is kept is said by the entries now.
    let mut removal = match record.removal().filter(|removal| !removal.is_implied()) {
        Some(removal) => Removal { scope: Scope::All, ..removal.clone() },
        None => Removal::new(Scope::All, Trigger::Delete, resource.meta.deleted_at.unwrap_or(Timestamp::UNIX_EPOCH)),
    };
    let has_started = record.removal().is_some_and(|it| !it.is_implied()) && record.stage != StageStep::NotStarted;
    if !resource.spec.stages.is_empty() && !has_started && !orphans {
        // PendingRemovals know nothing of each other, so only a person can say that the earlier stages went well.
        removal.remembered.insert(Reason::StageNotApproved);
    }
    let grace = Grace::of(resource, fleet.member_of(cluster), &fleet.rules);
    let Record { revision, creating, dependents, began_with, pre_delete, post_delete, .. } = record.clone();
    Some(PendingRemovalSpec {
        cluster: cluster.name.clone(),
        cluster_id: cluster.cluster_id.clone().filter(|_| !objects.is_empty())?,
        owner: DepartedOwner { owner: resource.owner.clone(), uid: resource.meta.uid.clone() },
        action: if orphans { Action::Orphan } else { Action::Delete },
        propagation_policy: resource.spec.deletion.propagation_policy,
        objects,
        volume: None,
        not_before: grace.not_before(&removal).filter(|_| !orphans),
        retain_volumes: grace.retain_volumes.filter(|_| !orphans),
        depends_on: resource.spec.depends_on.clone(),
        hooks: (!hooks.is_empty())
            .then(|| OwedHooks { manifests: hooks::store(&hooks), timeout: resource.spec.health.timeout }),
        hold: cluster.hold.as_deref().cloned().filter(|_| !orphans),
        record: Record {
            phase: Phase::Removing(Box::new(removal)),
            revision,
            creating,
            dependents,
            began_with,
            pre_delete,
            post_delete,
            ..Record::default()
        },
    })
}

/// Makes the resource's PendingRemovals equal `owed`, and then lets it go. They are inert until then, so one that an
/// earlier attempt left and that is out of date can simply be written again.
pub(super) fn release(resource: &Resource, mut owed: Vec<PendingRemovalSpec>, host: &HostView) -> Vec<HostWrite> {
    let mut writes = Vec::new();
    for pending_removal in
        host.pending_removals.iter().filter(|pending_removal| pending_removal.is_owed_by(&resource.meta.uid))
    {
        let needed = owed
            .iter()
            .position(|spec| spec.cluster_id == pending_removal.spec.cluster_id)
            .map(|i| owed.swap_remove(i));
        // One that says Orphan covers more than the resource may ask for, and someone may have edited it to say so.
        let covers = |spec: &PendingRemovalSpec| {
            let lists = |entry: &Entry| pending_removal.spec.objects.iter().any(|it| it.key == entry.key);
            *spec == pending_removal.spec
                || pending_removal.spec.action == Action::Orphan && spec.objects.iter().all(lists)
        };
        if !needed.as_ref().is_some_and(covers) && pending_removal.meta.deleted_at.is_none() {
            writes.push(HostWrite::DeletePendingRemoval(pending_removal.clone()));
        }
    }
    writes.extend(owed.into_iter().map(|spec| HostWrite::CreatePendingRemoval(name_of(&spec), Box::new(spec))));
    if writes.is_empty() { vec![HostWrite::RemoveFinalizer] } else { writes }
}

/// The write that must come first, if any. Otherwise `work` has what to do.
pub(super) fn decide(pending_removal: &Arc<PendingRemoval>, cx: &Context, work: &mut Work) -> Option<HostWrite> {
    let spec = &pending_removal.spec;
    let owner = cx.host.resource.as_ref().filter(|resource| resource.meta.uid == spec.owner.uid);
    let orphan = || (spec.action == Action::Delete).then(|| HostWrite::OrphanPendingRemoval(pending_removal.clone()));
    match owner {
        // Whoever deleted it has written the PendingRemoval off.
        _ if pending_removal.meta.deleted_at.is_some() => return None,
        Some(owner) if owner.action() == Action::Orphan && spec.action == Action::Delete => return orphan(),
        Some(owner) if owner.is_live() || owner.meta.has_finalizer(marks::FINALIZER) => return None,
        _ => {}
    }
    let mut status = status_of(pending_removal);
    let stored = status.record.clone();
    brake::remember_burst(&mut status.record, spec.objects.iter(), cx);
    let is_ahead = status.record != stored;

    let not_before = status.record.removal().and_then(|removal| Grace::owed(spec).not_before(removal));
    let has_not_begun = status.hold.is_some() || spec.action == Action::Delete && not_before > Some(cx.now);
    let must_record = match cx.fleet.reach(&spec.cluster, &spec.cluster_id) {
        Reach::WrittenOff => {
            work.receipts.push(Draft::of_write_off(&spec.owner, &spec.cluster, &spec.cluster_id, cx.now));
            return Some(HostWrite::DeletePendingRemoval(pending_removal.clone()));
        }
        Reach::Joined(member) if member.unjoined_at.is_some() && has_not_begun => return orphan(),
        Reach::Joined(member) => {
            let target = Target {
                member,
                marks: Arc::new(Marks {
                    federation: cx.fleet.rules.federation.clone(),
                    owner: spec.owner.owner.clone(),
                    owner_uid: spec.owner.uid.clone(),
                    revision: status.record.revision,
                }),
                entries: spec.objects.iter().collect(),
                hooks: spec.hooks.as_ref().map(|owed| hooks::load(owed, &spec.objects)).unwrap_or_default(),
                health_timeout: spec.hooks.as_ref().map_or(HEALTH_TIMEOUT, |owed| owed.timeout),
                waits_for_stage: false,
                goal: Goal::Leave(Cause::ResourceDeleted),
                policy: spec.action,
                propagation: spec.propagation_policy,
                grace: Grace::owed(spec),
                meta: &pending_removal.meta,
                // The resource too: it may have been created again, or been asked to orphan after all.
                host_objects: vec![HostObject::Resource, HostObject::PendingRemoval(pending_removal.name.clone())],
            };
            plan_cluster(&target, &mut status, &Destinations::default(), cx, work).must_record
        }
        Reach::NotJoined | Reach::Replaced => {
            let Problem { reason, message } = not_joined(&spec.cluster, true);
            status.show(State::Deferred, reason, message);
            false
        }
    };
    if status.record.is_settled() {
        work.receipts.push(Draft::of_pending_removal(spec, &status, cx.now));
        return Some(HostWrite::DeletePendingRemoval(pending_removal.clone()));
    }
    let write = (pending_removal.status.as_ref() != Some(&status))
        .then(|| HostWrite::PendingRemovalStatus(pending_removal.clone(), Box::new(status)));
    if must_record || is_ahead {
        return write;
    }
    work.reports.extend(write);
    None
}

/// Its status so far, with the removal that its spec asks for now.
fn status_of(pending_removal: &PendingRemoval) -> ClusterStatus {
    let spec = &pending_removal.spec;
    let mut status = pending_removal.status.clone().unwrap_or_else(|| ClusterStatus {
        name: spec.cluster.clone(),
        hold: spec.hold.clone().map(Box::new),
        verdicts: spec.hold.iter().flat_map(verdicts::inherited).collect(),
        record: spec.record.clone(),
        ..ClusterStatus::default()
    });
    status.cluster_id = Some(spec.cluster_id.clone());
    let mut removal =
        status.record.removal().cloned().unwrap_or(Removal::new(Scope::All, Trigger::Delete, Timestamp::UNIX_EPOCH));
    (removal.scope, removal.trigger) = (Scope::All, Trigger::Delete);
    status.record.phase = Phase::Removing(Box::new(removal));
    if spec.action == Action::Orphan {
        transitions::orphan_all(&mut status);
    }
    status
}
