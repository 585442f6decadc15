//! Finds an object's keys in any namespace, without going through all of its kind.

use std::{borrow::Borrow, collections::BTreeMap, ops::Bound};

use kascade_api::ObjectKey;

/// The entries that may be the object `key`, in order. A kind without namespaces can still have got one from
/// `defaultNamespace`, so a key without a namespace matches in all of them, and the other way round.
pub(crate) fn namesakes<'a, K, V>(map: &'a BTreeMap<K, V>, key: &ObjectKey) -> Vec<(&'a ObjectKey, &'a V)>
where
    K: Borrow<ObjectKey> + Ord,
{
    let get = |key: &ObjectKey| map.get_key_value(key).map(|(key, value)| (key.borrow(), value));
    let mut probe = ObjectKey { namespace: String::new(), ..key.clone() };
    let mut found = Vec::from_iter(get(&probe));
    if !key.namespace.is_empty() {
        found.extend(get(key));
        return found;
    }
    loop {
        // The least that sorts after this namespace.
        let after = ObjectKey::new(&key.group, &key.kind, &format!("{}\0", probe.namespace), "");
        match map
            .range::<ObjectKey, _>((Bound::Included(after), Bound::Unbounded))
            .next()
            .map(|(next, _)| next.borrow())
        {
            Some(next) if next.is(&key.group, &key.kind) => probe.namespace.clone_from(&next.namespace),
            _ => return found,
        }
        found.extend(get(&probe));
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::removal::handover::may_be_same;

    fn key() -> impl Strategy<Value = ObjectKey> {
        ("g?", "[AB]", "[ab]{0,2}", "[xy]").prop_map(|(group, kind, namespace, name)| ObjectKey {
            group,
            kind,
            namespace,
            name,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_finds_what_a_full_search_finds(map in prop::collection::btree_map(key(), Just(()), 0..30), key in key()) {
            prop_assert_eq!(namesakes(&map, &key), Vec::from_iter(map.iter().filter(|(it, _)| may_be_same(it, &key))));
        }
    }
}
