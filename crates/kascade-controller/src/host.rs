//! Calls to the host. Each has a deadline. Each write needs the leadership, and one to Kascade's own kinds is guarded
//! by UID and version.

use std::time::Duration;

use http::{Method, Request, header};
use kascade_api::{API_VERSION, ClusterFederatedResource, FederatedResource, ObjectMeta, Owner, OwnerKind, marks};
use kascade_member::{Depth, FairLimit, Leadership, Share, transport::Clients};
use kascade_plan::{Meta, one_line};
use kube::Resource;
use serde_json::{Value, json};

use crate::host_watch::Restores;

const DEADLINE: Duration = Duration::from_secs(15);
/// How many owners may be talking to the host at once.
const CONCURRENCY: usize = 32;
/// A status of 500 clusters costs the host tenths of a second. With 32 of those at once it would miss the deadline.
const CLUSTERS_PER_TURN: usize = 50;
const WHOLE: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";

/// Any of Kascade's kinds, as the host has it.
pub(crate) type Stored = kascade_member::RawObject;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum HostError {
    #[error("it has changed or already exists")]
    Conflict,
    #[error("it does not exist")]
    Gone,
    #[error("the host answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("no answer from the host: {0}")]
    NoAnswer(String),
    #[error("this process is no longer the leader")]
    Deposed,
    #[error("it cannot be decoded: run `kascade install --no-controller` to update the CRDs")]
    Undecodable,
    /// The text begins with [`kascade_api::NEWER_RECORD`].
    #[error("{0}")]
    NewerRecord(String),
}

impl From<kube::Error> for HostError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => match status.code {
                409 => Self::Conflict,
                // A 404 that names nothing is a missing CRD or a proxy's page.
                404 if status.details.as_ref().is_some_and(|it| !it.name.is_empty()) => Self::Gone,
                code => Self::Refused { code, message: one_line(&status.message, 500) },
            },
            // Its text may quote the object.
            kube::Error::SerdeError(_) => Self::Undecodable,
            other => {
                let root = std::iter::successors(Some(&other as &dyn std::error::Error), |it| it.source()).last();
                Self::NoAnswer(root.map(ToString::to_string).unwrap_or_default())
            }
        }
    }
}

impl From<kube::runtime::watcher::Error> for HostError {
    fn from(error: kube::runtime::watcher::Error) -> Self {
        use kube::runtime::watcher::Error::*;
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => kube::Error::Api(status).into(),
            other => Self::NoAnswer(other.to_string()),
        }
    }
}

// The host or `kascade-plan` has checked every name in these, so none needs escaping.
pub(crate) fn resource_path(owner: &Owner) -> String {
    let collection = match owner.kind {
        OwnerKind::FederatedResource => FederatedResource::url_path(&(), Some(&owner.namespace)),
        OwnerKind::ClusterFederatedResource => ClusterFederatedResource::url_path(&(), None),
    };
    format!("{collection}/{}", owner.name)
}

pub(crate) fn pending_removals_path() -> String {
    format!("/apis/{API_VERSION}/pendingremovals")
}

pub(crate) fn pending_removal_path(name: &str) -> String {
    format!("{}/{name}", pending_removals_path())
}

pub(crate) fn receipts_path(namespace: &str) -> String {
    format!("/apis/{API_VERSION}/namespaces/{namespace}/receipts")
}

pub(crate) fn clusters_path() -> String {
    format!("/apis/{API_VERSION}/memberclusters")
}

pub(crate) fn cluster_path(name: &str) -> String {
    format!("{}/{name}", clusters_path())
}

pub(crate) fn namespace_path(name: &str) -> String {
    format!("/api/v1/namespaces/{name}")
}

pub(crate) struct Host {
    pub clients: Clients,
    pub leadership: Leadership,
    pub restores: Restores,
    /// The owners that wait for a turn.
    pub waiting: Depth,
    turns: FairLimit,
}

impl Host {
    pub fn new(clients: Clients, leadership: Leadership) -> Self {
        let (restores, waiting) = Default::default();
        Self { clients, leadership, restores, waiting, turns: FairLimit::new(CONCURRENCY) }
    }

    /// Taken before a live read begins, so that the wait does not count towards its age.
    pub async fn turn(&self, namespace: &str) -> Share {
        self.turn_to_write(namespace, 0).await
    }

    /// For a resource whose status lists this many `clusters`.
    pub async fn turn_to_write(&self, namespace: &str, clusters: usize) -> Share {
        let _waiting = self.waiting.enter();
        self.turns.acquire_many(namespace, (1 + clusters / CLUSTERS_PER_TURN).min(CONCURRENCY / 5)).await
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, String)>,
    ) -> Result<String, HostError> {
        if method != Method::GET && !self.leadership.holds() {
            return Err(HostError::Deposed);
        }
        let request = Request::builder().method(method).uri(path).header(header::ACCEPT, accept);
        // For the check before each attempt.
        let request = request.extension(self.leadership.clone());
        let request = match body {
            Some((content_type, body)) => request.header(header::CONTENT_TYPE, content_type).body(body.into_bytes()),
            None => request.body(Vec::new()),
        };
        let answer = self.clients.calls.request_text(request.map_err(kube::Error::HttpError)?);
        Ok(tokio::time::timeout(DEADLINE, answer)
            .await
            .map_err(|_| HostError::NoAnswer(format!("waited {DEADLINE:?}")))??)
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Option<(&str, String)>,
    ) -> Result<Stored, HostError> {
        serde_json::from_str(&self.call(method, path, accept, body).await?).map_err(|_| HostError::Undecodable)
    }

    async fn read(&self, path: &str, accept: &str) -> Result<Option<Stored>, HostError> {
        match self.exchange(Method::GET, path, accept, None).await {
            Err(HostError::Gone) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Option<Stored>, HostError> {
        self.read(path, WHOLE).await
    }

    pub async fn list(&self, collection: &str) -> Result<Vec<Stored>, HostError> {
        #[derive(serde::Deserialize)]
        struct List {
            items: Vec<Stored>,
        }
        let list = serde_json::from_str::<List>(&self.call(Method::GET, collection, WHOLE, None).await?);
        list.map(|list| list.items).map_err(|_| HostError::Undecodable)
    }

    pub async fn metadata(&self, path: &str) -> Result<Option<ObjectMeta>, HostError> {
        Ok(self.read(path, METADATA).await?.map(|it| it.metadata))
    }

    pub async fn create(&self, collection: &str, object: Value) -> Result<Stored, HostError> {
        self.exchange(Method::POST, collection, WHOLE, Some((WHOLE, object.to_string()))).await
    }

    /// Only metadata comes back: the guard on the version means that the rest is as the caller has it.
    pub async fn merge(&self, path: &str, meta: &Meta, mut patch: Value) -> Result<ObjectMeta, HostError> {
        patch["metadata"]["uid"] = meta.uid.as_str().into();
        patch["metadata"]["resourceVersion"] = meta.resource_version.as_str().into();
        Ok(self.exchange(Method::PATCH, path, METADATA, Some((MERGE_PATCH, patch.to_string()))).await?.metadata)
    }

    /// A merge patch without a guard, for an object that only the leader writes.
    pub async fn overwrite(&self, path: &str, patch: Value) -> Result<(), HostError> {
        self.call(Method::PATCH, path, METADATA, Some((MERGE_PATCH, patch.to_string()))).await.map(drop)
    }

    /// All other finalizers stay as they are, `orphan` too.
    pub async fn set_finalizer(&self, path: &str, meta: &Meta, present: bool) -> Result<ObjectMeta, HostError> {
        let others = meta.finalizers.iter().map(String::as_str).filter(|it| *it != marks::FINALIZER);
        let finalizers: Vec<_> = others.chain(present.then_some(marks::FINALIZER)).collect();
        let mut written = self.merge(path, meta, json!({"metadata": {"finalizers": finalizers}})).await?;
        // When this was the last one, some versions answer with the object as it was before.
        written.finalizers.iter_mut().for_each(|all| all.retain(|it| present || it != marks::FINALIZER));
        Ok(written)
    }

    pub async fn set_status(
        &self,
        path: &str,
        meta: &Meta,
        status: &impl serde::Serialize,
    ) -> Result<ObjectMeta, HostError> {
        // Not built as a tree, which for hundreds of clusters would take megabytes for each write.
        #[derive(serde::Serialize)]
        struct Operation<T> {
            op: &'static str,
            path: &'static str,
            value: T,
        }
        let patch = (
            Operation { op: "replace", path: "/metadata/uid", value: &meta.uid },
            Operation { op: "replace", path: "/metadata/resourceVersion", value: &meta.resource_version },
            Operation { op: "add", path: "/status", value: status },
        );
        let patch = serde_json::to_string(&patch).map_err(kube::Error::SerdeError)?;
        let body = Some(("application/json-patch+json", patch));
        // An outdated CRD would otherwise drop part of the record without a word.
        let path = format!("{path}/status?fieldValidation=Strict");
        Ok(self.exchange(Method::PATCH, &path, METADATA, body).await?.metadata)
    }

    pub async fn delete(&self, path: &str, meta: &Meta) -> Result<(), HostError> {
        let preconditions = json!({"uid": meta.uid, "resourceVersion": meta.resource_version});
        let options = json!({"propagationPolicy": "Background", "preconditions": preconditions});
        self.call(Method::DELETE, path, METADATA, Some((WHOLE, options.to_string()))).await.map(drop)
    }

    pub async fn dry_run(&self, path: &str, patch: Value) -> Result<(), HostError> {
        self.call(Method::PATCH, &format!("{path}?dryRun=All"), METADATA, Some((MERGE_PATCH, patch.to_string())))
            .await
            .map(drop)
    }
}
