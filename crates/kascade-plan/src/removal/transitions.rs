//! The ways in which a cluster's phase changes. All triggers start their [`Removal`] here.

use std::time::Duration;

use jiff::Timestamp;
use kascade_api::{
    ClusterStatus, Entry, HookRun, Phase, Reason, Record, Removal, Scope, StageStep, State, Trigger, Window,
};

use super::inventory;
use crate::{
    Rules,
    time::{after, to_the_millisecond},
};

/// The same for every step, so that a removal that nothing blocks costs no status writes.
pub(crate) const REMOVING: &str = "removing the copies";

/// All copies are to go. It takes the place of any earlier removal, whose approvals do not cover it.
pub(crate) fn leave(cluster: &mut ClusterStatus, scope: Scope, trigger: Trigger, now: Timestamp) {
    cluster.record.phase = Phase::Removing(Box::new(Removal::new(scope, trigger, to_the_millisecond(now))));
    (cluster.applied_generation, cluster.record.healthy_generation, cluster.record.awaited) = (None, None, None);
    (cluster.health, cluster.unhealthy) = Default::default();
    cluster.record.stage = StageStep::NotStarted;
    cluster.clear_verdicts();
    cluster.show(State::Deleting, Reason::Removing, REMOVING);
}

/// Some copies are to go, or more than before. `inventory` is as it was before they were given up.
pub(crate) fn prune(
    cluster: &mut ClusterStatus,
    trigger: Trigger,
    inventory: &[&Entry],
    rules: &Rules,
    now: Timestamp,
) {
    let (record, now) = (&mut cluster.record, to_the_millisecond(now));
    // An open removal keeps its window open, or waiting would lift the brake.
    let is_over = |window: &Window| record.removal().is_none() && now > after(window.since, rules.brake_window);
    if record.window.as_deref().is_none_or(is_over) {
        let wanted = inventory.iter().filter(|entry| !entry.dropped && entry.batch <= record.batch);
        let batch = inventory::newest_batch(wanted.clone().copied());
        record.window =
            Some(Box::new(Window { since: now, batch, copies: wanted.count(), replaced: Default::default() }));
    }
    match record.removal_mut() {
        // Always later than before, so that what was approved for less does not cover it.
        Some(removal) => {
            (removal.trigger, removal.since) = (trigger, now.max(after(removal.since, MILLISECOND)));
            removal.last_step.clear();
        }
        None => record.phase = Phase::Removing(Box::new(Removal::new(Scope::DROPPED, trigger, now))),
    }
    cluster.verdicts.clear();
}

const MILLISECOND: Duration = Duration::from_millis(1);

/// Orphaning always wins, and passes every gate.
pub(crate) fn orphan_all(cluster: &mut ClusterStatus) {
    if let Some(removal) = cluster.record.removal_mut() {
        *removal = Removal::new(Scope::ORPHAN_ALL, removal.trigger, removal.since);
        cluster.clear_verdicts();
    }
}

/// Copies that were recorded as going are wanted again. They are written once more, or a backup of the host from before
/// this moment would delete them when it is restored.
pub(crate) fn call_off(record: &mut Record) {
    record.revision = record.revision.saturating_add(1);
    record.called_off = record.revision;
    for run in [&mut record.pre_delete, &mut record.post_delete] {
        *run = if run.may_have_objects() { HookRun::CalledOff } else { HookRun::NotStarted };
    }
}

/// Nothing is to go any more.
pub(crate) fn stay(cluster: &mut ClusterStatus) {
    (cluster.record.phase, cluster.record.stage) = (Phase::Placed, StageStep::NotStarted);
    cluster.clear_verdicts();
}
