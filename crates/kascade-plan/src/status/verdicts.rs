//! What status shows of the gates: the hold, the wait, each verdict, and the data that would go.

use kascade_api::{ClusterStatus, DataSummary, GateVerdict, Hold, Reason};

use crate::{
    gates::{Answer, Judgement, Objection},
    text::{digest, one_line},
};

const MESSAGE_BYTES: usize = 600;
const MOST_DATA_OBJECTS: usize = 10;

pub(crate) fn show(status: &mut ClusterStatus, judgement: &Judgement, owner_uid: &String) {
    if judgement.is_rechecking(status) {
        return;
    }
    (status.hold, status.wait) = hold_and_wait(status, judgement, owner_uid);
    let shown = judgement.verdicts.iter().filter_map(|verdict| match &verdict.answer {
        Answer::Hold(objection) => Some((objection, true)),
        Answer::Wait(objection) => Some((objection, false)),
        _ => None,
    });
    status.verdicts = Vec::from_iter(shown.map(|(Objection { reason, message, .. }, holds)| GateVerdict {
        reason: reason.to_string(),
        holds,
        message: one_line(message, MESSAGE_BYTES),
    }));
    if !judgement.taken.is_unknown {
        let mut objects = judgement.taken.sorted();
        let count = objects.len();
        objects.truncate(MOST_DATA_OBJECTS);
        status.data = (count > 0).then_some(DataSummary { count, objects });
    }
}

/// Each id follows from the removal and the findings alone. So it is the same after a restart, and an approval that is
/// left in the annotation lifts no other removal, nor this one once it has grown.
pub(crate) fn hold_and_wait(
    status: &ClusterStatus,
    judgement: &Judgement,
    owner_uid: &String,
) -> (Option<Box<Hold>>, Option<Box<Hold>>) {
    let of = |objections: Vec<&Objection>| {
        let mut reasons: Vec<String> = Vec::new();
        for reason in objections.iter().map(|objection| objection.reason.to_string()) {
            reasons.extend((!reasons.contains(&reason)).then_some(reason));
        }
        let reason = reasons.first()?.clone();
        let removal = status.record.removal().map(|removal| removal.finding(Reason::Removing));
        let whose = [owner_uid].into_iter().chain(&status.cluster_id).chain(&removal);
        let id = digest(whose.chain(objections.iter().flat_map(|objection| &objection.findings)), 10);
        Some(Box::new(Hold { reason, reasons, id }))
    };
    (of(judgement.holds().collect()), of(judgement.waits().collect()))
}

/// What a new PendingRemoval shows of its resource's hold, until its own gates have answered.
pub(crate) fn inherited(hold: &Hold) -> Vec<GateVerdict> {
    let message = "it was held for this when the resource left, and is checked again when the cluster answers";
    let reasons = Reason::HOLDS.into_iter().filter(|reason| hold.has(*reason));
    reasons.map(|reason| GateVerdict { reason: reason.to_string(), holds: true, message: message.into() }).collect()
}
