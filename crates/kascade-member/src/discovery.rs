//! Which kinds a member serves, read group by group so that one broken API hides no other.

use std::sync::Arc;

use dashmap::DashMap;
use futures::{StreamExt, stream};
use kascade_api::{ObjectKey, Reason};
use kascade_plan::{KindPattern, Problem};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tokio::time::Instant;

use crate::{
    SHARDS, SharedRead,
    failure::Failure,
    session::{JSON, METADATA, Session, decode},
    throttle::Priority,
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Keeps text from a user or a member inside one segment or value of a URL.
pub(crate) fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// A kind in one version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Served {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// It can be listed and deleted, so it is something that a cluster stores.
    pub stored: bool,
    /// It has the status subresource.
    pub has_status: bool,
}

impl Served {
    /// In every namespace, if `namespace` is empty.
    pub fn collection(&self, namespace: &str) -> String {
        let (root, plural) = (root(&self.group, &self.version), escape(&self.plural));
        match self.namespaced && !namespace.is_empty() {
            true => format!("{root}/namespaces/{}/{plural}", escape(namespace)),
            false => format!("{root}/{plural}"),
        }
    }

    /// Of other kinds only the metadata is read.
    pub fn is_read_whole(&self) -> bool {
        kascade_plan::may_have_status(&self.group, &self.kind)
    }

    /// What to ask for in a request that is answered with an object.
    pub fn accept(&self) -> &'static str {
        if self.is_read_whole() { JSON } else { METADATA }
    }

    pub fn is_event(&self) -> bool {
        self.kind == "Event" && kascade_plan::is_built_in(&self.group)
    }

    pub fn path(&self, key: &ObjectKey) -> String {
        format!("{}/{}", self.collection(&key.namespace), escape(&key.name))
    }
}

fn root(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escape(version)),
        _ => format!("/apis/{}/{}", escape(group), escape(version)),
    }
}

#[derive(Debug, Default)]
pub(crate) struct Catalogue {
    /// Preferred versions first.
    pub served: Vec<Served>,
    /// Why a kind that is not listed may be served all the same.
    pub gaps: Vec<Gap>,
}

#[derive(Debug)]
pub(crate) struct Gap {
    /// `None` if any group may be missing.
    pub group: Option<String>,
    pub problem: Problem,
}

pub(crate) struct Discovery {
    /// By group, and under `None` for all groups.
    reads: DashMap<Option<String>, Arc<SharedRead<Arc<Catalogue>>>>,
    known: DashMap<String, Arc<Catalogue>>,
}

impl Default for Discovery {
    fn default() -> Self {
        Self { reads: DashMap::with_shard_amount(SHARDS), known: DashMap::with_shard_amount(SHARDS) }
    }
}

// These have no defaults: an answer that is not discovery must not pass for one that lists nothing.
#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Deserialize)]
struct Resources {
    #[serde(deserialize_with = "Option::deserialize")]
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Option<Vec<String>>,
}

impl Session {
    /// The kind in `version`, or in any version. `None` is verified by a read that began after this call did. With
    /// `fresh`, nothing that was known before is trusted either.
    pub async fn resolve(
        &self,
        group: &str,
        kind: &str,
        version: Option<&str>,
        fresh: bool,
    ) -> Result<Option<Served>, Failure> {
        let is_it = |it: &&Served| it.kind == kind && version.is_none_or(|version| it.version == version);
        let known =
            self.discovery.known.get(group).filter(|_| !fresh).and_then(|it| it.served.iter().find(is_it).cloned());
        if known.is_some() {
            return Ok(known);
        }
        let catalogue = self.catalogue(Some(group), Instant::now()).await;
        match (catalogue.served.iter().find(is_it), catalogue.gaps.last()) {
            (None, Some(gap)) => Err(Failure::Refused(gap.problem.clone())),
            (served, _) => Ok(served.cloned()),
        }
    }

    /// The stored kinds that a pattern stands for, and why there may be more. That there are no others was true at
    /// `since` or later. With `fresh`, nothing that was known before is trusted.
    pub async fn kinds_matching(
        &self,
        pattern: &KindPattern,
        since: Instant,
        fresh: bool,
    ) -> (Vec<Served>, Option<Problem>) {
        let group = pattern.group.as_ref().map(|group| group.to_ascii_lowercase());
        // A kind without a group is nearly always in the core group, which is one request where all are dozens.
        if pattern.kind != "*" {
            let likely = group.as_deref().unwrap_or_default();
            let known = self.discovery.known.get(likely).filter(|_| !fresh).map(|known| known.matching(pattern).0);
            let served = match known.filter(|served| !served.is_empty()) {
                Some(served) => served,
                None => self.catalogue(Some(likely), since).await.matching(pattern).0,
            };
            if !served.is_empty() {
                return (served, None);
            }
        }
        match self.catalogue(group.as_deref(), since).await.matching(pattern) {
            // A read that failed is not worth keeping.
            (_, Some(_)) => self.catalogue(group.as_deref(), Instant::now()).await.matching(pattern),
            complete => complete,
        }
    }

    /// One group, or all of them, as read from `since` on.
    pub async fn catalogue(&self, group: Option<&str>, since: Instant) -> Arc<Catalogue> {
        let shared = self.discovery.reads.entry(group.map(String::from)).or_default().clone();
        let read = || async {
            let catalogue = Arc::new(self.read_catalogue(group).await);
            if let Some(group) = group {
                self.discovery.known.insert(group.into(), catalogue.clone());
            }
            catalogue
        };
        shared.since(since, read).await
    }

    pub async fn read_catalogue(&self, only: Option<&str>) -> Catalogue {
        let mut catalogue = Catalogue::default();
        let mut gap = |group: Option<&str>, of: &str, failure: Failure| {
            let Problem { reason, message } = failure.problem();
            let reason = if reason == Reason::Rejected { Reason::BadReply } else { reason };
            let problem = Problem::new(reason, format!("discovery of {of} failed: {message}"));
            catalogue.gaps.push(Gap { group: group.map(String::from), problem });
        };
        let mut versions = vec![(String::new(), "v1".to_owned())];
        if only != Some("") {
            // An API server that is still starting lists none of its custom kinds.
            if let Err(failure) = self.read(Priority::Removal, "/readyz", "*/*").await {
                gap(None, "/readyz", failure);
            }
            match self
                .read(Priority::Removal, "/apis", JSON)
                .await
                .and_then(|body| decode::<Groups>(&body, "a list of APIs"))
            {
                Err(failure) => gap(None, "/apis", failure),
                Ok(Groups { groups }) => {
                    let of_group =
                        |Group { name, versions }| versions.into_iter().map(move |it| (name.clone(), it.version));
                    versions.extend(groups.into_iter().flat_map(of_group));
                }
            }
        }
        versions.retain(|(group, _)| only.is_none_or(|only| only == group));
        let read = |(group, version): (String, String)| async move {
            let body = self.read(Priority::Removal, root(&group, &version), JSON).await;
            (body.and_then(|body| decode::<Resources>(&body, "a list of kinds")), group, version)
        };
        let mut lists = stream::iter(versions).map(read).buffered(4);
        while let Some((list, group, version)) = lists.next().await {
            let resources =
                list.map(|list| list.resources).map_err(|failure| gap(Some(&group), &root(&group, &version), failure));
            let (subresources, resources): (Vec<_>, Vec<_>) =
                resources.into_iter().flatten().flatten().partition(|it| it.name.contains('/'));
            for it in resources {
                let has_status = subresources.iter().any(|sub| sub.name.strip_suffix("/status") == Some(&it.name));
                let can = |verb: &str| it.verbs.iter().flatten().any(|it| it == verb);
                let (group, version, stored) = (group.clone(), version.clone(), can("list") && can("delete"));
                catalogue.served.push(Served {
                    group,
                    version,
                    kind: it.kind,
                    plural: it.name,
                    namespaced: it.namespaced,
                    stored,
                    has_status,
                });
            }
        }
        catalogue
    }
}

impl Catalogue {
    /// Each stored kind once, in its preferred version.
    pub fn stored_kinds(&self) -> impl Iterator<Item = &Served> {
        let mut seen = std::collections::BTreeSet::new();
        self.served.iter().filter(move |it| it.stored && seen.insert((&it.group, &it.kind)))
    }

    fn matching(&self, pattern: &KindPattern) -> (Vec<Served>, Option<Problem>) {
        let served = self.stored_kinds().filter(|served| pattern.matches_kind(&served.group, &served.kind));
        let may_hide = |gap: &&Gap| gap.group.as_ref().is_none_or(|group| pattern.matches_kind(group, &pattern.kind));
        (served.cloned().collect(), self.gaps.iter().find(may_hide).map(|gap| gap.problem.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_api_hides_only_the_kinds_that_could_be_in_its_group() {
        let broken = |group: Option<&str>| Catalogue {
            served: Vec::new(),
            gaps: vec![Gap { group: group.map(String::from), problem: Problem::new(Reason::BadReply, "503") }],
        };
        for (pattern, group, is_hidden) in [
            ("StatefulSet", Some("metrics.k8s.io"), false),
            ("StatefulSet", Some("apps"), true),
            ("Backup.example.com", Some("example.com"), true),
            ("*.example.com", Some("example.org"), false),
            ("Backup.example.com", None, true),
        ] {
            assert_eq!(broken(group).matching(&pattern.into()).1.is_some(), is_hidden, "{pattern} {group:?}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_segment_of_the_path() {
        let (group, version, kind, plural) = ("apps".into(), "v1".into(), "X".into(), "xs".into());
        let served = Served { group, version, kind, plural, namespaced: true, stored: true, has_status: false };
        let path = served.path(&ObjectKey::new("apps", "X", "shop", "a/../b?dryRun=All#"));
        assert_eq!(path, "/apis/apps/v1/namespaces/shop/xs/a%2F..%2Fb%3FdryRun%3DAll%23");
    }
}
