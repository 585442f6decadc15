//! Brake: an accident removes much at once, however that is spread over edits, clusters and resources.
//!
//! What one cluster loses by edits is counted here from its record. What spans clusters or resources is counted when
//! the removal begins, and remembered in it, because the others may be over by the time that it is judged.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kascade_api::{Action, ClusterStatus, Entry, Reason, Record, Removal, ResourceStatus, Scope, Trigger};

use super::{Answer, Facts, Verdict, taken};
use crate::{Rules, observed::Context, time::before};

pub(super) fn judge(removal: &Removal, facts: &Facts) -> Verdict {
    if facts.rules.brake == 0 || removal.is_approved(Reason::MassRemoval) {
        return Verdict::OPEN;
    }
    let brake = facts.rules.brake;
    let cause = match (removal.remembered.contains(&Reason::MassRemoval), removal.trigger) {
        (true, Trigger::Delete) => match facts.taken.is_any() {
            None => return Verdict::new(Answer::Unknown(&[Reason::MassRemoval])),
            Some(false) => return Verdict::OPEN,
            Some(true) => format!(
                "more than {brake} resources were deleted within deletion.brake_window, and this one takes data: \
                 to keep that, ask to orphan"
            ),
        },
        (false, Trigger::Delete) => return Verdict::OPEN,
        (true, Trigger::Labels) if !facts.cluster.record.replaced().is_empty() => format!(
            "changed cluster labels, or a restore of the host, cause more than {brake} replacements or removals \
             (deletion.brake): put the labels back, or apply the newer spec"
        ),
        (true, Trigger::Labels) => {
            format!("changed cluster labels cause more than {brake} removals (deletion.brake): put the labels back")
        }
        (true, _) => "the change removes more than deletion.brake allows: undo it".into(),
        (false, _) => match lost_by_edits(removal, facts) {
            Some((lost, had)) => {
                format!("edits remove {lost} of {had} copies, more than deletion.brake allows: undo them")
            }
            None => return Verdict::OPEN,
        },
    };
    Verdict::hold(removal, Reason::MassRemoval, cause)
}

/// Over the brake, and more than half, so that an ordinary release of a large chart passes.
fn is_mass(lost: usize, had: usize, brake: usize) -> bool {
    brake > 0 && lost > brake && lost * 2 > had
}

/// How many copies go, and of how many, if that is too many.
fn lost_by_edits(removal: &Removal, facts: &Facts) -> Option<(usize, usize)> {
    let (record, entries) = (&facts.cluster.record, &facts.target.entries);
    let is_leaving = !matches!(removal.scope, Scope::Outdated { .. });
    let pending = || facts.doomed.iter().map(|copy| copy.facts.entry).filter(|entry| entry.dropped || !is_leaving);
    let counts = if is_leaving {
        vec![(pending().count(), entries.len())]
    } else {
        // What the same edit adds does not count as had, or renaming everything would pass.
        let batch = pending().map(|entry| entry.batch).max();
        let had = entries.iter().filter(|entry| Some(entry.batch) <= batch).count();
        let window = record.window.as_ref();
        let survivors = facts.copies.iter().filter(|copy| copy.survives()).map(|copy| copy.facts.entry);
        let survivors = survivors.filter(|entry| window.is_some_and(|window| entry.batch <= window.batch)).count();
        let over_window = lost_in_window(record, entries).map(|(lost, had)| (lost.saturating_sub(survivors), had));
        let now = (pending().count(), had.max(window.map_or(0, |window| window.copies)));
        over_window.into_iter().chain([now]).collect()
    };
    counts.into_iter().find(|&(lost, had)| is_mass(lost, had, facts.rules.brake))
}

/// Of what the cluster had when the window began, how much is dropped or replaced.
fn lost_in_window(record: &Record, entries: &[&Entry]) -> Option<(usize, usize)> {
    let window = record.window.as_ref()?;
    let is_replaced = |id: String| window.replaced.contains(&id) || record.replaced().contains(&id);
    let intact = entries.iter().filter(|it| !it.dropped && it.batch <= window.batch && !is_replaced(it.key.id()));
    Some((window.copies.saturating_sub(intact.count()), window.copies))
}

/// A removal that went past the brake was approved, or kept its copies. The next one is counted afresh.
pub(crate) fn is_window_spent(record: &Record, entries: &[&Entry], rules: &Rules) -> bool {
    lost_in_window(record, entries).is_some_and(|(lost, had)| is_mass(lost, had, rules.brake))
}

/// Remembers that the cluster's removal is one of a burst of deletes or of label changes.
pub(crate) fn remember_burst<'a>(record: &mut Record, mut entries: impl Iterator<Item = &'a Entry>, cx: &Context) {
    let rules = &cx.fleet.rules;
    if record.leaving() != Some(Action::Orphan)
        && let Some(removal) = record.removal_mut()
        && rules.brake > 0
        && cx.host.bursts.include(removal)
        // Or each of a thousand stateless deletes would cost a status write.
        && (removal.is_implied() || entries.any(|entry| !entry.keep && taken::usually_has_data(entry, rules)))
    {
        removal.remembered.insert(Reason::MassRemoval);
    }
}

/// Remembers that edits take the resource off too many of the clusters that it had. `stored` is from before the edit.
pub(crate) fn remember_clusters_left(
    status: &mut ResourceStatus,
    stored: &ResourceStatus,
    rules: &Rules,
    now: Timestamp,
) {
    let start = before(now, rules.brake_window);
    let counts = |removal: &Removal| {
        (&removal.scope, removal.trigger) == (&Scope::All, Trigger::Edit)
            && removal.since >= start
            && !removal.is_approved(Reason::MassRemoval)
    };
    let is_being_left = |cluster: &&ClusterStatus| cluster.record.removal().is_some_and(counts);
    let mut lost: BTreeSet<_> = status.clusters.iter().filter(is_being_left).map(|it| &it.name).collect();
    if lost.is_empty() {
        return;
    }
    let recent = stored.recent_removals.iter().filter(|it| it.trigger == Trigger::Edit && it.since >= start);
    lost.extend(recent.map(|it| &it.cluster).filter(|name| status.clusters.iter().all(|it| it.name != **name)));
    let occupied = stored.clusters.iter().filter(|it| it.cluster_id.is_some() && it.record.leaving().is_none());
    let had: BTreeSet<_> = occupied.map(|it| &it.name).chain(lost.iter().copied()).collect();
    if is_mass(lost.len(), had.len(), rules.brake) {
        let removals = status.clusters.iter_mut().filter_map(|cluster| cluster.record.removal_mut());
        removals.filter(|it| counts(it)).for_each(|removal| _ = removal.remembered.insert(Reason::MassRemoval));
    }
}

/// Whether a removal that has finished goes on counting until its window ends.
pub(crate) fn counts_when_finished(removal: &Removal) -> bool {
    let counts = match removal.scope {
        Scope::All => matches!(removal.trigger, Trigger::Labels | Trigger::Edit),
        Scope::Outdated { .. } => removal.trigger == Trigger::Labels,
        Scope::Orphan { .. } => false,
    };
    // Each resource notes a burst of labels for itself, and one may get to that only after another has been approved.
    counts && (removal.trigger == Trigger::Labels || !removal.is_approved(Reason::MassRemoval))
}
