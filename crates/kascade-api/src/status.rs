//! The status of a resource: what people read, and the inventory that removals work from.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Condition, Hook, ObjectKey, Propagation, Reason, Record, Rollout, StageStatus, State, Trigger, UnhealthyCopy,
    is_default, schema,
};

/// Where the copies stand, cluster by cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceStatus {
    /// The generation of the spec that this status describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready, and while they are true Reconciling, Stalled and Deleting, as kstatus reads them. Ready means that every
    /// placed cluster is Applied, and Healthy that the copies work there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Every cluster that is placed or still owed a removal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<ClusterStatus>,
    /// Where each stage stands, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
    /// Private to the controller: what the stages must not forget.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Rollout,
    /// Private to the controller: every object that may exist on a recorded cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<Entry>,
    /// Private to the controller: how the host stood when the resource's deletion was first seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub departure: Option<Departure>,
    /// Private to the controller: a digest of the placement that was last acted on, which tells an edit from a change of
    /// labels.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub placement: String,
    /// Private to the controller: finished removals that the brake may still count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent_removals: Vec<RecentRemoval>,
    /// Private to the controller: the revision that a cluster's record starts from, above those of clusters that were left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_revision: i64,
    /// Private to the controller: what the annotation kascade.dev/restored-from last said. Replacing the resource drops that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restored_from: Vec<String>,
    /// Private to the controller: the list items that paths by index stood for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub indexed_items: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Departure {
    Guarded,
    Unguarded,
    Uninstall,
}

/// Where the copies on one cluster stand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The MemberCluster's name.
    pub name: String,
    /// The UID of the cluster's kube-system namespace, recorded before the first write to it. Without one, the cluster
    /// is owed nothing.
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// The stage that the cluster is in, if the resource has stages.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub stage: String,
    /// The last generation that was applied there in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_generation: Option<i64>,
    /// Pending, Applied, Conflict, Invalid, Denied, Failed, Unreachable, Held, Deleting, Deleted, Orphaned, Deferred or
    /// Retained. Later releases may add more.
    #[serde(default)]
    pub state: String,
    /// The cause of the state, as one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause of the state, and what to do about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Healthy, Progressing, Failed or Unknown: the worst of its copies. A cluster that is being left has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub health: String,
    /// The first few copies that are not healthy, the worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unhealthy: Vec<UnhealthyCopy>,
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
    /// The gates that need a person: Halted, Unguarded, HostRestored, StageNotApproved, MassRemoval, NotReplaced,
    /// NowhereElse, InUse, HasData, HasContents, NotRetained or HookFailed. Approving it ends all but Halted, and also the
    /// waits, except a delay and those for dependents, Pods and hooks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Box<Hold>>,
    /// The gates that will open by themselves, such as Settling and WaitingForSuccessor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Box<Hold>>,
    /// What each of those gates says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<GateVerdict>,
    /// The data that would go with the copies that have not been deleted yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<DataSummary>,
    /// Private to the controller: what it must not forget about this cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "schema::record")]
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

    /// For when the removal that they were about has ended or changed.
    pub fn clear_verdicts(&mut self) {
        (self.hold, self.wait, self.verdicts, self.data) = Default::default();
    }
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
    /// What the manifest says about being or owning data, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<bool>,
    /// The object exists only while the resource leaves a cluster: pre-delete or post-delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<Hook>,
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

/// The gates that keep a removal from going ahead.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    /// The first of the reasons.
    pub reason: String,
    /// Every reason, in the order of the gates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), inner(length(max = 63)))]
    pub reasons: Vec<String>,
    /// Stands for exactly this removal and these reasons. Putting it in the annotation kascade.dev/approve, as
    /// `kascade approve` does, lets the removal go ahead.
    pub id: String,
}

impl Hold {
    /// Whether approving it would change nothing.
    pub fn is_only_a_halt(&self) -> bool {
        self.reason == Reason::Halted.as_ref() && self.reasons.len() <= 1
    }

    pub fn has(&self, reason: Reason) -> bool {
        self.reason == reason.as_ref() || self.reasons.iter().any(|it| it == reason.as_ref())
    }
}

/// What one gate has against a removal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct GateVerdict {
    /// The objection, as one word.
    pub reason: String,
    /// True if it needs a person, and false if it ends by itself.
    pub holds: bool,
    /// The objection, and what to do about it.
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct DataSummary {
    /// How many objects with data the removal takes.
    #[schemars(with = "i32")]
    pub count: usize,
    /// The first of them.
    #[serde(default)]
    pub objects: Vec<DataObject>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct DataObject {
    #[serde(flatten)]
    pub object: ObjectKey,
    /// Its capacity, such as 10Gi, if it states one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
}

impl fmt::Display for DataObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.size {
            Some(size) => write!(f, "{} ({size})", self.object),
            None => self.object.fmt(f),
        }
    }
}

/// A finished removal from one cluster that the brake counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RecentRemoval {
    /// The MemberCluster's name.
    pub cluster: String,
    /// When it began.
    #[schemars(schema_with = "schema::time")]
    pub since: Timestamp,
    /// Edit or Labels.
    #[schemars(with = "String")]
    pub trigger: Trigger,
}
