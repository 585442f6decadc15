//! What runs for one MemberCluster: its member queue, the watch of its Secret, the renewal of its token, and its scan for strays.

use std::sync::Arc;

use jiff::Timestamp;
use kascade_api::{KubeconfigSecretRef, MemberClusterSpec};
use kascade_member::{CredentialPolicy, Credentials, MemberQueue, Notice, QueueSettings, tasks::Task};
use kascade_plan::{
    Problem, WatchEvent,
    membership::{Contact, StrayScan},
    token::{self, Renewal},
};
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    renewal::{Renewer, StoredToken},
    strays,
};
use crate::{Shared, secret, supervised};

/// The Secret and the proxy, or why the member is not connected to.
type Source = Result<(KubeconfigSecretRef, Option<String>), Problem>;

pub(super) struct Link {
    queue: Arc<MemberQueue>,
    renewer: Renewer,
    strays: watch::Receiver<Option<StrayScan>>,
    source: Option<(Source, AbortOnDropHandle<()>)>,
    _background: [AbortOnDropHandle<()>; 2],
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}

impl Link {
    pub fn new(shared: &Arc<Shared>, name: &str, settings: Arc<QueueSettings>) -> Self {
        let weak = Arc::downgrade(shared);
        let (rewind, rewound) = watch::channel(());
        let sink = move |owner: &_, notice: Notice| {
            let Some(shared) = weak.upgrade() else { return };
            // A restore can bring back a copy that had been removed.
            if notice.watch_event == WatchEvent::Rewound {
                rewind.send_replace(());
            }
            shared.owners.notify(owner, notice);
        };
        let queue = Arc::new(MemberQueue::start(settings, Arc::new(sink)));
        shared.queues.insert(name.into(), queue.clone());

        let (mut contact, listener) = (queue.contact(), shared.clone());
        let relay = spawn(async move {
            while contact.changed().await.is_ok() {
                listener.members_changed.notify_one();
            }
        });
        let (found, strays) = watch::channel(None);
        let scanned = queue.clone();
        let scan = spawn(supervised(Task::StrayScan, shared, move |shared| {
            strays::keep_scanning(shared, scanned.clone(), rewound.clone(), found.clone())
        }));
        let state = watch::Sender::new(None);
        let renewer = Renewer { shared: shared.clone(), queue: queue.clone(), member: name.into(), state };
        Self { queue, renewer, strays, source: None, _background: [relay, scan] }
    }

    pub fn contact(&self) -> Contact {
        let contact = self.queue.contact().borrow().clone();
        token::explain(contact, self.renewal().as_ref(), &self.renewer.member, Timestamp::now())
    }

    /// `None` for credentials that Kascade does not renew.
    pub fn renewal(&self) -> Option<Renewal> {
        self.renewer.state.borrow().clone()
    }

    /// `None` until the first scan.
    pub fn strays(&self) -> Option<StrayScan> {
        self.strays.borrow().clone()
    }

    /// Takes the credentials from where the spec now says.
    pub fn follow(&mut self, shared: &Arc<Shared>, spec: &MemberClusterSpec, admitted: Result<(), Problem>) {
        let source = admitted.map(|()| (spec.kubeconfig_secret_ref.clone(), spec.proxy_url.clone()));
        if self.source.as_ref().is_none_or(|(current, _)| *current != source) {
            let (renewer, supplied) = (self.renewer.clone(), source.clone());
            let start = move |shared| supply(shared, renewer.clone(), supplied.clone());
            self.source = Some((source, spawn(supervised(Task::Credentials, shared, start))));
        }
    }
}

async fn supply(shared: Arc<Shared>, renewer: Renewer, source: Source) {
    let queue = &renewer.queue;
    let (reference, proxy_url) = match source {
        Ok(source) => source,
        Err(problem) => return queue.offer(Err(problem)),
    };
    let members = &shared.settings.members;
    let policy = CredentialPolicy {
        allow_insecure: members.allow_insecure,
        allowed_exec: members.allowed_exec.clone(),
        allowed_exec_env: members.allowed_exec_env.clone(),
    };
    let (offered, (to_renew, tokens)) = (Mutex::new(None), watch::channel(None));
    let follow = secret::follow(&shared.host, &reference.namespace, &reference.name, async |secret| {
        let file = secret.clone().and_then(|secret| secret::kubeconfig_in(secret, &reference));
        let read = async { Credentials::read(&file.clone()?, proxy_url.as_deref(), &policy).await }.await;
        let token = read.as_ref().ok().and_then(Credentials::inline_token);
        let stored = secret.ok().zip(token).and_then(|(secret, token)| StoredToken::of(&secret, &reference, token));
        // New credentials end the calls that are under way. Neither a renewed token nor a new label should.
        let lasting = file.map(|file| match token.filter(|_| stored.is_some()) {
            Some(token) => String::from_utf8_lossy(&file).replace(token, "").into_bytes(),
            None => file,
        });
        renewer.report(stored.as_ref(), None);
        to_renew.send_replace(stored.map(Arc::new));
        match (&mut *offered.lock().await, read) {
            (Some((earlier, Ok(in_use))), Ok(newer)) if *earlier == lasting => {
                Credentials::take_token_of(in_use, &newer)
            }
            (offered, read) => queue.offer(offered.insert((lasting, read)).1.clone()),
        }
    });
    tokio::join!(follow, renewer.run(tokens));
}
