//! What people do, to the host and in members.

use std::sync::Arc;

use kascade_api::{Action, Health, Hold, Reason, ResourceStatus, marks};
use kascade_plan::{Meta, Resource};

use crate::{
    backup::Backup,
    host::StoredResource,
    intent::{AfterCanary, Desired, Placement, ResourceIntent},
    member::Live,
    names::{Cluster, Name, Object, Uid, time},
    setting::Sabotage,
    shared::Shared,
    world::World,
};

/// An act that names no resource is about `Name::Shop`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Create(Name, Desired),
    Delete(Name),
    /// `kascade restore`, once the resource has left.
    Restore,
    /// Gives the claim a volume, whose reclaim policy is Delete.
    Provision(Cluster),
    /// `kubectl delete --cascade=orphan`, also of a resource that is terminating.
    CascadeOrphan,
    SetOrphanPolicy,
    /// Edits the PendingRemovals of a resource that has left to say Orphan.
    OrphanPendingRemovals,
    SetManifests(&'static [Object]),
    SetPlacement(Placement),
    SetImmutableField(u8),
    MakeInvalid,
    DependOn(Name),
    /// As if it had always had them.
    SetStages(AfterCanary),
    Label(Cluster, bool),
    Approve(Name, Cluster),
    /// Approves the id of the waits, which must end no hold.
    SkipWait(Cluster),
    BackUpHost,
    RestoreHost,
    RemoveGuard,
    RestoreGuard,
    /// Puts an object of one's own in a member, in place of whatever is there.
    CreateForeign(Cluster, Object),
    /// Gives the first object an owner reference to the second.
    SetOwner(Cluster, Object, Object),
    Remove(Cluster, Object),
    RemoveMarks(Cluster, Object),
    AnnotateToKeep(Cluster, Object),
    /// Faults that a configuration is about, and that are therefore not counted.
    CutOff(Cluster),
    StopController,
    StopCollector(Cluster),
    /// From now on Kascade acts there through the Role and the Binding.
    CheckRights(Cluster),
    /// From now on a new Deployment or hook comes to this there, in its own time.
    SetOutcome(Cluster, Health),
}

pub fn reasons(hold: &Hold) -> impl Iterator<Item = Reason> {
    hold.reasons.iter().chain([&hold.reason]).map(|reason| reason.parse().expect("a known reason"))
}

impl World {
    pub fn allows(&self, act: Act) -> bool {
        let resource = |name| self.host.resource(name);
        let shop = resource(Name::Shop);
        let live = |cluster: Cluster, object: Object| self.members[cluster].objects[object].as_ref();
        match act {
            Act::Create(name, _) => resource(name).is_none(),
            // The guard refuses a plain DELETE of what is being orphaned, and on the rest a second one changes nothing.
            Act::Delete(name) => resource(name).is_some_and(|it| it.is_live()),
            Act::CascadeOrphan => shop.is_some_and(|it| !it.is_done()),
            Act::Restore => shop.is_none(),
            Act::Provision(cluster) => live(cluster, Object::Claim).is_some(),
            Act::SetOrphanPolicy => shop.is_some_and(|it| !it.is_done()),
            Act::OrphanPendingRemovals => {
                shop.is_none() && self.host.pending_removals_of(Name::Shop).any(|it| it.spec.action == Action::Delete)
            }
            Act::SetManifests(_)
            | Act::SetPlacement(_)
            | Act::SetImmutableField(_)
            | Act::MakeInvalid
            | Act::DependOn(_)
            | Act::SetStages(_) => shop.is_some_and(|it| it.is_live()) && !self.is_restored_without_a_hold(),
            Act::Label(cluster, labelled) => self.intent.labelled[cluster] != labelled,
            // Nobody who meant to orphan approves a delete.
            Act::Approve(name, cluster) => {
                self.open_hold(name, cluster).is_some_and(|(uid, ..)| !self.intent.resources[uid.index].asked_to_orphan)
            }
            Act::SkipWait(cluster) => self.open_wait(cluster).is_some(),
            Act::BackUpHost => matches!(self.backup, Backup::None),
            Act::RestoreHost => matches!(self.backup, Backup::Taken(_)),
            Act::SetOwner(cluster, dependent, owner) => {
                [dependent, owner].into_iter().all(|object| live(cluster, object).is_some_and(|it| !it.terminating))
            }
            Act::Remove(cluster, object) => live(cluster, object).is_some(),
            Act::RemoveMarks(cluster, object) | Act::AnnotateToKeep(cluster, object) => {
                live(cluster, object).is_some_and(|it| it.owner.is_some() && !it.terminating)
            }
            Act::RemoveGuard | Act::RestoreGuard | Act::CreateForeign(..) | Act::CheckRights(_) => true,
            Act::CutOff(_) | Act::StopController | Act::StopCollector(_) | Act::SetOutcome(..) => true,
        }
    }

    /// A hold that the host shows and nobody has approved, with its resource and any PendingRemoval that carries it.
    pub fn open_hold(&self, name: Name, cluster: Cluster) -> Option<(Uid, Option<String>, Hold)> {
        let open = |hold: &Option<Box<Hold>>, meta: &Meta| {
            hold.as_deref().cloned().filter(|it| !meta.approvals.contains(&it.id))
        };
        let stored = self.host.resources[name].as_ref().filter(|it| !it.resource.is_done());
        let of_resource = stored
            .and_then(|it| Some((it.uid, None, open(&it.resource.record_of(cluster.id())?.hold, &it.resource.meta)?)));
        let pending_removals = self.host.pending_removals_of(name).filter(|it| it.spec.cluster_id == cluster.id());
        let mut of_pending_removals = pending_removals.filter_map(|pending_removal| {
            let hold = open(&pending_removal.status.as_ref()?.hold, &pending_removal.meta)?;
            Some((self.intent.uid(&pending_removal.spec.owner.uid), Some(pending_removal.name.clone()), hold))
        });
        of_resource.or_else(|| of_pending_removals.next())
    }

    fn open_wait(&self, cluster: Cluster) -> Option<(Uid, Hold)> {
        let stored = self.host.resources[Name::Shop].as_ref().filter(|it| !it.resource.is_done())?;
        Some((stored.uid, *stored.resource.record_of(cluster.id())?.wait.clone()?))
    }

    pub fn act(&mut self, act: Act) {
        self.supersede_intent();
        let settle_ticks = self.setting.configuration.settle_ticks;
        if settle_ticks > 0 && self.intent.settled_at.is_none() {
            self.intent.edit().settled_at = Some(self.now + settle_ticks);
        }
        match act {
            Act::Create(name, desired) => self.create(name, desired),
            Act::Delete(name) => self.delete(name, false),
            Act::Restore => {
                let earlier = self.intent.uids().last().expect("a resource");
                self.create(Name::Shop, self.intent.resources[earlier.index].desired);
                self.intent_mut(Uid { index: earlier.index + 1, ..earlier }).is_restored = true;
                self.host.edit().edit_resource(Name::Shop, |it| it.meta.restored_from.push(earlier.text()));
            }
            Act::Provision(cluster) => self.members[cluster].edit().provision(),
            Act::CascadeOrphan => self.delete(Name::Shop, true),
            Act::SetOrphanPolicy => self.edit(|desired| desired.orphans = true),
            Act::OrphanPendingRemovals => {
                for pending_removal in self.host.clone().pending_removals_of(Name::Shop) {
                    self.host.edit().orphan_pending_removal(&pending_removal.name);
                    self.intent_mut(self.intent.uid(&pending_removal.spec.owner.uid)).asked_to_orphan = true;
                }
            }
            Act::SetManifests(objects) => self.edit(|desired| desired.objects = objects),
            Act::SetPlacement(placement) => self.edit(|desired| desired.placement = placement),
            Act::SetImmutableField(immutable) => self.edit(|desired| desired.immutable = immutable),
            Act::MakeInvalid => self.edit(|desired| desired.is_invalid = true),
            Act::DependOn(name) => self.edit(|desired| desired.depends_on = Some(name)),
            Act::SetStages(then) => {
                self.edit(|desired| desired.stages = Some(then));
                self.intent.edit().resources[0].original.stages = Some(then);
            }
            Act::SetOutcome(cluster, health) => self.members[cluster].edit().outcome = Some(health),
            Act::Label(cluster, labelled) => {
                self.intent.edit().labelled[cluster] = labelled;
                // The next removal is another one.
                self.members[cluster].edit().runs = Default::default();
            }
            Act::Approve(name, cluster) => self.approve(name, cluster),
            Act::SkipWait(cluster) => {
                let (uid, wait) = self.open_wait(cluster).expect("a wait");
                self.intent_mut(uid).approved[cluster].extend(reasons(&wait));
                self.host.edit().edit_resource(Name::Shop, |it| it.meta.approvals.push(wait.id));
            }
            Act::BackUpHost => self.back_up_host(),
            Act::RestoreHost => self.restore_host(),
            Act::RemoveGuard => self.guarded_since = None,
            // Later than all that has happened in this tick.
            Act::RestoreGuard => self.guarded_since = Some(time(self.now) + std::time::Duration::from_secs(1)),
            Act::CreateForeign(cluster, object) => self.members[cluster].edit().store(object, Some(Live::default())),
            Act::SetOwner(cluster, dependent, owner) => {
                let parent = self.members[cluster].objects[owner].as_ref().map(|it| (owner, it.created_version));
                let hides_parent = self.setting.lacks(Sabotage::OwnerReferences);
                self.edit_copy(cluster, dependent, |it| Live { parent, hides_parent, ..it });
            }
            Act::Remove(cluster, object) => self.members[cluster].edit().store(object, None),
            Act::RemoveMarks(cluster, object) => self.edit_copy(cluster, object, |it| Live { owner: None, ..it }),
            Act::AnnotateToKeep(cluster, object) => self.edit_copy(cluster, object, |it| Live { keep: true, ..it }),
            Act::CutOff(cluster) => self.cut_off(cluster),
            Act::StopController => self.crash(),
            Act::StopCollector(cluster) => self.members[cluster].edit().is_collector_stopped = true,
            Act::CheckRights(cluster) => self.members[cluster].edit().checks_rights = true,
        }
    }

    pub fn intent_mut(&mut self, uid: Uid) -> &mut ResourceIntent {
        &mut self.intent.edit().resources[uid.index]
    }

    fn create(&mut self, name: Name, desired: Desired) {
        let uid = Uid { name, index: self.intent.resources.len() };
        self.intent.edit().resources.push(ResourceIntent {
            name,
            desired,
            original: desired,
            is_deleted: false,
            asked_to_orphan: false,
            deleted_unguarded: false,
            not_before: None,
            deleted_at: None,
            is_restored: false,
            approved: Default::default(),
            has_reached: [false; 2],
        });
        let meta = Meta { uid: uid.text(), generation: 1, ..Meta::default() };
        let spec = self.setting.spec(name, desired);
        let resource = Arc::new(Resource { owner: name.owner(), meta, spec, status: ResourceStatus::default() });
        self.host.edit().resources[name] = Some(Shared::new(StoredResource { uid, desired, resource }));
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut Desired)) {
        let stored = self.host.edit().resources[Name::Shop].as_mut().expect("a resource").edit();
        edit(&mut stored.desired);
        let (uid, desired) = (stored.uid, stored.desired);
        self.intent_mut(uid).desired = desired;
        let spec = self.setting.spec(Name::Shop, desired);
        self.host.edit().edit_resource(Name::Shop, |it| (it.spec, it.meta.generation) = (spec, it.meta.generation + 1));
    }

    fn delete(&mut self, name: Name, orphans: bool) {
        let (tick, now, is_unguarded) = (self.now, time(self.now), self.guarded_since.is_none());
        let asked = self.intent_mut(self.host.resources[name].as_ref().expect("a resource").uid);
        asked.deleted_unguarded |= is_unguarded && !asked.is_deleted;
        asked.not_before = asked.not_before.or(asked.desired.is_delayed.then_some(tick + 1));
        // Only where it matters, because it tells states apart.
        asked.deleted_at = asked.deleted_at.or(asked.desired.stages.map(|_| tick));
        (asked.is_deleted, asked.asked_to_orphan) = (true, orphans);
        self.host.edit().edit_resource(name, |Resource { meta, .. }| {
            if meta.deleted_at.is_none() {
                (meta.deleted_at, meta.generation) = (Some(now), meta.generation + 1);
            }
            if orphans && !meta.has_finalizer(marks::ORPHAN_FINALIZER) {
                meta.finalizers.push(marks::ORPHAN_FINALIZER.into());
            }
        });
        self.host.edit().sweep();
    }

    fn approve(&mut self, name: Name, cluster: Cluster) {
        let (uid, pending_removal, hold) = self.open_hold(name, cluster).expect("a hold");
        // Approving a hold also ends the waits.
        self.intent_mut(uid).approved[cluster].extend(reasons(&hold).chain([Reason::Settling]));
        match pending_removal {
            Some(pending_removal) => {
                self.host.edit().edit_pending_removal(&pending_removal, |it| it.meta.approvals.push(hold.id))
            }
            None => self.host.edit().edit_resource(name, |it| it.meta.approvals.push(hold.id)),
        }
    }

    fn edit_copy(&mut self, cluster: Cluster, object: Object, edit: impl FnOnce(Live) -> Live) {
        let member = self.members[cluster].edit();
        member.store(object, member.objects[object].clone().map(edit));
    }
}
