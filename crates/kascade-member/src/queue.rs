//! The way to one member.

use std::{sync::Arc, time::Duration};

use kascade_api::{ObjectKey, Owner, Propagation, Reason};
use kascade_plan::{
    Dispatch, Found, KindPattern, Listing, Problem, Purpose, Reply, Request, WatchEvent, membership::Contact,
};
use tokio::{sync::watch, time::Instant};

use crate::{
    Authority, Credentials, Depth, Marked, Traffic,
    bodies::Bodies,
    discovery::Served,
    failure::Failure,
    fair::{Budget, Queues},
    inspector::{CATALOGUE_LIFETIME, Inspector},
    reachability::{Offer, Reachability},
    session::{Session, ago, ended},
    tasks::{Task, supervise},
    throttle::Priority,
    verbs::Target,
    watches::{Sessions, Watches},
};

/// With this many requests under way, an inspection spares the member its read of the copy.
const BUSY: usize = 32;
/// How many requests that place copies are prepared at a time, for one namespace. The others wait without their
/// state. Reads are answered in batches, twice a second, so this is far above the concurrency.
const PREPARED_AT_ONCE: usize = 256;
/// The same for all members together, so that memory does not grow with a burst on hundreds of them.
static PREPARED: Budget = Budget::new(16 * PREPARED_AT_ONCE);

#[derive(Clone, Debug)]
pub struct QueueSettings {
    pub federation: String,
    pub request_timeout: Duration,
    pub probe_interval: Duration,
    pub concurrency: usize,
    /// 0 is no limit.
    pub qps: u32,
    /// What never counts as a Namespace's contents. Whole kinds among it are not listed.
    pub unlisted_kinds: Vec<KindPattern>,
    pub data_kinds: Vec<KindPattern>,
}

/// What a watch saw, for the owner that the object names or named.
#[derive(Clone, Debug)]
pub struct Notice {
    pub cluster_id: String,
    pub key: ObjectKey,
    pub watch_event: WatchEvent,
    /// False if only the version changed, which the next precondition needs but no decision does.
    pub is_significant: bool,
}

pub type Sink = Arc<dyn Fn(&Owner, Notice) + Send + Sync>;

/// Its probes and watches end when it is dropped.
pub struct MemberQueue {
    pub traffic: Arc<Traffic>,
    /// The calls of [`MemberQueue::perform`] that have not returned.
    pub under_way: Depth,
    /// Those of them that are destructive.
    pub deleting: Depth,
    settings: Arc<QueueSettings>,
    offers: watch::Sender<Offer>,
    sessions: Sessions,
    contact: watch::Receiver<Contact>,
    watches: Arc<Watches>,
    bodies: Bodies,
    inspector: Inspector,
    placing: Queues,
}

impl MemberQueue {
    pub fn start(settings: Arc<QueueSettings>, sink: Sink) -> Self {
        let (offers, offered) = watch::channel(None);
        let (session, sessions) = watch::channel(None);
        let (reporter, contact) = watch::channel(Contact::Connecting);
        let (traffic, under_way) = (Arc::<Traffic>::default(), Depth::default());
        let reachability =
            Reachability { settings: settings.clone(), traffic: traffic.clone(), session, contact: reporter };
        tokio::spawn(async move { supervise(Task::Probe, || reachability.run(offered.clone())).await });
        let (bodies, inspector) = (Bodies::new(settings.concurrency), Inspector::default());
        let watches = Watches::new(&settings.federation, sessions.clone(), sink);
        Self {
            traffic,
            under_way,
            deleting: Depth::default(),
            settings,
            offers,
            sessions,
            contact,
            watches,
            bodies,
            inspector,
            placing: Queues::sharing(&PREPARED, PREPARED_AT_ONCE),
        }
    }

    /// Replaces the credentials, or says why there are none.
    pub fn offer(&self, credentials: Result<Credentials, Problem>) {
        self.offers.send_replace(Some(credentials));
    }

    pub fn contact(&self) -> watch::Receiver<Contact> {
        self.contact.clone()
    }

    pub(crate) fn session(&self, cluster_id: &str) -> Result<Arc<Session>, Failure> {
        let session = self.sessions.borrow().clone();
        session.filter(|session| session.cluster_id == cluster_id).ok_or_else(|| Failure::Refused(ended()))
    }

    /// Every object there with this federation's label.
    pub async fn marked(&self, cluster_id: &str) -> Result<Marked, Problem> {
        async { self.session(cluster_id)?.marked(&self.settings.federation).await }.await.map_err(Failure::problem)
    }

    /// Everything in a namespace, or everything cluster-scoped if `namespace` is empty.
    pub async fn listing(&self, cluster_id: &str, namespace: &str) -> Listing {
        match self.session(cluster_id) {
            Ok(session) => session.list_scope(namespace, ago(CATALOGUE_LIFETIME)).await,
            Err(failure) => Listing { items: Vec::new(), gap: Some(failure.problem().message) },
        }
    }

    /// Always returns: each call in it has a deadline, and all end when the member is found to be down.
    pub async fn perform(&self, dispatch: &Dispatch, authority: &Authority) -> Reply {
        let _under_way = self.under_way.enter();
        let _deleting = dispatch.request.is_destructive().then(|| self.deleting.enter());
        let _front = match dispatch.request.is_placing() {
            true => Some(self.placing.reach_front(&dispatch.key.namespace).await),
            false => None,
        };
        let attempt = async |fresh| {
            let session = self.session(&dispatch.cluster_id)?;
            Box::pin(self.attempt(&session, dispatch, authority, fresh)).await
        };
        match attempt(false).await {
            // The kind may have moved to another version, or gone.
            Err(Failure::NoSuchPath) => attempt(true).await,
            result => result,
        }
        .unwrap_or_else(Failure::into_reply)
    }

    async fn attempt(
        &self,
        session: &Session,
        dispatch: &Dispatch,
        authority: &Authority,
        fresh: bool,
    ) -> Result<Reply, Failure> {
        let Dispatch { key, request, confined, .. } = dispatch;
        let manifest = match request {
            // Its key need not be an object's, nor that object's kind still be served.
            Request::List(subject) => {
                return Box::pin(session.list_subject(*subject, key, &self.settings, fresh)).await.map(Reply::Listing);
            }
            Request::Create(apply) | Request::Update(apply, _) | Request::DryRunCreate(apply) => Some(&apply.manifest),
            Request::Compare(manifest) => Some(manifest),
            _ => None,
        };
        let served = session.resolve(&key.group, &key.kind, manifest.map(|it| it.version()), fresh).await?;
        let is_in_scope = |served: &Served| if served.namespaced { !key.namespace.is_empty() } else { !confined };
        let served = match (served, request, manifest) {
            (Some(served), ..) if is_in_scope(&served) => served,
            (served, Request::Read(_), _) => {
                session.confirm_identity(Instant::now()).await?;
                return Ok(Reply::Found(served.map_or(Found::Unserved, |_| Found::WrongScope)));
            }
            (None, _, Some(manifest)) => {
                let message = format!("the cluster does not serve {} in {}", key.kind, manifest.api_version());
                return Err(Failure::Refused(Problem::new(Reason::KindNotServed, message)));
            }
            _ => return Ok(Reply::Stale),
        };
        let key = &ObjectKey {
            namespace: if served.namespaced { key.namespace.clone() } else { String::new() },
            ..key.clone()
        };
        let watch = self.watches.covering(session, &served, &key.namespace).await;
        let _body = match manifest {
            Some(manifest) => Some(Box::pin(self.bodies.admit(dispatch, manifest)).await),
            None => None,
        };
        let target = Target { session, served: &served, key, authority, needs_permit: request.needs_live_read() };
        // The rare requests are boxed, or each of the thousands that queue would be as large as the largest.
        let reply = match request {
            Request::Read(Purpose::Confirm) => target.read(Priority::Removal).await.map(Reply::Found),
            Request::Read(purpose) => match watch.get(key).filter(|_| *purpose == Purpose::Find) {
                Some(object) => Ok(Reply::Found(Found::Object(object))),
                None => target.read(Priority::Ordinary).await.map(Reply::Found),
            },
            Request::Compare(manifest) => Box::pin(target.compare(manifest)).await,
            Request::Create(apply) => target.create(apply).await,
            Request::Update(apply, preconditions) => {
                Box::pin(target.update(apply, preconditions, watch.get(key))).await
            }
            Request::Inherit(marks, preconditions) => {
                Box::pin(target.inherit(marks, preconditions, authority.permit.ok_or(Failure::NotSent)?)).await
            }
            Request::DryRunCreate(apply) => Box::pin(target.dry_run_create(apply)).await,
            Request::CreateNamespace(federation, labels) => Box::pin(target.create_namespace(federation, labels)).await,
            Request::Detach(owners, preconditions) | Request::Attach(owners, preconditions) => {
                Box::pin(target.set_owners(owners, preconditions)).await
            }
            Request::Unmark(copy, preconditions, _) => target.unmark(copy, preconditions).await,
            Request::Delete(policy, preconditions, _) => {
                target.delete(*policy, preconditions, authority.permit.ok_or(Failure::NotSent)?).await
            }
            Request::FinishDelete(preconditions) => {
                let permit = authority.permit.ok_or(Failure::NotSent)?;
                Box::pin(target.delete(Propagation::Background, preconditions, permit)).await
            }
            Request::ChangeVolume(change, preconditions) => Box::pin(target.change_volume(change, preconditions)).await,
            Request::Inspect => {
                let watched = watch.get(key).filter(|_| self.under_way.get() >= BUSY);
                Box::pin(self.inspector.inspect(&target, watched)).await
            }
            Request::List(_) => unreachable!("answered above"),
        };
        let reply = match reply {
            Ok(reply) if manifest.is_some() && served.is_read_whole() && !authority.dry_run => {
                Box::pin(target.with_health_as_watched(reply)).await
            }
            reply => reply,
        };
        reply.inspect(|reply| watch.note(key, reply))
    }
}
