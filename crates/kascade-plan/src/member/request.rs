//! Requests to a member and their replies.

use std::{collections::BTreeMap, sync::Arc};

use kascade_api::{ObjectKey, Propagation};

use crate::{Apply, Inspection, Listing, LiveObject, Manifest, Marks, OwnerLink, Problem, VolumeChange};

/// One request about one object in one cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dispatch {
    /// The MemberCluster's name.
    pub cluster: String,
    /// No other cluster may be sent the request or answer it.
    pub cluster_id: String,
    pub key: ObjectKey,
    /// The object's kind must be namespaced.
    pub confined: bool,
    pub request: Request,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Read(Purpose),
    /// Reads the whole object, to see whether it already matches.
    Compare(Arc<Manifest>),
    Create(Apply),
    Update(Apply, Preconditions),
    /// Puts our marks in place of a previous owner's, and changes nothing else.
    Inherit(Arc<Marks>, Preconditions),
    /// A dry run of a create, to learn whether the manifest is valid by itself.
    DryRunCreate(Apply),
    /// Creates the object's namespace, in the name of this federation and with these labels.
    CreateNamespace(String, BTreeMap<String, String>),
    /// Leaves the object with only these owner references.
    Detach(Vec<OwnerLink>, Preconditions),
    /// The same, with one more: the garbage collector is to delete the object when Kascade no longer may.
    Attach(Vec<OwnerLink>, Preconditions),
    Unmark(Arc<LiveObject>, Preconditions, Cause),
    Delete(Propagation, Preconditions, Cause),
    /// A Background DELETE of an object that is terminating, and waits only for the garbage collector to let it go.
    FinishDelete(Preconditions),
    /// Of a PersistentVolume that is no copy, but whose claim a removal takes.
    ChangeVolume(VolumeChange, Preconditions),
    /// Finds what a terminating object waits for.
    Inspect,
    List(Subject),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// What a Namespace or CRD holds.
    Contents,
    /// The objects of `deletion.data_kinds` with their details. The key has only a namespace, or none for everywhere.
    Data,
    /// The object itself with its details, and the chain of its owners.
    Object,
    /// All that could be a dependent of the object.
    Dependents,
    /// All that a Foreground delete of the object could be waiting for.
    Blocking,
    /// Only keys: the binding and its role, or the ServiceAccount, if Kascade itself acts through the object.
    Access,
    /// The unfinished Pods in the key's namespace, with what they name.
    Pods,
    /// The kept copies of the key's kind and namespace that have owners, and the chains of those. The key has no name.
    Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// A watch may answer, if it has the object.
    Find,
    /// Live, because what was known is out of date.
    Refresh,
    /// Live, for a removal. No other read can settle one.
    Confirm,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Preconditions {
    pub uid: String,
    pub resource_version: Option<String>,
}

impl Preconditions {
    /// For a second DELETE. An API server answers 409 to any version if the DELETE takes the last finalizer off, and no
    /// change can save a terminating object anyway.
    pub(crate) fn of_terminating(object: &LiveObject) -> Self {
        Self { uid: object.uid.clone(), resource_version: None }
    }
}

/// Why a copy is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    ResourceDeleted,
    LeftPlacement,
    ManifestDropped,
    Replaced,
    Unjoined,
}

impl Cause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ResourceDeleted => "resource_deleted",
            Self::LeftPlacement => "left_placement",
            Self::ManifestDropped => "manifest_dropped",
            Self::Replaced => "replaced",
            Self::Unjoined => "unjoined",
        }
    }
}

impl Request {
    pub fn is_write(&self) -> bool {
        matches!(
            self,
            Self::Create(_)
                | Self::Update(..)
                | Self::Inherit(..)
                | Self::CreateNamespace(..)
                | Self::Detach(..)
                | Self::Attach(..)
                | Self::Unmark(..)
                | Self::Delete(..)
                | Self::FinishDelete(_)
                | Self::ChangeVolume(..)
        )
    }

    /// Whether it creates a hook, which may do as much harm as a DELETE.
    pub fn starts_hook(&self) -> bool {
        matches!(self, Self::Create(apply) if apply.manifest.hook().is_some())
    }

    /// Whether it looks for a copy that is wanted, or writes one.
    pub fn is_placing(&self) -> bool {
        matches!(self, Self::Read(Purpose::Find) | Self::Create(_) | Self::Update(..)) && !self.starts_hook()
    }

    /// Whether it deletes a copy or a volume, takes a copy in order to, or starts a hook.
    pub fn is_destructive(&self) -> bool {
        match self {
            Self::Delete(..) | Self::FinishDelete(_) | Self::Inherit(..) => true,
            Self::ChangeVolume(change, _) => change.may_delete(),
            _ => self.starts_hook(),
        }
    }

    /// Whether it is destructive or gives a volume away, and so needs a live read of the host.
    pub fn needs_live_read(&self) -> bool {
        self.is_destructive() || matches!(self, Self::ChangeVolume(VolumeChange::Reserve(_), _))
    }

    /// Whether the host must have a record of it for as long as it could land.
    pub(crate) fn needs_a_record(&self) -> bool {
        self.is_acquisition() || matches!(self, Self::ChangeVolume(VolumeChange::Retain(..), _))
    }

    /// It can take many calls, and holds up no other request about the object.
    pub fn is_slow(&self) -> bool {
        matches!(self, Self::Inspect | Self::List(_))
    }

    /// Whether it would make something ours that is not.
    pub(crate) fn is_acquisition(&self) -> bool {
        matches!(self, Self::Create(_) | Self::Inherit(..)) || matches!(self, Self::Update(apply, _) if apply.claims)
    }

    /// Requests with one fingerprint share one backoff, so an edit is tried at once.
    pub fn fingerprint(&self) -> String {
        match self {
            Self::Read(_) | Self::Compare(_) => "read".into(),
            Self::Create(apply) => format!("create {}", apply.manifest.hash),
            Self::Update(apply, _) => format!("update {}", apply.manifest.hash),
            Self::Inherit(..) => "inherit".into(),
            Self::DryRunCreate(apply) => format!("dry run {}", apply.manifest.hash),
            Self::CreateNamespace(..) => "namespace".into(),
            Self::Unmark(..) => "unmark".into(),
            Self::Delete(propagation, preconditions, _) => format!("delete {propagation} {}", preconditions.uid),
            Self::Inspect => "inspect".into(),
            Self::List(subject) => format!("list {subject:?}"),
            Self::Detach(..) => "detach".into(),
            Self::Attach(..) => "attach".into(),
            Self::FinishDelete(_) => "finish".into(),
            Self::ChangeVolume(change, _) => change.verb().into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Found {
    /// A live read was answered with a NotFound that names the object.
    Nothing,
    /// The cluster verifiably serves the kind in no version.
    Unserved,
    /// The kind is cluster-scoped and the request confined, or it is namespaced and the key has no namespace.
    WrongScope,
    Object(Arc<LiveObject>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reply {
    /// What a read found, or what a write left.
    Found(Found),
    /// An object, and whether it matches.
    Compared(Arc<LiveObject>, bool),
    /// It succeeded and returned no object.
    Done,
    Inspected(Inspection),
    Listing(Arc<Listing>),
    /// The object is no longer as it was observed: a precondition failed, or it is gone.
    Stale,
    /// The member refused, or was not asked because it is down. Nothing changed there.
    Refused(Problem),
    /// No usable answer: a write may have landed, or may land yet.
    Lost(Problem),
    /// Withdrawn before it was sent.
    NotSent,
}

/// What a member's watch saw happen to a marked object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WatchEvent {
    Changed(Arc<LiveObject>),
    /// It was deleted or lost its label; the watch cannot tell which. After a relist, the version is not known.
    Vanished {
        resource_version: Option<String>,
        /// As the watch last saw it. A Job can complete and be collected before its owner has heard of either.
        last: Option<Arc<LiveObject>>,
    },
    /// A new list may contradict what was known of it, as after a restore of the member's etcd. Versions from before
    /// cannot be compared with those from after, so only a live read can tell.
    Rewound,
}

impl WatchEvent {
    /// Makes this stand for itself and for a `later` event about the same object.
    pub fn merge(&mut self, later: Self) {
        if *self != Self::Rewound {
            *self = later;
        }
    }
}
