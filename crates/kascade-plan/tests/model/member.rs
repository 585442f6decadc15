//! A member's API server, and the member queue's watch of it.

use std::{collections::VecDeque, sync::Arc};

use kascade_api::{Health, Propagation, Reason, marks};
use kascade_plan::{
    Apply, Assessment, Detail, Found, Item, KeptFrom, Listing, LiveObject, Origin, OwnerLink, Preconditions, Problem,
    Purpose, Reply, Request, Subject, inspect,
};

use crate::{
    intent::Intent,
    names::{FEDERATION, Name, Object, PerObject, Uid},
    setting::{Sabotage, Setting},
    volume::ModelVolume,
};

/// Kascade owns every field of the model's manifests, so there is never drift.
const MANAGED_FIELDS: &str =
    r#"[{"manager":"kascade","operation":"Apply","fieldsV1":{"f:metadata":{},"f:immutable":{}}}]"#;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Live {
    /// The version at which it was created, which serves as its UID.
    pub created_version: u8,
    pub version: u8,
    /// Whose marks it has.
    pub owner: Option<Uid>,
    pub applied_hash: Option<String>,
    /// The annotation `kascade.dev/revision`.
    pub revision: i64,
    pub immutable: u8,
    /// Its owner reference: the object, and the version at which that was created.
    pub parent: Option<(Object, u8)>,
    /// For `Sabotage::OwnerReferences`.
    pub hides_parent: bool,
    /// It has the annotation that keeps it.
    pub keep: bool,
    pub terminating: bool,
    pub health: Option<Health>,
    /// Whose it was when it was orphaned, and the annotation that says so.
    pub kept_from: Option<(Uid, Option<Arc<KeptFrom>>)>,
    /// It was written from a host that is newer than the backup.
    pub is_newer_than_backup: bool,
}

fn uid(object: Object, created_version: u8) -> String {
    format!("{}-{created_version}", object.kind())
}

impl Live {
    pub fn was_kept_by(&self, name: Name) -> bool {
        self.kept_from.as_ref().is_some_and(|(uid, _)| uid.name == name)
    }

    pub fn meets(&self, preconditions: &Preconditions, object: Object) -> bool {
        preconditions.uid == self.uid(object)
            && preconditions.resource_version.as_ref().is_none_or(|it| *it == self.version.to_string())
    }

    pub fn uid(&self, object: Object) -> String {
        uid(object, self.created_version)
    }

    fn owner_references(&self) -> Vec<OwnerLink> {
        Vec::from_iter(self.parent.filter(|_| !self.hides_parent).map(|(parent, created_version)| OwnerLink {
            api_version: parent.api_version().into(),
            kind: parent.kind().into(),
            name: parent.key().name,
            uid: uid(parent, created_version),
            controller: true,
            blocks: true,
        }))
    }

    /// Every claim is bound from the start.
    fn item(&self, object: Object, has_detail: bool) -> Item {
        let volume = (object == Object::Claim).then(|| "volume".into());
        Item {
            key: object.key(),
            uid: self.uid(object),
            owners: self.owner_references(),
            terminating: self.terminating,
            is_copy: self.owner.is_some(),
            detail: has_detail.then(|| Box::new(Detail { volume, ..Detail::default() })),
            ..Item::default()
        }
    }

    pub fn metadata(&self, object: Object) -> Arc<LiveObject> {
        Arc::new(LiveObject {
            uid: self.uid(object),
            resource_version: self.version.to_string(),
            terminating: self.terminating,
            finalizers: self.terminating.then(|| marks::FOREGROUND_FINALIZER.into()).into_iter().collect(),
            federation: self.owner.map(|_| FEDERATION.into()),
            owner_uid: self.owner.map(Uid::text),
            owner: self.owner.map(|uid| uid.name.owner()),
            applied_hash: self.applied_hash.clone(),
            revision: self.revision,
            owner_references: self.owner_references(),
            is_cluster_scoped: object == Object::Namespace,
            keep: self.keep,
            health: self.health.map(|health| Assessment { health, cause: "so it says".into() }),
            origin: self.kept_from.iter().find_map(|(_, mark)| Some(Box::new(Origin::Kept(mark.as_deref()?.clone())))),
            managed_fields: MANAGED_FIELDS.into(),
            ..LiveObject::default()
        })
    }

    fn applied(self, apply: &Apply, intent: &Intent) -> Self {
        Self {
            owner: Some(intent.uid(&apply.marks.owner_uid)),
            applied_hash: Some(apply.manifest.hash.clone()),
            revision: apply.marks.revision,
            immutable: immutable(apply),
            kept_from: None,
            keep: self.keep || apply.manifest.body()["metadata"]["annotations"][marks::DELETION_POLICY].is_string(),
            ..self
        }
    }
}

fn immutable(apply: &Apply) -> u8 {
    apply.manifest.body()["immutable"].as_u64().and_then(|it| it.try_into().ok()).expect("the immutable field")
}

/// What the watch of marked objects has yet to tell: the object, the version, and how it then stood.
pub type Event = (Object, u8, Option<Live>);

#[derive(Clone, Default, Hash)]
pub struct Member {
    pub objects: PerObject<Option<Live>>,
    versions: PerObject<u8>,
    pub is_cut_off: bool,
    pub is_collector_stopped: bool,
    /// It refuses every request once the Role or the Binding has gone.
    pub checks_rights: bool,
    /// What a new Deployment or hook comes to. Without it, Deployments have no health and hooks complete.
    pub outcome: Option<Health>,
    /// How often each hook has been created in this removal.
    pub runs: PerObject<u8>,
    pub has_been_healthy: PerObject<bool>,
    /// The first claim's, where a configuration provides one.
    pub volume: Option<ModelVolume>,
    pub events: VecDeque<Event>,
    /// The marked objects as the watch last told of them.
    pub watched: PerObject<Option<Live>>,
}

fn marked(live: &Option<Live>) -> Option<Live> {
    live.clone().filter(|it| it.owner.is_some())
}

fn found(live: Option<&Live>, object: Object) -> Reply {
    Reply::Found(live.map_or(Found::Nothing, |it| Found::Object(it.metadata(object))))
}

impl Member {
    pub fn store(&mut self, object: Object, live: Option<Live>) {
        self.versions[object] += 1;
        let version = self.versions[object];
        let live = live.map(|it| Live {
            version,
            created_version: if it.created_version == 0 { version } else { it.created_version },
            ..it
        });
        if marked(&live).is_some() || marked(&self.objects[object]).is_some() {
            self.events.push_back((object, version, marked(&live)));
        }
        self.objects[object] = live;
    }

    /// What goes with an object: its dependents, or the contents of the Namespace.
    pub fn taken_with(&self, object: Object) -> impl Iterator<Item = (Object, &Live)> {
        let reference = self.objects[object].as_ref().map(|it| (object, it.created_version));
        self.contents()
            .filter(move |(_, it)| object == Object::Namespace || it.parent.is_some() && it.parent == reference)
    }

    /// The garbage collector finishes a terminating object.
    pub fn collect(&mut self, object: Object) {
        let taken: Vec<_> = self.taken_with(object).map(|(it, _)| it).collect();
        taken.into_iter().chain([object]).for_each(|gone| self.store(gone, None));
    }

    /// A Deployment becomes healthy or fails, and so does a hook.
    pub fn run_to_its_end(&mut self, object: Object) {
        let health = self.outcome.unwrap_or(Health::Healthy);
        self.has_been_healthy[object] |= health == Health::Healthy;
        self.store(object, self.objects[object].clone().map(|it| Live { health: Some(health), ..it }));
    }

    pub fn relist(&mut self) {
        self.events.clear();
        self.watched = self.objects.each_ref().map(marked);
    }

    pub fn serve(&mut self, object: Object, request: &Request, intent: &Intent, setting: &Setting) -> Reply {
        if self.checks_rights && [Object::Role, Object::Binding].iter().any(|it| self.objects[*it].is_none()) {
            return Reply::Refused(Problem::new(Reason::Forbidden, "no rights"));
        }
        let live = self.objects[object].clone();
        let guarded = |it| live.clone().filter(|live| setting.lacks(Sabotage::Preconditions) || live.meets(it, object));
        let written = match request {
            Request::Read(Purpose::Find) => return found(self.watched[object].as_ref().or(live.as_ref()), object),
            Request::Read(_) => return found(live.as_ref(), object),
            Request::Compare(_) => return live.map_or(Reply::Stale, |it| Reply::Compared(it.metadata(object), true)),
            Request::DryRunCreate(_) => return Reply::Done,
            // The worst that an inspection can do is to miss every dependent.
            Request::Inspect => {
                let copy = live.filter(|it| it.terminating).map(|it| it.metadata(object));
                let inspect = |it: Arc<_>| inspect(&object.key(), &it, &Listing::default());
                let found = copy.map(|it| if self.is_collector_stopped { inspect(it) } else { Default::default() });
                return found.map_or(Reply::Stale, Reply::Inspected);
            }
            Request::FinishDelete(preconditions) | Request::Delete(Propagation::Background, preconditions, _) => {
                if guarded(preconditions).is_none() {
                    return Reply::Stale;
                }
                // Its dependents go too. When that happens makes no difference to Kascade.
                self.collect(object);
                return Reply::Done;
            }
            Request::Attach(owners, preconditions) => {
                let binding =
                    self.objects[Object::Binding].as_ref().filter(|it| it.uid(Object::Binding) == owners[0].uid);
                let parent = binding.map(|it| (Object::Binding, it.created_version));
                guarded(preconditions).map(|it| Live { parent, ..it })
            }
            Request::List(subject) => return Reply::Listing(Arc::new(self.list(object, *subject, setting))),
            Request::Create(apply) => live.is_none().then(|| {
                let takes_time = object.hook().is_some() || object == Object::Deployment && self.outcome.is_some();
                self.runs[object] += u8::from(object.hook().is_some());
                let first = if setting.lacks(Sabotage::Health) { Health::Healthy } else { Health::Progressing };
                Live { health: takes_time.then_some(first), ..Live::default() }.applied(apply, intent)
            }),
            Request::ChangeVolume(..) => unreachable!("the volume is served apart"),
            Request::CreateNamespace(..) => unreachable!("no member in the model lacks a namespace"),
            Request::Update(apply, preconditions) => match guarded(preconditions) {
                Some(live) if live.immutable != immutable(apply) => {
                    return Reply::Refused(Problem::new(Reason::ImmutableField, "immutable is immutable"));
                }
                live => live.map(|it| it.applied(apply, intent)),
            },
            Request::Inherit(marks, preconditions) => {
                let (owner, revision) = (Some(intent.uid(&marks.owner_uid)), marks.revision);
                guarded(preconditions).map(|it| Live { owner, revision, ..it })
            }
            Request::Detach(remaining, preconditions) => {
                guarded(preconditions).map(|it| Live { parent: it.parent.filter(|_| !remaining.is_empty()), ..it })
            }
            Request::Unmark(copy, preconditions, _) => guarded(preconditions).map(|it| Live {
                owner: None,
                applied_hash: None,
                revision: 0,
                kept_from: it.owner.map(|uid| (uid, KeptFrom::of(copy).map(Arc::new))),
                ..it
            }),
            Request::Delete(propagation, preconditions, _) => {
                assert_eq!(*propagation, Propagation::Foreground, "the default policy");
                guarded(preconditions).map(|it| Live { terminating: true, ..it })
            }
        };
        let Some(mut written) = written else { return Reply::Stale };
        if setting.lacks(Sabotage::Revision) {
            written.revision = 0;
        }
        let written = Some(written);
        if written != live {
            self.store(object, written);
        }
        found(self.objects[object].as_ref(), object)
    }

    /// What the Namespace holds.
    pub fn contents(&self) -> impl Iterator<Item = (Object, &Live)> {
        let inside = Object::ALL.into_iter().filter(|it| *it != Object::Namespace);
        inside.filter_map(|object| Some((object, self.objects[object].as_ref()?)))
    }

    fn list(&self, object: Object, subject: Subject, setting: &Setting) -> Listing {
        let is_listed = |it: Object| match subject {
            Subject::Blocking => it != Object::Namespace && !setting.lacks(Sabotage::BlockingListing),
            Subject::Access => matches!(it, Object::Role | Object::Binding) && !setting.lacks(Sabotage::Identity),
            Subject::Contents => it != Object::Namespace && !setting.lacks(Sabotage::ContentsListing),
            Subject::Dependents => it != Object::Namespace,
            Subject::Data => it == Object::Claim && !setting.lacks(Sabotage::DataListing),
            Subject::Object => it == object,
            Subject::Pods | Subject::Kept => false,
        };
        let has_detail = matches!(subject, Subject::Data | Subject::Object);
        let existing = || Object::ALL.into_iter().filter_map(|it| Some((it, self.objects[it].as_ref()?)));
        let listed = || existing().filter(|(it, _)| is_listed(*it));
        let owners = existing().filter(|(owner, live)| {
            !is_listed(*owner) && listed().any(|(_, it)| it.parent == Some((*owner, live.created_version)))
        });
        let owners = owners.map(|(owner, live)| Item { outside: true, ..live.item(owner, false) });
        Listing { items: listed().map(|(it, live)| live.item(it, has_detail)).chain(owners).collect(), gap: None }
    }
}
