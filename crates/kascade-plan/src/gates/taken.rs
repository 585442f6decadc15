//! The data that a removal would take: directly, or with an owner, a Namespace or a CRD that it deletes. A copy
//! that another resource keeps counts as data, whatever its kind.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use kascade_api::{ClusterStatus, DataObject, Entry, ObjectKey, Reason, Removal};

use super::{Read, owners::Owners};
use crate::{
    Item, LiveObject, Request, Rules, Subject, kinds,
    observed::{Context, observation::Listed, observations::ClusterObservations},
    requests::CopyPlan,
    spec::manifest::is_object_name,
    time::after,
};

/// How old a listing may be at the DELETE. It is above the default settle time, so that one listing usually does.
const FRESH: Duration = Duration::from_secs(15);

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

/// A delete that someone typed is not made to wait for a listing unless it has one of these, or is beside a copy that
/// another resource may keep.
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
        cluster: &ClusterStatus,
        cx: &Context,
    ) -> Self {
        let (mut taken, rules, now) = (Self::default(), &*cx.fleet.rules, cx.now);
        let is_usual = |copy: &CopyPlan| usually_has_data(copy.facts.entry, rules);
        let (kept_kinds, observed) = (kept_kinds(cluster, cx), cx.observed.cluster(cluster));
        let is_beside_kept = |copy: &CopyPlan| kept_kinds.iter().any(|kind| kind.namespace == copy.key().namespace);
        let is_suspect = |copy: &CopyPlan| {
            copy.facts.entry.data != Some(false) && (removal.is_implied() || is_beside_kept(copy)) || is_usual(copy)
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
        for kind in kept_kinds.iter().filter(|it| scopes.contains_key(&*it.namespace) && !is_data_kind(it, rules)) {
            let Some(listed) = taken.listed(observed, kind, Subject::Kept, removal, now) else { continue };
            let by_uid = listed.listing.by_uid();
            for item in owners.take(&listed.listing).filter(|item| is_kept_by_another(item, copies)) {
                taken.add(item, owners.taker(item, &by_uid).map(Taker::from));
                taken.kept_by_others.insert(item.uid.clone());
            }
        }
        for (namespace, suspects) in scopes.into_iter().filter(|_| !rules.data_kinds.is_empty()) {
            let key = ObjectKey::new("", "", namespace, "");
            let Some(listed) = taken.listed(observed, &key, Subject::Data, removal, now) else { continue };
            let by_uid = listed.listing.by_uid();
            for item in owners.take(&listed.listing).filter(|item| is_data_kind(&item.key, rules)) {
                taken.add(item, owners.taker(item, &by_uid).map(Taker::from));
                if is_kept_by_another(item, copies) {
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
            if now < after(listed.at, FRESH) && suspects.iter().any(|it| is_newer(it) || may_be_bound(it)) {
                taken.due.push(Read::now(&key, Request::List(Subject::Data)));
            }
        }
        taken
    }

    /// The listing, if it was made since the removal began. Notes when it is to be made again.
    fn listed<'o>(
        &mut self,
        observed: &'o ClusterObservations,
        key: &ObjectKey,
        subject: Subject,
        removal: &Removal,
        now: Timestamp,
    ) -> Option<&'o Listed> {
        let (observation, list) = (observed.of(key), Request::List(subject));
        let listed = observation.listed(subject).filter(|it| it.at >= removal.since.min(now));
        if listed.is_none_or(|it| now >= after(it.at, FRESH)) {
            self.due.push(Read::now(key, list.clone()));
        }
        self.repeats.extend(listed.map(|it| Read::at(it.repeat_at(), key, list)));
        self.is_unknown |= listed.is_none();
        self.is_failing |= listed.is_none() && observation.failure.is_some();
        listed
    }
}

/// Also those that the removal is held for: the other resource may leave the host meanwhile, and orphan its copy.
fn kept_kinds(cluster: &ClusterStatus, cx: &Context) -> BTreeSet<ObjectKey> {
    let is_held = cluster.verdicts.iter().any(|verdict| verdict.reason == Reason::HasData.as_ref());
    let shown = cluster.data.iter().filter(|_| is_held).flat_map(|data| &data.objects);
    let kinds = shown.map(|it| ObjectKey { name: String::new(), ..it.object.clone() });
    kinds.filter(|kind| !kind.namespace.is_empty()).chain(cx.host.kinds_kept_by_others.iter().cloned()).collect()
}

/// Without an owner it could go only with its Namespace, which the gate for contents judges.
fn is_kept_by_another(item: &Item, copies: &[CopyPlan]) -> bool {
    item.is_kept && !item.owners.is_empty() && !copies.iter().any(|copy| *copy.key() == item.key)
}
