//! What each [`Subject`] of a listing takes in.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use kascade_api::{ObjectKey, Reason, split_api_version};
use kascade_plan::{Identity, Item, KindPattern, Listing, OwnerLink, Problem, Subject};
use parking_lot::Mutex;
use tokio::{sync::OnceCell, time::Instant};

use super::{
    builder::{Builder, Tolerate},
    pages::{Listed, Whole},
};
use crate::{
    QueueSettings, Rate, SharedRead,
    discovery::Served,
    failure::Failure,
    session::{JSON, Metadata, Session, ago, decode},
    throttle::Priority,
};

/// How long a member is believed not to serve a data kind. Most serve no VolumeSnapshots, and every implied removal asks.
const UNSERVED_LIFETIME: Duration = Duration::from_secs(5);

type Answer = Result<Arc<Listing>, Failure>;
type SharedListing = SharedRead<Answer>;

/// The listings that are under way, by subject and scope. When a label takes a thousand resources off a cluster,
/// they all ask for the same few.
#[derive(Default)]
pub(crate) struct SharedListings {
    under_way: Mutex<HashMap<(Subject, String), Weak<SharedListing>>>,
    /// It is the same for as long as the credentials are.
    pub(super) identity: OnceCell<Identity>,
}

impl SharedListings {
    fn of(&self, subject: Subject, scope: &str) -> Arc<SharedListing> {
        let mut all = self.under_way.lock();
        all.retain(|_, listing| listing.strong_count() > 0);
        let entry = all.entry((subject, scope.into())).or_default();
        // It lists every kind. Copies ask for it one by one, and would have it made again without a pause.
        let per_second = u32::from(subject == Subject::Blocking);
        let listing = entry.upgrade().unwrap_or_else(|| Arc::new(SharedRead::paced(Rate::new(per_second, 1))));
        *entry = Arc::downgrade(&listing);
        listing
    }
}

impl Session {
    /// By calls that begin after this one does. With `fresh`, what discovery said earlier is not trusted.
    pub async fn list_subject(
        &self,
        subject: Subject,
        key: &ObjectKey,
        settings: &QueueSettings,
        fresh: bool,
    ) -> Answer {
        let asked_at = Instant::now();
        let listing = match subject {
            Subject::Contents => {
                let mut contents = self.gather_contents(key, &settings.unlisted_kinds).await;
                contents.add_outside_owners().await;
                Arc::new(contents.finish_anyway())
            }
            Subject::Data => {
                let list = || self.data(&key.namespace, &settings.data_kinds, fresh);
                return self.listings.of(subject, &key.namespace).since(asked_at, list).await;
            }
            Subject::Pods => {
                self.listings.of(subject, &key.namespace).since(asked_at, || self.pods(&key.namespace, fresh)).await?
            }
            Subject::Kept => {
                let shared = self.listings.of(subject, &key.to_string());
                shared.since(asked_at, || self.kept_dependents(key, fresh)).await?
            }
            Subject::Object => Arc::new(self.object_and_owners(key, fresh).await?),
            Subject::Access => return self.access(key, fresh).await.map(Arc::new),
            Subject::Dependents | Subject::Blocking => {
                // The key of a cluster-scoped object can have a namespace, from `defaultNamespace`.
                let served = self.resolve(&key.group, &key.kind, None, fresh).await?;
                let namespace = if served.is_some_and(|served| !served.namespaced) { "" } else { &key.namespace };
                self.listings.of(subject, namespace).since(asked_at, || self.owned_objects(subject, namespace)).await?
            }
        };
        self.confirm_identity(Instant::now()).await?;
        Ok(listing)
    }

    /// Everything in a namespace, or everything cluster-scoped if `namespace` is empty, by discovery from `since` on.
    pub async fn list_scope(&self, namespace: &str, since: Instant) -> Listing {
        self.gather_scope(namespace, &events(), since).await.finish_anyway()
    }

    /// What a Namespace or a CRD holds, without the owners of that.
    pub async fn contents(&self, container: &ObjectKey) -> Listing {
        self.gather_contents(container, &events()).await.finish_anyway()
    }

    async fn gather_scope(&self, namespace: &str, skipped: &[KindPattern], since: Instant) -> Builder<'_> {
        let (catalogue, mut builder) = (self.catalogue(None, since).await, Builder::new(self, Tolerate::BrokenApis));
        catalogue.gaps.iter().for_each(|gap| builder.add_gap(&gap.problem));
        let is_listed = |served: &&Served| served.namespaced != namespace.is_empty() && !is_skipped(served, skipped);
        let kinds = catalogue.stored_kinds().filter(is_listed).cloned().collect();
        builder.add_kinds::<Metadata>(kinds, namespace, |_| true).await;
        builder
    }

    async fn gather_contents(&self, container: &ObjectKey, skipped: &[KindPattern]) -> Builder<'_> {
        if container.is_namespace() {
            return self.gather_scope(&container.name, skipped, Instant::now()).await;
        }
        let (plural, group) = container.name.split_once('.').unwrap_or_default();
        let catalogue = self.catalogue(Some(group), Instant::now()).await;
        let mut builder = Builder::new(self, Tolerate::BrokenApis);
        match (catalogue.served.iter().find(|served| served.plural == plural).cloned(), catalogue.gaps.last()) {
            (Some(served), _) => builder.add_kinds::<Metadata>(vec![served], "", |_| true).await,
            (None, Some(gap)) => builder.add_gap(&gap.problem),
            // A CRD that serves no version still stores its objects.
            (None, None) => builder.add_gap(&Problem::new(Reason::KindNotServed, "it is served in no version")),
        }
        builder
    }

    async fn data(&self, namespace: &str, data_kinds: &[KindPattern], fresh: bool) -> Answer {
        let since = if fresh { Instant::now() } else { ago(UNSERVED_LIFETIME) };
        let (mut builder, mut kinds) = (Builder::new(self, Tolerate::Refusals), BTreeMap::new());
        for pattern in data_kinds {
            let (served, gap) = self.kinds_matching(pattern, since, fresh).await;
            gap.iter().for_each(|problem| builder.add_gap(problem));
            let in_scope = served.into_iter().filter(|served| served.namespaced || namespace.is_empty());
            kinds.extend(in_scope.map(|served| ((served.group.clone(), served.kind.clone()), served)));
        }
        let is_data = |item: &Item| data_kinds.iter().any(|pattern| pattern.matches(&item.key));
        builder.add_kinds::<Whole>(kinds.into_values().collect(), namespace, is_data).await;
        builder.add_outside_owners().await;
        let listing = builder.finish()?;
        // As for the DELETE that follows, which also has a UID that ties it to this cluster.
        self.confirm_identity_after_break().await?;
        Ok(Arc::new(listing))
    }

    async fn pods(&self, namespace: &str, fresh: bool) -> Answer {
        let mut builder = Builder::new(self, Tolerate::Refusals);
        let kinds = Vec::from_iter(self.resolve("", "Pod", None, fresh).await?);
        let names_any = |pod: &Item| pod.detail.as_ref().is_some_and(|detail| !detail.names.is_empty());
        builder.add_kinds::<Whole>(kinds, namespace, names_any).await;
        builder.finish().map(Arc::new)
    }

    async fn kept_dependents(&self, kind: &ObjectKey, fresh: bool) -> Answer {
        let mut builder = Builder::new(self, Tolerate::BrokenApis);
        let kinds =
            Vec::from_iter(self.resolve(&kind.group, &kind.kind, None, fresh).await?.filter(|it| it.namespaced));
        builder.add_kinds::<Metadata>(kinds, &kind.namespace, |item| item.is_kept && !item.owners.is_empty()).await;
        builder.add_outside_owners().await;
        builder.finish().map(Arc::new)
    }

    async fn object_and_owners(&self, key: &ObjectKey, fresh: bool) -> Result<Listing, Failure> {
        let mut builder = Builder::new(self, Tolerate::Refusals);
        let served = self.resolve(&key.group, &key.kind, None, fresh).await?;
        if let Some(served) = served.filter(|served| !served.namespaced || !key.namespace.is_empty()) {
            match self.read(Priority::Removal, served.path(key), JSON).await {
                Ok(body) => builder.add(decode::<Whole>(&body, "an object")?.into_item(&served)),
                Err(Failure::NotFound { name, .. }) if name == key.name => {}
                Err(failure) => builder.add_failure(key, failure),
            }
        }
        builder.add_outside_owners().await;
        builder.finish()
    }

    /// Every object that has an owner or is one, or only those that block one, in a namespace or, if that is empty, in
    /// the whole cluster.
    async fn owned_objects(&self, subject: Subject, namespace: &str) -> Answer {
        let catalogue = self.catalogue(None, Instant::now()).await;
        let mut builder = Builder::new(self, Tolerate::BrokenApis);
        for gap in &catalogue.gaps {
            // An API server that is starting is not one broken API.
            if gap.group.is_none() && gap.problem.reason != Reason::Forbidden {
                return Err(Failure::Refused(gap.problem.clone()));
            }
            builder.add_gap(&gap.problem);
        }
        let is_listed = |served: &&Served| (served.namespaced || namespace.is_empty()) && !served.is_event();
        let kinds = catalogue.stored_kinds().filter(is_listed).cloned().collect();
        // The whole cluster is listed for a cluster-scoped owner, which nearly no Pod has.
        let elsewhere = catalogue.served.iter().filter(|served| served.namespaced && namespace.is_empty());
        let elsewhere: HashSet<_> = elsewhere.map(|served| (served.group.as_str(), served.kind.as_str())).collect();
        let blocks =
            |it: &OwnerLink| it.blocks && !elsewhere.contains(&(split_api_version(&it.api_version).0, &it.kind));
        let is_wanted = |item: &Item| subject == Subject::Dependents || item.owners.iter().any(blocks);
        builder.add_kinds::<Metadata>(kinds, namespace, is_wanted).await;
        let mut listing = builder.finish()?;
        keep_owned_and_owners(&mut listing.items);
        Ok(Arc::new(listing))
    }
}

/// An owner that has none of its own stays too, or it would seem to be gone.
fn keep_owned_and_owners(items: &mut Vec<Item>) {
    let owners: HashSet<_> = items.iter().flat_map(|item| &item.owners).map(|owner| owner.uid.clone()).collect();
    items.retain(|item| !item.owners.is_empty() || owners.contains(&item.uid));
    items.shrink_to_fit();
}

fn events() -> [KindPattern; 1] {
    ["Event".into()]
}

fn is_skipped(served: &Served, skipped: &[KindPattern]) -> bool {
    skipped.iter().any(|pattern| pattern.is_whole_kind() && pattern.matches_kind(&served.group, &served.kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_of_dependents_keeps_their_owners_and_nothing_unrelated() {
        let item = |uid: &str, owner: Option<&str>| {
            let owners = Vec::from_iter(owner.map(|uid| OwnerLink { uid: uid.into(), ..OwnerLink::default() }));
            Item { uid: uid.into(), owners, ..Item::default() }
        };
        let related = [item("deployment", None), item("replica-set", Some("deployment")), item("pod", Some("gone"))];
        let mut items = [&related[..], &[item("unrelated", None)]].concat();
        keep_owned_and_owners(&mut items);
        assert_eq!(items, related);
    }

    #[test]
    fn only_a_pattern_for_a_whole_kind_in_its_own_group_skips_that_kind() {
        let skipped = KindPattern::all(["Lease", "ServiceAccount/default"]);
        for (group, kind, expected) in
            [("coordination.k8s.io", "Lease", true), ("example.com", "Lease", false), ("", "ServiceAccount", false)]
        {
            let (group, version, kind, plural) = (group.into(), "v1".into(), kind.into(), String::new());
            let served = Served { group, version, kind, plural, namespaced: true, stored: true, has_status: false };
            assert_eq!(is_skipped(&served, &skipped), expected, "{served:?}");
        }
    }

    #[test]
    fn a_listing_is_shared_within_a_namespace_and_kept_only_while_someone_waits_for_it() {
        let listings = SharedListings::default();
        let first = listings.of(Subject::Data, "shop");
        assert!(Arc::ptr_eq(&first, &listings.of(Subject::Data, "shop")));
        assert!(!Arc::ptr_eq(&first, &listings.of(Subject::Data, "blog")));
        assert!(!Arc::ptr_eq(&first, &listings.of(Subject::Dependents, "shop")));
        drop(first);
        let _other = listings.of(Subject::Data, "");
        assert_eq!(listings.under_way.lock().len(), 1);
    }
}
