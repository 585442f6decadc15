//! An owner's writes to the host.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kascade_api::{API_VERSION, Action, PendingRemovalSpec, marks};
use kascade_member::Permit;
use kascade_plan::{HostObject, HostWrite, Input, Meta, PendingRemoval, Resource, receipts::Draft};
use serde_json::{Value, json};

use super::{Owners, task::Task};
use crate::{
    cache::{decode_pending_removal, pending_removal_key},
    host::{HostError, pending_removal_path, pending_removals_path, resource_path},
    monitor::WriteReport,
    receipts,
};

const WRITES_AT_ONCE: usize = 8;

impl Task {
    /// A write that finds its object changed is no failure: the object is read, and the next decision starts from that.
    pub async fn commit(&mut self, writes: Vec<HostWrite>) -> Result<(), HostError> {
        let shared = self.shared.clone();
        let due = self.due_receipts().await;
        let clusters = match &writes[..] {
            [HostWrite::Status(status), ..] => status.clusters.len(),
            _ => self.clusters(),
        };
        let _turn = shared.host.turn_to_write(&self.owner.namespace, clusters).await;
        receipts::write(&shared, due).await;
        self.has_released =
            writes.iter().any(|it| matches!(it, HostWrite::RemoveFinalizer | HostWrite::DeletePendingRemoval(_)));
        let is_live_read = matches!(writes[..], [HostWrite::Status(_)]);
        let (began, this) = (Timestamp::now(), &*self);
        let write_all = async {
            let results = stream::iter(writes).map(|write| this.write_or_read(write)).buffer_unordered(WRITES_AT_ONCE);
            results
                .collect::<Vec<_>>()
                .await
                .into_iter()
                .try_fold(true, |all, written| Ok::<_, HostError>(all & written?))
        };
        let result = Permit::by_reading(write_all).await;
        Owners::host_changed(&shared, &self.owner);
        // A guarded write proves that the resource was as we had it.
        if let (true, permit) = result?
            && is_live_read
        {
            self.handle(Input::StatusStored);
            self.handle(Input::ReadLive { objects: BTreeSet::from([HostObject::Resource]), began });
            self.permit = Some(permit);
        }
        Ok(())
    }

    /// Without those that were written before a write that then failed.
    async fn due_receipts(&mut self) -> Vec<receipts::Job> {
        let drafts = Draft::gather(std::mem::take(&mut self.receipts));
        let written = std::mem::replace(&mut self.written_receipts, drafts.iter().map(Draft::digest).collect());
        let mut jobs = Vec::new();
        for draft in drafts.into_iter().filter(|draft| !written.contains(&draft.digest())) {
            jobs.push(receipts::prepare(&self.shared, &self.owner.namespace, draft).await);
        }
        jobs
    }

    /// Returns whether it was written.
    async fn write_or_read(&self, write: HostWrite) -> Result<bool, HostError> {
        let pending_removal = match &write {
            HostWrite::CreatePendingRemoval(name, _) => Some(name.clone()),
            HostWrite::PendingRemovalStatus(pending_removal, _)
            | HostWrite::OrphanPendingRemoval(pending_removal)
            | HostWrite::PostponePendingRemoval(pending_removal, _)
            | HostWrite::DeletePendingRemoval(pending_removal) => Some(pending_removal.name.clone()),
            _ => None,
        };
        let report = WriteReport::of_write(&write, &self.view, &self.tally);
        let Err(error) = self.write(write).await.map(|()| report.publish(&self.shared)) else { return Ok(true) };
        // Any failure may come from a change that the watch has not brought yet, or hide a write that landed.
        let has_changed = match pending_removal {
            Some(name) => self.read_pending_removal(&name).await?,
            None => self.read_resource().await?,
        };
        if has_changed { Ok(false) } else { Err(error) }
    }

    async fn write(&self, write: HostWrite) -> Result<(), HostError> {
        let (host, cache) = (&self.shared.host, &self.shared.cache);
        let path = resource_path(&self.owner);
        let resource = || self.view.resource.as_ref().ok_or(HostError::Gone);
        let store_resource = |basis: &Arc<Resource>, meta, status| {
            let written =
                Resource { owner: basis.owner.clone(), meta: Meta::from(&meta), spec: basis.spec.clone(), status };
            cache.resources(self.owner.kind).learned(self.owner.clone(), Some(basis), Some(written));
        };
        let store_pending_removal = |basis: &Arc<PendingRemoval>, written| {
            cache.pending_removals.learned(pending_removal_key(basis), Some(basis), written)
        };
        let edit_pending_removal = async |basis: &Arc<PendingRemoval>, patch: Value, spec| {
            let meta = host.merge(&pending_removal_path(&basis.name), &basis.meta, json!({"spec": patch})).await?;
            store_pending_removal(
                basis,
                Some(PendingRemoval { meta: Meta::from(&meta), spec, ..PendingRemoval::clone(basis) }),
            );
            Ok::<_, HostError>(())
        };
        match write {
            HostWrite::AddFinalizer | HostWrite::RemoveFinalizer => {
                let (resource, present) = (resource()?, write == HostWrite::AddFinalizer);
                let meta = host.set_finalizer(&path, &resource.meta, present).await?;
                store_resource(resource, meta, resource.status.clone());
                if !present {
                    tracing::info!(pending_removals = self.view.pending_removals.len(), "the resource is released");
                }
            }
            HostWrite::Status(status) => {
                let resource = resource()?;
                store_resource(resource, host.set_status(&path, &resource.meta, &status).await?, status);
            }
            HostWrite::CreatePendingRemoval(name, spec) => self.create_pending_removal(&name, &spec).await?,
            HostWrite::PendingRemovalStatus(pending_removal, status) => {
                let meta = Meta::from(
                    &host
                        .set_status(&pending_removal_path(&pending_removal.name), &pending_removal.meta, &status)
                        .await?,
                );
                store_pending_removal(
                    &pending_removal,
                    Some(PendingRemoval { meta, status: Some(*status), ..PendingRemoval::clone(&pending_removal) }),
                );
            }
            HostWrite::OrphanPendingRemoval(pending_removal) => {
                let spec = PendingRemovalSpec { action: Action::Orphan, ..pending_removal.spec.clone() };
                edit_pending_removal(&pending_removal, json!({"action": spec.action}), spec).await?;
            }
            HostWrite::PostponePendingRemoval(pending_removal, later) => {
                let spec = PendingRemovalSpec { not_before: Some(later), ..pending_removal.spec.clone() };
                edit_pending_removal(&pending_removal, json!({"notBefore": later}), spec).await?;
            }
            HostWrite::DeletePendingRemoval(pending_removal) => {
                host.delete(&pending_removal_path(&pending_removal.name), &pending_removal.meta).await?;
                store_pending_removal(&pending_removal, None);
                tracing::info!(
                    cluster = pending_removal.spec.cluster,
                    name = pending_removal.name,
                    "the PendingRemoval is closed"
                );
            }
            HostWrite::DeferVanished { uid, pending_removals } => {
                for (name, spec) in pending_removals {
                    match self.create_pending_removal(&name, &spec).await {
                        Err(HostError::Conflict) => _ = self.read_pending_removal(&name).await?,
                        result => result?,
                    }
                }
                self.mailbox.mail.lock().vanished.retain(|resource| resource.meta.uid != uid);
            }
        }
        Ok(())
    }

    async fn create_pending_removal(&self, name: &str, spec: &PendingRemovalSpec) -> Result<(), HostError> {
        let metadata = json!({"name": name, "labels": {marks::OWNER_UID: spec.owner.uid}});
        let object = json!({"apiVersion": API_VERSION, "kind": "PendingRemoval", "metadata": metadata, "spec": spec});
        let pending_removal =
            decode_pending_removal(&self.shared.host.create(&pending_removals_path(), object).await?)?;
        self.shared.cache.pending_removals.learned(pending_removal_key(&pending_removal), None, Some(pending_removal));
        match &spec.volume {
            Some(volume) => {
                tracing::info!(cluster = spec.cluster, name, volume = volume.name, "the volume is to be retained")
            }
            None => {
                tracing::info!(cluster = spec.cluster, name, action = %spec.action, "the removal is deferred to a PendingRemoval")
            }
        }
        Ok(())
    }
}
