//! One owner's loop: gather what is known, decide, carry the plan out, wait.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use futures::FutureExt;
use jiff::Timestamp;
use kascade_api::Owner;
use kascade_member::{Authority, Permit};
use kascade_plan::{
    Decision, Fleet, HostRead, HostView, HostWrite, Input, Plan, Reconciler, Request, Steady, Work, monitoring::Tally,
    receipts::Draft,
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Mailbox,
    concurrency_limit::Ticket,
    pacing::{
        BULK_PROGRESS_DELAY, BULK_SPACING, LONGEST_SILENCE, MANY_BYTES, MANY_CLUSTERS, MANY_COPIES, PROGRESS_SPACING,
        answers_delay, decision_spacing, progress_delay,
    },
    requests::Requests,
    secrets::Secrets,
};
use crate::{Pace, Shared, blocking::aside, host::HostError, monitor, time_until};

pub(super) struct Task {
    pub shared: Arc<Shared>,
    pub owner: Owner,
    pub mailbox: Arc<Mailbox>,
    pub view: HostView,
    pub fleet: Arc<Fleet>,
    /// In the view.
    pub copies: usize,
    pub reconciler: Reconciler,
    /// Present while one cluster's news can be decided by itself.
    pub steady: Option<Steady>,
    pub permit: Option<Permit>,
    pub tally: Tally,
    /// Those of the last decision, and the digests of the last that were written.
    pub receipts: Vec<Draft>,
    pub written_receipts: Vec<String>,
    /// The last write took our finalizer or a PendingRemoval away, so that nothing being left on the host is our own doing.
    pub has_released: bool,
    /// The UID and generation of the deleted resource when the brake last counted it.
    pub counted: Option<(String, i64)>,
    pub withdrawn: CancellationToken,
    pub requests: Requests,
    pub secrets: Secrets,
    /// After a failure, when the host is tried again.
    host_retry_at: Instant,
    host_pace: Pace,
    /// Since when there has been progress to write, and from when it may be written.
    unreported_since: Option<Instant>,
    report_from: Instant,
    delete_ticket: Option<Arc<Ticket>>,
    /// When it last held a `delete_ticket`.
    queued_at: Instant,
    report_ticket: Option<Arc<Ticket>>,
}

/// What the loop does next.
enum Next {
    Decide,
    Wait(Option<Instant>),
}

impl Task {
    pub fn new(shared: Arc<Shared>, owner: Owner, mailbox: Arc<Mailbox>) -> Box<Self> {
        let fleet = shared.fleet.borrow().clone();
        Box::new(Self {
            shared,
            owner,
            mailbox,
            view: HostView::default(),
            fleet,
            copies: 0,
            reconciler: Reconciler::default(),
            steady: None,
            permit: None,
            tally: Tally::default(),
            receipts: Vec::new(),
            written_receipts: Vec::new(),
            has_released: false,
            counted: None,
            withdrawn: CancellationToken::new(),
            requests: Requests::default(),
            secrets: Secrets::default(),
            host_retry_at: Instant::now(),
            host_pace: Pace::default(),
            unreported_since: None,
            report_from: Instant::now(),
            delete_ticket: None,
            queued_at: Instant::now(),
            report_ticket: None,
        })
    }

    pub async fn run(mut self: Box<Self>) {
        while !self.shared.stop.is_cancelled() {
            if let Some(plan) = self.decide_on_news() {
                self.act_and_wait(plan).await;
                continue;
            }
            // Taken before anything is gathered, which would grow old in the queue.
            let turn = match self.is_large() {
                true => Some(Box::pin(self.shared.specs.deciding.acquire(&self.owner.namespace)).await),
                false => None,
            };
            // Before the fleet is read, and compared after the resource was.
            let fleet_rollbacks = self.shared.fleet_rollbacks.load(SeqCst);
            self.gather();
            if self.is_unprepared() {
                drop((turn, self.delete_ticket.take(), self.report_ticket.take()));
                Box::pin(self.prepare()).await;
                continue;
            } else if self.is_large() && turn.is_none() {
                continue;
            }
            let is_fleet_behind = fleet_rollbacks != self.shared.cache.rollbacks();
            if is_fleet_behind {
                self.shared.members_changed.notify_one();
            }
            let HostView { resource, pending_removals, vanished, .. } = &self.view;
            let is_left_alone = self.shared.cache.has_newer_record(&self.owner);
            let awaits_specs = self.awaits_other_specs();
            let has_no_work = is_left_alone || resource.is_none() && pending_removals.is_empty();
            if has_no_work && vanished.is_empty() && self.requests.is_empty() && self.shared.owners.retire(&self.owner)
            {
                return;
            } else if is_left_alone || is_fleet_behind || awaits_specs || self.has_unread_claimant() {
                drop((turn, self.delete_ticket.take(), self.report_ticket.take()));
                self.wait(None, awaits_specs).await;
                continue;
            } else if self.is_unreadable() {
                drop((turn, self.delete_ticket.take(), self.report_ticket.take()));
                let result = Box::pin(self.report_unreadable()).await;
                let has_failed = result.is_err();
                self.after_host(result);
                self.wait(has_failed.then_some(self.host_retry_at), false).await;
                continue;
            }
            let plan = aside(turn.is_some(), || self.decide());
            drop(turn);
            self.act_and_wait(plan).await;
        }
        self.withdrawn.cancel();
        while self.requests.next().await.is_some() {}
    }

    /// Whether a decision takes long enough to hold up other tasks. It then needs a turn, and runs beside the runtime.
    fn is_large(&self) -> bool {
        self.copies > MANY_COPIES || self.has_large_manifests()
    }

    fn has_large_manifests(&self) -> bool {
        self.view.resource.iter().chain(&self.view.claimants).map(|it| it.spec.memory()).sum::<usize>() > MANY_BYTES
    }

    fn decide(&mut self) -> Box<Plan> {
        let now = Timestamp::now();
        let decision = self.reconciler.reconcile(&self.view, &self.fleet, now);
        // With large manifests even one cluster needs a turn.
        self.steady = Steady::after(&decision).filter(|_| !self.has_large_manifests());
        let Decision { plan, progress, receipts } = decision;
        monitor::count(&self.shared, self.tally.note(progress, now));
        self.receipts = receipts;
        Box::new(plan)
    }

    async fn act_and_wait(&mut self, plan: Box<Plan>) {
        // Boxed like the plan, because thousands of tasks spend their lives waiting and need none of its state then.
        match Box::pin(self.act(plan)).await {
            Next::Decide => tokio::task::yield_now().await,
            Next::Wait(until) => self.wait(until, false).await,
        }
    }

    async fn act(&mut self, plan: Box<Plan>) -> Next {
        // Kept only if they are still needed.
        let (mut delete_ticket, report_ticket) = (self.delete_ticket.take(), self.report_ticket.take());
        let Work { dispatches, mut host_reads, host_objects, awaiting_live_read, reports, wake_at, .. } = match *plan {
            Plan::Work(work) => work,
            Plan::Commit(_) if Instant::now() < self.host_retry_at => return Next::Wait(Some(self.host_retry_at)),
            Plan::Commit(writes) => {
                drop((delete_ticket, report_ticket));
                self.unreported_since = None;
                let result = self.commit(writes).await;
                return self.after_host(result);
            }
        };
        let authority = Authority {
            leadership: self.shared.host.leadership.clone(),
            withdrawn: self.withdrawn.clone(),
            permit: self.permit,
            dry_run: false,
        };
        let is_delete = |request: &Request| {
            matches!(request, Request::Delete(..) | Request::FinishDelete(_)) || request.starts_hook()
        };
        let used_ticket = delete_ticket.take_if(|_| dispatches.iter().any(|it| is_delete(&it.request)));
        let (placing, others): (Vec<_>, Vec<_>) = dispatches.into_iter().partition(|it| it.request.is_placing());
        for dispatch in others {
            let slot =
                used_ticket.as_ref().filter(|_| is_delete(&dispatch.request)).and_then(|it| it.slot(&dispatch.cluster));
            self.requests.start(&self.shared, dispatch, authority.clone(), slot);
        }
        drop(used_ticket);
        self.requests.place(&self.shared, &self.owner, placing, authority, &self.mailbox.wake);

        let report_at = self.report_at(!reports.is_empty(), host_reads.is_empty());
        let wake_at = wake_at.map(|at| Instant::now() + time_until(at));
        if Instant::now() < self.host_retry_at {
            let needs_the_host = report_at.is_some() || !host_reads.is_empty();
            return Next::Wait(wake_at.into_iter().chain(needs_the_host.then_some(self.host_retry_at)).min());
        }
        if !self.may_read_live(awaiting_live_read, delete_ticket) {
            host_reads.remove(&HostRead::Live);
        }
        let report_at = report_at
            .and_then(|at| if Instant::now() < at { Some(at) } else { self.turn_to_report(at, report_ticket) });
        let result = match report_at {
            Some(at) if at <= Instant::now() => self.report(reports).await,
            _ if !host_reads.is_empty() => self.read_host(host_reads, host_objects).await,
            _ => return Next::Wait(wake_at.into_iter().chain(report_at).min()),
        };
        self.after_host(result)
    }

    /// If not, the task is woken when it may.
    fn may_read_live(&mut self, clusters: BTreeSet<String>, ticket: Option<Arc<Ticket>>) -> bool {
        let ticket = ticket.filter(|ticket| ticket.queues == clusters);
        let join = || {
            (!clusters.is_empty())
                .then(|| self.shared.owners.deleting.join(clusters, &self.owner.namespace, &self.mailbox.wake))
        };
        self.delete_ticket = ticket.or_else(join);
        if self.delete_ticket.is_some() {
            self.queued_at = Instant::now();
        }
        self.delete_ticket.as_ref().is_some_and(|ticket| ticket.is_admitted())
    }

    /// When progress that was `due` may be written at the latest. The task is woken if it may be sooner.
    fn turn_to_report(&mut self, due: Instant, ticket: Option<Arc<Ticket>>) -> Option<Instant> {
        let (owners, is_live) = (&self.shared.owners, self.is_live());
        let limit = if self.is_on_many_clusters() {
            &owners.reporting_placed
        } else if is_live && (self.requests.is_empty() || !self.shared.load.is_high()) {
            return Some(due);
        } else {
            &owners.reporting
        };
        let join = || limit.join([String::new()].into(), &self.owner.namespace, &self.mailbox.wake);
        if self.report_ticket.insert(ticket.unwrap_or_else(join)).is_admitted() {
            return Some(due);
        }
        (!is_live && self.delete_ticket.is_none()).then(|| due.max(self.queued_at) + LONGEST_SILENCE)
    }

    fn is_live(&self) -> bool {
        self.view.resource.as_ref().is_some_and(|it| it.is_live())
    }

    fn is_on_many_clusters(&self) -> bool {
        self.is_live() && self.clusters() >= MANY_CLUSTERS
    }

    pub fn clusters(&self) -> usize {
        self.view.resource.as_ref().map_or(0, |it| it.status.clusters.len())
    }

    fn report_at(&mut self, has_progress: bool, needs_no_answer: bool) -> Option<Instant> {
        self.unreported_since = has_progress.then(|| self.unreported_since.unwrap_or_else(Instant::now));
        let usual = progress_delay(self.copies, self.clusters());
        let delay = match self.is_live() {
            true if needs_no_answer && self.requests.is_empty() => Duration::ZERO,
            true if self.shared.load.is_high() => usual.max(BULK_PROGRESS_DELAY),
            _ => usual,
        };
        self.unreported_since.map(|since| (since + delay).max(self.report_from))
    }

    async fn report(&mut self, reports: Vec<HostWrite>) -> Result<(), HostError> {
        let began = Instant::now();
        let result = self.commit(reports).await;
        // A large resource is slow to write, and is written all the less often.
        (self.unreported_since, self.report_from) = (None, Instant::now() + PROGRESS_SPACING.max(began.elapsed() * 2));
        let is_spaced = self.shared.load.is_high() && !self.is_on_many_clusters();
        if let Some(ticket) = self.report_ticket.take().filter(|_| is_spaced) {
            tokio::spawn(tokio::time::sleep(BULK_SPACING).map(|()| drop(ticket)));
        }
        result
    }

    fn after_host(&mut self, result: Result<(), HostError>) -> Next {
        match result {
            Ok(()) => self.host_pace = Pace::default(),
            Err(error) => {
                tracing::warn!("a call to the host failed and will be made again: {error}");
                self.host_retry_at = Instant::now() + self.host_pace.next();
            }
        }
        Next::Decide
    }

    async fn wait(&mut self, until: Option<Instant>, awaits_specs: bool) {
        let spacing = if self.steady.is_some() { Duration::ZERO } else { decision_spacing(self.copies) };
        if !spacing.is_zero() {
            tokio::time::sleep(spacing).await;
        }
        tokio::select! {
            Some((dispatch, reply)) = self.requests.next() => self.handle(Input::Replied(&dispatch, reply)),
            () = self.mailbox.wake.notified() => {}
            () = Self::specs_changed(&self.shared, &self.owner, &self.view, awaits_specs) => {}
            () = tokio::time::sleep_until(until.unwrap_or_else(Instant::now)), if until.is_some() => {}
            () = self.shared.stop.cancelled() => {}
        }
        if self.steady.is_none() && self.shared.load.is_high() {
            Box::pin(self.await_other_answers()).await;
        }
        self.shared.load.next_batch().await;
    }

    /// News from the host ends the wait, so that an edit or a delete is not put off.
    async fn await_other_answers(&mut self) {
        let (until, withdrawn) = (Instant::now() + answers_delay(self.clusters()), self.withdrawn.clone());
        while Instant::now() < until
            && let Ok(Some(Some((dispatch, reply)))) =
                tokio::time::timeout_at(until, withdrawn.run_until_cancelled(self.requests.next())).await
        {
            self.handle(Input::Replied(&dispatch, reply));
        }
    }
}
