//! The data that a removal would take: directly, or with an owner, a Namespace or a CRD that it deletes.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use jiff::Timestamp;
use kascade_api::{DataObject, Entry, ObjectKey, Propagation, Removal};

use super::Read;
use crate::{
    Item, Listing, LiveObject, Request, Rules, Subject, kinds,
    observed::{Context, observations::ClusterObservations},
    removal::{fate::Fate, order::contains},
    requests::{CopyPlan, CopyState, Outcome, removing},
    spec::manifest::is_object_name,
    time::after,
};

/// How old a listing may be at the DELETE. It is above the default settle time, so that one listing usually does.
const FRESH: Duration = Duration::from_secs(15);
const LIST: Request = Request::List(Subject::Data);

#[derive(Default)]
pub(crate) struct Taken {
    /// By UID.
    pub objects: BTreeMap<String, DataObject>,
    /// For those, the nearest copy whose DELETE takes them.
    pub takers: BTreeMap<String, Taker>,
    /// Those that another resource keeps, and that would go with an owner.
    pub kept_by_others: BTreeSet<String>,
    /// For the claims among them, the names of their volumes.
    pub volumes: BTreeMap<String, String>,
    /// When the newest of the listings was made.
    pub listed_at: Option<Timestamp>,
    /// Why there may be more.
    pub gap: Option<String>,
    /// A copy or a listing has not been read yet, so the above says nothing.
    pub is_unknown: bool,
    /// A listing that is needed keeps failing.
    pub(super) is_failing: bool,
    /// The listings that are missing or too old.
    pub(super) due: Vec<Read>,
    /// The others, for when a hold rests on them.
    pub(super) repeats: Vec<Read>,
}

pub(crate) struct Taker {
    pub copy: ObjectKey,
    pub is_replaced: bool,
}

impl From<&CopyPlan<'_>> for Taker {
    fn from(copy: &CopyPlan) -> Self {
        Self { copy: copy.key().clone(), is_replaced: copy.is_placing() }
    }
}

/// A delete that someone typed is not made to wait for a listing unless it has one of these, or is beside another
/// resource's claim.
pub(crate) fn usually_has_data(entry: &Entry, rules: &Rules) -> bool {
    let key = &entry.key;
    entry.data.unwrap_or_else(|| {
        is_data_kind(key, rules)
            || kinds::is_container(key)
            || key.is("apps", "StatefulSet")
            || !kinds::is_built_in(&key.group)
    })
}

fn is_data_kind(key: &ObjectKey, rules: &Rules) -> bool {
    rules.data_kinds.iter().any(|kind| kind.matches(key))
}

/// The namespace in which the copy's data would be, or none for anywhere.
fn scope_of<'a>(key: &'a ObjectKey, object: &LiveObject) -> &'a str {
    match key {
        _ if key.is_namespace() => &key.name,
        _ if object.is_cluster_scoped => "",
        _ => &key.namespace,
    }
}

type Doomed<'a> = (&'a CopyPlan<'a>, &'a LiveObject);

impl Taken {
    /// `None` while that is not known.
    pub fn is_any(&self) -> Option<bool> {
        (!self.is_unknown).then_some(!self.objects.is_empty() || self.gap.is_some())
    }

    pub(super) fn add(&mut self, item: &Item, taker: Option<Taker>) {
        let volume = item.detail.as_ref().and_then(|detail| detail.volume.clone());
        let volume = volume.filter(|name| kinds::is_claim(&item.key) && is_object_name(name));
        self.objects.insert(item.uid.clone(), item.into());
        self.takers.extend(taker.map(|taker| (item.uid.clone(), taker)));
        self.volumes.extend(volume.map(|name| (item.uid.clone(), name)));
    }

    pub fn sorted(&self) -> Vec<DataObject> {
        Vec::from_iter(self.objects.values().cloned().collect::<BTreeSet<_>>())
    }

    pub(super) fn by<'a>(
        removal: &Removal,
        doomed: &[&'a CopyPlan<'a>],
        copies: &[CopyPlan],
        observed: &ClusterObservations,
        cx: &Context,
    ) -> Self {
        let (mut taken, rules, now) = (Self::default(), &*cx.fleet.rules, cx.now);
        let is_usual = |copy: &CopyPlan| usually_has_data(copy.facts.entry, rules);
        let is_beside_data = |copy: &CopyPlan| cx.host.namespaces_with_others_data.contains(&copy.key().namespace);
        let is_suspect = |copy: &CopyPlan| {
            copy.facts.entry.data != Some(false) && (removal.is_implied() || is_beside_data(copy)) || is_usual(copy)
        };
        let mut scopes = BTreeMap::<&str, Vec<Doomed>>::new();
        for &copy in doomed.iter().filter(|copy| is_suspect(copy)) {
            // One that cannot be read cannot be deleted either, and is judged when it can.
            taken.is_unknown |= copy.facts.observation.is_unread();
            let Some(object) = copy.facts.last_seen() else { continue };
            scopes.entry(scope_of(copy.key(), object)).or_default().push((copy, object));
            if copy.facts.entry.data == Some(true) {
                taken.objects.insert(object.uid.clone(), DataObject { object: copy.key().clone(), size: None });
                taken.takers.insert(object.uid.clone(), copy.into());
            }
        }
        let owners = Owners::of(doomed, copies);
        for (namespace, suspects) in scopes.into_iter().filter(|_| !rules.data_kinds.is_empty()) {
            let key = ObjectKey::new("", "", namespace, "");
            let observation = observed.of(&key);
            let Some(listed) = observation.listed(Subject::Data).filter(|it| it.at >= removal.since.min(now)) else {
                taken.is_unknown = true;
                taken.is_failing |= observation.failure.is_some();
                taken.due.push(Read::now(&key, LIST));
                continue;
            };
            let by_uid = listed.listing.by_uid();
            for item in owners.take(&listed.listing).filter(|item| is_data_kind(&item.key, rules)) {
                taken.add(item, owners.taker(item, &by_uid).map(Taker::from));
                if item.is_kept && !item.owners.is_empty() && !copies.iter().any(|copy| *copy.key() == item.key) {
                    taken.kept_by_others.insert(item.uid.clone());
                }
            }
            taken.listed_at = taken.listed_at.max(Some(listed.at));
            if suspects.iter().any(|(copy, _)| is_usual(copy)) {
                taken.gap = taken.gap.take().or_else(|| listed.listing.gap.clone());
            }
            // A claim that has changed since, which its DELETE's precondition brings to light, may have been bound.
            let may_be_bound = |(copy, object): &Doomed| {
                kinds::is_claim(copy.key())
                    && copy.facts.observation.found_at > listed.at
                    && !taken.objects.contains_key(&object.uid)
            };
            let is_newer = |(_, object): &Doomed| listed.may_lack.contains(&object.uid);
            if now >= after(listed.at, FRESH) || suspects.iter().any(|it| is_newer(it) || may_be_bound(it)) {
                taken.due.push(Read::now(&key, LIST));
            }
            taken.repeats.push(Read::at(listed.repeat_at(), &key, LIST));
        }
        taken
    }
}

/// The copies whose fate decides that of listed objects, as UIDs.
#[derive(Default)]
struct Owners<'a> {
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
    fn of(doomed: &[&'a CopyPlan<'a>], copies: &'a [CopyPlan]) -> Self {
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
    fn taker(&self, item: &Item, by_uid: &BTreeMap<&str, &Item>) -> Option<&'a CopyPlan<'a>> {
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

    fn take<'l>(&self, listing: &'l Listing) -> impl Iterator<Item = &'l Item> {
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
