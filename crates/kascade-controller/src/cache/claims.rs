//! Which owners have to do with which objects, so that one can find its claimants without reading every resource.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use kascade_api::{ObjectKey, Owner, Phase};
use kascade_plan::{Meta, PendingRemoval, Resource};

struct Claim {
    /// A hash of all that the user can say through the owner's objects, and of nothing that is mere progress.
    intent: u64,
    /// A hash of each removal's phase, hold and wait. A new owner that has to replace a copy goes by those.
    removals: u64,
    /// Hashes of object keys. A collision makes a claimant that has no effect.
    objects: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Claims {
    by_owner: HashMap<Arc<Owner>, Claim>,
    by_object: HashMap<u64, Vec<Arc<Owner>>>,
}

#[derive(Default)]
pub(crate) struct Change {
    pub of_intent: bool,
    /// The other owners that may have to decide differently now.
    pub claimants: BTreeSet<Arc<Owner>>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn removals(resources: &[Arc<Resource>], pending_removals: &[Arc<PendingRemoval>]) -> u64 {
    let status = || resources.iter().map(|resource| &resource.status);
    let of_pending_removals = pending_removals.iter().filter_map(|pending| pending.status.as_ref());
    let clusters = status().flat_map(|status| &status.clusters).chain(of_pending_removals);
    let removing = clusters.filter(|it| it.record.phase != Phase::Placed || it.hold.is_some() || it.wait.is_some());
    let removing = removing.map(|it| (&it.name, &it.record.phase, &it.record.kept, &it.hold, &it.wait));
    let dropped = status().flat_map(|status| &status.inventory).filter(|entry| entry.dropped);
    let has_departure = status().any(|status| status.departure.is_some());
    hash((Vec::from_iter(removing), Vec::from_iter(dropped), has_departure))
}

impl Claims {
    pub fn update(
        &mut self,
        owner: &Owner,
        resources: &[Arc<Resource>],
        pending_removals: &[Arc<PendingRemoval>],
    ) -> Change {
        let metas = resources.iter().map(|it| &it.meta).chain(pending_removals.iter().map(|it| &it.meta));
        let said = |it: &Meta| hash((&it.uid, it.generation, &it.finalizers, it.deleted_at, &it.approvals));
        // A spec that gets read, or is refused, changes what the owner wants as an edit does.
        let specs = resources.iter().map(|it| (it.spec.read_state(), it.spec.problem().is_some()));
        let intent = hash((Vec::from_iter(metas.map(said)), Vec::from_iter(specs)));
        let pending =
            pending_removals.iter().flat_map(|pending_removal| &pending_removal.spec.objects).map(|entry| &entry.key);
        // Only a member knows whether a custom kind has a namespace, so two keys that differ in it may be one object.
        let hashes = |key: &ObjectKey| {
            let may_lack_namespace = !owner.is_confined() && key.group.contains('.');
            [hash(key)].into_iter().chain(may_lack_namespace.then(|| hash((&key.group, &key.kind, &key.name))))
        };
        let objects: BTreeSet<_> = resources.iter().flat_map(|it| it.keys()).chain(pending).flat_map(hashes).collect();
        let claim =
            Claim { intent, removals: removals(resources, pending_removals), objects: objects.into_iter().collect() };

        let old = self.by_owner.get(owner);
        let of_intent = old.is_none_or(|old| old.intent != intent);
        if !of_intent && old.is_some_and(|old| old.objects == claim.objects && old.removals == claim.removals) {
            return Change::default();
        }
        let mut claimants = self.claimants(owner);
        for object in self.by_owner.remove(owner).into_iter().flat_map(|old| old.objects) {
            let owners = self.by_object.entry(object).or_default();
            owners.retain(|it| **it != *owner);
            if owners.is_empty() {
                self.by_object.remove(&object);
            }
        }
        if !resources.is_empty() || !pending_removals.is_empty() {
            let owner = Arc::new(owner.clone());
            claim.objects.iter().for_each(|object| self.by_object.entry(*object).or_default().push(owner.clone()));
            self.by_owner.insert(owner, claim);
        }
        claimants.extend(self.claimants(owner));
        Change { of_intent, claimants }
    }

    pub fn claimants(&self, owner: &Owner) -> BTreeSet<Arc<Owner>> {
        let objects = self.by_owner.get(owner).into_iter().flat_map(|claim| &claim.objects);
        objects
            .filter_map(|object| self.by_object.get(object))
            .flatten()
            .filter(|it| ***it != *owner)
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use kascade_plan::Spec;
    use serde_json::{Value, json};

    use super::*;
    use crate::Settings;

    /// A resource that wants the ConfigMap `shop/settings`, with this entry for its one cluster.
    fn resource(owner: &Owner, mut cluster: Value) -> [Arc<Resource>; 1] {
        let metadata = json!({"namespace": "shop", "name": "settings"});
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let spec = json!({"manifests": [manifest], "placement": {"clusters": ["a"]}});
        let spec = Arc::new(Spec::read(owner, &spec.to_string(), &Settings::default().rules("ours".into())));
        cluster["name"] = "a".into();
        let status = serde_json::from_value(json!({"clusters": [cluster]})).unwrap();
        [Arc::new(Resource { owner: owner.clone(), meta: Meta::default(), spec, status })]
    }

    #[test]
    fn a_claimant_of_either_kind_is_woken_when_a_removal_moves_on_and_not_for_mere_progress() {
        let (previous, next, mut claims) = (Owner::new("shop", "old"), Owner::new("", "new"), Claims::default());
        claims.update(&next, &resource(&next, json!({})), &[]);
        let removal = json!({"scope": "all", "trigger": "Edit", "since": "2026-01-01T00:00:00Z"});
        let (removing, gate) =
            (json!({"version": 1, "phase": {"removing": removal}}), json!({"reason": "R", "id": "1"}));
        for (cluster, is_woken) in [
            (json!({}), true),
            (json!({"state": "Applied"}), false),
            (json!({"record": removing}), true),
            (json!({"record": removing, "wait": gate}), true),
            (json!({"record": removing, "wait": gate, "message": "soon"}), false),
            (json!({"record": removing, "hold": gate}), true),
            (json!({"record": removing}), true),
            (json!({"record": {"version": 1, "phase": {"removed": "Delete"}}}), true),
        ] {
            let change = claims.update(&previous, &resource(&previous, cluster.clone()), &[]);
            assert_eq!(change.claimants.contains(&next), is_woken, "{cluster}");
        }
    }
}
