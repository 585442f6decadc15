//! Reads the records of earlier releases, and refuses those of later ones.
//!
//! Every reader of a status or a PendingRemoval goes through this. A migration only depends on what is stored, so it
//! gives the same result until the controller next writes the status, in today's format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

use crate::{
    Action, ClusterStatus, PendingRemovalSpec, Phase, PropagationPolicy, RECORD_VERSION, Reason, Record, Removal,
    Scope, Trigger, version_of,
};

/// How the error for a record of a later release begins.
pub const NEWER_RECORD: &str = "its record was written by a newer release of Kascade";

/// The record before records had a version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Unversioned {
    batch: u32,
    creating: bool,
    leaving: Option<Action>,
    would_leave: bool,
    deleting: BTreeSet<String>,
    kept: BTreeSet<String>,
    pruning: bool,
    replacing: BTreeSet<String>,
    began_with: PropagationPolicy,
    approved: BTreeSet<String>,
    jobs: BTreeMap<String, String>,
    settled: bool,
}

impl Unversioned {
    /// `hold` is the reason that the cluster was held for, and `deleted_at` when its resource was seen to be deleted.
    fn migrate(self, hold: Option<Reason>, deleted_at: Option<Timestamp>) -> Record {
        let scope = match self.leaving {
            Some(Action::Orphan) => Some(Scope::Orphan { except: self.deleting }),
            _ if self.leaving.is_some() || self.would_leave || deleted_at.is_some() => Some(Scope::All),
            _ => (self.pruning || hold.is_some()).then_some(Scope::Outdated { replaced: self.replacing }),
        };
        let removal = scope.map(|scope| {
            let trigger = if deleted_at.is_some() { Trigger::Delete } else { Trigger::Edit };
            // Long ago, so that what had begun does not start to wait.
            let mut removal = Removal::new(scope, trigger, deleted_at.unwrap_or(Timestamp::UNIX_EPOCH));
            removal.approved = self.approved;
            match hold {
                Some(reason @ (Reason::MassRemoval | Reason::Unguarded)) => _ = removal.remembered.insert(reason),
                Some(Reason::NowhereElse) => {}
                // It had passed the holds that existed then. Those that are new still apply.
                _ => removal.approved.extend([Reason::MassRemoval, Reason::NowhereElse].map(|it| removal.finding(it))),
            }
            removal
        });
        let phase = match removal {
            _ if self.settled => Phase::Removed(self.leaving.unwrap_or_default()),
            removal => removal.map(Box::new).map_or(Phase::Placed, Phase::Removing),
        };
        let Self { batch, creating, kept, began_with, jobs, .. } = self;
        // Nothing waited for Jobs then, and those that have gone since can no longer be asked.
        let healthy = jobs.values().map(|hash| version_of(hash).into()).collect();
        Record { phase, batch, first_batch: batch, creating, kept, began_with, jobs, healthy, ..Record::default() }
    }
}

/// Brings the field `record` of a cluster's status, or of a PendingRemoval's spec, up to date.
fn upgrade<E: Error>(stored: &mut Value, is_deleted: bool) -> Result<(), E> {
    let version = &stored["record"]["version"];
    // An empty record is not stored, and a stage can hold a cluster that has one. No unversioned release had stages.
    let is_empty = stored["record"].is_null() && stored["stage"].is_string();
    if *version == RECORD_VERSION || is_empty || !stored.is_object() {
        return Ok(());
    } else if !version.is_null() {
        return Err(E::custom(format_args!(
            "{NEWER_RECORD} (format {version}; this one reads up to {RECORD_VERSION}): upgrade again"
        )));
    }
    let old = Option::<Unversioned>::deserialize(&stored["record"]).map_err(E::custom)?.unwrap_or_default();
    // A reason that is not known holds like one that cannot end by itself.
    let hold = stored["hold"]["reason"].as_str().map(|reason| reason.parse().unwrap_or(Reason::Unguarded));
    let seen_deleted = stored["deletionStartTime"].as_str().and_then(|time| time.parse().ok());
    let mut record = old.migrate(hold, seen_deleted.or(is_deleted.then_some(Timestamp::UNIX_EPOCH)));
    // Being applied was all that counted. It is corrected when the cluster answers.
    record.healthy_generation = stored["appliedGeneration"].as_i64();
    stored["record"] = serde_json::to_value(record).map_err(E::custom)?;
    Ok(())
}

/// For types that derive with `#[serde(remote = "Self")]`, which leaves the traits to be implemented here.
macro_rules! upgrade_when_read {
    ($kind:ty, is_deleted: $is_deleted:literal) => {
        impl<'de> Deserialize<'de> for $kind {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let mut stored = Value::deserialize(from)?;
                upgrade(&mut stored, $is_deleted)?;
                Self::deserialize(stored).map_err(D::Error::custom)
            }
        }

        impl Serialize for $kind {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, to)
            }
        }
    };
}

upgrade_when_read!(ClusterStatus, is_deleted: false);
upgrade_when_read!(PendingRemovalSpec, is_deleted: true);

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(mut status: Value) -> Result<ClusterStatus, serde_json::Error> {
        status["name"] = "a".into();
        serde_json::from_value(status)
    }

    #[test]
    fn each_unversioned_record_becomes_the_phase_that_it_stood_for() {
        let held = |reason| json!({"reason": reason, "id": "1"});
        let (epoch, start) = ("1970-01-01T00:00:00Z", "2026-01-01T00:00:00Z");
        let passed = ["MassRemoval@0", "NowhereElse@0"];
        let dropped = json!({"outdated": {"replaced": []}});
        for (stored, phase) in [
            (json!({}), json!("placed")),
            (json!({"stage": "prod", "hold": held("StageNotApproved")}), json!("placed")),
            (json!({"record": {"batch": 2, "creating": true}}), json!("placed")),
            (json!({"record": {"leaving": "Orphan", "settled": true}}), json!({"removed": "Orphan"})),
            (
                json!({"record": {"pruning": true}}),
                json!({"removing": {"scope": dropped, "trigger": "Edit", "since": epoch, "approved": passed}}),
            ),
            (
                json!({"hold": held("MassRemoval"), "record": {"pruning": true}}),
                json!({"removing": {"scope": dropped, "trigger": "Edit", "since": epoch, "remembered": ["MassRemoval"]}}),
            ),
            (
                json!({"hold": held("NowhereElse"), "record": {"wouldLeave": true}}),
                json!({"removing": {"scope": "all", "trigger": "Edit", "since": epoch}}),
            ),
            (
                json!({"hold": held("Unguarded"), "deletionStartTime": start, "record": {"leaving": "Delete"}}),
                json!({"removing": {"scope": "all", "trigger": "Delete", "since": start, "remembered": ["Unguarded"]}}),
            ),
            (
                json!({"record": {"leaving": "Orphan", "deleting": ["x"]}}),
                json!({"removing": {"scope": {"orphan": {"except": ["x"]}}, "trigger": "Edit", "since": epoch, "approved": passed}}),
            ),
        ] {
            let status = read(stored.clone()).unwrap();
            assert_eq!(json!(status.record.phase), phase, "{stored}");
            assert_eq!(read(json!(status)).unwrap(), status, "{stored}");
        }
    }

    #[test]
    fn a_record_of_a_later_release_is_refused() {
        let error = read(json!({"record": {"version": RECORD_VERSION + 1}})).unwrap_err();
        assert!(error.to_string().starts_with(NEWER_RECORD), "{error}");
    }
}
