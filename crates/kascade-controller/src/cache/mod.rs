//! What the controller knows of the host.

mod claims;
mod dependents;
mod kept_kinds;
mod newer;
mod store;
mod watches;

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use kascade_api::{
    ClusterStatus, MemberCluster, NEWER_RECORD, ObjectKey, Owner, OwnerKind, PendingRemovalSpec, ResourceStatus,
    lenient,
};
use kascade_plan::{
    HostView, Meta, PendingRemoval, Problem, Relations, Resource, Rules, Spec, relations::Records, salvage,
};
use parking_lot::Mutex;

pub(crate) use self::{claims::Change, watches::watch};
use self::{
    claims::Claims,
    dependents::Dependents,
    kept_kinds::KeptKinds,
    newer::NewerRecord,
    store::{Store, Versioned},
};
use crate::{
    blocking::aside,
    host::{HostError, Stored},
    specs::Specs,
};

/// Decoding more JSON than this takes milliseconds.
const LONG_BYTES: usize = 100_000;

#[derive(Default)]
pub(crate) struct Cache {
    namespaced: Store<Owner, Resource>,
    cluster_scoped: Store<Owner, Resource>,
    /// By owner and name.
    pub pending_removals: Store<(Owner, String), PendingRemoval>,
    pub clusters: Store<String, MemberCluster>,
    /// For each of the first three stores, what is missing from it because a later release wrote it.
    newer_namespaced: Store<Owner, NewerRecord>,
    newer_cluster_scoped: Store<Owner, NewerRecord>,
    newer_pending_removals: Store<(Owner, String), NewerRecord>,
    claims: Mutex<Claims>,
    kept_kinds: Mutex<KeptKinds>,
    dependents: Mutex<Dependents>,
}

impl Cache {
    pub fn resources(&self, kind: OwnerKind) -> &Store<Owner, Resource> {
        match kind {
            OwnerKind::FederatedResource => &self.namespaced,
            OwnerKind::ClusterFederatedResource => &self.cluster_scoped,
        }
    }

    fn newer_resources(&self, kind: OwnerKind) -> &Store<Owner, NewerRecord> {
        match kind {
            OwnerKind::FederatedResource => &self.newer_namespaced,
            OwnerKind::ClusterFederatedResource => &self.newer_cluster_scoped,
        }
    }

    /// How often a resource has gone back to an earlier version, as only a restore of the host makes it do.
    pub fn rollbacks(&self) -> u64 {
        self.namespaced.rollbacks() + self.cluster_scoped.rollbacks()
    }

    pub fn all_resources(&self) -> Vec<Arc<Resource>> {
        [self.namespaced.range(..), self.cluster_scoped.range(..)].concat()
    }

    pub fn resource(&self, owner: &Owner) -> Option<Arc<Resource>> {
        self.resources(owner.kind).get(owner)
    }

    pub fn pending_removals_of(&self, owner: &Owner) -> Vec<Arc<PendingRemoval>> {
        self.pending_removals.range(all_of(owner))
    }

    fn newer_records_of(&self, owner: &Owner) -> impl Iterator<Item = Arc<NewerRecord>> {
        self.newer_resources(owner.kind).get(owner).into_iter().chain(self.newer_pending_removals.range(all_of(owner)))
    }

    /// Whether a later release wrote the owner's resource or one of its PendingRemovals.
    pub fn has_newer_record(&self, owner: &Owner) -> bool {
        self.newer_records_of(owner).next().is_some()
    }

    /// The owner's resource, and the placeholders of its newer records.
    fn claiming_resources(&self, owner: &Owner) -> Vec<Arc<Resource>> {
        let placeholders = self.newer_records_of(owner).map(|newer| newer.placeholder.clone());
        self.resource(owner).into_iter().chain(placeholders).collect()
    }

    /// The resources and PendingRemovals of other names that have to do with one of the owner's objects.
    pub fn claimants_of(&self, owner: &Owner) -> (Vec<Arc<Resource>>, Vec<Arc<PendingRemoval>>) {
        let claimants = self.claims.lock().claimants(owner);
        (
            claimants.iter().flat_map(|it| self.claiming_resources(it)).collect(),
            claimants.iter().flat_map(|it| self.pending_removals_of(it)).collect(),
        )
    }

    /// In the namespaces in which the owner may have copies.
    pub fn kinds_kept_by_others(&self, owner: &Owner, view: &HostView) -> BTreeSet<ObjectKey> {
        let placed = view.resource.iter().flat_map(|it| &it.status.inventory);
        let owed = view.pending_removals.iter().flat_map(|it| &it.spec.objects);
        self.kept_kinds.lock().of_others(owner, placed.chain(owed).map(|entry| &entry.key.namespace).collect())
    }

    /// To be called after the owner's resource or one of its PendingRemovals was stored.
    pub fn reindex(&self, owner: &Owner) -> Change {
        // Locked first, so that of two racing calls the later one reads the later state.
        let mut claims = self.claims.lock();
        let resources = self.claiming_resources(owner);
        self.kept_kinds.lock().update(owner, resources.iter().flat_map(|it| it.kept_kinds()).collect());
        claims.update(owner, &resources, &self.pending_removals_of(owner))
    }

    fn records_of(&self, owner: &Owner) -> Records {
        (self.resource(owner), self.pending_removals_of(owner))
    }

    pub fn relations_of(&self, owner: &Owner) -> Relations {
        let dependents = self.dependents.lock().of(owner);
        Relations::of(owner, &dependents, |owner| self.records_of(owner))
    }

    /// To be called with [`Cache::reindex`]. Returns the dependencies and dependents that must hear of the change.
    pub fn reindex_relations(&self, owner: &Owner) -> BTreeSet<Owner> {
        let mut dependents = self.dependents.lock();
        dependents.update(owner, &self.records_of(owner))
    }

    /// The spec is read only when it has changed. The generation cannot tell: a restore of the host takes that back.
    pub fn decode_resource(&self, stored: &Stored, specs: &Specs, rules: &Rules) -> Result<Resource, HostError> {
        let (owner, meta) = (owner_of(stored), Meta::from(&stored.metadata));
        let is_long = stored.spec().len() + stored.status().len() > LONG_BYTES;
        let (status, damage) = aside(is_long, || decode_status(stored.status()))?;
        let is_same = |it: &Arc<Resource>| {
            it.meta.uid == meta.uid && it.spec.was_read_from(stored.spec()) && !salvage::is_unreadable(it)
        };
        let read = || specs.admit(&owner, aside(is_long, || Spec::read_if_small(&owner, stored.spec(), rules).into()));
        let mut spec = self.resource(&owner).filter(is_same).map_or_else(read, |it| it.spec.clone());
        if let Some(problem) = damage.filter(|_| meta.deleted_at.is_none()) {
            spec = Arc::new(spec.refused(problem));
        }
        Ok(Resource { owner, meta, spec, status })
    }
}

/// All of a resource's status, or what can be read of it and a problem that names the rest.
fn decode_status(json: &str) -> Result<(ResourceStatus, Option<Problem>), HostError> {
    match decode::<Option<ResourceStatus>>(json) {
        Err(HostError::Undecodable) => {
            let stored = lenient::value(json);
            // Decoding stops at the first fault, and what a later release wrote must never be written over.
            for cluster in stored["clusters"].as_array().into_iter().flatten() {
                if let Err(newer @ HostError::NewerRecord(_)) = decode::<ClusterStatus>(&cluster.to_string()) {
                    return Err(newer);
                }
            }
            let (status, problem) = salvage::resource_status(stored);
            Ok((status, Some(problem)))
        }
        status => Ok((status?.unwrap_or_default(), None)),
    }
}

fn decode<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, HostError> {
    // Any other error's text may quote the object.
    serde_json::from_str(json).map_err(|error| match error.to_string() {
        text if text.starts_with(NEWER_RECORD) => {
            HostError::NewerRecord(text.split(" at line ").next().unwrap_or_default().into())
        }
        _ => HostError::Undecodable,
    })
}

/// The keys of all of an owner's PendingRemovals.
fn all_of(owner: &Owner) -> Range<(Owner, String)> {
    (owner.clone(), String::new())..(owner.clone(), char::MAX.to_string())
}

fn owner_of(stored: &Stored) -> Owner {
    Owner::new(stored.metadata.namespace.as_deref().unwrap_or_default(), stored.name())
}

pub(crate) fn decode_pending_removal(stored: &Stored) -> Result<PendingRemoval, HostError> {
    let spec: PendingRemovalSpec = decode(stored.spec())?;
    // Someone may have written it by hand, and the owner's name goes into a URL.
    let owner = &spec.owner.owner;
    let is_plain =
        |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.') && !name.starts_with('.');
    if !is_plain(&owner.name)
        || !is_plain(&owner.namespace)
        || owner.name.is_empty()
        || *owner != Owner::new(&owner.namespace, &owner.name)
    {
        return Err(HostError::Undecodable);
    }
    Ok(PendingRemoval {
        name: stored.name().into(),
        meta: Meta::from(&stored.metadata),
        spec,
        status: match decode(stored.status()) {
            Err(HostError::Undecodable) => {
                Some(salvage::cluster_status(&lenient::value(stored.status())).ok_or(HostError::Undecodable)?)
            }
            status => status?,
        },
    })
}

pub(crate) fn pending_removal_key(pending_removal: &PendingRemoval) -> (Owner, String) {
    (pending_removal.spec.owner.owner.clone(), pending_removal.name.clone())
}

pub(crate) fn decode_cluster(stored: &Stored) -> Result<MemberCluster, HostError> {
    Ok(MemberCluster {
        metadata: stored.metadata.clone(),
        spec: decode(stored.spec())?,
        status: decode(stored.status())?,
    })
}

impl Versioned for Resource {
    fn uid(&self) -> &str {
        &self.meta.uid
    }

    fn version(&self) -> &str {
        &self.meta.resource_version
    }
}

impl Versioned for PendingRemoval {
    fn uid(&self) -> &str {
        &self.meta.uid
    }

    fn version(&self) -> &str {
        &self.meta.resource_version
    }
}

impl Versioned for MemberCluster {
    fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    fn version(&self) -> &str {
        self.metadata.resource_version.as_deref().unwrap_or_default()
    }
}
