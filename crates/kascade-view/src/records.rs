//! What the host has recorded about copies, in one shape for resources and PendingRemovals.

use std::fmt;

use jiff::Timestamp;
use kascade_api::{
    Action, ClusterFederatedResource, ClusterStatus, Departure, Entry, FederatedResource, Hold, ObjectMeta, Owner,
    PendingRemoval, ResourceSpec, ResourceStatus, RetainedVolume, Trigger, marks,
};
use kascade_plan::is_kept;
use kube::ResourceExt;
use serde::Serialize;

use crate::gates::Gates;

#[derive(Default)]
pub struct Records {
    pub resources: Vec<Resource>,
    pub pending_removals: Vec<PendingRemoval>,
}

/// A FederatedResource or a ClusterFederatedResource.
#[derive(Clone)]
pub struct Resource {
    pub metadata: ObjectMeta,
    pub spec: ResourceSpec,
    pub status: ResourceStatus,
}

/// The host object that a record is on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Resource(Owner),
    PendingRemoval { name: String, owner: Owner },
}

/// One subject's record of one cluster.
pub struct ClusterRecord<'a> {
    pub subject: Subject,
    pub metadata: &'a ObjectMeta,
    pub cluster: &'a str,
    /// Whether copies may be there.
    pub is_owed: bool,
    hold: Option<&'a Hold>,
    /// What led to its removal.
    pub trigger: Option<Trigger>,
    /// What is to become of the copies that go.
    pub action: Action,
    /// A new PendingRemoval has none.
    pub status: Option<&'a ClusterStatus>,
    pub copies: Vec<(&'a Entry, Intent)>,
    /// Of a PendingRemoval.
    pub not_before: Option<Timestamp>,
    pub volume: Option<&'a RetainedVolume>,
}

/// What is to become of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Intent {
    Place,
    Delete,
    Keep,
    /// It is created only while the resource leaves the cluster.
    Hook,
}

impl Records {
    /// As if that were the only cluster.
    pub fn on(mut self, cluster: &str) -> Self {
        self.resources.iter_mut().for_each(|resource| resource.status.clusters.retain(|it| it.name == cluster));
        self.resources.retain(|resource| !resource.status.clusters.is_empty());
        self.pending_removals.retain(|pending_removal| pending_removal.spec.cluster == cluster);
        self
    }

    pub fn clusters(&self) -> impl Iterator<Item = ClusterRecord<'_>> {
        self.resources
            .iter()
            .flat_map(Resource::clusters)
            .chain(self.pending_removals.iter().map(ClusterRecord::of_pending_removal))
    }
}

impl From<FederatedResource> for Resource {
    fn from(resource: FederatedResource) -> Self {
        Self { metadata: resource.metadata, spec: resource.spec.0, status: resource.status.unwrap_or_default() }
    }
}

impl From<ClusterFederatedResource> for Resource {
    fn from(resource: ClusterFederatedResource) -> Self {
        Self { metadata: resource.metadata, spec: resource.spec.0, status: resource.status.unwrap_or_default() }
    }
}

impl Resource {
    pub fn owner(&self) -> Owner {
        let ObjectMeta { namespace, name, .. } = &self.metadata;
        Owner::new(namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
    }

    pub fn depends_on(&self) -> Vec<Owner> {
        self.spec.depends_on.iter().filter_map(|dependency| dependency.of(&self.owner())).collect()
    }

    pub fn has_our_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|it| it == marks::FINALIZER)
    }

    /// What its deletion does to the copies, if it is deleted.
    pub fn action(&self) -> Option<Action> {
        let is_orphaned = self.metadata.finalizers.iter().flatten().any(|it| it == marks::ORPHAN_FINALIZER)
            || self.status.departure == Some(Departure::Uninstall);
        let action = if is_orphaned { Action::Orphan } else { self.spec.deletion.policy };
        self.metadata.deletion_timestamp.as_ref().map(|_| action)
    }

    pub fn clusters(&self) -> impl Iterator<Item = ClusterRecord<'_>> {
        self.status.clusters.iter().map(|on| self.record(on))
    }

    fn record<'a>(&'a self, on: &'a ClusterStatus) -> ClusterRecord<'a> {
        let all_leave = self.metadata.deletion_timestamp.is_some() || on.record.leaving().is_some();
        let action = self.action().unwrap_or(self.spec.deletion.policy);
        let intent = |entry: &Entry| match all_leave || entry.dropped || on.record.replaced().contains(&entry.key.id())
        {
            _ if entry.hook.is_some() && action == Action::Delete => Intent::Hook,
            false => Intent::Place,
            true if action == Action::Orphan || is_kept(entry, &on.record, None, None) => Intent::Keep,
            true => Intent::Delete,
        };
        let sent = self.status.inventory.iter().filter(|entry| entry.batch <= on.record.batch);
        let is_never_run = |hook| action == Action::Orphan && !on.record.run_of(hook).may_have_objects();
        let sent = sent.filter(|entry| !entry.hook.is_some_and(is_never_run));
        ClusterRecord {
            subject: Subject::Resource(self.owner()),
            metadata: &self.metadata,
            cluster: &on.name,
            is_owed: on.cluster_id.is_some() && !on.record.is_settled(),
            hold: on.hold.as_deref(),
            trigger: on.record.removal().map(|removal| removal.trigger),
            action,
            status: Some(on),
            not_before: None,
            volume: None,
            copies: sent.map(|entry| (entry, intent(entry))).collect(),
        }
    }
}

impl<'a> ClusterRecord<'a> {
    pub fn of_pending_removal(pending_removal: &'a PendingRemoval) -> Self {
        let record = pending_removal.status.as_ref().map_or(&pending_removal.spec.record, |status| &status.record);
        let intent = |entry: &Entry| {
            if pending_removal.spec.action == Action::Orphan || is_kept(entry, record, None, None) {
                Intent::Keep
            } else if entry.hook.is_some() {
                Intent::Hook
            } else {
                Intent::Delete
            }
        };
        Self {
            subject: Subject::PendingRemoval {
                name: pending_removal.name_any(),
                owner: pending_removal.spec.owner.owner.clone(),
            },
            metadata: &pending_removal.metadata,
            cluster: &pending_removal.spec.cluster,
            is_owed: true,
            hold: pending_removal
                .status
                .as_ref()
                .map_or(pending_removal.spec.hold.as_ref(), |status| status.hold.as_deref()),
            trigger: Some(Trigger::Delete),
            action: pending_removal.spec.action,
            status: pending_removal.status.as_ref(),
            not_before: pending_removal.spec.not_before,
            volume: pending_removal.spec.volume.as_ref(),
            copies: pending_removal.spec.objects.iter().map(|entry| (entry, intent(entry))).collect(),
        }
    }

    /// The objects that are on their way out and are not to be kept.
    pub fn to_delete(&self) -> impl Iterator<Item = &'a Entry> {
        self.copies.iter().filter(|(_, intent)| *intent == Intent::Delete).map(|(entry, _)| *entry)
    }

    /// Whether the controller has yet to act on an approval.
    pub fn is_approved(&self) -> bool {
        self.recorded_gates().id().is_some_and(|id| self.approvals().any(|approved| approved == id))
    }

    /// Without the holds and waits that have been approved.
    pub fn gates(&self) -> Gates {
        let gates = self.recorded_gates();
        if self.is_approved() { Gates { data: gates.data, ..Gates::default() } } else { gates }
    }

    pub fn recorded_gates(&self) -> Gates {
        let of_status =
            |status: &ClusterStatus| (status.data.clone(), status.wait.as_deref().cloned(), status.verdicts.clone());
        let (data, wait, verdicts) = self.status.map(of_status).unwrap_or_default();
        Gates { data, hold: self.hold.cloned(), wait, verdicts }
    }

    /// The ids in its subject's annotation.
    pub fn approvals(&self) -> impl Iterator<Item = &str> {
        let annotation = self.metadata.annotations.as_ref().and_then(|all| all.get(marks::APPROVE));
        marks::list(annotation.map_or("", String::as_str))
    }
}

impl Subject {
    pub fn owner(&self) -> &Owner {
        let (Self::Resource(owner) | Self::PendingRemoval { owner, .. }) = self;
        owner
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Resource(owner) => &owner.name,
            Self::PendingRemoval { name, .. } => name,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(owner) => owner.fmt(f),
            Self::PendingRemoval { name, owner } => write!(f, "PendingRemoval/{name} (of {owner})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn to_delete(metadata: Value, policy: &str, record: Value) -> Vec<String> {
        let entry = |name: &str, option: &str| json!({"kind": "ConfigMap", "name": name, option: true});
        let never_sent = json!({"kind": "ConfigMap", "name": "newer", "batch": 1});
        let resource: FederatedResource = serde_json::from_value(json!({
            "metadata": metadata,
            "spec": {"placement": {}, "deletion": {"policy": policy}},
            "status": {
                "clusters": [{"name": "a", "record": record}],
                "inventory": [entry("live", "other"), entry("dropped", "dropped"), entry("kept", "keep"), never_sent],
            },
        }))
        .unwrap();
        let records = Records { resources: vec![resource.into()], pending_removals: vec![] };
        records
            .clusters()
            .flat_map(|record| Vec::from_iter(record.to_delete()))
            .map(|entry| entry.key.name.clone())
            .collect()
    }

    #[test]
    fn only_what_is_leaving_and_not_kept_is_to_be_deleted() {
        let removing = |scope| {
            let removal = json!({"scope": scope, "trigger": "Edit", "since": "2030-01-01T00:00:00Z"});
            json!({"version": 1, "phase": {"removing": removal}})
        };
        let replaced = json!({"outdated": {"replaced": ["/ConfigMap//live"]}});
        let deleted = || json!({"deletionTimestamp": "2030-01-01T00:00:00Z"});
        assert_eq!(to_delete(json!({}), "Delete", json!({})), ["dropped"]);
        assert_eq!(to_delete(json!({}), "Delete", removing(json!("all"))), ["live", "dropped"]);
        assert_eq!(to_delete(json!({}), "Delete", removing(replaced)), ["live", "dropped"]);
        assert_eq!(to_delete(deleted(), "Delete", json!({"kept": ["/ConfigMap//live"]})), ["dropped"]);
        assert!(to_delete(deleted(), "Orphan", json!({})).is_empty());
        assert!(to_delete(json!({}), "Delete", removing(json!({"orphan": {"except": []}}))).is_empty());
    }
}
