//! Between "this copy is no longer wanted" and its DELETE stands one ordered list of gates.
//!
//! A gate is a pure function of the [`Removal`] and the [`Facts`]. It changes nothing: its [`Verdict`] says what it has
//! against the removal, which requests that stops, and what it needs to have read. To add one, write a file, put it in
//! [`GATES`], and give it a table test.

pub(crate) mod brake;
mod cleanup;
mod contents;
mod custom_resources;
mod data;
mod delay;
mod dependents;
mod guard;
pub(crate) mod halt;
mod hook;
mod kept;
mod owners;
mod pods;
pub(crate) mod restore;
mod scale_down;
pub(crate) mod stage;
pub(crate) mod successor;
pub(crate) mod taken;
mod unexpected;
mod verdict;
mod volumes;

use std::collections::BTreeSet;

use jiff::Timestamp;
use kascade_api::{Action, ClusterStatus, Reason, Removal, Scope, Trigger};

pub(crate) use self::verdict::{Answer, Objection, Read, Stops, Verdict};
use self::{scale_down::ScaleDowns, successor::Destinations, taken::Taken};
use crate::{
    HostView, Rules,
    observed::{Context, observations::ClusterObservations},
    removal::{
        fate::{Fate, Target},
        handover,
        order::Turn,
    },
    requests::{CopyPlan, Seen},
};

type Gate = fn(&Removal, &Facts) -> Verdict;

/// Once a cluster's stage has started all are evaluated, and status lists their reasons in this order.
const GATES: [Gate; 17] = [
    halt::judge,
    guard::judge,
    restore::judge,
    stage::judge,
    delay::judge,
    brake::judge,
    successor::judge,
    dependents::judge,
    pods::judge,
    data::judge,
    scale_down::judge,
    contents::judge,
    custom_resources::judge,
    kept::judge,
    cleanup::judge,
    volumes::judge,
    hook::judge,
];

/// All that a gate may look at.
pub(crate) struct Facts<'a> {
    pub target: &'a Target<'a>,
    pub cluster: &'a ClusterStatus,
    pub copies: &'a [CopyPlan<'a>],
    /// The copies that the removal would still send a DELETE, or let a new owner delete.
    pub doomed: Vec<&'a CopyPlan<'a>>,
    /// The data that would go with those.
    pub taken: Taken,
    scale_downs: ScaleDowns,
    pub destinations: &'a Destinations<'a>,
    pub host: &'a HostView,
    pub observed: &'a ClusterObservations,
    pub rules: &'a Rules,
    pub now: Timestamp,
}

impl Facts<'_> {
    /// The step of the removal that is under way.
    fn turn(&self) -> Option<Turn> {
        self.copies.iter().filter(|copy| copy.is_leaving()).map(|copy| copy.facts.turn).min()
    }

    /// Only for choosing between two verdicts that stop the same, so that a restart does not make status flicker.
    fn is_shown(&self, reason: Reason) -> bool {
        self.cluster.verdicts.iter().any(|verdict| verdict.reason == reason.as_ref())
    }
}

/// What the gates say of one cluster.
#[derive(Default)]
pub(crate) struct Judgement {
    pub verdicts: Vec<Verdict>,
    pub taken: Taken,
}

pub(crate) fn judge(
    target: &Target,
    cluster: &ClusterStatus,
    copies: &[CopyPlan],
    destinations: &Destinations,
    cx: &Context,
) -> Judgement {
    let (removal, rules, now) = (cluster.record.removal(), &*cx.fleet.rules, cx.now);
    let doomed: Vec<_> = copies.iter().filter(|copy| removal.is_some() && is_doomed(copy, target, cx)).collect();
    let gates: &[Gate] = match cluster.record.leaving() {
        // The others would judge too early, and whoever approves the stage would approve what they find with it.
        _ if target.waits_for_stage => &[restore::judge, stage::judge],
        _ if !doomed.is_empty() || copies.iter().any(|copy| copy.runs.is_some()) => &GATES,
        // Orphaning passes every gate. An unjoin may still have a delete to finish.
        Some(Action::Orphan) => &[halt::judge],
        // These also stop applies, or the end of a delete.
        _ => &[halt::judge, restore::judge, scale_down::judge, volumes::judge],
    };
    let nothing = Removal::new(Scope::DROPPED, Trigger::Edit, Timestamp::UNIX_EPOCH);
    let removal = removal.unwrap_or(&nothing);
    let observed: &ClusterObservations = cx.observed.cluster(cluster);
    let taken = Taken::by(removal, &doomed, copies, cluster, cx);
    let scale_downs = ScaleDowns::among(copies, observed, cx);
    let facts = Facts {
        target,
        cluster,
        copies,
        doomed,
        taken,
        scale_downs,
        destinations,
        host: cx.host,
        observed,
        rules,
        now,
    };
    let verdicts = gates.iter().map(|gate| gate(removal, &facts)).filter(|it| it.answer != Answer::Open).collect();
    let Facts { mut taken, scale_downs, .. } = facts;
    taken.objects.extend(scale_downs.taken.objects);
    taken.is_unknown |= scale_downs.taken.is_unknown;
    Judgement { verdicts, taken }
}

fn is_doomed(copy: &CopyPlan, target: &Target, cx: &Context) -> bool {
    let facts = &copy.facts;
    let may_be_there = matches!(facts.seen, Seen::Ours(_) | Seen::Unknown)
        && facts.last_seen().is_none_or(|object| !object.terminating);
    may_be_there
        && match &copy.fate {
            Fate::Delete(_) => !copy.step.state.is_settled(),
            // After a restart it takes a few requests to learn again that it must be replaced.
            Fate::Apply(_) => !facts.record.replaced().is_empty() && facts.record.replaced().contains(&copy.key().id()),
            Fate::HandOver(_) => {
                let new_owner = handover::new_owner(cx.host, &target.marks, target.member, copy.key());
                let manifest = new_owner.and_then(|it| handover::manifest_of(it, target.member, copy.key()));
                let applied = facts.last_seen().and_then(|object| object.applied_hash.as_ref());
                !facts.entry.keep && manifest.is_some_and(|it| it.replace && Some(&it.hash) != applied)
            }
            Fate::Unready(_) | Fate::Orphan(_) | Fate::OutOfBounds => false,
        }
}

impl Judgement {
    /// Drops the holds that these findings answer. An apply has no removal in which its approval could be recorded, so
    /// that lasts for as long as the hold's id is in the annotation.
    pub fn lift(&mut self, approved: &BTreeSet<String>) {
        let is_answered = |Objection { findings, .. }: &Objection| {
            !findings.is_empty() && findings.iter().all(|finding| approved.contains(finding))
        };
        self.verdicts.retain(|verdict| !matches!(&verdict.answer, Answer::Hold(objection) if is_answered(objection)));
    }

    pub fn holds(&self) -> impl Iterator<Item = &Objection> {
        self.verdicts
            .iter()
            .filter_map(|it| if let Answer::Hold(objection) = &it.answer { Some(objection) } else { None })
    }

    pub fn waits(&self) -> impl Iterator<Item = &Objection> {
        self.verdicts
            .iter()
            .filter_map(|it| if let Answer::Wait(objection) = &it.answer { Some(objection) } else { None })
    }

    /// Whether a gate that status shows as closed cannot answer yet. Status then stays as it is.
    pub fn is_rechecking(&self, cluster: &ClusterStatus) -> bool {
        self.verdicts.iter().any(|verdict| match verdict.answer {
            Answer::Unknown(reasons) => {
                cluster.verdicts.iter().any(|shown| reasons.iter().any(|reason| shown.reason == reason.as_ref()))
            }
            _ => false,
        })
    }
}
