//! A listing of part of a member, with who owns what.

use std::collections::{BTreeMap, BTreeSet};

use kascade_api::{DataObject, ObjectKey, ObjectMeta, marks};
use serde::Serialize;
use serde_json::Value;

use super::{live::lookup, platform, pods};
use crate::{Origin, kinds, spec::addresses};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listing {
    /// What was listed, and the owners of that, wherever they are. An owner that is not among them is gone.
    pub items: Vec<Item>,
    /// What could not be listed or read.
    pub gap: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Item {
    pub key: ObjectKey,
    pub uid: String,
    pub owners: Vec<OwnerLink>,
    pub terminating: bool,
    pub finalizers: Vec<String>,
    /// It has the marks of some resource.
    pub is_copy: bool,
    /// It has a keep mark, and is a copy or was one until it was orphaned.
    pub is_kept: bool,
    /// Its name or its marks say that OpenShift or Istio made it.
    pub is_platforms: bool,
    /// It is here only as an owner of something that was listed.
    pub outside: bool,
    pub detail: Option<Box<Detail>>,
}

/// What metadata does not say, from listings that read whole objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Detail {
    pub size: Option<String>,
    /// The PersistentVolume that a claim is, or asks to be, bound to.
    pub volume: Option<String>,
    /// A Service's node ports and cluster IPs.
    pub addresses: Vec<String>,
    /// The ConfigMaps, Secrets and ServiceAccount that a Pod needs.
    pub names: Vec<ObjectKey>,
}

/// An owner reference.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnerLink {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
    /// A Foreground delete of the owner waits for this dependent.
    #[serde(rename = "blockOwnerDeletion")]
    pub blocks: bool,
}

impl OwnerLink {
    pub(crate) fn all_of(meta: &ObjectMeta) -> Vec<Self> {
        Vec::from_iter(meta.owner_references.iter().flatten().map(|owner| Self {
            api_version: owner.api_version.clone(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
            uid: owner.uid.clone(),
            controller: owner.controller == Some(true),
            blocks: owner.block_owner_deletion == Some(true),
        }))
    }
}

impl Item {
    pub fn new(key: ObjectKey, meta: ObjectMeta) -> Self {
        let has = |map: &Option<BTreeMap<String, String>>, mark| map.as_ref().is_some_and(|map| map.contains_key(mark));
        let is_copy = has(&meta.labels, marks::OWNER_UID) && has(&meta.annotations, marks::OWNER);
        let has_keep_mark = marks::keep_mark(lookup(&meta.labels), lookup(&meta.annotations)).is_some();
        Self {
            is_platforms: platform::is_marked(&key, lookup(&meta.labels), lookup(&meta.annotations)),
            key,
            is_copy,
            is_kept: has_keep_mark && (is_copy || matches!(Origin::of(&meta), Some(Origin::Kept(_)))),
            owners: OwnerLink::all_of(&meta),
            uid: meta.uid.unwrap_or_default(),
            terminating: meta.deletion_timestamp.is_some(),
            finalizers: meta.finalizers.unwrap_or_default(),
            outside: false,
            detail: None,
        }
    }

    pub fn with_detail(self, object: &Value) -> Self {
        let text = |path: &str| object.pointer(path)?.as_str().filter(|text| !text.is_empty()).map(String::from);
        let sizes = [
            "/status/capacity/storage",
            "/spec/capacity/storage",
            "/status/restoreSize",
            "/spec/resources/requests/storage",
        ];
        let addresses = if kinds::is_service(&self.key) { addresses::of(object) } else { Vec::new() };
        let size = sizes.into_iter().find_map(text).map(|size| crate::one_line(&size, 32));
        let names = if self.key.is("", "Pod") { pods::named_by(&self.key.namespace, object) } else { Vec::new() };
        Self { detail: Some(Box::new(Detail { size, volume: text("/spec/volumeName"), addresses, names })), ..self }
    }

    /// For an item of one of `deletion.data_kinds`. A claim holds nothing until it has been bound, and the claim of a
    /// Pod's ephemeral volume is scratch space.
    pub fn holds_data(&self) -> bool {
        let is_ephemeral = self.owners.iter().any(|owner| {
            owner.kind == "Pod" && self.key.name.strip_prefix(&owner.name).is_some_and(|rest| rest.starts_with('-'))
        });
        let is_bound = self.detail.as_ref().is_some_and(|detail| detail.volume.is_some());
        !kinds::is_claim(&self.key) || is_bound && !is_ephemeral
    }
}

impl From<&Item> for DataObject {
    fn from(item: &Item) -> Self {
        Self { object: item.key.clone(), size: item.detail.as_ref().and_then(|detail| detail.size.clone()) }
    }
}

impl Listing {
    pub(crate) fn by_uid(&self) -> BTreeMap<&str, &Item> {
        self.items.iter().map(|item| (item.uid.as_str(), item)).collect()
    }

    /// The UIDs of what the platform puts into every namespace.
    pub(crate) fn made_by_platform(&self) -> BTreeSet<&str> {
        let companions = platform::companions(self.items.iter().map(|item| &item.key));
        let made = self.items.iter().filter(|item| item.is_platforms || companions.contains(&item.key));
        made.map(|item| item.uid.as_str()).collect()
    }

    /// What the garbage collector deletes once the objects with the UIDs `gone` have gone: each item that has an owner
    /// among those, directly or not, and no owner that `stays`.
    pub(crate) fn collected_with<'a>(
        &'a self,
        gone: impl IntoIterator<Item = &'a str>,
        stays: impl Fn(&str) -> bool,
    ) -> Vec<&'a Item> {
        let mut dependents = BTreeMap::<&str, Vec<&Item>>::new();
        for item in &self.items {
            item.owners.iter().for_each(|owner| dependents.entry(&owner.uid).or_default().push(item));
        }
        let mut gone: BTreeSet<_> = gone.into_iter().collect();
        let (mut queue, mut collected) = (Vec::from_iter(gone.iter().copied()), Vec::new());
        while let Some(owner) = queue.pop() {
            for &item in dependents.get(owner).into_iter().flatten() {
                let is_unowned = item.owners.iter().all(|owner| gone.contains(&*owner.uid) || !stays(&owner.uid));
                if is_unowned && gone.insert(&item.uid) {
                    queue.push(&item.uid);
                    collected.push(item);
                }
            }
        }
        collected
    }
}
