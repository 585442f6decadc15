//! One request on its way: its credential, its connection, and further attempts.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use http::{Method, Request, Response, StatusCode, Uri, header};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt},
};
use parking_lot::Mutex;
use rustls::{
    ClientConfig,
    client::Resumption,
    pki_types::ServerName,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tower::{BoxError, ServiceExt};

use super::{
    Breaks, Login, PING_INTERVAL, PING_TIMEOUT, certificate,
    proxy::{self, Connector},
    resend::{self, Writes},
};
use crate::Leadership;

type Pool = legacy::Client<HttpsConnector<Connector>, Body>;

#[derive(Debug, thiserror::Error)]
#[error("this process is no longer the leader")]
struct Deposed;

pub(super) struct Exchanger {
    login: Login,
    writes: Writes,
    connections: Connections,
    /// With the client certificate that its connections were opened with.
    pool: Mutex<(Option<Arc<CertifiedKey>>, Pool)>,
}

/// How connections are opened.
struct Connections {
    connector: Connector,
    tls: ClientConfig,
    server_name: Option<ServerName<'static>>,
}

impl Exchanger {
    pub fn new(config: &Config, login: Login, writes: Writes, breaks: Breaks) -> Result<Self, BoxError> {
        let mut anonymous = config.clone();
        let certificate = certificate::of_user(&std::mem::take(&mut anonymous.auth_info))?;
        let mut tls = anonymous.rustls_client_config()?;
        // A resumed session would go on with the client certificate that it began with, and the cache of sessions would
        // take 15 kB for each member.
        tls.resumption = Resumption::disabled();
        let connector = Connector::new(proxy::connector(config, &tls)?.map_request(move |address: Uri| {
            breaks.fetch_add(1, Relaxed);
            address
        }));
        let server_name = config.tls_server_name.clone().map(TryInto::try_into).transpose()?;
        let connections = Connections { connector, tls, server_name };
        let pool = connections.pool(certificate.clone());
        Ok(Self { login, writes, connections, pool: Mutex::new((certificate, pool)) })
    }

    /// A write that has a [`Leadership`] among its extensions is sent only while that holds.
    pub async fn send(&self, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let (head, body) = request.into_parts();
        let (body, mut pauses) = (body.collect_bytes().await?, resend::pauses());
        loop {
            let credential = self.login.credential().await?;
            if head.method != Method::GET && head.extensions.get::<Leadership>().is_some_and(|it| !it.holds()) {
                return Err(Deposed.into());
            }
            let mut request = Request::from_parts(head.clone(), Body::from(body.clone()));
            request.headers_mut().extend(credential.authorization.clone().map(|it| (header::AUTHORIZATION, it)));
            let error = match self.pool_for(credential.certificate.as_ref()).request(request).await {
                Ok(response) => {
                    if response.status() == StatusCode::UNAUTHORIZED {
                        self.login.refused(&credential);
                    }
                    return Ok(response);
                }
                Err(error) => error,
            };
            match pauses.next().filter(|_| resend::may_resend(&head.method, self.writes, &error)) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(error.into()),
            }
        }
    }

    /// A certificate is shown once for a connection, so a plugin's new one needs new connections.
    fn pool_for(&self, issued: Option<&Arc<CertifiedKey>>) -> Pool {
        let mut pool = self.pool.lock();
        if let Some(issued) = issued.filter(|issued| pool.0.as_ref().is_none_or(|shown| shown.cert != issued.cert)) {
            *pool = (Some(issued.clone()), self.connections.pool(Some(issued.clone())));
        }
        pool.1.clone()
    }
}

impl Connections {
    fn pool(&self, certificate: Option<Arc<CertifiedKey>>) -> Pool {
        let mut tls = self.tls.clone();
        if let Some(certificate) = certificate {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
        }
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        if let Some(name) = self.server_name.clone() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(PING_TIMEOUT)
            .build(https.enable_all_versions().wrap_connector(self.connector.clone()))
    }
}
