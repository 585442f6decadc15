//! An owner's requests to members. Each runs as a task of its own, so it goes on while the owner talks to the host.

use std::{collections::BTreeSet, sync::Arc};

use kascade_api::{Owner, Reason};
use kascade_member::{
    Authority,
    tasks::{Task, catch_panic},
};
use kascade_plan::{Dispatch, Problem, Reply, Request};
use tokio::{sync::Notify, task::JoinSet};
use tracing::Instrument;

use super::{
    concurrency_limit::{Slot, Ticket},
    pacing::MANY_CLUSTERS,
};
use crate::Shared;

#[derive(Default)]
pub(super) struct Requests {
    running: JoinSet<(Dispatch, Reply)>,
    queued: Vec<Queued>,
}

struct Queued {
    ticket: Arc<Ticket>,
    dispatches: Vec<Dispatch>,
    authority: Authority,
}

impl Requests {
    /// If they have to wait, `wake` is notified when [`Requests::start_queued`] can start them.
    pub fn place(
        &mut self,
        shared: &Arc<Shared>,
        owner: &Owner,
        dispatches: Vec<Dispatch>,
        authority: Authority,
        wake: &Arc<Notify>,
    ) {
        let clusters = BTreeSet::from_iter(dispatches.iter().map(|it| it.cluster.clone()));
        if clusters.len() < MANY_CLUSTERS {
            return dispatches.into_iter().for_each(|it| self.start(shared, it, authority.clone(), None));
        }
        let ticket = shared.owners.placing.join(clusters, &owner.namespace, wake);
        self.queued.push(Queued { ticket, dispatches, authority });
        self.start_queued(shared);
    }

    pub fn start_queued(&mut self, shared: &Arc<Shared>) {
        for Queued { ticket, dispatches, authority } in self.take_queued(|it| it.ticket.is_admitted()) {
            for dispatch in dispatches {
                let slot = ticket.slot(&dispatch.cluster);
                self.start(shared, dispatch, authority.clone(), slot);
            }
        }
    }

    /// These will not be sent, so an edit or a delete need not wait for their turn.
    pub fn take_withdrawn(&mut self) -> impl Iterator<Item = Dispatch> + use<> {
        self.take_queued(|it| it.authority.withdrawn.is_cancelled()).into_iter().flat_map(|it| it.dispatches)
    }

    fn take_queued(&mut self, is_due: impl Fn(&Queued) -> bool) -> Vec<Queued> {
        self.queued.extract_if(.., |it| is_due(it)).collect()
    }

    pub fn start(&mut self, shared: &Arc<Shared>, dispatch: Dispatch, authority: Authority, slot: Option<Arc<Slot>>) {
        let queue = shared.queues.get(&dispatch.cluster).map(|queue| queue.clone());
        let load = shared.load.clone();
        let perform = async move {
            let reply = match queue {
                Some(queue) => {
                    catch_panic(Task::Request, || queue.perform(&dispatch, &authority)).await.unwrap_or_else(|| {
                        Reply::Lost(Problem::new(Reason::BadReply, "the request panicked, which is a bug in Kascade"))
                    })
                }
                None => Reply::Refused(Problem::new(Reason::NotJoined, "the cluster has just been unjoined")),
            };
            drop(slot);
            // Retries against a broken member could go on for ever, and must not keep status from saying so.
            if !matches!(reply, Reply::NotSent | Reply::Refused(_) | Reply::Lost(_)) {
                load.count_answer();
            }
            log(&dispatch, &reply);
            (dispatch, reply)
        };
        self.running.spawn(perform.in_current_span());
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty() && self.queued.is_empty()
    }

    pub fn try_next(&mut self) -> Option<(Dispatch, Reply)> {
        self.running.try_join_next()?.ok()
    }

    pub async fn next(&mut self) -> Option<(Dispatch, Reply)> {
        self.running.join_next().await?.ok()
    }
}

/// One audit line for each DELETE, orphaning, change of owners or of a volume, or hook that was sent: what, where, why, and with which policy.
fn log(dispatch: &Dispatch, reply: &Reply) {
    let Dispatch { cluster, cluster_id, key: object, request, .. } = dispatch;
    let (result, detail) = match reply {
        Reply::NotSent => return,
        Reply::Stale => ("stale", None),
        Reply::Refused(problem) => ("refused", Some(problem.message.as_str())),
        Reply::Lost(problem) => ("unknown", Some(problem.message.as_str())),
        _ => ("accepted", None),
    };
    let (action, policy, uid, cause) = match request {
        Request::Delete(policy, preconditions, cause) => {
            ("delete", Some(policy.to_string()), &preconditions.uid, Some(cause.as_str()))
        }
        Request::Unmark(_, preconditions, cause) => ("orphan", None, &preconditions.uid, Some(cause.as_str())),
        Request::FinishDelete(preconditions) => ("finish", Some("Background".into()), &preconditions.uid, None),
        Request::Detach(_, preconditions) => ("detach", None, &preconditions.uid, None),
        Request::Attach(_, preconditions) => ("attach", None, &preconditions.uid, None),
        Request::ChangeVolume(change, preconditions) => (change.verb(), None, &preconditions.uid, None),
        Request::Create(_) if request.starts_hook() => ("hook", None, &String::new(), None),
        _ => return tracing::debug!(cluster, %object, request = request.fingerprint(), result, detail),
    };
    tracing::info!(target: "kascade::audit", action, %object, uid, cluster, cluster_id, cause, policy, result, detail, "removal");
}
