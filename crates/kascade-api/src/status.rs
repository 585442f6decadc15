//! The status of a resource: what people read, and the record that removals work from.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, Condition, ObjectKey, Propagation, PropagationPolicy, Reason, State, is_default, schema};

/// Where the copies stand, cluster by cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceStatus {
    /// The generation of the spec that this status describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready, and while they are true Reconciling, Stalled and Deleting, as kstatus reads them. Ready means that every
    /// placed cluster is Applied; it is not workload health.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Every cluster that is placed or still owed a removal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<ClusterStatus>,
    /// Private to the controller: every object that may exist on a recorded cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<Entry>,
    /// Private to the controller: how the host stood when the resource's deletion was first seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub departure: Option<Departure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Departure {
    Guarded,
    Unguarded,
    Uninstall,
}

/// Where the copies on one cluster stand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The MemberCluster's name.
    pub name: String,
    /// The UID of the cluster's kube-system namespace, recorded before the first write to it. Without one, the cluster
    /// is owed nothing.
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// The last generation that was applied there in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_generation: Option<i64>,
    /// Pending, Applied, Conflict, Invalid, Denied, Unreachable, Held, Deleting, Deleted, Orphaned or Deferred. Later
    /// releases may add more.
    #[serde(default)]
    pub state: String,
    /// The cause of the state, as one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause of the state, and what to do about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the resource's deletion was first seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::time")]
    pub deletion_start_time: Option<Timestamp>,
    /// When the resource's deletion stops waiting for this cluster, or becomes overdue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::time")]
    pub deadline: Option<Timestamp>,
    /// What a removal is waiting for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// Why no DELETE is being sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// Private to the controller: what it must not forget about this cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub record: Record,
}

impl ClusterStatus {
    pub fn is(&self, state: State) -> bool {
        self.state == state.as_ref()
    }

    pub fn show(&mut self, state: State, reason: Reason, message: impl Into<String>) {
        self.state = state.to_string();
        self.reason = reason.to_string();
        self.message = message.into();
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The newest batch of inventory entries that may have been sent there.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "i32")]
    pub batch: u32,
    /// A create may be on its way, so after a restart one absence proves nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub creating: bool,
    /// All copies are to leave the cluster, in this way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leaving: Option<Action>,
    /// All copies would leave the cluster, but for a hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub would_leave: bool,
    /// Entries whose deletion goes on although the rest are orphaned, because it began before the cluster was unjoined.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub deleting: BTreeSet<String>,
    /// Namespaces and CRDs that hold a kept copy.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub kept: BTreeSet<String>,
    /// Some copies are being deleted, and the rest stay.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pruning: bool,
    /// During a hold, the entries that wait to be replaced.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub replacing: BTreeSet<String>,
    /// The propagation policy when no copy was last terminating.
    #[serde(default, skip_serializing_if = "is_default")]
    pub began_with: PropagationPolicy,
    /// Digests of contents whose deletion was approved.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub approved: BTreeSet<String>,
    /// For each Job, the hash of the manifest that it was last created from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub jobs: BTreeMap<String, String>,
    /// Every copy is settled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settled: bool,
}

/// An object that may exist in a member, with the options for its removal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub key: ObjectKey,
    /// Entries that are added together share a batch, so that a cluster which is away is not owed later ones.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "i32")]
    pub batch: u32,
    /// The copy is orphaned, never deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: bool,
    /// The manifest's own propagation policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub propagation: Option<Propagation>,
    /// Waves are applied rising and removed falling.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wave: i32,
    /// What may be deleted with a Namespace or CRD: "*", or items such as Secret/webhook-ca.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delete_contents: Vec<String>,
    /// The API that a CRD (group/Kind) or an APIService (group/*) provides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provides: Option<String>,
    /// The manifest has left the spec.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped: bool,
    /// It left in an edit that dropped too many at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub braked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    /// The object at the end of the chain of dependents.
    #[serde(flatten)]
    pub object: ObjectKey,
    /// The copy that waits for it.
    pub copy: String,
    /// What keeps it, as one word.
    pub reason: String,
    /// What keeps it.
    pub message: String,
    /// Its finalizers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// The node of a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    /// MassRemoval, NowhereElse, HasContents or Unguarded.
    pub reason: String,
    /// Stands for exactly this removal. Putting it in the annotation kascade.dev/approve, as `kascade approve` does,
    /// lifts the hold.
    pub id: String,
}

impl Hold {
    pub fn is(&self, reason: Reason) -> bool {
        self.reason == reason.as_ref()
    }
}
