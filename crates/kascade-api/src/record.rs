//! What the controller must not forget about one cluster. It is stored in status and in PendingRemovals, and is private:
//! the schema leaves it open, and [`migration`](crate::migration) reads what earlier releases wrote.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Approval, CopyOutcome, Hook, HookRun, PropagationPolicy, Reason, StageStep, TakenData, is_default,
};

/// The format that this release writes.
pub const RECORD_VERSION: u32 = 1;

/// The controller holds one for each resource on each cluster, so what is seldom there is boxed.
///
/// Objects are named by [`ObjectKey::id`](crate::ObjectKey::id).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub version: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// The newest batch of inventory entries that may have been sent there.
    #[serde(skip_serializing_if = "is_default")]
    pub batch: u32,
    /// The newest batch when the cluster was first recorded. Entries up to it were part of the install.
    #[serde(skip_serializing_if = "is_default")]
    pub first_batch: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub install: Install,
    /// Written on each copy that is applied. It rises with every edit, and whenever a removal is called off, so a copy
    /// with a higher one shows that the host was restored from a backup.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: i64,
    /// The revision at which a removal was last called off. Copies with a lower one are written again.
    #[serde(skip_serializing_if = "is_default")]
    pub called_off: i64,
    /// A create may be on its way, so after a restart one absence proves nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub creating: bool,
    /// Copies for which no write has been sent, or each one was refused. They need no confirmation.
    #[serde(skip_serializing_if = "is_default")]
    pub unwritten: BTreeSet<String>,
    /// The Namespaces, CRDs and volumes that an orphaned copy needs.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: BTreeSet<String>,
    /// For each copy whose dependents outlive it, the UIDs of the objects that those dependents name as owners.
    #[serde(skip_serializing_if = "is_default")]
    pub dependents: BTreeMap<String, BTreeSet<String>>,
    /// The propagation policy when no copy was last terminating.
    #[serde(skip_serializing_if = "is_default")]
    pub began_with: PropagationPolicy,
    /// For each Job, the hash of the manifest that it was last created from.
    #[serde(skip_serializing_if = "is_default")]
    pub jobs: BTreeMap<String, String>,
    /// The versions of copies that have been healthy, each as [`version_of`] its manifest's hash.
    #[serde(skip_serializing_if = "is_default")]
    pub healthy: BTreeSet<Box<str>>,
    /// The last generation all of whose copies have been healthy.
    #[serde(skip_serializing_if = "is_default")]
    pub healthy_generation: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub awaited: Option<Awaited>,
    #[serde(skip_serializing_if = "is_default")]
    pub stage: StageStep,
    #[serde(skip_serializing_if = "is_default")]
    pub pre_delete: HookRun,
    #[serde(skip_serializing_if = "is_default")]
    pub post_delete: HookRun,
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<Box<Window>>,
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<Box<RemovalLog>>,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            version: RECORD_VERSION,
            phase: Phase::Placed,
            batch: 0,
            first_batch: 0,
            install: Install::FirstBatch,
            revision: 0,
            called_off: 0,
            creating: false,
            unwritten: BTreeSet::new(),
            kept: BTreeSet::new(),
            dependents: BTreeMap::new(),
            began_with: PropagationPolicy::default(),
            jobs: BTreeMap::new(),
            healthy: BTreeSet::new(),
            healthy_generation: None,
            awaited: None,
            stage: StageStep::NotStarted,
            pre_delete: HookRun::NotStarted,
            post_delete: HookRun::NotStarted,
            window: None,
            log: None,
        }
    }
}

/// Which Jobs count as part of the app's install on a cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Install {
    /// Those that the resource had when it came.
    #[default]
    FirstBatch,
    /// Install Jobs that are added later too, because one has yet to complete.
    Unfinished,
    /// None: the app or its data was there before the resource.
    Earlier,
}

/// Enough of a manifest's hash to tell it from the others of one resource.
pub fn version_of(hash: &str) -> &str {
    hash.get(..8).unwrap_or(hash)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Every copy is wanted.
    #[default]
    Placed,
    Removing(Box<Removal>),
    /// The resource has left the cluster, and every copy is settled.
    Removed(Action),
}

/// Copies that are no longer wanted on one cluster. Every cause yields one of these, and the gates judge it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Removal {
    pub scope: Scope,
    pub trigger: Trigger,
    /// When it began, or last grew.
    pub since: Timestamp,
    /// Reasons to hold it whose evidence does not last, such as a burst of other removals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remembered: BTreeSet<Reason>,
    /// Digests of the gates' findings that a person has approved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approved: BTreeSet<String>,
    /// The copies that were not confirmed when Kascade began to delete its own access. All others were.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_step: BTreeSet<String>,
}

/// What goes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    /// The copies of dropped manifests, and those that must be deleted to be created anew.
    Outdated { replaced: BTreeSet<String> },
    /// Every copy.
    All,
    /// Every copy is orphaned, except those whose deletion had begun when the cluster was unjoined.
    Orphan { except: BTreeSet<String> },
}

/// What a person did that led to a removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::AsRefStr)]
pub enum Trigger {
    /// Deleted the resource. The removals of all other triggers are implied.
    Delete,
    Edit,
    /// Changed a MemberCluster's labels.
    Labels,
    Evacuate,
    Unjoin,
}

/// The first wave that is applied and not healthy, and since when. An edit starts that time again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Awaited {
    pub wave: i32,
    pub since: Timestamp,
}

/// What the cluster had when the first of a series of edits removed something. The brake counts against this.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    pub since: Timestamp,
    /// Entries of later batches were added since.
    pub batch: u32,
    pub copies: usize,
    /// Those that were replaced since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaced: BTreeSet<String>,
}

/// What a removal has done so far, for its receipt. No decision reads it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemovalLog {
    pub trigger: Trigger,
    pub since: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub finished_at: Option<Timestamp>,
    /// Of a deleted resource, only those that its inventory does not imply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcomes: BTreeMap<String, CopyOutcome>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: BTreeSet<TakenData>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: BTreeSet<Approval>,
}

impl Record {
    pub fn removal(&self) -> Option<&Removal> {
        match &self.phase {
            Phase::Removing(removal) => Some(removal),
            _ => None,
        }
    }

    pub fn removal_mut(&mut self) -> Option<&mut Removal> {
        match &mut self.phase {
            Phase::Removing(removal) => Some(removal),
            _ => None,
        }
    }

    /// How the resource leaves the cluster, or has left it. `None` if it stays there.
    pub fn leaving(&self) -> Option<Action> {
        match &self.phase {
            Phase::Placed => None,
            Phase::Removing(removal) => match removal.scope {
                Scope::Outdated { .. } => None,
                Scope::All => Some(Action::Delete),
                Scope::Orphan { .. } => Some(Action::Orphan),
            },
            Phase::Removed(action) => Some(*action),
        }
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.phase, Phase::Removed(_))
    }

    pub fn has_been_healthy(&self, hash: &str) -> bool {
        self.healthy.contains(version_of(hash))
    }

    pub fn run_of(&self, hook: Hook) -> HookRun {
        match hook {
            Hook::PreDelete => self.pre_delete,
            Hook::PostDelete => self.post_delete,
        }
    }

    pub fn set_run(&mut self, hook: Hook, run: HookRun) {
        match hook {
            Hook::PreDelete => self.pre_delete = run,
            Hook::PostDelete => self.post_delete = run,
        }
    }

    /// The copies that are to be deleted and created anew.
    pub fn replaced(&self) -> &BTreeSet<String> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        match self.removal() {
            Some(Removal { scope: Scope::Outdated { replaced }, .. }) => replaced,
            _ => &NONE,
        }
    }
}

impl Removal {
    pub fn new(scope: Scope, trigger: Trigger, since: Timestamp) -> Self {
        let (remembered, approved, last_step) = Default::default();
        Self { scope, trigger, since, remembered, approved, last_step }
    }

    /// Nobody typed "delete" for it.
    pub fn is_implied(&self) -> bool {
        self.trigger != Trigger::Delete
    }

    /// The finding of a gate that objects to the removal as a whole. It changes when the removal grows.
    pub fn finding(&self, reason: Reason) -> String {
        // A resource is deleted only once, although a restart can make that seem to have happened later.
        let since = if self.is_implied() { self.since.as_millisecond() } else { 0 };
        format!("{reason}@{since}")
    }

    pub fn is_approved(&self, reason: Reason) -> bool {
        self.approved.contains(&self.finding(reason))
    }

    /// Whether a remembered reason still holds it.
    pub fn is_held_for(&self, reason: Reason) -> bool {
        self.remembered.contains(&reason) && !self.is_approved(reason)
    }
}

impl Scope {
    pub const DROPPED: Self = Self::Outdated { replaced: BTreeSet::new() };
    pub const ORPHAN_ALL: Self = Self::Orphan { except: BTreeSet::new() };
}

impl From<Action> for Scope {
    fn from(action: Action) -> Self {
        match action {
            Action::Delete => Self::All,
            Action::Orphan => Self::ORPHAN_ALL,
        }
    }
}
