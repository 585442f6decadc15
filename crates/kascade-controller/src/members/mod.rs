//! The one task for MemberClusters: it keeps their member queues, publishes the fleet, and writes their status and finalizer.
//!
//! Its writes go one after another, so two joins of one cluster cannot both get their identity recorded.

mod link;
mod renewal;
mod strays;

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use jiff::Timestamp;
use kascade_api::{MemberCluster, MemberClusterStatus, marks};
use kascade_member::QueueSettings;
use kascade_plan::{
    Fleet, Member, Meta, Reachability,
    membership::{self, Roster},
    token,
};
use kube::ResourceExt;
use tokio::time::Instant;

use self::link::Link;
use crate::{
    Pace, Shared,
    cache::decode_cluster,
    host::{HostError, cluster_path, clusters_path},
    monitor::WriteReport,
};

/// How often to look whether a deleted MemberCluster still has removals open, or a halted one a DELETE on its way.
const TICK: Duration = Duration::from_millis(200);

/// A round goes through every member and can wake every resource, so a large fleet gathers its changes for longer.
const SPACING_PER_MEMBER: Duration = Duration::from_micros(200);

/// While it writes. Hundreds of writes to a busy host take minutes, and owners must hear of a halt or a recovery sooner.
const PUBLISH_INTERVAL: Duration = Duration::from_secs(1);

/// A write to a MemberCluster.
enum Change {
    Finalizer { present: bool },
    Status(Box<MemberClusterStatus>),
}

pub(crate) struct Members {
    shared: Arc<Shared>,
    queue_settings: Arc<QueueSettings>,
    links: BTreeMap<String, Link>,
    started_at: Timestamp,
}

impl Members {
    /// Publishes the first fleet before it returns.
    pub fn start(shared: Arc<Shared>) -> Self {
        let queue_settings = Arc::new(shared.settings.queues(shared.rules.federation.clone()));
        let mut members = Self { shared, queue_settings, links: BTreeMap::new(), started_at: Timestamp::now() };
        members.publish();
        members
    }

    pub async fn run(mut self) {
        let mut pace = Pace::default();
        loop {
            let caught_up = self.catch_up_with_restore().await;
            let fleet = self.publish();
            let is_awaited = |it: &Member| it.unjoined_at.is_some() || it.deletion.halted && !self.is_quiet(it);
            let mut pause = fleet.members.values().any(is_awaited).then_some(TICK);
            let mut has_failed =
                caught_up.inspect_err(|it| tracing::warn!("cannot list the MemberClusters: {it}")).is_err();
            has_failed |= !self.write_all().await;
            if has_failed {
                pause = Some(pace.next())
            } else {
                pace = Pace::default()
            }
            _ = tokio::time::timeout(pause.unwrap_or(Duration::MAX), self.shared.members_changed.notified()).await;
            tokio::time::sleep(SPACING_PER_MEMBER * fleet.members.len().try_into().unwrap_or_default()).await;
        }
    }

    /// The watches list again one by one after a restore. A restored resource that was judged by the labels from before
    /// would call its removal off and begin it anew, which hides the restore. So owners wait for this.
    async fn catch_up_with_restore(&mut self) -> Result<(), HostError> {
        let (shared, rollbacks) = (self.shared.clone(), self.shared.cache.rollbacks());
        if shared.fleet_rollbacks.load(SeqCst) == rollbacks {
            return Ok(());
        }
        let clusters = &shared.cache.clusters;
        let mut known: BTreeMap<_, _> = clusters.range(..).into_iter().map(|it| (it.name_any(), it)).collect();
        for stored in shared.host.list(&clusters_path()).await? {
            // As in the watch, one that cannot be decoded is left as it was last known.
            if let (basis, Ok(cluster)) = (known.remove(stored.name()), decode_cluster(&stored)) {
                clusters.learned(stored.name().into(), basis.as_ref(), Some(cluster));
            }
        }
        known.into_iter().for_each(|(name, basis)| clusters.learned(name, Some(&basis), None));
        self.publish();
        shared.fleet_rollbacks.store(rollbacks, SeqCst);
        shared.owners.fleet_changed(true);
        Ok(())
    }

    pub fn publish(&mut self) -> Arc<Fleet> {
        let (shared, all) = (&self.shared, self.shared.cache.clusters.range(..));
        let before = shared.fleet.borrow().clone();
        let (mut members, roster) = (BTreeMap::new(), Roster::of(&all));
        for cluster in &all {
            let name = cluster.name_any();
            let link =
                self.links.entry(name.clone()).or_insert_with(|| Link::new(shared, &name, self.queue_settings.clone()));
            link.follow(shared, &cluster.spec, roster.admit(cluster));
            let member = membership::member(cluster, &link.contact(), &roster);
            let earlier = before.members.get(&name);
            match &member.reachability {
                same if earlier.is_some_and(|earlier| earlier.reachability == *same) => {}
                Reachability::Up => {
                    tracing::info!(cluster = name, cluster_id = member.cluster_id, "the member is ready")
                }
                Reachability::Down(it) => {
                    tracing::warn!(cluster = name, reason = %it.reason, "the member is not ready: {}", it.message)
                }
                Reachability::Connecting => {}
            }
            members.insert(name, member);
        }
        self.links.retain(|name, _| members.contains_key(name));
        shared.queues.retain(|name, _| members.contains_key(name));
        if members == before.members {
            return before;
        }
        let has_new_intent =
            before.members.iter().any(|(name, old)| members.get(name).is_none_or(|new| !new.has_intent_of(old)));
        let fleet = Arc::new(Fleet { rules: shared.rules.clone(), members });
        shared.fleet.send_replace(fleet.clone());
        // Every owner, a suspended one too: the brake counts what labels would take from it.
        shared.owners.fleet_changed(has_new_intent);
        fleet
    }

    /// Makes at most one write for each member, and returns whether nothing failed. Whatever changes the cache has the
    /// loop go round again.
    async fn write_all(&mut self) -> bool {
        let shared = self.shared.clone();
        let read_roster = || Roster::of(&shared.cache.clusters.range(..));
        let (mut roster, mut is_complete) = (read_roster(), true);
        let mut publish_at = Instant::now() + PUBLISH_INTERVAL;
        for name in Vec::from_iter(self.links.keys().cloned()) {
            let Some((cluster, change)) = self.due_change(&name, &roster) else { continue };
            let mut writing = pin!(write(&shared, cluster, change));
            let result = loop {
                if let Ok(result) = tokio::time::timeout_at(publish_at, &mut writing).await {
                    break result;
                }
                self.publish();
                publish_at = Instant::now() + PUBLISH_INTERVAL;
            };
            if let Err(error) = result {
                tracing::warn!(cluster = name, "cannot update the MemberCluster: {error}");
                is_complete = false;
                // A silent host would make the round last for one deadline per member.
                if matches!(error, HostError::NoAnswer(_)) {
                    break;
                }
            }
            // The write may have recorded an identity, which the next member must not get too.
            roster = read_roster();
        }
        is_complete
    }

    fn due_change(&self, name: &String, roster: &Roster) -> Option<(Arc<MemberCluster>, Change)> {
        let fleet = self.shared.fleet.borrow().clone();
        let (member, link) = (fleet.members.get(name)?, self.links.get(name)?);
        let cluster = self.shared.cache.clusters.get(name)?;
        let (meta, now) = (Meta::from(&cluster.metadata), Timestamp::now());
        let contact = link.contact();
        let mut status = membership::status(&cluster, &contact, link.strays().as_ref(), roster, now);
        token::report(&mut status, &cluster, &contact, link.renewal().as_ref(), now);
        // The published fleet must have the halt: only then have the queued DELETEs been withdrawn.
        membership::report_halt(&mut status, &cluster, member.deletion.halted && self.is_quiet(member), now);
        status.federation_id = status.cluster_id.as_ref().map(|_| self.shared.rules.federation.clone());
        let change = match (meta.has_finalizer(marks::FINALIZER), meta.deleted_at) {
            (false, None) => Change::Finalizer { present: true },
            (false, Some(_)) => return None,
            (true, Some(_)) if self.may_release(member, now) => Change::Finalizer { present: false },
            (true, _) if status == cluster.status.clone().unwrap_or_default() => return None,
            (true, _) => Change::Status(Box::new(status)),
        };
        Some((cluster, change))
    }

    fn is_quiet(&self, member: &Member) -> bool {
        self.shared.queues.get(&member.name).is_none_or(|queue| queue.deleting.get() == 0)
    }

    fn may_release(&self, member: &Member, now: Timestamp) -> bool {
        let (resources, pending_removals) =
            (self.shared.cache.all_resources(), self.shared.cache.pending_removals.range(..));
        let (resources, pending_removals) =
            (resources.iter().map(Arc::as_ref), pending_removals.iter().map(Arc::as_ref));
        membership::release_at(member, resources, pending_removals, &self.shared.rules, self.started_at)
            .is_some_and(|at| at <= now)
    }
}

async fn write(shared: &Shared, cluster: Arc<MemberCluster>, change: Change) -> Result<(), HostError> {
    let (host, name, meta) = (&shared.host, cluster.name_any(), Meta::from(&cluster.metadata));
    let path = cluster_path(&name);
    let (written, status) = match change {
        Change::Finalizer { present } => (host.set_finalizer(&path, &meta, present).await, cluster.status.clone()),
        Change::Status(status) => (host.set_status(&path, &meta, &status).await, Some(*status)),
    };
    if written.is_ok() {
        WriteReport::of_member(&cluster, status.as_ref()).publish(shared);
    }
    let latest = match written {
        Ok(metadata) => Some(MemberCluster { metadata, spec: cluster.spec.clone(), status }),
        Err(HostError::Conflict | HostError::Gone) => {
            host.get(&path).await?.as_ref().map(decode_cluster).transpose()?
        }
        Err(error) => return Err(error),
    };
    shared.cache.clusters.learned(name, Some(&cluster), latest);
    shared.members_changed.notify_one();
    Ok(())
}
