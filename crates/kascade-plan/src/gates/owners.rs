//! Which listed objects go with the copies that a removal deletes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kascade_api::{Entry, Propagation};

use crate::{
    Item, Listing, kinds,
    removal::{fate::Fate, order::contains},
    requests::{CopyPlan, CopyState, Outcome, removing},
};

/// The copies whose fate decides that of listed objects, as UIDs.
#[derive(Default)]
pub(super) struct Owners<'a> {
    deleted: BTreeMap<&'a str, &'a CopyPlan<'a>>,
    /// Those of them whose dependents go too.
    cascading: BTreeSet<&'a str>,
    containers: Vec<&'a Entry>,
    /// They say that nothing under them is data.
    stateless: BTreeSet<&'a str>,
    stateless_containers: Vec<&'a Entry>,
    /// They are detached from their owners before any DELETE.
    kept: BTreeSet<&'a str>,
}

impl<'a> Owners<'a> {
    pub fn of(doomed: &[&'a CopyPlan<'a>], copies: &'a [CopyPlan]) -> Self {
        let mut owners = Self::default();
        for (copy, object) in doomed.iter().filter_map(|copy| Some((copy, copy.facts.last_seen()?))) {
            owners.deleted.insert(&object.uid, copy);
            if removing::propagation(&copy.facts, object) != Propagation::Orphan {
                owners.cascading.insert(&object.uid);
            }
            if kinds::is_container(copy.key()) {
                owners.containers.push(copy.facts.entry);
            }
        }
        for (copy, object) in copies.iter().filter_map(|copy| Some((copy, copy.facts.observation.last.as_ref()?))) {
            if copy.facts.entry.data == Some(false) {
                owners.stateless.insert(&object.uid);
                owners.stateless_containers.extend(kinds::is_container(copy.key()).then_some(copy.facts.entry));
            }
            let is_orphaned = copy.step.state == CopyState::Settled(Outcome::Orphaned);
            if matches!(copy.fate, Fate::Orphan(_)) || is_orphaned || copy.is_kept_in_place() {
                owners.kept.insert(&object.uid);
            }
        }
        owners
    }

    /// The item itself, else the nearest of its owners, else its Namespace.
    pub fn taker(&self, item: &Item, by_uid: &BTreeMap<&str, &Item>) -> Option<&'a CopyPlan<'a>> {
        let (mut queue, mut seen) = (VecDeque::from([item.uid.as_str()]), BTreeSet::new());
        while let Some(uid) = queue.pop_front() {
            if let Some(copy) = self.deleted.get(uid) {
                return Some(copy);
            }
            let owners = by_uid.get(uid).into_iter().flat_map(|it| &it.owners);
            queue.extend(owners.map(|owner| owner.uid.as_str()).filter(|uid| seen.insert(*uid)));
        }
        let is_around = |copy: &&CopyPlan| {
            contains(copy.facts.entry, &item.key)
                || seen.iter().filter_map(|uid| by_uid.get(uid)).any(|owner| contains(copy.facts.entry, &owner.key))
        };
        self.deleted.values().copied().find(is_around)
    }

    pub fn take<'l>(&self, listing: &'l Listing) -> impl Iterator<Item = &'l Item> {
        let by_uid = listing.by_uid();
        let under = |roots: &BTreeSet<&str>, containers: &[&Entry]| {
            let contained = listing.items.iter().filter(|item| containers.iter().any(|it| contains(it, &item.key)));
            let mut under: BTreeSet<String> = contained.map(|item| item.uid.clone()).collect();
            let gone = roots.iter().copied().chain(under.iter().map(String::as_str));
            let collected = listing.collected_with(gone, |uid| by_uid.get(uid).is_some_and(|it| !it.terminating));
            let collected: Vec<_> = collected.into_iter().map(|item| item.uid.clone()).collect();
            under.extend(collected);
            under
        };
        let going = under(&self.cascading, &self.containers);
        // A claim's own manifest has the last word, so a Namespace that says "false" hides none that is deleted by name.
        let exempt = under(&self.stateless, &self.stateless_containers);
        listing.items.iter().filter(move |item| {
            let uid = item.uid.as_str();
            let is_taken = self.deleted.contains_key(uid) || going.contains(uid) && !exempt.contains(uid);
            let is_spared = self.stateless.contains(uid) || self.kept.contains(uid);
            is_taken && !is_spared && !item.outside && !item.terminating && item.holds_data()
        })
    }
}
