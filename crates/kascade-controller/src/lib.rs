//! The controller: it watches the host, asks `kascade-plan` what to do, and does it.
//!
//! This crate is internal and its interface may change in any release.
//!
//! Host watches fill the `cache` and wake `owner` tasks, one for each kind, namespace and name. Each runs a
//! [`Reconciler`](kascade_plan::Reconciler), and is the only writer of its resource's status, finalizer and
//! PendingRemovals. It hands requests to the queues of `kascade-member` and never awaits them, so a deadline fires while
//! a member hangs. One `members` task keeps those queues, writes the MemberClusters' status and publishes the fleet that
//! owners decide by. `recent_deletes` counts for the brake, `receipts` writes down what was removed, and the
//! `monitor` serves metrics and sends Events.

mod blocking;
mod cache;
mod crds;
mod guard;
mod host;
mod host_watch;
mod lease;
mod load;
mod members;
mod monitor;
mod owner;
pub mod probes;
mod receipts;
mod recent_deletes;
mod secret;
pub mod settings;
mod specs;

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
pub use blocking::share_one_heap;
use dashmap::DashMap;
use kascade_member::{
    Leadership, MemberQueue,
    tasks::{Task, supervise},
    transport::Clients,
};
use kascade_plan::{Fleet, Rules};
pub use secret::kubeconfig_in;
pub use settings::Settings;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    cache::Cache,
    crds::Crds,
    guard::Guard,
    host::Host,
    lease::Lease,
    load::Load,
    members::Members,
    monitor::{Exporter, Monitor},
    owner::Owners,
    receipts::Receipts,
    recent_deletes::DeleteCounter,
    specs::Specs,
};

/// How long a stop waits for requests that were already sent.
const DRAIN_TIME: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot build a client for the host: check its kubeconfig")]
    Client(#[source] Box<kube::Error>),
    #[error("cannot listen on {0}: choose another address with --listen")]
    Listen(std::net::SocketAddr, #[source] std::io::Error),
    #[error("the Lease was not renewed in time, so this process stopped writing; start it again to stand by")]
    LeadershipLost,
    #[error("the CRDs have changed, so this process has stopped")]
    CrdsChanged(#[source] crds::Mismatch),
    #[error("a task that the controller cannot do without has ended; start it again")]
    TaskEnded,
}

/// What all of a leader's tasks share.
struct Shared {
    settings: Settings,
    rules: Arc<Rules>,
    host: Host,
    cache: Cache,
    specs: Specs,
    guard: Guard,
    owners: Owners,
    deletes: DeleteCounter,
    load: Arc<Load>,
    monitor: Monitor,
    receipts: Receipts,
    fleet: watch::Sender<Arc<Fleet>>,
    /// The [rollbacks](Cache::rollbacks) that the published fleet is newer than.
    fleet_rollbacks: AtomicU64,
    queues: DashMap<String, Arc<MemberQueue>>,
    members_changed: Notify,
    /// Signalled when copies may have lost their claim, so that they are reported before the next regular scan.
    strays_suspected: watch::Sender<()>,
    stop: CancellationToken,
}

type Readiness = watch::Sender<Result<(), String>>;

/// Runs until `stop`, or until leadership is lost or the CRDs become those of another release.
pub async fn run(host: kube::Config, settings: Settings, stop: CancellationToken) -> Result<(), Error> {
    let exporter = Arc::<Exporter>::default();
    let clients = Clients::new(host, &exporter.host_traffic).map_err(|error| Error::Client(Box::new(error)))?;
    let ready = Readiness::new(Err("starting".into()));
    let mut probes = JoinSet::new();
    if let Some(address) = settings.listen {
        let listener = probes::listen(address).map_err(|error| Error::Listen(address, error))?;
        probes.spawn(probes::serve(listener, ready.subscribe(), exporter.routes()));
    }
    // Ahead of the Lease, so that a process which may not act never keeps it from one that may.
    let mut crds = Crds::new(clients.calls.clone());
    let Some(()) = stop.run_until_cancelled(crds.wait_for_match(&ready)).await else { return Ok(()) };
    let stop = stop.child_token();
    let mut work = Box::pin(stand_by_and_lead(crds.clone(), clients, settings, &ready, &exporter, stop.clone()));
    tokio::select! {
        result = &mut work => result,
        mismatch = crds.wait_for_mismatch() => {
            stop.cancel();
            work.await.and(Err(Error::CrdsChanged(mismatch)))
        }
    }
}

async fn stand_by_and_lead(
    mut crds: Crds,
    clients: Clients,
    settings: Settings,
    ready: &Readiness,
    exporter: &Exporter,
    stop: CancellationToken,
) -> Result<(), Error> {
    if !settings.leader_election.enabled {
        return lead(Host::new(clients, Leadership::unlimited()), settings, ready, exporter, stop).await.map(drop);
    }
    let mut lease = Lease::new(clients.calls.clone(), &settings);
    let Some(leadership) = lease.acquire(ready, &stop).await else { return Ok(()) };
    let check_and_lead = async {
        // The last leader may have left because they changed, and this process may not have noticed that yet.
        match stop.run_until_cancelled(crds.wait_for_match(ready)).await {
            Some(()) => lead(Host::new(clients, leadership.clone()), settings, ready, exporter, stop).await,
            None => Ok(true),
        }
    };
    let drained = tokio::select! {
        result = check_and_lead => result?,
        () = lease.keep(&leadership) => return Err(Error::LeadershipLost),
    };
    // With a write still on its way, the next leader had better wait the Lease out.
    if drained {
        lease.release().await;
    }
    Ok(())
}

/// Returns whether everything that was sent has been answered.
async fn lead(
    host: Host,
    settings: Settings,
    ready: &Readiness,
    exporter: &Exporter,
    stop: CancellationToken,
) -> Result<bool, Error> {
    let Some(rules) = stop.run_until_cancelled(rules(&host, &settings, ready)).await else { return Ok(true) };
    let shared = Arc::new(Shared {
        fleet: watch::Sender::new(Arc::new(Fleet { rules: rules.clone(), members: Default::default() })),
        owners: Owners::new(&settings),
        specs: Specs::new(&settings.tenants),
        settings,
        rules,
        host,
        cache: Cache::default(),
        guard: Guard::default(),
        deletes: DeleteCounter::default(),
        load: Arc::default(),
        monitor: Monitor::default(),
        receipts: Receipts::default(),
        queues: DashMap::new(),
        members_changed: Notify::new(),
        fleet_rollbacks: AtomicU64::default(),
        strays_suspected: watch::Sender::new(()),
        stop: stop.clone(),
    });
    let mut tasks = JoinSet::new();
    let read_the_host = async {
        let (clusters_listed, all_listed) = cache::watch(&shared, &mut tasks, ready);
        clusters_listed.await?;
        // It connects to the members while the rest is listed, and writes nothing until it runs.
        let members = Members::start(shared.clone());
        // Until all four lists are in, anything could seem absent.
        all_listed.await?;
        recent_deletes::load(&shared, ready).await;
        Ok::<_, Error>(members)
    };
    let Some(mut members) = stop.run_until_cancelled(read_the_host).await.transpose()? else { return Ok(true) };
    members.publish();
    tasks.spawn(supervised(Task::Brake, &shared, recent_deletes::keep_storing));
    let mut first = Some(members);
    tasks.spawn(supervised(Task::Members, &shared, move |shared| {
        first.take().unwrap_or_else(|| Members::start(shared)).run()
    }));
    exporter.lead(&shared, &mut tasks);
    receipts::start(&shared, &mut tasks);
    shared.owners.open();
    ready.send_modify(|ready| *ready = Ok(()));
    tracing::info!(federation = shared.rules.federation, "the controller is running");
    if stop.run_until_cancelled(tasks.join_next()).await.is_some() {
        return Err(Error::TaskEnded);
    }
    tracing::info!("stopping");
    let (drained, _) =
        tokio::join!(timeout(DRAIN_TIME, shared.owners.drained()), timeout(DRAIN_TIME, recent_deletes::store(&shared)));
    Ok(drained.is_ok())
}

/// A task that is started again if it panics.
fn supervised<F: Future<Output = ()>, S: FnMut(Arc<Shared>) -> F>(
    task: Task,
    shared: &Arc<Shared>,
    mut start: S,
) -> impl Future<Output = ()> + use<F, S> {
    let shared = shared.clone();
    supervise(task, move || start(shared.clone()))
}

async fn rules(host: &Host, settings: &Settings, ready: &Readiness) -> Arc<Rules> {
    let identify = || async {
        let namespace = host.metadata(&host::namespace_path("kube-system")).await?;
        namespace.and_then(|it| it.uid).ok_or(host::HostError::Gone)
    };
    let federation = match &settings.federation_id {
        Some(id) => id.clone(),
        // The retries never end, so neither can this in an error.
        None => (identify.retry(retries()))
            .notify(|error, _| not_ready(ready, format!("cannot read the host's kube-system namespace: {error}")))
            .await
            .unwrap_or_default(),
    };
    Arc::new(settings.rules(federation))
}

/// Logs each new cause once.
fn not_ready(ready: &Readiness, cause: String) {
    if ready.send_replace(Err(cause.clone())).err().as_ref() != Some(&cause) {
        tracing::warn!("{cause}");
    }
}

const LONGEST_RETRY: Duration = Duration::from_secs(3);

/// The pace at which everything on the host is tried again, for ever.
fn retries() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(LONGEST_RETRY)
        .with_jitter()
        .without_max_times()
}

/// [`retries`], for loops that have more to do than to try again.
struct Pace(backon::ExponentialBackoff);

impl Default for Pace {
    fn default() -> Self {
        Self(retries().build())
    }
}

impl Pace {
    fn next(&mut self) -> Duration {
        self.0.next().unwrap_or(LONGEST_RETRY)
    }
}

/// How long from now until a time that a decision named.
fn time_until(time: jiff::Timestamp) -> Duration {
    time.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default()
}
