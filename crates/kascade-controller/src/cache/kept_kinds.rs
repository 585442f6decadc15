//! Which kinds the resources keep in each namespace, so that a removal lists only those for kept dependents.

use std::collections::{BTreeSet, HashMap};

use kascade_api::{ObjectKey, Owner};

#[derive(Default)]
pub(super) struct KeptKinds {
    /// Only the owners that keep any.
    by_owner: HashMap<Owner, BTreeSet<ObjectKey>>,
    /// With the number of owners that keep each.
    by_namespace: HashMap<String, HashMap<ObjectKey, usize>>,
}

impl KeptKinds {
    pub fn update(&mut self, owner: &Owner, kinds: BTreeSet<ObjectKey>) {
        for kind in self.by_owner.remove(owner).into_iter().flatten() {
            let mut counts = self.by_namespace.remove(&kind.namespace).unwrap_or_default();
            counts.entry(kind.clone()).and_modify(|count| *count -= 1);
            counts.retain(|_, count| *count > 0);
            self.by_namespace.extend((!counts.is_empty()).then_some((kind.namespace, counts)));
        }
        for kind in &kinds {
            *self.by_namespace.entry(kind.namespace.clone()).or_default().entry(kind.clone()).or_default() += 1;
        }
        self.by_owner.extend((!kinds.is_empty()).then(|| (owner.clone(), kinds)));
    }

    pub fn of_others(&self, owner: &Owner, namespaces: BTreeSet<&String>) -> BTreeSet<ObjectKey> {
        let own = |kind| usize::from(self.by_owner.get(owner).is_some_and(|kinds| kinds.contains(kind)));
        let counts = namespaces.into_iter().filter_map(|namespace| self.by_namespace.get(namespace)).flatten();
        counts.filter(|(kind, count)| **count > own(*kind)).map(|(kind, _)| kind.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_counts_for_the_others_in_its_namespace_while_any_resource_keeps_it() {
        let [app, storage] = ["app", "storage"].map(|name| Owner::new("shop", name));
        let (secrets, mut index) = (BTreeSet::from([ObjectKey::new("", "Secret", "shop", "")]), KeptKinds::default());
        let seen = |index: &KeptKinds, owner, namespace: &str| index.of_others(owner, [&namespace.into()].into()).len();
        index.update(&storage, secrets.clone());
        assert_eq!([seen(&index, &app, "shop"), seen(&index, &app, "blog"), seen(&index, &storage, "shop")], [1, 0, 0]);
        index.update(&app, secrets);
        assert_eq!(seen(&index, &storage, "shop"), 1);
        index.update(&storage, BTreeSet::new());
        assert_eq!(seen(&index, &app, "shop"), 0);
        index.update(&app, BTreeSet::new());
        assert!(index.by_owner.is_empty() && index.by_namespace.is_empty());
    }
}
