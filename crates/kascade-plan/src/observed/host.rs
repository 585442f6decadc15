//! What the host says about one owner.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use kascade_api::{
    Action, Attribution, ClusterStatus, ObjectKey, ObjectMeta, Owner, PendingRemovalSpec, Record, ResourceStatus,
    State, marks,
};

use crate::{Bursts, Fleet, Manifest, Member, Problem, Relations, Spec, kinds};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Meta {
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub finalizers: Vec<String>,
    pub created_at: Option<Timestamp>,
    pub deleted_at: Option<Timestamp>,
    /// The ids of approved holds.
    pub approvals: Vec<String>,
    pub labels: BTreeMap<String, String>,
    /// The UIDs of the resources whose retained volumes this one gets.
    pub restored_from: Vec<String>,
    pub deleted_by: Option<Box<Attribution>>,
    pub approved_by: Option<Box<Attribution>>,
    /// How much of the object's size limit its metadata takes.
    pub bytes: usize,
}

impl From<&ObjectMeta> for Meta {
    fn from(meta: &ObjectMeta) -> Self {
        let annotation = |name| meta.annotations.as_ref()?.get(name);
        let list = |name| annotation(name).into_iter().flat_map(|ids| marks::list(ids)).map(String::from).collect();
        let attribution = |name| serde_json::from_str(annotation(name)?).ok();
        Self {
            uid: meta.uid.clone().unwrap_or_default(),
            resource_version: meta.resource_version.clone().unwrap_or_default(),
            generation: meta.generation.unwrap_or_default(),
            finalizers: meta.finalizers.clone().unwrap_or_default(),
            created_at: meta.creation_timestamp.as_ref().map(|time| time.0),
            deleted_at: meta.deletion_timestamp.as_ref().map(|time| time.0),
            approvals: list(marks::APPROVE),
            labels: meta.labels.clone().unwrap_or_default(),
            restored_from: list(marks::RESTORED_FROM),
            deleted_by: attribution(marks::DELETED_BY),
            approved_by: attribution(marks::APPROVED_BY),
            bytes: crate::text::json_bytes(meta),
        }
    }
}

impl Meta {
    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }
}

/// A FederatedResource or a ClusterFederatedResource.
#[derive(Clone, Debug)]
pub struct Resource {
    pub owner: Owner,
    pub meta: Meta,
    pub spec: Arc<Spec>,
    pub status: ResourceStatus,
}

impl Resource {
    pub fn is_live(&self) -> bool {
        self.meta.deleted_at.is_none()
    }

    /// Terminating without our finalizer: it gets no more work.
    pub fn is_done(&self) -> bool {
        !self.is_live() && !self.meta.has_finalizer(marks::FINALIZER)
    }

    /// Whether its status says that the latest edit is applied everywhere, and that nothing is being removed.
    pub fn looks_finished(&self) -> bool {
        let is_applied = |it: &ClusterStatus| it.is(State::Applied) && it.record.removal().is_none();
        self.is_live()
            && self.status.observed_generation == self.meta.generation
            && self.status.clusters.iter().all(is_applied)
    }

    /// The UIDs of the earlier resources whose retained volumes it gets.
    pub(crate) fn restored_from(&self) -> impl Iterator<Item = &String> {
        if self.meta.restored_from.is_empty() { &self.status.restored_from } else { &self.meta.restored_from }.iter()
    }

    pub(crate) fn action(&self) -> Action {
        let cascade_orphan = !self.is_live() && self.meta.has_finalizer(marks::ORPHAN_FINALIZER);
        if cascade_orphan { Action::Orphan } else { self.spec.deletion.policy }
    }

    pub(crate) fn is_meant_for(&self, member: &Member) -> bool {
        self.spec.meant_for.as_ref().is_some_and(|placement| placement.places(member))
    }

    /// Whether the member's labels, and no edit, keep it out of the placement.
    pub(crate) fn is_deselected_by_labels(&self, member: &Member) -> bool {
        let is_unedited = match self.status.placement.as_str() {
            "" => self.status.observed_generation == self.meta.generation,
            digest => digest == self.spec.placement_digest,
        };
        let selector = self.spec.meant_for.as_ref().filter(|placement| placement.names().is_none());
        is_unedited && member.takes_copies() && selector.is_some_and(|selector| !selector.has(member))
    }

    /// Every object that it wants or may have placed.
    pub fn keys(&self) -> impl Iterator<Item = &ObjectKey> {
        self.spec.keys().chain(self.status.inventory.iter().map(|entry| &entry.key))
    }

    /// As keys without a name. Claims always count, because one is often marked only in the member.
    pub fn kept_kinds(&self) -> impl Iterator<Item = ObjectKey> {
        let kept = self.status.inventory.iter().filter(|entry| entry.keep || kinds::is_claim(&entry.key));
        let keys = kept.map(|entry| &entry.key).filter(|key| !key.namespace.is_empty());
        keys.map(|key| ObjectKey::new(&key.group, &key.kind, &key.namespace, ""))
    }

    /// About how many copies a decision goes through, also before they are recorded.
    pub fn copies(&self, fleet: &Fleet) -> usize {
        let placement = self.spec.content.as_ref().ok().map(|content| &content.placement);
        let placed = fleet.members.values().filter(|member| placement.is_some_and(|it| it.places(member))).count();
        self.spec.keys().len().max(self.status.inventory.len()) * placed.max(self.status.clusters.len())
    }

    /// Its entry for the cluster with this identity.
    pub fn record_of(&self, cluster_id: &str) -> Option<&ClusterStatus> {
        self.status.clusters.iter().find(|cluster| cluster.cluster_id.as_deref() == Some(cluster_id))
    }
}

/// A PendingRemoval.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PendingRemoval {
    pub name: String,
    pub meta: Meta,
    pub spec: PendingRemovalSpec,
    pub status: Option<ClusterStatus>,
}

impl PendingRemoval {
    /// Whether it finishes the delete of the resource with this UID. One that retains a volume does not.
    pub fn is_owed_by(&self, uid: &str) -> bool {
        self.spec.owner.uid == uid && self.spec.volume.is_none()
    }

    pub fn record(&self) -> &Record {
        self.status.as_ref().map_or(&self.spec.record, |status| &status.record)
    }
}

/// Kascade's CRDs and guard, as read after a resource's deletion was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Installation {
    /// One of the CRDs is terminating or missing.
    pub uninstalling: bool,
    /// When the newest of the resource's CRD and the policies and bindings for `orphan` was created; `None` if one is
    /// missing.
    pub guarded_since: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct HostView {
    pub resource: Option<Arc<Resource>>,
    /// What earlier resources of this name have left to remove.
    pub pending_removals: Vec<Arc<PendingRemoval>>,
    /// Deleted resources of this name that no longer have our finalizer, as they were when they last had it.
    pub vanished: Vec<Arc<Resource>>,
    /// Resources of other names that want or may have placed one of the same objects.
    pub claimants: Vec<Arc<Resource>>,
    /// PendingRemovals of other names that list one of the same objects.
    pub claimant_pending_removals: Vec<Arc<PendingRemoval>>,
    /// Keys without a name: the kinds of which another resource may keep a copy, in the namespaces of its objects.
    pub kinds_kept_by_others: BTreeSet<ObjectKey>,
    /// Whether the guard was seen to work, if that is known.
    pub guard_active: Option<bool>,
    /// The Secrets that the resource refers to. One that has not been read yet has no entry.
    pub secrets: BTreeMap<ObjectKey, Result<Arc<Manifest>, Problem>>,
    pub bursts: Bursts,
    pub relations: Relations,
}
