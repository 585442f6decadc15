//! What one owner has learned by its own reads. It lives in memory only: after a restart everything is unknown again.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
    time::Duration,
};

use jiff::Timestamp;
use kascade_api::{ClusterStatus, Entry, ObjectKey, Owner, Record};

use super::observation::{Observation, Written};
use crate::{
    Dispatch, Fleet, Found, HostView, Installation, Purpose, Reachability, Reply, Request, Rules, Subject, WatchEvent,
    kinds, namesakes::namesakes, time::after,
};

/// How long a live read of the host allows DELETEs.
pub const LIVE_READ_LIFETIME: Duration = Duration::from_secs(5);

/// A listing that a hold rests on is made again sooner than this.
const UNUSED_LISTING_LIFETIME: Duration = Duration::from_secs(120);

/// A host object that a DELETE rests on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HostObject {
    /// The owner's resource, or the fact that there is none.
    Resource,
    PendingRemoval(String),
    Cluster(String),
    /// The resource and the PendingRemovals of this name, one of which is handing over a copy that has to be replaced.
    PreviousOwner(Owner),
}

/// Whether a create of unknown outcome could still land on a cluster. Switching a volume to Retain counts as one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum LateCreate {
    #[default]
    None,
    /// The member has not answered since.
    Possible,
    /// Only a read made from this time on proves absence.
    Until(Timestamp),
}

impl LateCreate {
    pub fn is_possible_at(self, time: Timestamp) -> bool {
        match self {
            Self::None => false,
            Self::Possible => true,
            Self::Until(end) => time < end,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ClusterObservations {
    pub late_create: LateCreate,
    /// When a copy was last orphaned there.
    pub orphaned_at: Option<Timestamp>,
    /// When the member itself, and not a watch's cache, last answered about a copy.
    pub answered_at: Option<Timestamp>,
    /// Boxed, because a map takes room for eleven values at a time and most resources have few.
    objects: BTreeMap<Box<ObjectKey>, Box<Observation>>,
    /// The few objects for which it matters that another settles. Telling all of them would cost the square of their number.
    concerned: BTreeSet<ObjectKey>,
}

impl ClusterObservations {
    pub fn of(&self, key: &ObjectKey) -> &Observation {
        static UNSEEN: LazyLock<Observation> = LazyLock::new(Observation::default);
        self.objects.get(key).map_or(&*UNSEEN, Box::as_ref)
    }

    pub fn is_awaiting_reply(&self) -> bool {
        self.objects.values().any(|observation| observation.is_awaiting_reply())
    }

    fn one_settled(&mut self, has_gone: bool) {
        self.concerned.retain(|key| {
            self.objects.get_mut(key).is_some_and(|other| {
                other.neighbour_settled(has_gone);
                other.heeds_neighbours()
            })
        });
    }

    /// Changes what is known of one object. If it turns out to be a new one, the listings of data are told.
    fn update(&mut self, key: &ObjectKey, change: impl FnOnce(&mut Observation)) {
        let observation = self.objects.entry(key.clone().into()).or_default();
        let before = observation.last.clone();
        change(observation);
        if observation.heeds_neighbours() {
            self.concerned.insert(key.clone());
        } else {
            self.concerned.remove(key);
        }
        if let Some(new) = observation.last.clone().filter(|it| before.is_none_or(|old| old.uid != it.uid)) {
            // Their keys have no kind, and so come first.
            let listings = self.objects.iter_mut().take_while(|(key, _)| key.kind.is_empty());
            listings.for_each(|(_, listing)| listing.neighbour_appeared(&new.uid));
        }
    }
}

/// How things stood when this process first saw the resource's deletion, for as long as status does not say.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DeletionSeen {
    pub at: Timestamp,
    /// The members that were being unjoined. The host's timestamps are whole seconds, and cannot say which came first.
    pub unjoined: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Observations {
    /// By cluster identity.
    clusters: BTreeMap<String, ClusterObservations>,
    /// When the host was last read live, and what was read.
    pub live_read: Option<(Timestamp, BTreeSet<HostObject>)>,
    /// The UID of the resource that the next two are about.
    resource_uid: Option<String>,
    pub installation: Option<Installation>,
    pub deletion_seen: Option<DeletionSeen>,
    /// The copies that the status which is being written is the first to owe, by cluster identity.
    pub newly_recorded: Vec<(String, Vec<ObjectKey>)>,
    /// The UID of the resource whose finalizer this process has set out to remove.
    pub released: Option<String>,
    /// The labels of host namespaces; none for one that does not exist.
    pub namespaces: BTreeMap<String, BTreeMap<String, String>>,
}

impl Observations {
    /// For an owner that is new to this process. Whoever wrote the record may have had a create on its way.
    pub fn resume(host: &HostView) -> Self {
        let possible = || ClusterObservations { late_create: LateCreate::Possible, ..Default::default() };
        let creating = records(host).filter(|(_, record, _)| record.creating);
        let retaining = host.pending_removals.iter().filter(|it| it.spec.volume.is_some());
        let ids = creating.map(|(id, ..)| id).chain(retaining.map(|it| it.spec.cluster_id.as_str()));
        Self { clusters: ids.map(|id| (id.to_owned(), possible())).collect(), ..Self::default() }
    }

    pub fn sent(&mut self, dispatch: &Dispatch, now: Timestamp) {
        let cluster = self.clusters.entry(dispatch.cluster_id.clone()).or_default();
        cluster.objects.entry(dispatch.key.clone().into()).or_default().sent(&dispatch.request, now);
    }

    pub fn replied(&mut self, dispatch: &Dispatch, reply: Reply, rules: &Rules, now: Timestamp) {
        let cluster = self.clusters.entry(dispatch.cluster_id.clone()).or_default();
        match (&dispatch.request, &reply) {
            (request, Reply::Lost(_)) if request.needs_a_record() || cluster.late_create.is_possible_at(now) => {
                cluster.late_create = LateCreate::Possible;
            }
            (Request::Read(Purpose::Find), _) => {}
            (request, Reply::Found(found)) => {
                cluster.answered_at = Some(now);
                if cluster.late_create == LateCreate::Possible {
                    cluster.late_create = LateCreate::Until(after(now, rules.late_create_window));
                }
                if matches!(request, Request::Unmark(..)) {
                    cluster.orphaned_at = Some(now);
                }
                if matches!(request, Request::Read(Purpose::Confirm) | Request::Unmark(..)) {
                    let was_there = cluster.of(&dispatch.key).is_unconfirmed();
                    let has_gone = was_there && *found == Found::Nothing;
                    cluster.one_settled(has_gone);
                }
            }
            _ => {}
        }
        cluster.update(&dispatch.key, |observation| observation.replied(&dispatch.request, reply, now));
    }

    /// `key` has no namespace if its kind has none, although the manifest may have named one.
    pub fn watched(&mut self, cluster_id: &str, key: &ObjectKey, event: &WatchEvent, now: Timestamp) {
        let Some(cluster) = self.clusters.get_mut(cluster_id) else { return };
        let others = namesakes(&cluster.objects, key).into_iter().map(|(other, _)| other);
        for other in Vec::from_iter(others.filter(|other| key.namespace.is_empty() || *other == key).cloned()) {
            cluster.update(&other, |observation| observation.watched(event.clone(), now));
        }
    }

    /// The host has taken the status, so no earlier process can have written the copies that it is the first to owe.
    pub fn status_stored(&mut self) {
        let uid: Arc<str> = self.resource_uid.as_deref().unwrap_or_default().into();
        for (cluster_id, keys) in std::mem::take(&mut self.newly_recorded) {
            let cluster = self.clusters.entry(cluster_id).or_default();
            for key in keys {
                let written = &mut cluster.objects.entry(key.into()).or_default().written;
                if *written != Written::Maybe {
                    *written = Written::NeverBy(uid.clone());
                }
            }
        }
    }

    /// The host view was live for `objects` at `began`, and no reply has been taken in since.
    pub fn read_live(&mut self, objects: BTreeSet<HostObject>, began: Timestamp) {
        self.live_read = Some((began, objects));
        let all = self.clusters.values_mut().flat_map(|cluster| cluster.objects.values_mut());
        all.for_each(|observation| observation.before_live_read = true);
    }

    /// Forgets what no record lists any more, and restarts the wait for late creates on members that fell silent.
    pub fn follow(&mut self, host: &HostView, fleet: &Fleet, now: Timestamp) {
        let uid = host.resource.as_ref().map(|resource| &resource.meta.uid);
        if self.resource_uid.as_ref() != uid {
            (self.resource_uid, self.installation, self.deletion_seen) = (uid.cloned(), None, None);
        }
        let is_deleted = host.resource.as_ref().is_some_and(|resource| !resource.is_live());
        if is_deleted && self.deletion_seen.is_none() {
            let unjoined = fleet.members.values().filter(|member| member.unjoined_at.is_some());
            self.deletion_seen = Some(DeletionSeen { at: now, unjoined: unjoined.map(|it| it.name.clone()).collect() });
        }
        let mut all_records = Vec::from_iter(records(host));
        all_records.sort_by_key(|(id, ..)| *id);
        let find_up = || fleet.members.values().filter(|it| it.reachability == Reachability::Up);
        let up = LazyCell::new(|| BTreeSet::from_iter(find_up().filter_map(|it| it.cluster_id.as_ref())));
        self.clusters.retain(|cluster_id, cluster| {
            let records = &all_records[all_records.partition_point(|(id, ..)| *id < cluster_id.as_str())..];
            let records = &records[..records.partition_point(|(id, ..)| id == cluster_id)];
            let listed: BTreeSet<_> = records.iter().flat_map(|(.., entries)| *entries).map(|it| &it.key).collect();
            let is_removing = is_deleted || records.iter().any(|(_, record, _)| record.removal().is_some());
            cluster.objects.retain(|key, observation| {
                let key = key.as_ref();
                // A listing of data has a key without a kind. It has a name if it was made for that StatefulSet.
                let is_needed_listing = || match key.name.as_str() {
                    "" => is_removing,
                    name => {
                        let listing = observation.listed(Subject::Data);
                        listed.contains(&ObjectKey::new("apps", "StatefulSet", &key.namespace, name))
                            && listing.is_none_or(|listing| now < after(listing.at, UNUSED_LISTING_LIFETIME))
                    }
                };
                let is_about_volumes = || {
                    let retained = host.pending_removals.iter().filter(|it| it.spec.cluster_id == *cluster_id);
                    let mut retained = retained.filter_map(|it| it.spec.volume.as_ref());
                    let is_recent =
                        now < after(observation.found_at, UNUSED_LISTING_LIFETIME) || observation.failure.is_some();
                    // The volume is read before there is a PendingRemoval for it.
                    kinds::is_volume(key) && is_recent && !listed.is_empty()
                        || retained.any(|volume| {
                            volume.claim.object == *key || kinds::is_volume(key) && volume.name == key.name
                        })
                };
                observation.is_awaiting_reply()
                    || listed.contains(key)
                    || (key.kind.is_empty() || key.name.is_empty()) && is_needed_listing()
                    || is_about_volumes()
            });
            cluster.concerned.retain(|key| cluster.objects.contains_key(key));
            if cluster.late_create.is_possible_at(now) && !up.contains(cluster_id) {
                cluster.late_create = LateCreate::Possible;
            }
            !records.is_empty() || !cluster.objects.is_empty()
        });
    }

    pub fn cluster(&self, cluster: &ClusterStatus) -> &ClusterObservations {
        self.by_id(cluster.cluster_id.as_deref())
    }

    pub fn by_id(&self, cluster_id: Option<&str>) -> &ClusterObservations {
        static UNSEEN: LazyLock<ClusterObservations> = LazyLock::new(ClusterObservations::default);
        cluster_id.and_then(|id| self.clusters.get(id)).unwrap_or(&UNSEEN)
    }

    /// Whether all of `objects` were read live, with time enough left to send something.
    pub fn has_live_read(&self, objects: &[HostObject], now: Timestamp) -> bool {
        self.live_read.as_ref().is_some_and(|(began, read)| {
            now < after(*began, LIVE_READ_LIFETIME - Duration::from_secs(1))
                && objects.iter().all(|it| read.contains(it))
        })
    }
}

/// Each recorded cluster's identity, with its record and the entries.
fn records(host: &HostView) -> impl Iterator<Item = (&str, &Record, &[Entry])> {
    let of_resources = host.resource.iter().chain(&host.vanished).flat_map(|resource| {
        let clusters = resource.status.clusters.iter();
        clusters.filter_map(move |it| Some((it.cluster_id.as_deref()?, &it.record, &resource.status.inventory[..])))
    });
    let deferred =
        host.pending_removals.iter().map(|it| (it.spec.cluster_id.as_str(), it.record(), &it.spec.objects[..]));
    of_resources.chain(deferred)
}
