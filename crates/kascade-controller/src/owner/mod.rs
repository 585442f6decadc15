//! Owner tasks, and how the rest of the controller reaches them.

mod commit;
mod concurrency_limit;
mod gather;
mod pacing;
mod prepare;
mod read_host;
mod requests;
mod secrets;
mod task;
mod unreadable;

use std::{collections::BTreeMap, sync::Arc};

use dashmap::DashMap;
use kascade_api::{ObjectKey, Owner};
use kascade_member::{Notice, Rate, tasks};
use kascade_plan::{Resource, WatchEvent};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use self::{concurrency_limit::ConcurrencyLimit, task::Task};
use crate::{Settings, Shared};

const RESUMED_PER_SECOND: u32 = 500;
const RESUMED_AT_ONCE: u32 = 50;

/// By cluster identity and object.
type WatchEvents = BTreeMap<(String, ObjectKey), WatchEvent>;

/// Bounded however fast things happen: only the latest watch event of each object is kept.
#[derive(Default)]
struct Mail {
    /// Something was posted since the task last read its mail.
    unread: bool,
    watch_events: WatchEvents,
    vanished: Vec<Arc<Resource>>,
    /// Cancelled by whoever learns something new from the host, even while the task is busy.
    withdrawn: CancellationToken,
}

#[derive(Default)]
struct Mailbox {
    mail: Mutex<Mail>,
    wake: Arc<Notify>,
}

impl Mailbox {
    fn post(&self, write: impl FnOnce(&mut Mail)) {
        let mut mail = self.mail.lock();
        write(&mut mail);
        mail.unread = true;
        self.wake.notify_one();
    }
}

pub(crate) struct Owners {
    mailboxes: DashMap<Owner, Arc<Mailbox>>,
    tasks: TaskTracker,
    /// No task runs until the cache and the fleet are complete.
    opened: CancellationToken,
    /// For the resources that a new leader finds with nothing to do, so that those with work go first.
    resuming: Rate,
    /// By member. Without it, the live reads of a thousand owners would expire again and again while DELETEs queue.
    deleting: Arc<ConcurrencyLimit>,
    /// By member, for resources that are placed on many.
    placing: Arc<ConcurrencyLimit>,
    /// For the progress of live resources on many clusters, which is costly to write.
    reporting_placed: Arc<ConcurrencyLimit>,
    /// For the progress of deleted resources, and of those being placed in bulk. It is seldom still worth writing after a wait.
    reporting: Arc<ConcurrencyLimit>,
}

impl Owners {
    pub fn new(settings: &Settings) -> Self {
        let (concurrency, qps) = (settings.members.concurrency, settings.members.qps as usize);
        // Enough to keep a member busy, and no more than it is sent in a second.
        let slots = (4 * concurrency).min(if qps == 0 { usize::MAX } else { qps });
        let (mailboxes, tasks, opened) = Default::default();
        Self {
            mailboxes,
            tasks,
            opened,
            resuming: Rate::new(RESUMED_PER_SECOND, RESUMED_AT_ONCE),
            deleting: ConcurrencyLimit::new(slots),
            placing: ConcurrencyLimit::new(slots),
            reporting_placed: ConcurrencyLimit::new(4),
            reporting: ConcurrencyLimit::new(2),
        }
    }

    pub fn open(&self) {
        self.opened.cancel();
    }

    pub async fn opened(&self) {
        self.opened.cancelled().await;
    }

    /// Posts to the owner's task, which is started if there is none.
    fn post(shared: &Arc<Shared>, owner: &Owner, write: impl FnOnce(&mut Mail)) {
        let start = || {
            let mailbox = Arc::<Mailbox>::default();
            let span = tracing::info_span!("owner", resource = %owner);
            shared.owners.tasks.spawn(run(shared.clone(), owner.clone(), mailbox.clone()).instrument(span));
            mailbox
        };
        // Posted while the entry is locked, so the task cannot retire between being found and being told.
        shared.owners.mailboxes.entry(owner.clone()).or_insert_with(start).post(write);
    }

    /// To be called after the owner's resource or one of its PendingRemovals was stored.
    pub fn host_changed(shared: &Arc<Shared>, owner: &Owner) {
        shared.specs.follow(owner, || shared.cache.resource(owner));
        let change = shared.cache.reindex(owner);
        Self::post(shared, owner, |mail| {
            if change.of_intent {
                mail.withdrawn.cancel();
            }
        });
        // A new claimant may want a copy whose DELETE is still queued.
        change.claimants.iter().for_each(|claimant| Self::post(shared, claimant, |mail| mail.withdrawn.cancel()));
        // A new dependent may need one too. A relative that is not on the host has no task, and needs none.
        for mailbox in shared.cache.reindex_relations(owner).iter().filter_map(|it| shared.owners.mailboxes.get(it)) {
            mailbox.post(|mail| {
                if change.of_intent {
                    mail.withdrawn.cancel();
                }
            });
        }
    }

    pub fn report_vanished(shared: &Arc<Shared>, last: Resource) {
        Self::post(shared, &last.owner.clone(), |mail| mail.vanished.push(Arc::new(last)));
    }

    /// Removals that had passed the brake may be part of the burst now, so what they have queued is withdrawn.
    pub fn burst_began(shared: &Arc<Shared>) {
        let (resources, pending_removals) = (shared.cache.all_resources(), shared.cache.pending_removals.range(..));
        let deleted = resources.iter().filter(|resource| !resource.is_live()).map(|resource| &resource.owner);
        for owner in deleted.chain(pending_removals.iter().map(|pending| &pending.spec.owner.owner)) {
            Self::post(shared, owner, |mail| mail.withdrawn.cancel());
        }
    }

    pub fn fleet_changed(&self, withdraw: bool) {
        for mailbox in &self.mailboxes {
            mailbox.post(|mail| {
                if withdraw {
                    mail.withdrawn.cancel();
                }
            });
        }
    }

    pub fn notify(&self, owner: &Owner, notice: Notice) {
        if let Some(mailbox) = self.mailboxes.get(owner) {
            let (object, event) = ((notice.cluster_id, notice.key), notice.watch_event);
            mailbox.mail.lock().watch_events.entry(object).or_insert_with(|| event.clone()).merge(event);
            if notice.is_significant {
                mailbox.wake.notify_one();
            }
        }
    }

    /// Returns false if there is mail to read first.
    fn retire(&self, owner: &Owner) -> bool {
        self.mailboxes.remove_if(owner, |_, mailbox| !mailbox.mail.lock().unread).is_some()
    }

    /// After the stop: returns when every request that was sent has ended.
    pub async fn drained(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}

/// A panic is handled as a crash of this one owner: it starts again from the host's record, and no other notices.
async fn run(shared: Arc<Shared>, owner: Owner, mailbox: Arc<Mailbox>) {
    if !shared.owners.opened.is_cancelled() {
        Box::pin(wait_to_resume(&shared, &owner, &mailbox)).await;
    }
    tasks::supervise(tasks::Task::Owner, || Task::new(shared.clone(), owner.clone(), mailbox.clone()).run()).await;
}

/// An edit, a delete or a change of a MemberCluster ends the wait.
async fn wait_to_resume(shared: &Shared, owner: &Owner, mailbox: &Mailbox) {
    shared.owners.opened().await;
    // Before the cache is read: a change that is missed there then cancels this very token. Nothing was sent with the old one.
    let changed = CancellationToken::new();
    mailbox.mail.lock().withdrawn = changed.clone();
    let has_no_work = shared.cache.resource(owner).is_some_and(|resource| resource.looks_finished())
        && shared.cache.pending_removals_of(owner).is_empty()
        && mailbox.mail.lock().vanished.is_empty();
    if has_no_work {
        let turn = async {
            tokio::time::sleep(pacing::head_start(shared.owners.mailboxes.len())).await;
            shared.owners.resuming.acquire().await;
        };
        shared.stop.run_until_cancelled(changed.run_until_cancelled(turn)).await;
    }
}
