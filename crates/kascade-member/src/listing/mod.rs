//! Listings across kinds: what a removal would take with it, what a terminating copy waits for, and what carries our marks.

mod access;
mod builder;
mod pages;
mod subjects;

use std::{sync::Arc, time::Duration};

use backon::{ConstantBuilder, Retryable};
use kascade_api::{Blocker, ObjectKey, ObjectMeta, Reason, marks};
use kascade_plan::{LiveObject, Problem};
use serde_json::Value;
use tokio::time::Instant;

pub(crate) use self::subjects::SharedListings;
use crate::{
    discovery::{Served, escape},
    failure::Failure,
    session::{JSON, Metadata, Session, decode},
    throttle::Priority,
};

pub(crate) fn key_of(served: &Served, meta: &ObjectMeta) -> ObjectKey {
    let (namespace, name) = (meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default());
    ObjectKey::new(&served.group, &served.kind, namespace, name)
}

/// The objects with this federation's label.
pub struct Marked {
    pub objects: Vec<(ObjectKey, Arc<LiveObject>)>,
    /// Why there may be more.
    pub gap: Option<Problem>,
}

impl Session {
    /// Metadata does not say where a Pod runs.
    pub async fn add_node(&self, blocker: &mut Blocker) {
        let ObjectKey { namespace, name, .. } = &blocker.object;
        let path = format!("/api/v1/namespaces/{}/pods/{}", escape(namespace), escape(name));
        let pod = self.read(Priority::Ordinary, path, JSON).await.and_then(|body| decode::<Value>(&body, "a Pod"));
        blocker.node = pod.ok().and_then(|pod| pod["spec"]["nodeName"].as_str().map(String::from));
        if let Some(node) = &blocker.node {
            blocker.message += &format!(" (node {node})");
        }
    }

    /// Every object with this federation's label, among the kinds that may be listed in all namespaces.
    pub async fn marked(&self, federation: &str) -> Result<Marked, Failure> {
        // Not kept: every member is scanned, and few will need the whole of it again soon.
        let catalogue = self.read_catalogue(None).await;
        let query = &format!("&labelSelector={}", escape(&format!("{}={federation}", marks::FEDERATION)));
        let gap = catalogue.gaps.iter().map(|gap| &gap.problem).find(|problem| problem.reason != Reason::Forbidden);
        let mut marked = Marked { objects: Vec::new(), gap: gap.cloned() };
        for served in catalogue.stored_kinds().filter(|served| !served.is_event()).collect::<Vec<_>>() {
            let trim = |Metadata { metadata }| {
                let key = key_of(served, &metadata);
                Some((key, Arc::new(LiveObject::from(&ObjectMeta { managed_fields: None, ..metadata }))))
            };
            // An API server answers 429 for a moment while it fills its cache of a new kind.
            let is_throttled = |failure: &Failure| failure.clone().problem().reason == Reason::Throttled;
            let list = || self.list(served, "", query, trim);
            match list.retry(ConstantBuilder::new().with_delay(Duration::from_secs(1))).when(is_throttled).await {
                Ok(objects) => marked.objects.extend(objects),
                Err(failure) => match failure.problem() {
                    Problem { reason: Reason::Forbidden, .. } => {}
                    Problem { reason, message } => {
                        marked.gap.get_or_insert(Problem::new(reason, format!("{}: {message}", served.plural)));
                    }
                },
            }
        }
        self.confirm_identity(Instant::now()).await?;
        Ok(marked)
    }
}
