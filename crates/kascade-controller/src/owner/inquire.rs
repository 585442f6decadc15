//! An owner's live reads of the host.

use std::collections::BTreeSet;

use futures::future::{try_join, try_join_all};
use jiff::Timestamp;
use kascade_api::Owner;
use kascade_member::Permit;
use kascade_plan::{Inquiry, Witness, membership};

use super::{Owners, task::Task};
use crate::{
    cache::{decode_cluster, decode_debt},
    host::{HostError, cluster_path, debt_path, namespace_path, resource_path},
};

impl Task {
    /// One inquiry that fails holds up no other.
    pub async fn inquire(
        &mut self,
        inquiries: BTreeSet<Inquiry>,
        witnesses: BTreeSet<Witness>,
    ) -> Result<(), HostError> {
        let mut result = Ok(());
        for inquiry in inquiries {
            result = result.and(self.answer(inquiry, &witnesses).await);
        }
        result
    }

    async fn answer(&mut self, inquiry: Inquiry, witnesses: &BTreeSet<Witness>) -> Result<(), HostError> {
        let shared = self.shared.clone();
        match inquiry {
            Inquiry::Installation => {
                self.view.facts.installation = Some(shared.guard.installation(&shared.host, self.owner.kind).await?);
            }
            Inquiry::Guard => shared.guard.probe(&shared.host, &self.owner).await?,
            Inquiry::Namespace(name) => {
                let labels = shared.host.metadata(&namespace_path(&name)).await?.and_then(|meta| meta.labels);
                self.view.facts.namespaces.insert(name, labels.unwrap_or_default());
            }
            Inquiry::Look => {
                let _turn = shared.host.turn().await;
                let began = Timestamp::now();
                let result = Permit::by_looking(try_join_all(witnesses.iter().map(|it| self.look_at(it)))).await;
                // If the look found news, this withdraws it along with what is queued, and the next decision asks again.
                Owners::host_changed(&shared, &self.owner);
                for witness in witnesses {
                    if let Witness::Giver(giver) = witness {
                        Owners::host_changed(&shared, giver);
                    }
                }
                self.permit = Some(result?.1);
                self.seen.looked(witnesses.clone(), began);
            }
        }
        Ok(())
    }

    async fn look_at(&self, witness: &Witness) -> Result<(), HostError> {
        match witness {
            Witness::Resource if self.is_resource_unchanged().await? => Ok(()),
            Witness::Resource => self.read_resource().await.map(drop),
            Witness::Debt(name) => self.read_debt(name).await.map(drop),
            Witness::Cluster(name) => self.check_cluster(name).await,
            Witness::Giver(giver) => self.read_giver(giver).await,
        }
    }

    /// By its metadata alone, since the rest can be a megabyte.
    async fn is_resource_unchanged(&self) -> Result<bool, HostError> {
        let Some(viewed) = &self.view.resource else { return Ok(false) };
        let live = self.shared.host.metadata(&resource_path(&self.owner)).await?.unwrap_or_default();
        Ok(live.uid.as_ref() == Some(&viewed.meta.uid)
            && live.resource_version.as_ref() == Some(&viewed.meta.resource_version))
    }

    /// Returns whether it differs from the view.
    pub async fn read_resource(&self) -> Result<bool, HostError> {
        let version = self.refresh_resource(&self.owner).await?;
        Ok(version.as_ref() != self.view.resource.as_ref().map(|it| &it.meta.resource_version))
    }

    /// Returns whether it differs from the view.
    pub async fn read_debt(&self, name: &str) -> Result<bool, HostError> {
        let version = self.refresh_debt(&self.owner, name).await?;
        let viewed = self.view.debts.iter().find(|debt| debt.name == name);
        Ok(version.as_ref() != viewed.map(|it| &it.meta.resource_version))
    }

    async fn read_giver(&self, giver: &Owner) -> Result<(), HostError> {
        let debts = self.shared.cache.debts_of(giver);
        let of_debts = try_join_all(debts.iter().map(|debt| self.refresh_debt(giver, &debt.name)));
        try_join(self.refresh_resource(giver), of_debts).await.map(drop)
    }

    /// Reads it into the cache, and returns its version.
    async fn refresh_resource(&self, owner: &Owner) -> Result<Option<String>, HostError> {
        let shared = &self.shared;
        let basis = shared.cache.resource(owner);
        let stored = shared.host.get(&resource_path(owner)).await?;
        let live = stored.map(|it| shared.cache.decode_resource(&it, &shared.rules)).transpose()?;
        let version = live.as_ref().map(|it| it.meta.resource_version.clone());
        shared.cache.resources(owner.kind).learned(owner.clone(), basis.as_ref(), live);
        Ok(version)
    }

    /// Reads it into the cache, and returns its version.
    async fn refresh_debt(&self, owner: &Owner, name: &str) -> Result<Option<String>, HostError> {
        let (debts, key) = (&self.shared.cache.debts, (owner.clone(), name.to_owned()));
        let basis = debts.get(&key);
        let live = self.shared.host.get(&debt_path(name)).await?.as_ref().map(decode_debt).transpose()?;
        let live = live.filter(|debt| debt.spec.owner.owner == *owner);
        let version = live.as_ref().map(|it| it.meta.resource_version.clone());
        debts.learned(key, basis.as_ref(), live);
        Ok(version)
    }

    /// Owners decide by the published fleet, so a MemberCluster that has changed fails the look until that has caught up.
    async fn check_cluster(&self, name: &str) -> Result<(), HostError> {
        let clusters = &self.shared.cache.clusters;
        let basis = clusters.get(&name.to_owned());
        let live = self.shared.host.get(&cluster_path(name)).await?.as_ref().map(decode_cluster).transpose()?;
        let as_decided = live
            .as_ref()
            .zip(self.fleet.members.get(name))
            .is_some_and(|(live, member)| membership::asks_the_same(live, member));
        if as_decided {
            return Ok(());
        }
        clusters.learned(name.into(), basis.as_ref(), live);
        self.shared.members_changed.notify_one();
        Err(HostError::Conflict)
    }
}
