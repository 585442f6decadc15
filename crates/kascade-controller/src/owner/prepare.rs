//! What an owner's spec needs before a decision can be made by it.

use std::sync::Arc;

use kascade_api::{Owner, Phase};
use kascade_plan::{HostView, ReadState, Resource, Spec};

use super::{Owners, task::Task};
use crate::{Shared, blocking::aside};

fn is_unread(resource: &Arc<Resource>) -> bool {
    resource.spec.read_state() == ReadState::Unread
}

impl Task {
    /// Does what is quick, and says whether [`Task::prepare`] must do the rest.
    pub fn is_unprepared(&self) -> bool {
        let specs = &self.shared.specs;
        let is_unprepared = |resource: &Arc<Resource>| {
            is_unread(resource)
                || specs.has_room_again(&self.owner, &resource.spec)
                || resource.is_live() && !resource.spec.render_if_small(&self.fleet)
                || self.admit(&resource.spec, resource.spec.clone())
        };
        self.view.vanished.iter().any(is_unread) || self.view.resource.as_ref().is_some_and(is_unprepared)
    }

    /// Reads the spec, applies its overrides, and stores the result in the cache.
    pub async fn prepare(&mut self) {
        // Specs that are replaced meanwhile must not stay in memory, uncounted, for as long as this queues.
        (self.view.resource, self.view.claimants) = Default::default();
        let (shared, owner) = (&self.shared, &self.owner);
        let Some(_turn) = shared.stop.run_until_cancelled(shared.specs.reading.acquire(&owner.namespace)).await else {
            return;
        };
        let read = |spec: &Spec| aside(true, || Arc::new(spec.read_again(owner, &shared.rules)));

        // Its keep marks count.
        let vanished = self.mailbox.mail.lock().vanished.iter().find(|it| is_unread(it)).cloned();
        if let Some(old) = vanished {
            let new = Arc::new(Resource { spec: read(&old.spec), ..Resource::clone(&old) });
            let mut mail = self.mailbox.mail.lock();
            return mail.vanished.iter_mut().filter(|it| Arc::ptr_eq(it, &old)).for_each(|it| *it = new.clone());
        }

        let Some(resource) = shared.cache.resource(owner) else { return };
        let (old, fleet) = (&resource.spec, shared.fleet.borrow().clone());
        let spec = match old.read_state() {
            ReadState::Read => old.clone(),
            ReadState::CrowdedOut(_) if !shared.specs.has_room_again(owner, old) => return,
            ReadState::Unread | ReadState::CrowdedOut(_) => read(old),
        };
        if resource.is_live() {
            aside(true, || spec.render(&fleet));
        }
        // Freeing one that does not fit takes time too.
        aside(true, || self.admit(old, spec));
    }

    /// Puts `new` in the place of `old`, without its manifests if they do not fit. Returns whether that is a change.
    fn admit(&self, old: &Arc<Spec>, new: Arc<Spec>) -> bool {
        let (shared, owner) = (&self.shared, &self.owner);
        let spec = shared.specs.admit(owner, new);
        let is_change = !Arc::ptr_eq(&spec, old);
        if is_change {
            let amend = |it: &Resource| Arc::ptr_eq(&it.spec, old).then(|| Resource { spec, ..it.clone() });
            shared.cache.resources(owner.kind).amend(owner, amend);
            Owners::host_changed(shared, owner);
        }
        is_change
    }

    /// Returns when the room or the other specs that the owner waits for are there. Never, if it waits for neither.
    pub async fn specs_changed(shared: &Shared, owner: &Owner, view: &HostView, awaits_others: bool) {
        let spec =
            view.resource.as_ref().map(|it| &it.spec).filter(|it| matches!(it.read_state(), ReadState::CrowdedOut(_)));
        if spec.is_none() && !awaits_others {
            return std::future::pending().await;
        }
        let specs = &shared.specs;
        let is_over = || {
            awaits_others && !specs.has_unread_beside(owner) || spec.is_some_and(|it| specs.has_room_again(owner, it))
        };
        Box::pin(specs.wait_until(is_over)).await;
    }

    /// Whether another resource's spec has yet to be read, and may want what this owner is about to remove.
    /// A live resource records a removal before it sends anything for it.
    pub fn awaits_other_specs(&self) -> bool {
        let removes = |resource: &Arc<Resource>| {
            !resource.is_live() || resource.status.clusters.iter().any(|it| it.record.phase != Phase::Placed)
        };
        let is_removing = !self.view.pending_removals.is_empty() || self.view.resource.as_ref().is_some_and(removes);
        is_removing && self.shared.specs.has_unread_beside(&self.owner)
    }

    /// The task is woken when that has been read, as for any change of a claimant.
    pub fn has_unread_claimant(&self) -> bool {
        self.view.claimants.iter().any(is_unread)
    }
}
