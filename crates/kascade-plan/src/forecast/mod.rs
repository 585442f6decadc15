//! What a change would do, found by running a [`Reconciler`] against a simulated host and members.
//!
//! What a member has, and whether it would take a manifest, is asked of the real one. Every write only changes the
//! simulated one. The clock stands still, so the run stops at whatever needs time, a person or a member's return. That
//! is reported and then lifted, and the run goes on to show what waits behind it.

mod dependents;
mod diff;
mod recorded;
mod report;
mod simulated_member;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use kascade_api::{Action, ClusterStatus, ObjectKey, Owner, Reason, State, marks};

use self::simulated_member::SimulatedMember;
pub use self::{
    diff::FieldChange,
    report::{ClusterForecast, Effect, Fate, Forecast, Obstacle, StageForecast, Verdict},
};
use crate::{
    Decision, Dispatch, Fleet, HostRead, HostView, HostWrite, Input, Installation, Listing, Manifest, Marks, Meta,
    PendingRemoval, Plan, Reachability, Reconciler, Reply, Request, Resource, Work,
    monitoring::{Progress, Stage},
    plan::as_recorded,
    removal::{handover, requested},
    requests::Outcome,
};

/// Far more than the most waves that a resource can have need.
const MOST_DECISIONS: usize = 50_000;

/// The resource and the members before the change, which say what to assume of a member that cannot be seen.
#[derive(Clone)]
pub struct Before {
    pub resource: Option<Arc<Resource>>,
    pub fleet: Fleet,
}

#[derive(Clone)]
pub struct Forecaster {
    before: Before,
    host: HostView,
    resource: Arc<Resource>,
    fleet: Fleet,
    installation: Installation,
    reconciler: Reconciler,
    now: Timestamp,
    members: BTreeMap<String, SimulatedMember>,
    /// Host Secrets that could not be read, and so stand in as empty ones.
    unread: BTreeSet<ObjectKey>,
    decisions: usize,
}

impl Forecaster {
    /// `resource`, the rest of `host` and `fleet` are as they would be right after the change.
    pub fn new(
        before: Before,
        resource: Arc<Resource>,
        mut host: HostView,
        mut fleet: Fleet,
        installation: Installation,
        now: Timestamp,
    ) -> Self {
        // No create lands late in a simulation, and the wait for one would never end.
        Arc::make_mut(&mut fleet.rules).late_create_window = Duration::ZERO;
        host.guard_active.get_or_insert(true);
        let secrets = &mut host.secrets;
        let unread: BTreeSet<_> = resource.spec.secrets().filter(|key| !secrets.contains_key(key)).cloned().collect();
        secrets
            .extend(unread.iter().map(|it| (it.clone(), Manifest::of_secret(it, &Default::default()).map(Arc::new))));
        host.resource = Some(resource.clone());
        // What a new owner may do depends on what its previous owner has recorded, and the change may be to both.
        host.claimants.iter_mut().filter(|it| it.is_live()).for_each(|it| *it = Arc::new(as_recorded(it, &fleet, now)));
        end_waits_of_claimants(&mut host);
        let (reconciler, members) = Default::default();
        Self { before, host, resource, fleet, installation, reconciler, now, members, unread, decisions: 0 }
    }

    pub fn owner(&self) -> &Owner {
        &self.resource.owner
    }

    /// Runs until real members must be asked, and returns the questions; none when it has finished. They are reads,
    /// and applies that are to be sent as dry runs. Each needs an [`answer`](Self::answer) before the next call.
    pub fn questions(&mut self) -> Vec<Dispatch> {
        while self.decisions < MOST_DECISIONS {
            self.decisions += 1;
            let Decision { plan, progress, .. } = self.reconciler.reconcile(&self.host, &self.fleet, self.now);
            let has_handed_over = progress.iter().fold(false, |any, it| self.follow_progress(it) | any);
            let Work { dispatches, host_reads, host_objects, reports, .. } = match plan {
                Plan::Commit(writes) => {
                    writes.into_iter().for_each(|write| self.commit(write));
                    continue;
                }
                Plan::Work(work) => work,
            };
            let has_stopped = !has_handed_over && dispatches.is_empty() && host_reads.is_empty() && reports.is_empty();
            if has_stopped && !self.lift_obstacles() {
                break;
            }
            reports.into_iter().for_each(|write| self.commit(write));
            for host_read in host_reads {
                self.handle(match host_read {
                    HostRead::Live => Input::ReadLive { objects: host_objects.clone(), began: self.now },
                    HostRead::Namespace(name) => Input::Namespace(name, BTreeMap::new()),
                    HostRead::Installation => Input::Installation(self.installation),
                    HostRead::Guard => continue,
                });
            }
            self.members.values_mut().for_each(SimulatedMember::end_step);
            let questions: Vec<_> = dispatches.into_iter().filter_map(|it| self.send(it)).collect();
            if !questions.is_empty() {
                return questions;
            }
        }
        Vec::new()
    }

    /// `Err` says why the member could not be asked. From then on it is taken to be as the host has recorded it.
    pub fn answer(&mut self, question: &Dispatch, answer: Result<Reply, String>) {
        let simulated = self.members.entry(question.cluster.clone()).or_default();
        let reply = match answer {
            Ok(reply) => {
                simulated.take_answer(question, reply, self.host.resource.as_deref().unwrap_or(&self.resource))
            }
            Err(why) => {
                simulated.report.unseen.get_or_insert(why);
                simulated.assume(question, &self.before)
            }
        };
        self.handle(Input::Replied(question, reply));
    }

    /// The clusters and namespaces in which something would be deleted. An empty one stands for the cluster scope.
    pub fn scopes(&self) -> BTreeSet<(String, String)> {
        let seen = self.members.iter().filter(|(_, simulated)| simulated.report.unseen.is_none());
        seen.flat_map(|(name, simulated)| simulated.scopes().map(|it| (name.clone(), it.to_owned()))).collect()
    }

    /// `listings` are of the [`scopes`](Self::scopes), as far as they could be made.
    pub fn finish(self, listings: &BTreeMap<(String, String), Arc<Listing>>) -> Forecast {
        let Self { before, resource, fleet, members, unread, decisions, host, .. } = self;
        let status = &host.resource.as_ref().unwrap_or(&resource).status;
        let has_waves = resource.is_live() && status.inventory.iter().any(|entry| entry.wave != 0);
        let mut diffs = BTreeMap::new();
        let of_cluster = |(name, mut simulated): (String, SimulatedMember)| {
            let is_refused = [State::Invalid, State::Denied, State::Conflict].map(|it| it.to_string());
            if has_waves && simulated.report.obstacles.iter().any(|it| is_refused.contains(&it.state)) {
                simulated.report.unknown.push("any waves after the one that stops there".into());
            }
            let theirs = listings.iter().filter(|((cluster, _), _)| *cluster == name);
            simulated.add_dependents(theirs.map(|(_, listing)| &**listing), &before, &fleet.rules);
            simulated.add_field_changes(&name, &before, &mut diffs);
            simulated.report.add_kept_data(&resource.status.inventory, &fleet.rules);
            let waits = !resource.is_live() && resource.action() == Action::Delete;
            let timeout = waits.then(|| requested::timeout(&resource, fleet.members.get(&name), &fleet.rules));
            let (timeout, on_timeout) = timeout.unzip();
            let stages = &resource.spec.stages;
            let stage = fleet.members.get(&name).and_then(|member| stages.index_of(member));
            let stage = stage.map(|index| stages.all()[index].name.clone()).unwrap_or_default();
            ClusterForecast { name, stage, timeout, on_timeout, ..simulated.report }
        };
        let clusters: Vec<_> = members.into_iter().map(of_cluster).collect();
        let placeless = status.conditions.iter().find(|it| it.reason == Reason::NoClusters.as_ref());
        let problem = resource.spec.in_force().err().map(|it| it.message).or(placeless.map(|it| it.message.clone()));
        let unread = unread.iter().filter(|_| resource.is_live());
        let mut unseen: Vec<_> =
            unread.map(|key| format!("{key} on the host, so a change of it is not shown")).collect();
        unseen.extend((decisions >= MOST_DECISIONS).then(|| "the end of this forecast, which was cut short".into()));
        let (problem, depends_on) = (problem.filter(|_| resource.is_live()), resource.spec.depends_on.clone());
        let deferred = host.relations.dependent_pending_removals.iter().map(|it| it.spec.owner.owner.clone());
        let dependents = host.relations.dependents.iter().map(|it| it.owner.clone()).chain(deferred).collect();
        let stages = resource.spec.stages.all().iter().filter(|it| clusters.iter().any(|on| on.stage == it.name));
        let stages = stages.map(StageForecast::from).collect();
        let earlier = before.resource.iter().filter(|_| resource.spec.problem().is_none());
        let dropped_safeguards = earlier.flat_map(|it| it.spec.safeguards_dropped_by(&resource.spec)).collect();
        Forecast {
            resource: resource.owner.clone(),
            problem,
            depends_on,
            dependents,
            stages,
            dropped_safeguards,
            clusters,
            unseen,
        }
    }

    fn handle(&mut self, input: Input) {
        self.reconciler.handle(input, &self.fleet.rules, self.now);
    }

    /// Returns the dispatch if only the real member can answer it.
    fn send(&mut self, dispatch: Dispatch) -> Option<Dispatch> {
        let simulated = self.members.entry(dispatch.cluster.clone()).or_default();
        let reply = match &dispatch.request {
            // Putting drift back is no effect of this change, and neither is a Secret's stand-in.
            Request::Update(apply, _) if apply.repairs || !apply.claims && self.unread.contains(&dispatch.key) => {
                simulated.store(apply)
            }
            _ if simulated.report.unseen.is_some() => simulated.assume(&dispatch, &self.before),
            _ => match simulated.simulate(&dispatch) {
                Some(reply) => reply,
                None => return Some(dispatch),
            },
        };
        self.handle(Input::Replied(&dispatch, reply));
        None
    }

    /// Reports the data, and what settles without a request. Returns whether a new owner was made to take a copy.
    fn follow_progress(&mut self, Progress { cluster, copies, data, .. }: &Progress) -> bool {
        let (Some(member), simulated) =
            (self.fleet.members.get(cluster), self.members.entry(cluster.clone()).or_default())
        else {
            return false;
        };
        simulated.report.data.extend(data.iter().cloned());
        let (owner, owner_uid) = (self.resource.owner.clone(), self.resource.meta.uid.clone());
        let marks = Marks { federation: self.fleet.rules.federation.clone(), owner, owner_uid, revision: 0 };
        let mut has_handed_over = false;
        for (key, stage) in copies {
            match stage {
                Stage::Settled(_, Outcome::Gone) => simulated.add_first_effect(key, Fate::AlreadyGone),
                Stage::Settled(_, Outcome::NotOurs | Outcome::Released | Outcome::NeverWritten) => {
                    simulated.add_first_effect(key, Fate::NotOurs);
                }
                Stage::HandingOver => {
                    let new_owner = handover::new_owner(&self.host, &marks, member, key);
                    let is_kept = self.resource.action() == Action::Orphan || self.resource.spec.keeps(key);
                    let wanted = new_owner.filter(|_| !is_kept).and_then(|it| handover::manifest_of(it, member, key));
                    let event = &simulated.hand_over(key, new_owner.map(|it| &it.owner), wanted.as_deref());
                    let cluster_id = member.cluster_id.as_deref().unwrap_or_default();
                    self.reconciler.handle(Input::Watched { cluster_id, key, event }, &self.fleet.rules, self.now);
                    has_handed_over = true;
                }
                _ => {}
            }
        }
        has_handed_over
    }

    /// Reports where each cluster has stopped. Returns whether there was a silent member or a gate to get past.
    fn lift_obstacles(&mut self) -> bool {
        let of_resource = self.host.resource.iter().filter(|it| !it.is_done()).flat_map(|it| &it.status.clusters);
        let statuses: Vec<ClusterStatus> = of_resource
            .chain(
                self.host
                    .pending_removals
                    .iter()
                    .filter(|it| it.spec.volume.is_none())
                    .filter_map(|it| it.status.as_ref()),
            )
            .cloned()
            .collect();
        let mut has_returned = false;
        for status in statuses.iter().filter(|it| !it.record.is_settled()) {
            let simulated = self.members.entry(status.name.clone()).or_default();
            let member = self.fleet.members.get_mut(&status.name).filter(|it| it.cluster_id.is_some());
            let away = member
                .filter(|member| member.reachability != Reachability::Up || member.paused || member.deletion.halted);
            // The trouble with a whole spec is told once, for the resource.
            if !status.is(State::Applied) && (self.resource.spec.in_force().is_ok() || !self.resource.is_live()) {
                simulated.report.add_stop(status, away.is_some());
            }
            if let Some(member) = away {
                (member.reachability, member.paused, has_returned) = (Reachability::Up, false, true);
                member.deletion.halted = false;
            }
        }
        // Members first: WaitingForSuccessor and NowhereElse end by themselves when the new cluster has been applied.
        if has_returned || !std::mem::take(&mut self.host.relations.dependencies).is_empty() || self.recover() {
            return true;
        }
        let ids = statuses.iter().filter_map(|it| Some(it.hold.as_ref().or(it.wait.as_ref())?.id.clone()));
        let ids: Vec<_> = ids.filter(|id| !self.resource_mut().meta.approvals.contains(id)).collect();
        self.resource_mut().meta.approvals.extend_from_slice(&ids);
        for pending_removal in &mut self.host.pending_removals {
            Arc::make_mut(pending_removal).meta.approvals.extend_from_slice(&ids);
        }
        !ids.is_empty()
    }

    /// Returns whether any copy was not healthy.
    fn recover(&mut self) -> bool {
        let mut has_recovered = false;
        for (name, simulated) in &mut self.members {
            let cluster_id = self.fleet.members.get(name).and_then(|it| it.cluster_id.as_deref()).unwrap_or_default();
            for (key, event) in &simulated.recover() {
                self.reconciler.handle(Input::Watched { cluster_id, key, event }, &self.fleet.rules, self.now);
                has_recovered = true;
            }
        }
        has_recovered
    }

    fn resource_mut(&mut self) -> &mut Resource {
        Arc::make_mut(self.host.resource.get_or_insert_with(|| self.resource.clone()))
    }

    fn commit(&mut self, write: HostWrite) {
        let mut edit = |pending_removal: &PendingRemoval, change: &dyn Fn(&mut PendingRemoval)| {
            self.host
                .pending_removals
                .iter_mut()
                .filter(|it| it.name == pending_removal.name)
                .for_each(|it| change(Arc::make_mut(it)));
        };
        match write {
            HostWrite::AddFinalizer => self.resource_mut().meta.finalizers.push(marks::FINALIZER.into()),
            HostWrite::RemoveFinalizer => self.resource_mut().meta.finalizers.retain(|it| it != marks::FINALIZER),
            HostWrite::Status(status) => self.resource_mut().status = status,
            HostWrite::CreatePendingRemoval(name, spec) => {
                self.host.pending_removals.push(Arc::new(PendingRemoval {
                    name,
                    meta: Meta::default(),
                    spec: *spec,
                    status: None,
                }));
            }
            HostWrite::PendingRemovalStatus(pending_removal, status) => {
                edit(&pending_removal, &|it| it.status = Some(*status.clone()))
            }
            HostWrite::OrphanPendingRemoval(pending_removal) => {
                edit(&pending_removal, &|it| it.spec.action = Action::Orphan)
            }
            HostWrite::PostponePendingRemoval(pending_removal, later) => {
                edit(&pending_removal, &|it| it.spec.not_before = Some(later))
            }
            HostWrite::DeletePendingRemoval(pending_removal) => {
                self.host.pending_removals.retain(|it| it.name != pending_removal.name)
            }
            HostWrite::DeferVanished { .. } => self.host.vanished.clear(),
        }
    }
}

/// Previous owners are not simulated, so they are taken as they will be once only their holds are left.
fn end_waits_of_claimants(host: &mut HostView) {
    for claimant in &mut host.claimants {
        Arc::make_mut(claimant).status.clusters.iter_mut().for_each(|cluster| cluster.wait = None);
    }
    for pending_removal in &mut host.claimant_pending_removals {
        let PendingRemoval { spec, status, .. } = Arc::make_mut(pending_removal);
        let first = || ClusterStatus {
            hold: spec.hold.clone().map(Box::new),
            record: spec.record.clone(),
            ..Default::default()
        };
        status.get_or_insert_with(first).wait = None;
    }
}
