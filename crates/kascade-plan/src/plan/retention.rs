//! PendingRemovals that retain a volume: writing them, and carrying them out.

use std::sync::Arc;

use jiff::Timestamp;
use kascade_api::{
    Action, ClusterStatus, DataSummary, DepartedOwner, GateVerdict, Hold, PendingRemovalSpec, Reason, RetainedVolume,
    State,
};

use super::{
    dispatch::Dispatcher,
    pending_removal::{name_of, not_joined},
};
use crate::{
    Cause, HostObject, HostWrite, Marks, Member, Preconditions, Problem, Purpose, Reachability, Request, Work,
    gates::{Read, halt},
    observed::{Context, fleet::Reach},
    receipts::Draft,
    removal::{
        fate::{Goal, Target},
        grace::Grace,
        retention::Retention,
    },
    requests::volumes::{self, Next, Stage},
    spec::HEALTH_TIMEOUT,
    text::one_line,
};

/// The write after which a PendingRemoval retains the volume until `not_before`.
pub(super) fn record(volume: &RetainedVolume, not_before: Timestamp, target: &Target, cx: &Context) -> HostWrite {
    let spec = PendingRemovalSpec {
        cluster: target.member.name.clone(),
        cluster_id: target.member.cluster_id.clone().unwrap_or_default(),
        owner: DepartedOwner { owner: target.marks.owner.clone(), uid: target.marks.owner_uid.clone() },
        action: Action::Delete,
        propagation_policy: Default::default(),
        objects: Vec::new(),
        volume: Some(volume.clone()),
        not_before: Some(not_before),
        retain_volumes: target.grace.retain_volumes,
        depends_on: Vec::new(),
        hooks: None,
        hold: None,
        record: Default::default(),
    };
    let is_it = |it: &Retention| it.volume.claim_uid == volume.claim_uid && it.pending.spec.owner == spec.owner;
    match Retention::all(cx.host, target.member).find(is_it) {
        Some(recorded) => HostWrite::PostponePendingRemoval(recorded.pending.clone(), not_before),
        None => HostWrite::CreatePendingRemoval(name_of(&spec), Box::new(spec)),
    }
}

/// The write that must come first, if any. Otherwise `work` has what to do.
pub(super) fn decide(retention: Retention, cx: &Context, work: &mut Work) -> Option<HostWrite> {
    let (pending, spec) = (retention.pending, &retention.pending.spec);
    let mut status = ClusterStatus {
        name: spec.cluster.clone(),
        cluster_id: Some(spec.cluster_id.clone()),
        data: Some(DataSummary { count: 1, objects: vec![retention.volume.claim.clone()] }),
        ..ClusterStatus::default()
    };
    let member = match cx.fleet.reach(&spec.cluster, &spec.cluster_id) {
        // Whoever deleted it has written the PendingRemoval off.
        _ if pending.meta.deleted_at.is_some() => return None,
        Reach::WrittenOff => return Some(HostWrite::DeletePendingRemoval(pending.clone())),
        Reach::Joined(member) => Some(member).filter(|member| member.unjoined_at.is_none()),
        Reach::NotJoined | Reach::Replaced => None,
    };
    match member.map(|member| (member, volumes::step(retention, member, cx))) {
        None => {
            let Problem { reason, message } = not_joined(&spec.cluster, true);
            status.show(
                State::Deferred,
                reason,
                format!("the volume {} stays as it is: {message}", retention.volume.name),
            );
        }
        Some((_, (stage, Next::Close))) => {
            work.receipts.extend((stage == Stage::Gone).then(|| Draft::of_volume(spec, retention.volume, cx.now)));
            return Some(HostWrite::DeletePendingRemoval(pending.clone()));
        }
        Some((_, (_, Next::Postpone(later)))) => {
            return Some(HostWrite::PostponePendingRemoval(pending.clone(), later));
        }
        Some((member, (stage, next))) => {
            show(&mut status, retention, stage);
            if let Some((state, Problem { reason, message })) = send(next, retention, member, &status, cx, work) {
                status.show(state, reason, one_line(&format!("{}: {message}", retention.volume.key()), 800));
                status.hold = (reason == Reason::Halted).then(|| Box::new(gates(reason, String::new())));
            } else if stage == Stage::Checking && pending.status.is_some() {
                // A restart must not rewrite every status just to say that it is reading.
                return None;
            }
            if cx.now < retention.not_before() {
                work.wake_by(retention.not_before());
            }
        }
    }
    if pending.status.as_ref() != Some(&status) {
        work.reports.push(HostWrite::PendingRemovalStatus(pending.clone(), Box::new(status)));
    }
    None
}

fn gates(reason: Reason, id: String) -> Hold {
    Hold { reason: reason.to_string(), reasons: vec![reason.to_string()], id }
}

fn show(status: &mut ClusterStatus, retention: Retention, stage: Stage) {
    let (RetainedVolume { name, reclaim_policy, claim, .. }, end) = (retention.volume, retention.not_before());
    let until =
        format!("until {end:.0} (deletion.retainVolumes), and then gets its reclaim policy {reclaim_policy} back");
    let message = match stage {
        Stage::Going => {
            let message =
                format!("the volume {name} has its reclaim policy back, and waits for its provisioner to delete it");
            return status.show(State::Deleting, Reason::Removing, message);
        }
        Stage::Left => {
            let message = format!("the volume {name} is no longer retained, and is read once more to confirm that");
            return status.show(State::Deleting, Reason::Removing, message);
        }
        Stage::Returning => format!("the volume {name} is being made ready for {}", claim.object),
        Stage::Reserved => format!("the volume {name} is reserved for {}", claim.object),
        Stage::InTheWay => {
            format!("another {} is in the way, so the volume {name} is only retained {until}", claim.object)
        }
        _ => format!("the volume {name} is retained {until}"),
    };
    status.show(State::Retained, Reason::Retained, &message);
    status.wait = Some(Box::new(gates(Reason::Retained, retention.approval_id())));
    status.verdicts = vec![GateVerdict { reason: Reason::Retained.to_string(), holds: false, message }];
}

/// Returns what is in the way, if anything is.
fn send(
    next: Next,
    retention: Retention,
    member: &Member,
    status: &ClusterStatus,
    cx: &Context,
    work: &mut Work,
) -> Option<(State, Problem)> {
    let (pending, spec) = (retention.pending, &retention.pending.spec);
    let (owner, owner_uid) = (spec.owner.owner.clone(), spec.owner.uid.clone());
    let target = Target {
        member,
        marks: Arc::new(Marks { federation: cx.fleet.rules.federation.clone(), owner, owner_uid, revision: 0 }),
        entries: Vec::new(),
        goal: Goal::Leave(Cause::ResourceDeleted),
        policy: spec.action,
        propagation: spec.propagation_policy,
        grace: Grace::owed(spec),
        meta: &pending.meta,
        // The resource too: it may have been restored at the last moment.
        host_objects: vec![HostObject::Resource, HostObject::PendingRemoval(pending.name.clone())],
        hooks: Default::default(),
        health_timeout: HEALTH_TIMEOUT,
        waits_for_stage: false,
    };
    let mut dispatcher = Dispatcher { target: &target, cluster: status, cx, work };
    let problem = match next {
        Next::Rest | Next::Postpone(_) | Next::Close => return None,
        Next::Read(key, at) => dispatcher.send_reads([Read::at(at, &key, Request::Read(Purpose::Refresh))].iter()),
        Next::Change(change) if change.may_delete() && member.deletion.halted => {
            return Some((State::Held, Problem::new(Reason::Halted, halt::message(&member.name))));
        }
        Next::Change(_) if member.paused => {
            return Some((State::Pending, Problem::new(Reason::Paused, "the MemberCluster has spec.paused set")));
        }
        Next::Change(change) => {
            let key = retention.volume.key();
            let observation = cx.observed.cluster(status).of(&key);
            // Always with the version: the volume may have been bound or released since it was read.
            let resource_version = Some(observation.last.as_ref()?.resource_version.clone());
            let request =
                Request::ChangeVolume(change, Preconditions { uid: retention.volume.uid.clone(), resource_version });
            let failure = observation.failure_of(&request).map(|failure| failure.problem.clone());
            dispatcher.send_to_volume(&key, request);
            failure
        }
    };
    match (&member.reachability, problem) {
        (Reachability::Down(problem), _) => Some((State::Unreachable, problem.clone())),
        (_, Some(problem)) if matches!(problem.reason, Reason::Forbidden | Reason::Rejected) => {
            Some((State::Denied, problem))
        }
        (_, problem) => problem.map(|problem| (State::Unreachable, problem)),
    }
}
