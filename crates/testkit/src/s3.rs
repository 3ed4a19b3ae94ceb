//! An S3 server over a folder.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use s3s::Body;
use s3s::auth::SimpleAuth;
use s3s::service::{S3Service, S3ServiceBuilder};
use tokio::sync::oneshot;

use crate::lock;

const ACCESS_KEY: &str = "testkit-access-key";
const SECRET_KEY: &str = "testkit-secret-never-log-me";
const REGION: &str = "us-east-1";
/// The Redshift double's requests are the warehouse's own, so they meet no faults and are not listed.
const WAREHOUSE_AGENT: &str = "redshift-double";

/// Something that goes wrong with the next requests.
#[derive(Clone, Debug)]
pub struct S3Fault {
    effect: Effect,
    skips: usize,
    times: usize,
}

#[derive(Clone, Copy, Debug)]
enum Effect {
    Error { status: u16, code: &'static str, message: &'static str },
    CutConnection,
    LoseReply,
}

impl S3Fault {
    fn error(status: u16, code: &'static str, message: &'static str, times: usize) -> Self {
        Self { effect: Effect::Error { status, code, message }, skips: 0, times }
    }

    pub fn internal_error(times: usize) -> Self {
        Self::error(500, "InternalError", "We encountered an internal error. Please try again.", times)
    }

    pub fn slow_down(times: usize) -> Self {
        Self::error(503, "SlowDown", "Please reduce your request rate.", times)
    }

    pub fn expired_token(times: usize) -> Self {
        Self::error(400, "ExpiredToken", "The provided token has expired.", times)
    }

    /// The connection closes, and the request has no effect.
    pub fn cut_connection(times: usize) -> Self {
        Self { effect: Effect::CutConnection, skips: 0, times }
    }

    /// The request takes effect, and the connection closes in place of the answer.
    pub fn lose_reply(times: usize) -> Self {
        Self { effect: Effect::LoseReply, skips: 0, times }
    }

    /// Lets this many requests pass first.
    pub fn after(self, requests: usize) -> Self {
        Self { skips: requests, ..self }
    }
}

/// A request as it arrived, whatever became of it.
#[derive(Clone, Debug)]
pub struct S3Request {
    pub method: String,
    /// `/bucket/key`, percent-encoded.
    pub path: String,
    /// Without the question mark; empty if there is none.
    pub query: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
}

#[derive(Default)]
struct Traffic {
    faults: Mutex<Vec<S3Fault>>,
    requests: Mutex<Vec<S3Request>>,
}

impl Traffic {
    /// Lists a request, and returns the fault that it meets.
    fn admit(&self, request: &Request<Incoming>) -> Option<Effect> {
        if request.headers().get("user-agent").is_some_and(|agent| agent == WAREHOUSE_AGENT) {
            return None;
        }
        let headers = request.headers().iter();
        lock(&self.requests).push(S3Request {
            method: request.method().to_string(),
            path: request.uri().path().to_owned(),
            query: request.uri().query().unwrap_or_default().to_owned(),
            headers: headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap_or("").to_owned())).collect(),
        });
        let mut met = None;
        for fault in lock(&self.faults).iter_mut().filter(|fault| fault.times > 0) {
            if fault.skips > 0 {
                fault.skips -= 1;
            } else if met.is_none() {
                fault.times -= 1;
                met = Some(fault.effect);
            }
        }
        met
    }
}

/// A path-style S3 endpoint on 127.0.0.1 that checks signatures, and stops when it is dropped.
///
/// It has a runtime of its own, so both synchronous and asynchronous tests can use it.
pub struct S3Server {
    folder: PathBuf,
    port: u16,
    traffic: Arc<Traffic>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl S3Server {
    /// Serves `folder`, in which the object `s3://bucket/key` is the file `bucket/key`.
    pub fn start(folder: impl AsRef<Path>) -> Self {
        let folder = folder.as_ref().to_owned();
        std::fs::create_dir_all(&folder).expect("the S3 folder can be created");
        let mut builder = S3ServiceBuilder::new(s3s_fs::FileSystem::new(&folder).expect("the S3 folder can be opened"));
        builder.set_auth(SimpleAuth::from_single(ACCESS_KEY, SECRET_KEY));
        let service = builder.build();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port is free");
        let port = listener.local_addr().expect("a bound socket has an address").port();
        let (stop, stopped) = oneshot::channel();
        let traffic = Arc::new(Traffic::default());
        let (seen, served) = (traffic.clone(), folder.clone());
        let thread = thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can start");
            runtime.block_on(async {
                tokio::select! {
                    failure = serve(listener, service, seen, served) => failure.expect("the S3 server accepts connections"),
                    _ = stopped => {}
                }
            });
        });
        Self { folder, port, traffic, running: Some((stop, thread)) }
    }

    pub fn create_bucket(&self, name: &str) {
        std::fs::create_dir_all(self.folder.join(name)).expect("the bucket's folder can be created");
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The environment that points an AWS client at this server and at nothing else.
    pub fn env(&self) -> Vec<(String, String)> {
        let variables = [
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
            ("AWS_REGION", REGION),
            ("AWS_ENDPOINT_URL", &self.endpoint()),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        variables.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec()
    }

    pub fn inject(&self, fault: S3Fault) {
        lock(&self.traffic.faults).push(fault);
    }

    pub fn clear_faults(&self) {
        lock(&self.traffic.faults).clear();
    }

    /// Every request so far, in order.
    pub fn requests(&self) -> Vec<S3Request> {
        lock(&self.traffic.requests).clone()
    }
}

async fn serve(listener: TcpListener, service: S3Service, traffic: Arc<Traffic>, folder: PathBuf) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true).ok();
        let http = auto::Builder::new(TokioExecutor::new());
        let (service, traffic, folder) = (service.clone(), traffic.clone(), folder.clone());
        let respond = service_fn(move |request| {
            let fault = traffic.admit(&request).or_else(|| missing_bucket(&folder, request.uri().path()));
            let fault = fault.or_else(|| only_a_prefix(&folder, &request));
            respond(service.clone(), fault, request.map(Body::from))
        });
        tokio::spawn(http.serve_connection(TokioIo::new(socket), respond).into_owned());
    }
}

/// s3s-fs would make the bucket of any object that is put into it.
fn missing_bucket(folder: &Path, path: &str) -> Option<Effect> {
    let (bucket, _key) = path.strip_prefix('/')?.split_once('/')?;
    let error = Effect::Error { status: 404, code: "NoSuchBucket", message: "The specified bucket does not exist" };
    (!folder.join(bucket).is_dir()).then_some(error)
}

/// To S3, a prefix of other keys is no object. s3s-fs would try to read the folder.
fn only_a_prefix(folder: &Path, request: &Request<Incoming>) -> Option<Effect> {
    let (bucket, key) = request.uri().path().strip_prefix('/')?.split_once('/')?;
    let error = Effect::Error { status: 404, code: "NoSuchKey", message: "The specified key does not exist." };
    (request.method() == "HEAD" && !key.is_empty() && folder.join(bucket).join(key).is_dir()).then_some(error)
}

/// An error closes the connection.
async fn respond(service: S3Service, fault: Option<Effect>, mut request: Request<Body>) -> io::Result<Response<Body>> {
    let broken = |error| io::Error::other(format!("{error:?}"));
    match fault {
        None => service.call(request).await.map_err(broken),
        Some(Effect::CutConnection) => Err(io::ErrorKind::ConnectionAborted.into()),
        Some(Effect::LoseReply) => {
            // The work of CompleteMultipartUpload is done only as its answer is read.
            service.call(request).await.map_err(broken)?.body_mut().store_all_limited(usize::MAX).await.ok();
            Err(io::ErrorKind::ConnectionAborted.into())
        }
        Some(Effect::Error { status, code, message }) => {
            // A client that is still sending would see a broken pipe in place of the error.
            request.body_mut().store_all_limited(usize::MAX).await.ok();
            let text = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
            Response::builder().status(status).body(Body::from(text)).map_err(io::Error::other)
        }
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}
