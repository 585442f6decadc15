//! Watches of the objects that carry this federation's label, one for each kind in use.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use dashmap::DashMap;
use futures::StreamExt;
use kascade_api::{ObjectKey, Owner, marks};
use kascade_plan::{Found, LiveObject, Reply, WatchEvent, is_newer};
use kube::{
    Api,
    api::{ApiResource, GroupVersionKind},
    runtime::watcher::{self, Event},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use crate::{
    Notice, RawObject, SHARDS, Sink,
    discovery::Served,
    fetched::WHOLE_PAGE,
    list_and_watch,
    listing::key_of,
    session::Session,
    tasks::{Task, supervise},
    throttle::Flow,
};

/// How long a request waits for its kind's first list. A change before that list could otherwise go unseen.
const SYNC_TIMEOUT: Duration = Duration::from_secs(2);
const FORBIDDEN_RETRY: Duration = Duration::from_secs(60);

pub(crate) type Sessions = watch::Receiver<Option<Arc<Session>>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Scope {
    cluster_id: String,
    group: String,
    kind: String,
    /// Empty for all namespaces.
    namespace: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Starting,
    Synced,
    Failing,
    Forbidden,
}

pub(crate) struct Watch {
    scope: Scope,
    phase: watch::Sender<Phase>,
    /// Kept across sessions, so that a relist can tell what vanished meanwhile.
    objects: Mutex<HashMap<ObjectKey, Arc<LiveObject>>>,
    /// What owners have learned from replies, and the watch has yet to see. A list cannot show that a restore undid it.
    unseen: Mutex<HashMap<ObjectKey, Unseen>>,
    has_listed: AtomicBool,
    sink: Sink,
}

struct Unseen {
    owner: Owner,
    /// `None` if the copy has gone, or has lost its marks.
    resource_version: Option<String>,
}

pub(crate) struct Watches {
    all: DashMap<Scope, Arc<Watch>>,
    selector: String,
    sessions: Sessions,
    sink: Sink,
}

impl Watches {
    pub fn new(federation: &str, sessions: Sessions, sink: Sink) -> Arc<Self> {
        Arc::new(Self {
            all: DashMap::with_shard_amount(SHARDS),
            selector: format!("{}={federation}", marks::FEDERATION),
            sessions,
            sink,
        })
    }

    /// The watch that covers a namespace: of the whole cluster, unless the member grants only some namespaces.
    pub async fn covering(self: &Arc<Self>, session: &Session, served: &Served, namespace: &str) -> Arc<Watch> {
        let (cluster_id, group, kind) = (session.cluster_id.clone(), served.group.clone(), served.kind.clone());
        let scope = Scope { cluster_id, group, kind, namespace: String::new() };
        let whole = self.ensure(scope.clone()).await;
        if *whole.phase.borrow() == Phase::Forbidden && served.namespaced {
            return self.ensure(Scope { namespace: namespace.into(), ..scope }).await;
        }
        whole
    }

    async fn ensure(self: &Arc<Self>, scope: Scope) -> Arc<Watch> {
        let start = || {
            let (phase, objects) = (watch::Sender::new(Phase::Starting), Mutex::default());
            let (unseen, has_listed, sink) = (Mutex::default(), AtomicBool::new(false), self.sink.clone());
            let watch = Arc::new(Watch { scope: scope.clone(), phase, objects, unseen, has_listed, sink });
            let (watches, kept) = (self.clone(), watch.clone());
            tokio::spawn(supervise(Task::MemberWatch, move || watches.clone().keep(kept.clone())));
            watch
        };
        let watch = self.all.entry(scope.clone()).or_insert_with(start).clone();
        _ = tokio::time::timeout(SYNC_TIMEOUT, watch.phase.subscribe().wait_for(|phase| *phase != Phase::Starting))
            .await;
        watch
    }

    /// Runs in every session with its cluster, until the member queue goes or the kind is no longer served.
    async fn keep(self: Arc<Self>, watch: Arc<Watch>) {
        watch.phase.send_replace(Phase::Starting);
        let mut sessions = self.sessions.clone();
        let is_ours = |it: &Option<Arc<Session>>| {
            it.as_ref().is_some_and(|it| it.cluster_id == watch.scope.cluster_id && !it.ended.is_cancelled())
        };
        while let Some(session) = sessions.wait_for(is_ours).await.ok().and_then(|session| session.clone()) {
            if session.ended.run_until_cancelled(watch.follow(&session, &self.selector)).await.is_some() {
                break;
            }
            watch.phase.send_replace(Phase::Starting);
        }
        self.all.remove(&watch.scope);
        watch.phase.send_replace(Phase::Failing);
        watch.retain(&HashSet::new());
    }
}

impl Watch {
    /// What the watch has of an object. That it has nothing proves nothing.
    pub fn get(&self, key: &ObjectKey) -> Option<Arc<LiveObject>> {
        (*self.phase.borrow() == Phase::Synced).then(|| self.objects().get(key).cloned()).flatten()
    }

    /// To be called with each reply about an object, before its owner has it.
    pub fn note(&self, key: &ObjectKey, reply: &Reply) {
        let marked = match reply {
            Reply::Found(Found::Object(object)) | Reply::Compared(object, _) => object.owner.as_ref().zip(Some(object)),
            Reply::Found(Found::Nothing) => None,
            _ => return,
        };
        let objects = self.objects();
        let news = match (marked, objects.get(key)) {
            (Some((_, object)), Some(seen)) if !is_newer(&object.resource_version, &seen.resource_version) => None,
            (Some((owner, object)), _) => Some((owner.clone(), Some(object.resource_version.clone()))),
            (None, seen) => seen.and_then(|seen| Some((seen.owner.clone()?, None))),
        };
        match news {
            Some((owner, resource_version)) => {
                self.unseen.lock().insert(key.clone(), Unseen { owner, resource_version })
            }
            None => self.unseen.lock().remove(key),
        };
    }

    fn objects(&self) -> MutexGuard<'_, HashMap<ObjectKey, Arc<LiveObject>>> {
        self.objects.lock()
    }

    /// Returns when the kind is no longer served.
    async fn follow(&self, session: &Session, selector: &str) {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_max_delay(Duration::from_secs(10));
        let backoff = backoff.with_jitter().without_max_times();
        let (mut delays, mut fresh) = (backoff.build(), false);
        let client = session.connection.clients.for_watch();
        loop {
            let phase = match session.resolve(&self.scope.group, &self.scope.kind, None, fresh).await {
                Ok(None) => return,
                Ok(Some(served)) => {
                    session.connection.throttle.wait_out_pause(Flow::of(&served.collection(""))).await;
                    match served.is_read_whole() {
                        true => self.stream::<true>(client.clone(), &served, selector).await,
                        false => self.stream::<false>(client.clone(), &served, selector).await,
                    }
                }
                Err(_) => Phase::Failing,
            };
            if self.phase.send_replace(phase) == Phase::Synced && phase == Phase::Failing {
                delays = backoff.build();
            }
            fresh = phase == Phase::Failing;
            if fresh {
                session.connection.clients.count_break();
            }
            tokio::time::sleep(delays.next().filter(|_| phase == Phase::Failing).unwrap_or(FORBIDDEN_RETRY)).await;
        }
    }

    /// Lists and watches until the first error.
    async fn stream<const WHOLE: bool>(&self, client: kube::Client, served: &Served, selector: &str) -> Phase {
        let kind = GroupVersionKind::gvk(&served.group, &served.version, &served.kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &served.plural);
        let api: Api<RawObject<WHOLE>> = match self.scope.namespace.as_str() {
            "" => Api::all_with(client, &resource),
            namespace => Api::namespaced_with(client, namespace, &resource),
        };
        let config = watcher::Config::default().labels(selector);
        let config = if WHOLE { config.page_size(WHOLE_PAGE) } else { config };
        let (mut events, mut listed) = (list_and_watch(api, config), HashSet::new());
        loop {
            match events.next().await {
                Some(Ok(Event::Init)) => listed.clear(),
                Some(Ok(Event::InitApply(it))) => {
                    listed.insert(key_of(served, &it.metadata));
                    self.listed(key_of(served, &it.metadata), it.cut_down(served));
                }
                Some(Ok(Event::InitDone)) => {
                    self.retain(&std::mem::take(&mut listed));
                    if self.has_listed.swap(true, Relaxed) {
                        let unseen = std::mem::take(&mut *self.unseen.lock());
                        unseen.iter().for_each(|(key, unseen)| self.rewound(key, &unseen.owner));
                    }
                    self.phase.send_replace(Phase::Synced);
                }
                Some(Ok(Event::Apply(it))) => self.changed(key_of(served, &it.metadata), it.cut_down(served)),
                Some(Ok(Event::Delete(it))) => {
                    self.vanished(&key_of(served, &it.metadata), it.metadata.resource_version)
                }
                Some(Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                    | watcher::Error::WatchFailed(kube::Error::Api(status))
                    | watcher::Error::WatchError(status),
                )) if status.code == 403 => {
                    return Phase::Forbidden;
                }
                // The error is not logged: one from decoding quotes the object.
                Some(Err(_)) | None => return Phase::Failing,
            }
        }
    }

    /// Owners ignore a version that is not newer than theirs, and news of an object that they have seen go.
    fn listed(&self, key: ObjectKey, object: LiveObject) {
        let old = self.objects().get(&key).cloned();
        let may_be_restored = match &old {
            Some(old) => **old != object && !is_newer(&object.resource_version, &old.resource_version),
            None => self.has_listed.load(Relaxed),
        };
        let owners = [old.and_then(|old| old.owner.clone()), object.owner.clone()];
        self.changed(key.clone(), object);
        owners.iter().flatten().filter(|_| may_be_restored).for_each(|owner| self.rewound(&key, owner));
    }

    fn rewound(&self, key: &ObjectKey, owner: &Owner) {
        let (cluster_id, key) = (self.scope.cluster_id.clone(), key.clone());
        (self.sink)(owner, Notice { cluster_id, key, watch_event: WatchEvent::Rewound, is_significant: true });
    }

    fn changed(&self, key: ObjectKey, object: LiveObject) {
        let object = Arc::new(object);
        let old = self.objects().insert(key.clone(), object.clone());
        if let Entry::Occupied(unseen) = self.unseen.lock().entry(key.clone())
            && unseen.get().resource_version.as_ref() == Some(&object.resource_version)
        {
            unseen.remove();
        }
        let is_significant = old.as_ref().is_none_or(|old| !old.is_as_good_as(&object));
        let previous_owner =
            old.as_ref().and_then(|old| old.owner.as_ref()).filter(|it| Some(*it) != object.owner.as_ref());
        for owner in object.owner.iter().chain(previous_owner) {
            let (cluster_id, watch_event) = (self.scope.cluster_id.clone(), WatchEvent::Changed(object.clone()));
            (self.sink)(owner, Notice { cluster_id, key: key.clone(), watch_event, is_significant });
        }
    }

    fn vanished(&self, key: &ObjectKey, resource_version: Option<String>) {
        let old = self.objects().remove(key);
        if let Entry::Occupied(unseen) = self.unseen.lock().entry(key.clone())
            && let Some(gone_at) = &resource_version
            && unseen.get().resource_version.as_ref().is_none_or(|told| !is_newer(told, gone_at))
        {
            unseen.remove();
        }
        if let Some(owner) = old.as_ref().and_then(|old| old.owner.as_ref()) {
            let cluster_id = self.scope.cluster_id.clone();
            let watch_event = WatchEvent::Vanished { resource_version, last: old.clone() };
            (self.sink)(owner, Notice { cluster_id, key: key.clone(), watch_event, is_significant: true });
        }
    }

    /// A relist reports no deletions.
    fn retain(&self, listed: &HashSet<ObjectKey>) {
        let missing: Vec<_> = self.objects().keys().filter(|key| !listed.contains(key)).cloned().collect();
        missing.iter().for_each(|key| self.vanished(key, None));
    }
}
