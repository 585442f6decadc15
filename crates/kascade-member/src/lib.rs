//! One member cluster: its credentials, identity, reachability, discovery, watches and guarded writes.
//!
//! This crate is internal and its interface may change in any release.
//!
//! A [`MemberQueue`] decides nothing. It carries out the requests that `kascade-plan` makes, returns what it observed,
//! and passes on what its watches see. While the member answers, the queue has a session, bound to one cluster identity;
//! when the member stops answering the session ends, and with it every call that was under way.
//!
//! This is the only place that sends a member a DELETE, and that needs a [`Permit`].

mod authority;
mod bodies;
mod discovery;
mod exec;
mod failure;
mod fair;
mod fetched;
mod inspector;
mod kubeconfig;
mod list_watch;
mod listing;
mod metadata;
mod queue;
mod rate;
mod raw_object;
mod reachability;
mod session;
mod shared_read;
pub mod tasks;
mod throttle;
mod token;
mod traffic;
pub mod transport;
mod verbs;
mod watches;

pub use authority::{Authority, Leadership, Permit};
pub use failure::transport_reason;
pub use fair::{FairLimit, Share};
pub use kubeconfig::{CredentialPolicy, Credentials, drop_empty_fields};
pub use list_watch::list_and_watch;
pub use listing::Marked;
pub use queue::{MemberQueue, Notice, QueueSettings, Sink};
pub use rate::Rate;
pub use raw_object::RawObject;
pub use shared_read::SharedRead;
pub use traffic::{Depth, Traffic};

/// Of a map that each member has. The default goes by the machine's cores, and on a large node takes 32 kB for each map.
const SHARDS: usize = 2;
