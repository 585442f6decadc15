//! Handover (rule 3): one resource gives a copy up while another wants it.
//!
//! The heir takes the copy with a write of its own, under its own write-ahead record, and the giver only waits until
//! the copy is no longer marked as its own. A giver that wrote the heir's marks could race the heir's deletion.

use kascade_api::{Action, ObjectKey, Owner};

use crate::{Debt, HostView, LiveObject, Marks, Member, Resource, cluster::is_kept, resource::inventory};

/// Who has an object that is not ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    /// It is unmarked, or a stray.
    Nobody,
    /// An earlier resource of our name, or a peer that is giving it up.
    Giver(Parting),
    /// A resource that keeps it, or another federation.
    Keeper,
}

/// What a giver would do with the copy if there were no heir. An heir that has to replace it may do no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parting {
    Deletes,
    /// Its removal is held, or has not been weighed for holds yet.
    Undecided,
    /// It orphans the copy, or has no record of it, as on a restored host.
    Leaves,
}

/// A kind without namespaces can still have got one from `defaultNamespace`.
fn may_be_same(a: &ObjectKey, b: &ObjectKey) -> bool {
    let is_in_same_place = a.namespace == b.namespace || a.namespace.is_empty() || b.namespace.is_empty();
    a.name == b.name && a.is(&b.group, &b.kind) && is_in_same_place
}

/// Two FederatedResources of one namespace, or two ClusterFederatedResources.
fn are_peers(a: &Owner, b: &Owner) -> bool {
    a.kind == b.kind && a.namespace == b.namespace
}

/// An invalid spec may mean the object for any cluster, and may still mean what the last valid one did.
fn may_want(resource: &Resource, member: &Member, key: &ObjectKey) -> bool {
    let placed =
        resource.spec.content.as_ref().map_or(member.takes_copies(), |content| content.placement.places(member));
    let is_it = |it: &ObjectKey| may_be_same(it, key);
    let wanted_it = || resource.status.inventory.iter().any(|entry| !entry.dropped && is_it(&entry.key));
    resource.is_live() && placed && (resource.spec.keys().any(is_it) || resource.spec.content.is_err() && wanted_it())
}

/// Another live resource that wants the object there.
pub(crate) fn heir<'a>(host: &'a HostView, marks: &Marks, member: &Member, key: &ObjectKey) -> Option<&'a Owner> {
    let mut others = host.resource.iter().chain(&host.rivals).filter(|it| it.meta.uid != marks.owner_uid);
    others.find(|it| are_peers(&it.owner, &marks.owner) && may_want(it, member, key)).map(|heir| &heir.owner)
}

pub(crate) fn holder(host: &HostView, marks: &Marks, member: &Member, key: &ObjectKey, object: &LiveObject) -> Holder {
    let is_owner = |uid: &String| object.owner_uid.as_ref() == Some(uid);
    let resource = host.rivals.iter().find(|it| is_owner(&it.meta.uid) && !it.is_done());
    let debts = || host.debts.iter().chain(&host.rival_debts).filter(|it| is_owner(&it.spec.owner.uid));
    let giver = || {
        let debt = debts().find(|it| member.cluster_id.as_ref() == Some(&it.spec.cluster_id));
        Holder::Giver(match (resource, debt) {
            (Some(resource), _) => parting_of_resource(resource, member, key),
            (_, Some(debt)) => parting_of_debt(debt, key),
            _ => Parting::Leaves,
        })
    };
    match &object.federation {
        None => return Holder::Nobody,
        Some(federation) if *federation != marks.federation => return Holder::Keeper,
        Some(_) if object.owner.as_ref() == Some(&marks.owner) => return giver(),
        Some(_) => {}
    }
    let gives = |it: &Resource| !it.is_live() || it.spec.in_force().is_ok() && !may_want(it, member, key);
    match resource.map(|it| (&it.owner, gives(it))).or_else(|| debts().next().map(|it| (&it.spec.owner.owner, true))) {
        None => Holder::Nobody,
        Some((owner, true)) if are_peers(owner, &marks.owner) => giver(),
        Some(_) => Holder::Keeper,
    }
}

fn parting_of_resource(giver: &Resource, member: &Member, key: &ObjectKey) -> Parting {
    let Some(cluster) = member.cluster_id.as_ref().and_then(|id| giver.record_of(id)) else { return Parting::Leaves };
    match inventory::entries_of(&giver.status.inventory, cluster).find(|entry| may_be_same(&entry.key, key)) {
        None => Parting::Leaves,
        Some(entry) if giver.action() == Action::Orphan || giver.spec.keeps(&entry.key) => Parting::Leaves,
        Some(entry) if is_kept(entry, &cluster.record) => Parting::Leaves,
        Some(entry) if cluster.hold.is_none() && (entry.dropped || cluster.record.leaving.is_some()) => {
            Parting::Deletes
        }
        Some(_) => Parting::Undecided,
    }
}

fn parting_of_debt(Debt { spec, status, meta, .. }: &Debt, key: &ObjectKey) -> Parting {
    let (hold, record) = status.as_ref().map_or((&spec.hold, &spec.record), |it| (&it.hold, &it.record));
    let is_doomed = spec.objects.iter().any(|entry| may_be_same(&entry.key, key) && !is_kept(entry, record));
    match hold {
        _ if spec.action == Action::Orphan || meta.deleted_at.is_some() || !is_doomed => Parting::Leaves,
        Some(_) => Parting::Undecided,
        None => Parting::Deletes,
    }
}
