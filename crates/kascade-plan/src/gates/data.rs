//! Data: a removal that nobody typed "delete" for takes no data without an approval. Nor does any removal take the
//! data that another resource keeps.

use std::collections::BTreeSet;

use kascade_api::{DataObject, Reason, Removal};

use super::{Answer, Facts, Objection, Stops, Verdict, taken::Taken};
use crate::{
    text::{digest, first_few, one_line},
    time::after,
};

pub(super) fn judge(removal: &Removal, facts: &Facts) -> Verdict {
    let taken = &facts.taken;
    // Of a typed delete only the delay and the brake need to know. Otherwise the data is listed once, to be shown.
    let matters = removal.is_implied()
        || removal.is_held_for(Reason::MassRemoval)
        || facts.now < after(removal.since, facts.rules.settle);
    if taken.is_unknown && (matters || !taken.is_failing) {
        return Verdict::new(Answer::Unknown(&[Reason::HasData])).reading(taken.due.clone());
    }
    match if removal.is_implied() { objection(removal, facts) } else { objection_for_others(removal, taken) } {
        // The hold ends if the data is moved away, or loses its owner.
        Some(objection) => Verdict::new(Answer::Hold(objection)).reading(taken.repeats.clone()),
        None if matters && !taken.due.is_empty() => {
            Verdict::new(Answer::Stale).stopping(Stops::Deletes).reading(taken.due.clone())
        }
        None => Verdict::OPEN,
    }
}

/// The findings that are still to be approved, one for each object, and those objects.
pub(super) fn unapproved<'a>(taken: &'a Taken, removal: &Removal) -> (Vec<String>, BTreeSet<&'a DataObject>) {
    unapproved_among(taken.objects.iter(), removal)
}

fn unapproved_among<'a>(
    objects: impl Iterator<Item = (&'a String, &'a DataObject)>,
    removal: &Removal,
) -> (Vec<String>, BTreeSet<&'a DataObject>) {
    let each = objects.map(|(uid, object)| (digest([Reason::HasData.as_ref(), uid], 12), object));
    each.filter(|(finding, _)| !removal.approved.contains(finding)).unzip()
}

fn objection(removal: &Removal, facts: &Facts) -> Option<Objection> {
    let reason = Reason::HasData;
    let (mut findings, objects) = unapproved(&facts.taken, removal);
    let gap = facts.taken.gap.as_ref().filter(|_| !removal.is_approved(reason));
    findings.extend(gap.map(|_| removal.finding(reason)));
    let message = match gap {
        _ if findings.is_empty() => return None,
        Some(gap) if objects.is_empty() => {
            format!(
                "this may delete data, which cannot be listed ({}): allow that, or undo the change",
                one_line(gap, 300)
            )
        }
        _ => format!("this would delete the data in {}: undo the change", first_few(objects)),
    };
    Some(Objection { reason, message, findings })
}

/// Only its own resource may write to a copy, so it is not detached as this resource's kept copies are.
fn objection_for_others(removal: &Removal, taken: &Taken) -> Option<Objection> {
    let kept = taken.objects.iter().filter(|(uid, _)| taken.kept_by_others.contains(*uid));
    let (findings, objects) = unapproved_among(kept, removal);
    (!findings.is_empty()).then(|| {
        let message = format!(
            "this would delete the data in {}, which another resource keeps: take its owner reference off in the member",
            first_few(objects)
        );
        Objection { reason: Reason::HasData, message, findings }
    })
}
