//! What docs/guides/backup.md has an administrator do after a restore. It goes by what Kascade reports, so a copy
//! that is neither put right nor reported is found as leaked or stuck.

use kascade_integration_tests::*;

use super::chaos::DISTURBED_MEMBER;
use super::record::Record;
use super::verdict::Seen;
use crate::verification::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Restore {
    OfHost,
    /// Of [`DISTURBED_MEMBER`], to the beginning of the round.
    OfMember,
}

/// Deletes the reported strays that the restore explains, and returns how many.
pub fn delete_strays(t: &Test, restore: Restore, record: &mut Record, seen: &Seen) -> usize {
    let members = t.host.read_all(MEMBER_CLUSTER);
    let mut deleted = 0;
    for (place @ (cluster, name), copy) in &seen.copies {
        let member = members.iter().find(|member| name_of(member) == *cluster).expect("each member is joined");
        let is_reported = items(&member["status"]["strays"]).iter().any(|stray| stray["name"] == **name);
        // The report may be older than a takeover.
        let is_stray = owner_of(copy).is_some_and(|uid| record.wanted(place).is_none_or(|(app, _)| app.uid != uid));
        let is_from_backup = record.fates.get(place).is_some_and(|fate| fate.uid == seen.uid(place));
        let is_explained = restore == Restore::OfHost || *cluster == DISTURBED_MEMBER && is_from_backup;
        if is_reported && is_stray && is_explained {
            let object = t.member(cluster).object(if copy["spec"].is_object() { DEPLOYMENT } else { CONFIG_MAP }, name);
            if object.try_delete_with(json!({"preconditions": {"uid": copy["metadata"]["uid"]}})).is_ok() {
                record.fates.entry(place.clone()).or_default().uid = None;
                deleted += 1;
            }
        }
    }
    deleted
}

/// Chooses what the backup says for each resource that is held because of it, and returns how many.
pub fn approve_the_backup(t: &Test) -> usize {
    let mut approved = 0;
    for resource in resources_on(&t.host) {
        let is_held = items(&resource["status"]["clusters"]).iter().any(is_held_by_restore);
        let approval = approval_of(&resource);
        if is_held && resource.clone().with(approval.clone()) != resource {
            t.host.object(FEDERATED_RESOURCE, name_of(&resource)).patch(approval);
            approved += 1;
        }
    }
    approved
}

/// The replacements that going back needs follow from no edit, so the brake counts them together.
fn is_held_by_restore(cluster: &Value) -> bool {
    let (reason, removal) = (&cluster["hold"]["reason"], &cluster["record"]["phase"]["removing"]);
    let is_replacing = removal["trigger"] == "Labels" && removal["scope"]["outdated"]["replaced"].is_array();
    reason == "HostRestored" || reason == "MassRemoval" && is_replacing
}
