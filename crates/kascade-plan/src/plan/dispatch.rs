//! The last checks before a request is sent: the member's reachability, the backoff, the guard, and for a DELETE a live
//! read of the host.

use std::time::Duration;

use jiff::Timestamp;
use kascade_api::{ClusterStatus, ObjectKey, Reason, State};

use crate::{
    Cause, Dispatch, HostObject, HostRead, Member, Problem, Reachability, Request, Subject, Work,
    gates::Read,
    observed::{Context, observation::Observation},
    removal::fate::{Goal, Target},
    requests::{CopyFacts, CopyPlan, CopyState, Seen},
    time::after,
};

/// DELETEs are not added to more requests than this of one resource to one cluster. Those that a member cannot take before
/// the live read grows old come back unsent, and sending all of them again each time would cost the square of their number.
const MOST_IN_FLIGHT: usize = 400;

pub(super) struct Dispatcher<'a> {
    pub target: &'a Target<'a>,
    pub cluster: &'a ClusterStatus,
    pub cx: &'a Context<'a>,
    pub work: &'a mut Work,
}

impl Dispatcher<'_> {
    /// Sends what the gates need to have read. Returns why one of those on this cluster keeps failing, if it does.
    pub fn send_reads<'r>(&mut self, reads: impl Iterator<Item = &'r Read>) -> Option<Problem> {
        let mut failed = None;
        for Read { member: other, key, request, not_before } in reads {
            let member = other.as_ref().map_or(Some(self.target.member), |name| self.cx.fleet.members.get(name));
            let Some(member) = member else { continue };
            let observation = self.cx.observed.by_id(member.cluster_id.as_deref()).of(key);
            let failure = observation.failure_of(request);
            if let Some(Problem { reason, message }) = failure.filter(|_| other.is_none()).map(|it| &it.problem) {
                let subject = match request {
                    Request::List(Subject::Pods) => format!("the Pods in {}", key.namespace),
                    Request::List(Subject::Kept) => format!("what other resources keep in {}", key.namespace),
                    _ if key.kind.is_empty() => "the data that would go".into(),
                    _ => key.to_string(),
                };
                failed = Some(Problem::new(*reason, format!("{subject} could not be checked: {message}")));
            }
            if self.is_ready(
                member,
                observation,
                request,
                failure.map_or(*not_before, |it| it.retry_at.max(*not_before)),
            ) {
                self.send(member, key, request.clone());
            }
        }
        failed
    }

    /// Sends the requests of the copies that are `due`, or asks the host what must come first.
    pub fn send_steps(&mut self, copies: &mut [CopyPlan], due: &[usize]) {
        let (member, cx) = (self.target.member, self.cx);
        // The host must have been read after the previous step settled.
        let settled = copies.iter().filter(|copy| copy.step.state.is_settled()).map(|copy| &copy.facts);
        let since_live_read = settled.filter(|it| it.observation.found.is_some() && !it.observation.before_live_read);
        let newly_settled = since_live_read.map(|facts| facts.turn).min();
        let mut in_flight = copies.iter().filter(|copy| copy.facts.observation.in_flight.is_some()).count();
        for &i in due {
            let CopyPlan { facts, step, .. } = &mut copies[i];
            let Some(mut request) = step.request.clone() else { continue };
            if member.paused && member.reachability == Reachability::Up && request.is_write() {
                step.state =
                    CopyState::waiting(State::Pending, Reason::Paused, "the MemberCluster has spec.paused set");
                continue;
            }
            if !self.is_ready(member, facts.observation, &request, step.not_before) {
                continue;
            }
            if request.needs_live_read() && in_flight >= MOST_IN_FLIGHT {
                continue;
            }
            in_flight += usize::from(request.needs_live_read());
            let places = matches!(request, Request::Create(_) | Request::Update(..) | Request::Inherit(..))
                && !request.starts_hook();
            let namespace = &facts.entry.key.namespace;
            let host_read = match &mut request {
                _ if places && cx.host.guard_active == Some(false) => {
                    let message = "nothing is placed until the host enforces Kascade's guard: run `kascade install --no-controller`";
                    step.state = CopyState::waiting(State::Pending, Reason::GuardNotActive, message);
                    self.work.wake_by(after(cx.now, Duration::from_secs(1)));
                    continue;
                }
                _ if places && cx.host.guard_active.is_none() => Some(HostRead::Guard),
                Request::CreateNamespace(_, labels) => match cx.observed.namespaces.get(namespace) {
                    None => Some(HostRead::Namespace(namespace.clone())),
                    Some(on_host) => {
                        let pod_security =
                            on_host.iter().filter(|(name, _)| name.starts_with("pod-security.kubernetes.io/"));
                        labels.extend(pod_security.map(|(name, value)| (name.clone(), value.clone())));
                        None
                    }
                },
                request if request.needs_live_read() => {
                    let host_objects = host_objects(request, facts);
                    let is_fresh = cx.observed.has_live_read(&host_objects, cx.now)
                        && newly_settled.is_none_or(|turn| turn >= facts.turn);
                    // All of them at once: a live read replaces the one before, so partial ones could chase each other.
                    self.work.host_objects.extend(host_objects);
                    self.work.awaiting_live_read.extend((!is_fresh).then(|| member.name.clone()));
                    (!is_fresh).then_some(HostRead::Live)
                }
                _ => None,
            };
            match host_read {
                Some(host_read) => _ = self.work.host_reads.insert(host_read),
                None => self.send(member, &facts.entry.key, request),
            }
        }
    }

    /// Sends a change of a retained volume, or asks the host what must come first.
    pub fn send_to_volume(&mut self, key: &ObjectKey, request: Request) {
        let (member, cx) = (self.target.member, self.cx);
        let observation = cx.observed.cluster(self.cluster).of(key);
        let not_before = observation.failure_of(&request).map_or(Timestamp::MIN, |failure| failure.retry_at);
        if !self.is_ready(member, observation, &request, not_before) {
            return;
        }
        if request.needs_live_read() {
            self.work.host_objects.extend(self.target.host_objects.iter().cloned());
            if !cx.observed.has_live_read(&self.target.host_objects, cx.now) {
                self.work.awaiting_live_read.insert(member.name.clone());
                self.work.host_reads.insert(HostRead::Live);
                return;
            }
        }
        self.send(member, key, request);
    }

    fn is_ready(
        &mut self,
        member: &Member,
        observation: &Observation,
        request: &Request,
        not_before: Timestamp,
    ) -> bool {
        let is_busy = observation.in_flight.is_some() || request.is_slow() && observation.inspecting;
        if member.reachability != Reachability::Up || is_busy {
            return false;
        }
        if self.cx.now < not_before {
            self.work.wake_by(not_before);
        }
        self.cx.now >= not_before
    }

    fn send(&mut self, member: &Member, key: &ObjectKey, request: Request) {
        let is_here = member.name == self.target.member.name;
        let cluster_id = if is_here { &self.cluster.cluster_id } else { &member.cluster_id };
        self.work.send(Dispatch {
            cluster: member.name.clone(),
            cluster_id: cluster_id.clone().unwrap_or_default(),
            key: key.clone(),
            // The volume of a tenant's claim is outside its namespace. No manifest of a tenant has such a key.
            confined: self.target.marks.owner.is_confined() && *key != ObjectKey::volume(&key.name),
            request,
        });
    }
}

/// What the host must still say for the request to be right.
fn host_objects(request: &Request, facts: &CopyFacts) -> Vec<HostObject> {
    let further = match (request, facts.seen) {
        // A cluster's labels select placements, and also the overrides that can call for a replacement.
        (Request::Delete(.., Cause::LeftPlacement | Cause::Replaced), _) => {
            Some(HostObject::Cluster(facts.target.member.name.clone()))
        }
        (Request::Create(_), _) if matches!(facts.target.goal, Goal::Leave(Cause::LeftPlacement)) => {
            Some(HostObject::Cluster(facts.target.member.name.clone()))
        }
        // This is the previous owner's last chance to ask that the copy stays.
        (Request::Inherit(..), Seen::Foreign(copy)) => copy.owner.clone().map(HostObject::PreviousOwner),
        _ => None,
    };
    facts.target.host_objects.iter().cloned().chain(further).collect()
}
