//! What an owner takes in before it decides: its mail, the cache, and the members' replies.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use jiff::Timestamp;
use kascade_plan::{Counted, HostView, Input, Plan, Reply};
use tokio_util::sync::CancellationToken;

use super::{Owners, WatchEvents, task::Task};
use crate::recent_deletes;

impl Task {
    pub fn handle(&mut self, input: Input) {
        self.steady.iter_mut().for_each(|steady| steady.hear(&input));
        self.reconciler.handle(input, &self.shared.rules, Timestamp::now());
    }

    pub fn gather(&mut self) {
        self.steady = None;
        // The mail before the cache: a change that is missed below then cancels this very token.
        let watch_events = {
            let mut mail = self.mailbox.mail.lock();
            if mail.withdrawn.is_cancelled() || self.permit.is_some_and(|permit| !permit.is_fresh()) {
                self.permit = None;
                self.reconciler.handle(Input::LiveReadVoid, &self.shared.rules, Timestamp::now());
            }
            if mail.withdrawn.is_cancelled() {
                mail.withdrawn = CancellationToken::new();
            }
            mail.unread = false;
            self.withdrawn = mail.withdrawn.clone();
            self.view.vanished.clone_from(&mail.vanished);
            std::mem::take(&mut mail.watch_events)
        };
        let cache = &self.shared.cache;
        self.fleet = self.shared.fleet.borrow().clone();
        let claims =
            |view: &HostView| view.pending_removals.len() + view.resource.iter().filter(|it| !it.is_done()).count();
        let claims_before = claims(&self.view);
        self.view.resource = cache.resource(&self.owner);
        self.view.pending_removals = cache.pending_removals_of(&self.owner);
        (self.view.claimants, self.view.claimant_pending_removals) = cache.claimants_of(&self.owner);
        self.view.relations = cache.relations_of(&self.owner);
        self.view.kinds_kept_by_others = cache.kinds_kept_by_others(&self.owner, &self.view);
        if claims(&self.view) < claims_before && !self.has_released {
            self.shared.strays_suspected.send_replace(());
        }
        self.has_released = false;
        let owed = self.view.pending_removals.iter().map(|it| it.spec.objects.len());
        self.copies = self.view.resource.iter().map(|it| it.copies(&self.fleet)).chain(owed).sum();

        self.count_delete();
        let resource = self.view.resource.as_deref();
        self.view.bursts = recent_deletes::bursts(&self.shared, resource, &self.fleet, Timestamp::now());
        self.view.guard_active = self.shared.guard.is_active();
        self.view.secrets = self.secrets.follow(resource, &self.shared, &self.mailbox);
        self.hear_members(&watch_events);
    }

    /// Decides for the clusters that have news alone, if all else is as it was at the last decision.
    pub fn decide_on_news(&mut self) -> Option<Box<Plan>> {
        self.steady.as_ref()?;
        let shared = &self.shared;
        let watch_events = {
            let mut mail = self.mailbox.mail.lock();
            (!mail.unread).then(|| std::mem::take(&mut mail.watch_events))?
        };
        let is_unchanged = Arc::ptr_eq(&self.fleet, &shared.fleet.borrow())
            && shared.fleet_rollbacks.load(SeqCst) == shared.cache.rollbacks();
        self.view.guard_active = shared.guard.is_active();
        self.hear_members(&watch_events);
        let steady = self.steady.as_mut().filter(|_| is_unchanged)?;
        self.reconciler
            .reconcile_news(steady, &self.view, &self.fleet, Timestamp::now())
            .map(|work| Box::new(Plan::Work(work)))
    }

    fn hear_members(&mut self, watch_events: &WatchEvents) {
        for ((cluster_id, key), event) in watch_events {
            self.handle(Input::Watched { cluster_id, key, event });
        }
        while let Some((dispatch, reply)) = self.requests.try_next() {
            self.handle(Input::Replied(&dispatch, reply));
        }
        for dispatch in self.requests.take_withdrawn() {
            self.handle(Input::Replied(&dispatch, Reply::NotSent));
        }
        self.requests.start_queued(&self.shared);
    }

    /// Not at every decision: the counter remembers only the latest few, and would count the others again.
    fn count_delete(&mut self) {
        let Some(resource) = self.view.resource.as_ref().filter(|resource| !resource.is_live()) else { return };
        let version = (resource.meta.uid.clone(), resource.meta.generation);
        if self.counted.replace(version.clone()) != Some(version)
            && recent_deletes::count(&self.shared, resource) == Counted::BeganBurst
        {
            Owners::burst_began(&self.shared);
        }
    }
}
