//! What is known about one object in one cluster.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use kascade_api::{ObjectKey, Reason, marks};

use crate::{
    Found, Inspection, Listing, LiveObject, Preconditions, Problem, Purpose, Reply, Request, Subject, WatchEvent,
    is_newer, time::after,
};

/// After this many conflicts that left the marks alone, the version is given up as a precondition.
const CONFLICTS_BEFORE_UID_ALONE: u8 = 3;
const CONFLICTS_BEFORE_BACKOFF: u8 = 6;
/// Repairs that follow each other this closely count as one fight.
const FIGHT_WINDOW: Duration = Duration::from_secs(60);
const REPAIRS_BEFORE_PAUSE: u8 = 3;
const REPAIR_PAUSE: Duration = Duration::from_secs(600);

fn backoff(first: Duration, doublings: u8, longest_seconds: u64) -> Duration {
    (first * (1 << doublings.min(10))).min(Duration::from_secs(longest_seconds))
}

/// A request that failed, and when it may be tried again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Failure {
    fingerprint: String,
    pub problem: Problem,
    pub retry_at: Timestamp,
    failures: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Listed {
    subject: Subject,
    pub listing: Arc<Listing>,
    pub at: Timestamp,
    /// A step may have settled since it was asked for.
    pub outdated: bool,
    /// The UIDs of the copies that were first seen after it was asked for. It says nothing about them.
    pub may_lack: BTreeSet<String>,
    pub repeats: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct InFlight {
    since: Timestamp,
    pub acquires: bool,
    /// What is still true if the member refuses it.
    written_before: Written,
    /// It may be older or newer than the reply, so it is weighed after it.
    watch_event: Option<WatchEvent>,
}

/// What this process knows of writes that would have made the object a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Written {
    /// An earlier process recorded the copy, so only the record can tell.
    #[default]
    Unknown,
    /// Not by the resource with this UID. An earlier one of its name may have.
    NeverBy(Arc<str>),
    Maybe,
}

/// There is one for each copy in the fleet, so what is seldom there is boxed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Observation {
    /// `None` is unknown.
    pub found: Option<Found>,
    /// When `found` was asked for.
    pub found_at: Timestamp,
    /// `found` answers a live read that was made for a removal.
    pub confirmed: bool,
    /// `found` is what our own orphaning left.
    pub orphaned: bool,
    /// `found` was known when the host was last read live.
    pub before_live_read: bool,
    /// Our DELETE was answered with the news that the object has gone.
    pub deleted_at_once: bool,
    pub written: Written,
    /// The answer to [`Subject::Access`]. It outlasts the object, because it cannot be asked for afterwards.
    pub access: Option<Vec<ObjectKey>>,
    /// How many reads in a row found no news.
    rereads: u8,
    /// The object as it was last seen, even if it is now gone or unknown.
    pub last: Option<Arc<LiveObject>>,
    pub in_flight: Option<Box<InFlight>>,
    pub failure: Option<Box<Failure>>,
    conflicts: u8,
    pub namespace_missing: bool,
    /// The hash of a manifest, and whether the object matched it.
    pub compared: Option<(String, bool)>,
    /// The hash of a manifest that the member refused as a change of an immutable field.
    pub immutable: Option<String>,
    /// The hash of a manifest, and whether the member would take it as a new object.
    dry_run: Option<(String, bool)>,
    /// The object as our last apply left it, or a later version in which Kascade owns the same fields.
    pub applied: Option<Arc<LiveObject>>,
    repairs: u8,
    repaired_at: Timestamp,
    fields_changed_at: Timestamp,
    /// An inspection or a listing is under way. These are slow, and hold up nothing else.
    pub inspecting: bool,
    pub inspected_at: Timestamp,
    /// Since when it has been terminating with the finalizers that it has now.
    pub waiting_since: Timestamp,
    inspections: u8,
    pub inspection: Inspection,
    listed: Option<Box<Listed>>,
    /// [`Listed::may_lack`] of the listing that is under way.
    appeared_while_listing: BTreeSet<String>,
}

impl Observation {
    pub fn is_awaiting_reply(&self) -> bool {
        self.in_flight.is_some() || self.inspecting
    }

    /// It has never been read, and nothing says that it cannot be.
    pub fn is_unread(&self) -> bool {
        self.found.is_none() && self.last.is_none() && self.failure.is_none()
    }

    /// It has been seen, and no read for a removal has been answered since.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.last.is_some() && !self.confirmed
    }

    pub fn listed(&self, subject: Subject) -> Option<&Listed> {
        self.listed.as_deref().filter(|listed| listed.subject == subject)
    }

    pub fn is_valid_as_new(&self, hash: &str) -> Option<bool> {
        self.dry_run.as_ref().filter(|(tried, _)| tried == hash).map(|(_, is_valid)| *is_valid)
    }

    pub fn failure_of(&self, request: &Request) -> Option<&Failure> {
        self.failure.as_deref().filter(|failure| failure.fingerprint == request.fingerprint())
    }

    /// If the last write took owner references off: when that may be done again.
    pub fn detached(&self) -> Option<Timestamp> {
        let failure = self.failure.as_ref().filter(|it| it.fingerprint == "detach")?;
        (failure.problem.reason == Reason::Removing).then_some(failure.retry_at)
    }

    /// A step of the removal may have settled. If a copy `has_gone`, its node port or its share of a quota is free.
    pub(super) fn neighbour_settled(&mut self, has_gone: bool) {
        self.listed.iter_mut().for_each(|listed| listed.outdated = true);
        self.failure.take_if(|failure| has_gone && failure.is_refused_apply());
    }

    /// Whether [`Observation::neighbour_settled`] could change anything.
    pub(super) fn heeds_neighbours(&self) -> bool {
        self.listed.as_ref().is_some_and(|listed| !listed.outdated)
            || self.failure.as_deref().is_some_and(Failure::is_refused_apply)
    }

    /// A create can land after a listing that was asked for later.
    pub(super) fn neighbour_appeared(&mut self, uid: &str) {
        self.listed.iter_mut().for_each(|listed| _ = listed.may_lack.insert(uid.into()));
        self.appeared_while_listing.extend(self.inspecting.then(|| uid.into()));
    }

    pub fn preconditions(&self, object: &LiveObject) -> Preconditions {
        let versioned = self.conflicts < CONFLICTS_BEFORE_UID_ALONE;
        Preconditions { uid: object.uid.clone(), resource_version: versioned.then(|| object.resource_version.clone()) }
    }

    /// When to read again something that no watch reports on.
    pub fn reread_at(&self) -> Timestamp {
        after(self.found_at, backoff(Duration::from_millis(200), self.rereads, 30))
    }

    /// When to ask what a terminating object waits for. This is also the backstop for a watch that missed its end.
    pub fn inspect_at(&self) -> Timestamp {
        // No watch tells when the last dependent has gone, and the garbage collector may not notice either.
        let awaits_dependents = self.last.as_ref().is_some_and(|it| it.has_finalizer(marks::FOREGROUND_FINALIZER));
        after(
            self.inspected_at,
            backoff(Duration::from_secs(2), self.inspections, if awaits_dependents { 8 } else { 20 }),
        )
    }

    /// Until when drift is reported instead of put back, if someone keeps causing it.
    pub fn repairs_paused_until(&self) -> Option<Timestamp> {
        let fighting =
            self.repairs >= REPAIRS_BEFORE_PAUSE && self.fields_changed_at < after(self.repaired_at, FIGHT_WINDOW);
        fighting.then(|| after(self.repaired_at, REPAIR_PAUSE))
    }

    pub(super) fn sent(&mut self, request: &Request, now: Timestamp) {
        let (acquires, mut written_before) = (request.is_acquisition(), Written::Unknown);
        if acquires {
            // It may be ours from now on, so what was settled is settled no longer.
            (self.confirmed, self.orphaned, self.deleted_at_once) = (false, false, false);
            written_before = std::mem::replace(&mut self.written, Written::Maybe);
        }
        match request {
            request if request.is_slow() => self.inspecting = true,
            _ => self.in_flight = Some(Box::new(InFlight { since: now, acquires, written_before, watch_event: None })),
        }
    }

    pub(super) fn replied(&mut self, request: &Request, reply: Reply, now: Timestamp) {
        if request.is_slow() {
            self.inspecting = false;
            return self.inspected(request, reply, now);
        }
        let mut in_flight = self.in_flight.take();
        if let (Some(sent), Reply::Refused(_) | Reply::Stale | Reply::NotSent) = (&mut in_flight, &reply)
            && sent.acquires
        {
            self.written = std::mem::take(&mut sent.written_before);
        }
        self.answered(request, reply, in_flight.as_ref().map_or(now, |it| it.since), now);
        if let Some(watch_event) = in_flight.and_then(|it| it.watch_event) {
            self.watched(watch_event, now);
        }
    }

    fn answered(&mut self, request: &Request, reply: Reply, asked_at: Timestamp, now: Timestamp) {
        let succeeded = matches!(reply, Reply::Found(_) | Reply::Compared(..) | Reply::Done);
        let ends_failure = |it: &Failure| it.fingerprint == request.fingerprint() || request.is_write();
        let failure = self.failure.take_if(|it| succeeded && ends_failure(it));
        match (request, reply) {
            (_, Reply::NotSent | Reply::Inspected(_) | Reply::Listing(_)) => {}
            (Request::CreateNamespace(..), reply) => {
                self.namespace_missing = false;
                // The create's own backoff paces both, and it succeeds if someone else makes the namespace.
                self.failure = self.failure.take().or(failure.filter(|it| it.failures > 1));
                if let (Some(failure), Reply::Refused(problem) | Reply::Lost(problem)) = (&mut self.failure, reply) {
                    failure.problem = problem;
                }
            }
            (Request::DryRunCreate(apply), Reply::Done) => self.dry_run = Some((apply.manifest.hash.clone(), true)),
            (Request::DryRunCreate(apply), Reply::Refused(problem))
                if self.immutable.is_none() && matches!(problem.reason, Reason::Rejected | Reason::Forbidden) =>
            {
                // The refusal of the real create stays the one to show.
                self.dry_run = Some((apply.manifest.hash.clone(), false));
            }
            (Request::DryRunCreate(apply), Reply::Refused(problem)) if problem.reason == Reason::Rejected => {
                self.dry_run = Some((apply.manifest.hash.clone(), false));
                let update = Request::Update(apply.clone(), self.preconditions(&LiveObject::default()));
                self.fail(&update, problem, now);
            }
            (Request::Delete(..) | Request::FinishDelete(_), Reply::Found(Found::Object(object)))
                if object.terminating =>
            {
                let was_terminating = self.last.as_ref().is_some_and(|it| it.uid == object.uid && it.terminating);
                self.learn(Found::Object(object), asked_at);
                // A second DELETE does nothing to a Namespace with contents, or to a Pod in its grace period.
                if was_terminating {
                    self.failure = failure;
                    self.fail(request, Problem::new(Reason::Removing, "the DELETE was accepted"), now);
                }
            }
            (Request::Delete(..) | Request::FinishDelete(_), reply @ (Reply::Found(_) | Reply::Done)) => {
                // Accepted is not gone. Should the read find it still there, it is not deleted again at once.
                (self.found, self.confirmed, self.deleted_at_once) = (None, false, reply == Reply::Done);
                self.failure = failure;
                self.fail(request, Problem::new(Reason::Removing, "the DELETE was accepted"), now);
            }
            (Request::Detach(..) | Request::Attach(..), Reply::Found(found)) => {
                self.learn(found, asked_at);
                // A controller may undo that each time.
                self.failure = failure;
                self.fail(request, Problem::new(Reason::Removing, "the owner references were changed"), now);
            }
            (_, Reply::Found(found)) => {
                self.learn(found, asked_at);
                self.confirmed = *request == Request::Read(Purpose::Confirm);
                self.written(request, now);
            }
            (_, Reply::Compared(object, matches)) => {
                self.learn(Found::Object(object), asked_at);
                if let Request::Compare(manifest) = request {
                    self.compared = Some((manifest.hash.clone(), matches));
                }
            }
            (_, Reply::Done | Reply::Stale) => {
                self.found = None;
                self.conflicts = self.conflicts.saturating_add(1);
                if self.conflicts >= CONFLICTS_BEFORE_BACKOFF {
                    self.fail(
                        request,
                        Problem::new(Reason::BadReply, "the cluster keeps answering with a conflict"),
                        now,
                    );
                }
            }
            (_, Reply::Refused(problem)) => {
                self.namespace_missing = problem.reason == Reason::NamespaceMissing;
                if let Request::Update(apply, _) = request {
                    self.immutable = (problem.reason == Reason::ImmutableField).then(|| apply.manifest.hash.clone());
                }
                if matches!(request, Request::Create(_) | Request::Update(..)) {
                    self.dry_run.take_if(|(_, is_valid)| !*is_valid || self.immutable.is_some());
                }
                self.fail(request, problem, now);
            }
            (_, Reply::Lost(problem)) => {
                self.found.take_if(|_| request.is_write());
                self.fail(request, problem, now);
            }
        }
    }

    fn written(&mut self, request: &Request, now: Timestamp) {
        match request {
            Request::Unmark(..) => self.orphaned = true,
            Request::Create(apply) | Request::Update(apply, _) => {
                let earlier = if now < after(self.repaired_at, FIGHT_WINDOW) { self.repairs } else { 0 };
                (self.repairs, self.repaired_at) =
                    if apply.repairs { (earlier.saturating_add(1), now) } else { Default::default() };
                self.applied = self.last.clone();
                (self.immutable, self.access) = (None, None);
                self.conflicts = 0;
            }
            _ => {}
        }
    }

    fn inspected(&mut self, request: &Request, reply: Reply, now: Timestamp) {
        let may_lack = std::mem::take(&mut self.appeared_while_listing);
        let listing = match (request, reply) {
            (_, Reply::NotSent) => return,
            (Request::Inspect, reply) => {
                self.inspected_at = now;
                self.inspections = self.inspections.saturating_add(1);
                let terminating = matches!(&self.found, Some(Found::Object(object)) if object.terminating);
                match reply {
                    Reply::Inspected(inspection) if terminating => self.inspection = inspection,
                    // It is gone, or cannot be read: a read says which.
                    _ => _ = self.found.take_if(|_| terminating),
                }
                return;
            }
            (_, Reply::Listing(listing)) => listing,
            (_, Reply::Refused(problem) | Reply::Lost(problem)) => return self.fail(request, problem, now),
            (_, _) => {
                Arc::new(Listing { gap: Some("it changed while it was being listed".into()), ..Listing::default() })
            }
        };
        self.failure.take_if(|failure| failure.fingerprint == request.fingerprint());
        if *request == Request::List(Subject::Access) {
            self.access = Some(listing.items.iter().map(|item| item.key.clone()).collect());
            return;
        }
        let repeats =
            self.listed.take().filter(|old| old.listing == listing).map_or(0, |old| old.repeats.saturating_add(1));
        if let Request::List(subject) = *request {
            self.listed = Some(Box::new(Listed { subject, listing, at: now, outdated: false, may_lack, repeats }));
        }
    }

    pub(super) fn watched(&mut self, watch_event: WatchEvent, now: Timestamp) {
        if let (WatchEvent::Vanished { last: Some(ended), .. }, Some(last)) = (&watch_event, &mut self.last)
            && ended.uid == last.uid
            && is_newer(&ended.resource_version, &last.resource_version)
        {
            Arc::make_mut(last).health.clone_from(&ended.health);
        }
        if let Some(in_flight) = &mut self.in_flight {
            in_flight.watch_event.get_or_insert_with(|| watch_event.clone()).merge(watch_event);
            return;
        }
        match (&self.found, watch_event) {
            (_, WatchEvent::Rewound) => (self.found, self.confirmed, self.orphaned) = (None, false, false),
            // A live read is due anyway, and will be newer.
            (None, _) => {}
            (Some(Found::Object(known)), WatchEvent::Changed(object)) => {
                if is_newer(&object.resource_version, &known.resource_version) {
                    self.learn(Found::Object(object), now);
                } else if *known == object {
                    // The watch keeps its own, so the reply's would be the same object in memory twice.
                    self.hold_on_to(&object);
                    self.found = Some(Found::Object(object));
                }
            }
            (Some(Found::Object(known)), WatchEvent::Vanished { resource_version, .. }) => {
                // The reply to a DELETE can already have the version at which the object went.
                if known.terminating || resource_version.is_none_or(|it| is_newer(&it, &known.resource_version)) {
                    self.found = None;
                }
            }
            (Some(_), WatchEvent::Changed(object)) => {
                // A watch that lags behind our read still reports on the object that has gone.
                if self.last.as_ref().is_none_or(|gone| gone.uid != object.uid) {
                    self.learn(Found::Object(object), now);
                }
            }
            (Some(_), WatchEvent::Vanished { .. }) => {}
        }
    }

    /// Returns what was last seen before. No earlier version is kept if this one serves as well.
    fn hold_on_to(&mut self, object: &Arc<LiveObject>) -> Option<Arc<LiveObject>> {
        let is_as_applied = |applied: &&mut Arc<LiveObject>| {
            (&applied.uid, &applied.applied_hash, &applied.our_fields)
                == (&object.uid, &object.applied_hash, &object.our_fields)
        };
        self.applied.iter_mut().filter(is_as_applied).for_each(|applied| *applied = object.clone());
        self.last.replace(object.clone())
    }

    fn learn(&mut self, found: Found, at: Timestamp) {
        let no_news = match (&self.found, &found) {
            (Some(Found::Object(old)), Found::Object(new)) => old.uid == new.uid && old.volume == new.volume,
            (old, new) => old.as_ref() == Some(new),
        };
        self.rereads = if no_news { self.rereads.saturating_add(1) } else { 0 };
        if let Found::Object(object) = &found {
            let last = self.hold_on_to(object);
            let differs =
                |differ: fn(&LiveObject, &LiveObject) -> bool| last.as_ref().is_none_or(|it| differ(it, object));
            if differs(|a, b| !a.has_marks_of(b)) {
                self.conflicts = 0;
            }
            if differs(|a, b| a.our_fields != b.our_fields) {
                self.fields_changed_at = at;
            }
            if differs(|a, b| a.resource_version != b.resource_version) {
                self.compared = None;
            }
            if differs(|a, b| (&a.uid, a.terminating, &a.finalizers) != (&b.uid, b.terminating, &b.finalizers)) {
                self.waiting_since = if object.terminating { at } else { Timestamp::default() };
            }
            self.deleted_at_once = false;
            if differs(|a, b| a.uid != b.uid || a.terminating != b.terminating) {
                (self.inspected_at, self.inspections, self.inspection) = (at, 0, Inspection::default());
                (self.immutable, self.dry_run, self.listed) = (None, None, None);
            }
        }
        (self.found, self.found_at) = (Some(found), at);
        (self.confirmed, self.orphaned, self.before_live_read) = (false, false, false);
    }

    fn fail(&mut self, request: &Request, problem: Problem, now: Timestamp) {
        let fingerprint = request.fingerprint();
        let failures = self.failure.as_ref().filter(|it| it.fingerprint == fingerprint).map_or(0, |it| it.failures);
        let needs_a_person = matches!(problem.reason, Reason::Forbidden | Reason::Rejected | Reason::ImmutableField);
        let retry_at = after(now, backoff(Duration::from_millis(250), failures, if needs_a_person { 30 } else { 5 }));
        self.failure = Some(Box::new(Failure { fingerprint, problem, retry_at, failures: failures.saturating_add(1) }));
    }
}

impl Failure {
    fn is_refused_apply(&self) -> bool {
        matches!(self.problem.reason, Reason::Rejected | Reason::Forbidden)
            && ["create ", "update "].iter().any(|verb| self.fingerprint.starts_with(verb))
    }
}

impl Listed {
    /// When a listing that held a removal is made again.
    pub fn repeat_at(&self) -> Timestamp {
        after(self.at, backoff(Duration::from_secs(2), self.repeats, 60))
    }
}
