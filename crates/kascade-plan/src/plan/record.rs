//! What one decision adds to a cluster's record. All but [`progress`] must be on the host before anything is sent.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kascade_api::{
    Action, ClusterStatus, Hold, Hook, HookRun, Phase, Reason, Record, Removal, Scope, Trigger, version_of,
};

use super::log;
use crate::{
    Cause, Request,
    gates::{Judgement, brake, restore},
    observed::Context,
    removal::{
        fate::{Fate, Goal, Target},
        transitions,
    },
    requests::{CopyPlan, CopyState, Seen, access, dependents, hooks, jobs, keeping, prerequisites},
    status::verdicts,
    time::to_the_millisecond,
};

/// What only the member could tell: that a copy has to be replaced, or no longer has to be.
pub(super) fn follow_copies(status: &mut ClusterStatus, copies: &[CopyPlan], target: &Target, cx: &Context) {
    let newest = restore::newest_revision(copies);
    if newest > status.record.revision && restore::has_caught_up(copies, &status.record) {
        status.record.revision = newest;
    }
    let Goal::Place { generation, .. } = target.goal else { return };
    let recorded = status.record.replaced().clone();
    let (mut replaced, mut is_called_off) = (BTreeSet::new(), false);
    let is_concerned =
        |copy: &&CopyPlan| !copy.fate.is_wanted() || !recorded.is_empty() && recorded.contains(&copy.key().id());
    for copy in copies.iter().filter(|copy| copy.is_placing()).filter(is_concerned) {
        let id = copy.key().id();
        match (copy.facts.seen, &copy.step.state) {
            _ if copy.fate == Fate::Delete(Cause::Replaced) => _ = replaced.insert(id),
            (Seen::Ours(_), CopyState::Applied) => is_called_off = true,
            // It may still wait for a write of its revision, whose turn can be behind a copy that the gates hold.
            (Seen::Ours(object), _) if matches!(&copy.fate, Fate::Apply(it) if object.applied_hash.as_ref() == Some(&it.hash)) =>
            {
                is_called_off = true;
            }
            (Seen::Ours(_), CopyState::Waiting(state, _)) if state.needs_a_person() => is_called_off = true,
            (Seen::Ours(_) | Seen::Unknown, _) => _ = replaced.insert(id),
            _ => {
                status.record.window.iter_mut().for_each(|window| _ = window.replaced.insert(id.clone()));
                log::replaced(&mut status.record, id);
            }
        }
    }
    if is_called_off {
        transitions::call_off(&mut status.record);
    }
    if !replaced.is_subset(&recorded) {
        // With this generation applied already, only the overrides that the cluster's labels select can have changed,
        // or a Secret on the host.
        let is_new =
            |copy: &&CopyPlan| copy.fate == Fate::Delete(Cause::Replaced) && !recorded.contains(&copy.key().id());
        let is_by_labels = status.applied_generation == Some(generation)
            && copies.iter().filter(is_new).any(|copy| !target.is_host_secret(copy.key()));
        let trigger = if is_by_labels { Trigger::Labels } else { Trigger::Edit };
        transitions::prune(status, trigger, &target.entries, &cx.fleet.rules, cx.now);
    } else if status.record.removal().is_none() && copies.iter().any(CopyPlan::asks_to_delete) {
        // A copy has turned up after its removal had finished, such as by a restore of the member.
        transitions::prune(status, Trigger::Edit, &target.entries, &cx.fleet.rules, cx.now);
    }
    if let Some(Removal { scope: Scope::Outdated { replaced: recorded }, .. }) = status.record.removal_mut() {
        *recorded = replaced;
    }
}

/// Returns the findings that have just been approved. Approving a hold ends the waits too, except those
/// that need an approval of their own.
pub(super) fn approvals(
    status: &mut ClusterStatus,
    judgement: &Judgement,
    copies: &[CopyPlan],
    target: &Target,
) -> BTreeSet<String> {
    let mut approved = BTreeSet::new();
    if target.meta.approvals.is_empty() || judgement.is_rechecking(status) {
        return approved;
    }
    let (hold, wait) = verdicts::hold_and_wait(status, judgement, &target.marks.owner_uid);
    let approved_id = |gates: Option<Box<Hold>>| gates.map(|it| it.id).filter(|id| target.meta.approvals.contains(id));
    let (hold_id, wait_id) = (approved_id(hold.filter(|hold| !hold.is_only_a_halt())), approved_id(wait));
    let holds = judgement.holds().filter(|it| hold_id.is_some() && !it.findings.is_empty());
    let waits =
        judgement.waits().filter(|it| wait_id.is_some() || hold_id.is_some() && !it.reason.needs_its_own_approval());
    let objections: Vec<_> = holds.chain(waits).collect();
    if let Some(id) = hold_id.as_ref().or(wait_id.as_ref()) {
        log::approval(&mut status.record, objections.iter().map(|it| it.reason), id, target.meta);
    }
    for objection in objections {
        approved.extend(objection.findings.iter().cloned());
        if objection.reason == Reason::HostRestored {
            status.record.revision = restore::newest_revision(copies);
        } else if matches!(objection.reason, Reason::HookFailed | Reason::WaitingForHook) {
            hooks::under_way(copies).into_iter().for_each(|hook| status.record.set_run(hook, HookRun::Finished));
        } else if let Some(removal) = status.record.removal_mut() {
            removal.approved.extend(objection.findings.iter().cloned());
        }
    }
    approved
}

/// What a restart could not find out again once the requests of the copies that are `due` have landed.
pub(super) fn ahead_of_requests(record: &mut Record, copies: &[CopyPlan], due: &[usize], target: &Target) {
    let all_are_kept = record.removal().is_some_and(|removal| removal.scope == Scope::ORPHAN_ALL);
    let foundations = if all_are_kept { Vec::new() } else { keeping::foundations(target) };
    for copy in due.iter().map(|&i| &copies[i]) {
        match (&copy.step.request, copy.facts.seen) {
            (Some(Request::Unmark(..)), _) => {
                record.kept.extend(keeping::needed_by(&copy.facts, &foundations).map(|entry| entry.key.id()));
            }
            (Some(Request::Delete(..)), Seen::Ours(object))
                if !copy.is_placing() && dependents::outlive(&copy.facts, object) =>
            {
                record.dependents.insert(copy.key().id(), dependents::owners_under(&copy.facts, object));
            }
            _ => {}
        }
    }
    if let Some((removal, last_step)) = record.removal_mut().zip(access::last_step(copies, due)) {
        removal.last_step.extend(last_step);
    }
    if !record.unwritten.is_empty() {
        let acquiring = due.iter().map(|&i| &copies[i]).filter(|copy| asks_to_acquire(copy));
        for copy in acquiring.chain(copies.iter().filter(|copy| !copy.facts.is_unwritten())) {
            record.unwritten.remove(&copy.key().id());
        }
    }
    for copy in copies {
        record.creating |= asks_to_acquire(copy);
        if let Fate::Apply(manifest) = &copy.fate
            && let is_skipped = jobs::waits_for_an_upgrade(manifest, copy)
            && (is_skipped || jobs::has_run(manifest, &copy.facts))
        {
            record.jobs.insert(manifest.key.id(), manifest.hash.clone());
            // The Job may be collected at any moment.
            record.healthy.extend((is_skipped || copy.is_healthy()).then(|| version_of(&manifest.hash).into()));
        }
    }
    // Noted while the resource lives, so that a first DELETE has nothing to record, and a later change is still known.
    let may_be_terminating = |CopyPlan { facts, fate, .. }: &CopyPlan| {
        let is_going =
            matches!(facts.seen, Seen::Unknown | Seen::Terminating(_)) || facts.observation.in_flight.is_some();
        matches!(fate, Fate::Delete(_)) && is_going
    };
    if !copies.iter().any(may_be_terminating) {
        record.began_with = target.propagation;
    }
}

/// A hook is recorded as started before it is created, and as finished before it is deleted.
pub(super) fn hook_runs(record: &mut Record, copies: &[CopyPlan], due: &[usize], now: Timestamp) {
    for hook in [Hook::PreDelete, Hook::PostDelete] {
        let its = || copies.iter().filter(move |copy| copy.facts.entry.hook == Some(hook));
        let running = || its().filter(|copy| copy.runs.is_some());
        let is_there = |copy: &CopyPlan| copy.facts.seen.ours().is_some();
        let starts = |copy: &CopyPlan| copy.runs == Some(hook) && asks_to_acquire(copy);
        let has_runs = running().next().is_some();
        let next = match record.run_of(hook) {
            HookRun::NotStarted | HookRun::Due | HookRun::Started(_) if has_runs && running().all(hooks::is_done) => {
                HookRun::Finished
            }
            HookRun::NotStarted | HookRun::Due if due.iter().any(|&i| starts(&copies[i])) => {
                HookRun::Started(to_the_millisecond(now))
            }
            HookRun::NotStarted if has_runs && hook == Hook::PostDelete && hooks::deleted(copies).any(is_there) => {
                HookRun::Due
            }
            HookRun::CalledOff if its().all(|copy| copy.step.state.is_settled()) => HookRun::NotStarted,
            run => run,
        };
        record.set_run(hook, next);
    }
}

/// What is safe to lose in a crash. Returns the removal if it has finished.
pub(super) fn progress(
    status: &mut ClusterStatus,
    copies: &[CopyPlan],
    target: &Target,
    cx: &Context,
) -> Option<Removal> {
    let late_create = cx.observed.cluster(status).late_create;
    let record = &mut status.record;
    record.creating &= late_create.is_possible_at(cx.now) || copies.iter().any(may_acquire);
    record.unwritten.extend(copies.iter().filter(|copy| stays_unwritten(copy)).map(|copy| copy.key().id()));
    if !record.dependents.is_empty() {
        let open: BTreeSet<_> = copies.iter().filter(|it| it.is_to_be_deleted()).map(|it| it.key().id()).collect();
        record.dependents.retain(|id, _| open.contains(id));
    }
    if let Goal::Place { content, generation, .. } = target.goal
        && copies.iter().filter(|copy| copy.step.state == CopyState::Applied).count()
            == content.wanted.values().filter(|wanted| wanted.entry.hook.is_none()).count()
    {
        status.applied_generation = Some(generation);
    }

    let is_finished = !copies.iter().any(CopyPlan::is_leaving) && record.replaced().is_empty();
    let finished = record.removal().filter(|_| is_finished)?.clone();
    if brake::is_window_spent(record, &target.entries, &cx.fleet.rules) {
        record.window = None;
    }
    match target.goal {
        Goal::Leave(_) => {
            record.phase = Phase::Removed(record.leaving().unwrap_or(Action::Delete));
            status.clear_verdicts();
        }
        // What status shows now is not about the removal: it can only be `HostRestored`.
        Goal::Place { .. } => record.phase = Phase::Placed,
    }
    Some(finished)
}

fn may_acquire(copy: &CopyPlan) -> bool {
    let CopyPlan { facts, step, .. } = copy;
    let is_wanted_there = match step.state {
        CopyState::Checking | CopyState::Applying => facts.seen.ours().is_none(),
        _ => matches!(facts.seen, Seen::Nothing | Seen::Foreign(_)) && facts.observation.failure.is_some(),
    };
    facts.observation.in_flight.as_ref().is_some_and(|request| request.acquires)
        || copy.fate.is_wanted() && is_wanted_there
        || asks_to_acquire(copy)
}

fn asks_to_acquire(copy: &CopyPlan) -> bool {
    copy.step.request.as_ref().is_some_and(Request::is_acquisition)
}

/// One that is about to be written, or is tried again and again, is not worth two more writes to the host each time.
fn stays_unwritten(copy: &CopyPlan) -> bool {
    let is_stuck = match (&copy.step.state, copy.facts.seen) {
        // Or it would hold the removal of the very resource that it waits for.
        (CopyState::Waiting(_, problem), _) if prerequisites::is_awaited_dependency(problem) => true,
        (CopyState::Waiting(state, _), Seen::Unknown | Seen::Unserved | Seen::WrongScope | Seen::Foreign(_)) => {
            state.needs_a_person()
        }
        (CopyState::Applied, Seen::Foreign(_)) => true,
        _ => false,
    };
    is_stuck && !copy.step.request.as_ref().is_some_and(Request::is_write) && copy.facts.is_unwritten()
}
