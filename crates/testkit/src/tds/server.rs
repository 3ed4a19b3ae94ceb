//! Starting, watching and stopping a server.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustls::pki_types::PrivatePkcs8KeyDer;

use super::connection;
use super::fault::{Fault, FaultHandle};
use crate::eval::{Instance, RdsHost};
use crate::version::{SQL_2012, SQL_2022, SQL_2025};
use crate::{Database, Load, LoadModel, lock, percent_encode};

/// Distinctive, so that a test can search logs and state files for it.
pub const SA_PASSWORD: &str = "Pw-7hunter2-never-log-me";

/// Each CROSS APPLY and each operator is a level of recursion, and a wide table's checksum has thousands.
const CONNECTION_STACK: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct ServerOptions {
    /// From 11 (SQL Server 2012) to 17 (2025).
    pub major_version: u8,
    /// Whether the server has a certificate. The client chooses between full and login-only encryption.
    pub tls: bool,
    /// Whether the server insists on full encryption.
    pub force_encryption: bool,
    /// `SERVERPROPERTY('EngineEdition')`. With 5, Azure SQL Database, there is no `msdb`.
    pub engine_edition: i32,
    /// Makes HASHBYTES give digests that look right and are not.
    pub wrong_hashes: bool,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self { major_version: SQL_2022, tls: true, force_encryption: false, engine_edition: 3, wrong_hashes: false }
    }
}

type ScanHook = Box<dyn FnMut(&Database, &str) + Send>;

/// What the connections share with the test.
pub(super) struct Shared {
    pub database: Database,
    pub options: ServerOptions,
    pub instance: Arc<Instance>,
    pub tls: Arc<rustls::ServerConfig>,
    pub statements: Mutex<Vec<String>>,
    pub faults: Mutex<Vec<FaultHandle>>,
    pub after_scan: Mutex<Option<ScanHook>>,
    sockets: Mutex<HashMap<usize, TcpStream>>,
    peak_connections: AtomicUsize,
    stopping: AtomicBool,
}

/// A SQL Server on 127.0.0.1 that serves one database until it is dropped.
pub struct TdsServer {
    shared: Arc<Shared>,
    port: u16,
    certificate_pem: String,
    listener: Option<JoinHandle<()>>,
}

impl TdsServer {
    /// Starts a SQL Server 2022 that offers TLS.
    #[track_caller]
    pub fn start(database: &Database) -> Self {
        Self::start_with(database, ServerOptions::default())
    }

    /// # Panics
    /// If the database has a column that a server of this version could not hold.
    #[track_caller]
    pub fn start_with(database: &Database, options: ServerOptions) -> Self {
        Self::start_on(database, options, None)
    }

    /// It has `master`, and whatever is restored on it.
    pub(crate) fn start_on_rds(host: Arc<RdsHost>, major_version: u8) -> Self {
        Self::start_on(
            &Database::new("master"),
            ServerOptions { major_version, ..ServerOptions::default() },
            Some(host),
        )
    }

    #[track_caller]
    fn start_on(database: &Database, options: ServerOptions, rds: Option<Arc<RdsHost>>) -> Self {
        let ServerOptions { major_version, engine_edition, wrong_hashes, .. } = options;
        assert!((SQL_2012..=SQL_2025).contains(&major_version), "there is no major version {major_version}");
        let instance = Arc::new(Instance { engine_edition, wrong_hashes, rds, ..Instance::new(major_version) });
        for table in database.state().tables.values() {
            for column in &table.columns {
                let exists = instance.has_kind(column.ty.kind) && instance.has_collation(column.ty.collation);
                assert!(
                    exists,
                    "version {major_version} lacks the type or collation of {}.{}",
                    table.name, column.name
                );
            }
        }
        let (tls, certificate_pem) = self_signed_tls().expect("a new certificate suits rustls");
        let shared = Arc::new(Shared {
            database: database.clone(),
            options,
            instance,
            tls: Arc::new(tls),
            statements: Mutex::default(),
            faults: Mutex::default(),
            after_scan: Mutex::default(),
            sockets: Mutex::default(),
            peak_connections: AtomicUsize::new(0),
            stopping: AtomicBool::new(false),
        });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port is free");
        let port = listener.local_addr().expect("a bound socket has an address").port();
        let accepting = shared.clone();
        Self { shared, port, certificate_pem, listener: Some(thread::spawn(move || accept(&listener, &accepting))) }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL that logs in as `sa`.
    pub fn url(&self) -> String {
        self.url_for("sa", SA_PASSWORD)
    }

    /// The URL that logs in as a user made with CREATE USER.
    pub fn url_for(&self, user: &str, password: &str) -> String {
        let [user, password, database] = [user, password, &self.shared.database.state().name].map(percent_encode);
        format!("mssql://{user}:{password}@127.0.0.1:{}/{database}?trust_server_certificate=true", self.port)
    }

    /// The self-signed certificate, valid for `localhost` and 127.0.0.1. It serves as its own CA.
    pub fn certificate_pem(&self) -> String {
        self.certificate_pem.clone()
    }

    /// The text of every batch and `sp_executesql` call so far, in order of arrival.
    pub fn statements(&self) -> Vec<String> {
        lock(&self.shared.statements).clone()
    }

    /// The rows of user tables that queries have read.
    ///
    /// A sample counts only its pages. A condition on the bare first column of an index, or on the partitioning column,
    /// counts only the rows that meet it, and MIN or MAX of such a column counts one.
    pub fn rows_scanned(&self) -> u64 {
        self.shared.instance.rows_scanned.load(SeqCst)
    }

    /// The rows of all results that clients have been sent.
    pub fn rows_sent(&self) -> u64 {
        self.shared.instance.rows_sent.load(SeqCst)
    }

    pub fn open_connections(&self) -> usize {
        lock(&self.shared.sockets).len()
    }

    /// The most connections that have been open at once.
    pub fn peak_connections(&self) -> usize {
        self.shared.peak_connections.load(SeqCst)
    }

    /// Sets what queries cost, the running ones too.
    ///
    /// # Panics
    /// If the model has no CPU, or its statistics no period.
    #[track_caller]
    pub fn set_load_model(&self, model: LoadModel) {
        assert!(model.cpus > 0 && !model.statistics_period.is_zero(), "no server works like {model:?}");
        self.shared.instance.meter.now().model = model;
    }

    /// Sets the percent of the CPUs that other people's work takes.
    pub fn set_outside_load(&self, percent: f64) {
        self.shared.instance.meter.now().outside_percent = percent;
    }

    /// Has so many of other people's requests wait for a lock whenever a query on a user table runs.
    pub fn set_lock_waiters(&self, requests: usize) {
        self.shared.instance.meter.now().lock_waiters = requests;
    }

    pub fn load(&self) -> Load {
        self.shared.instance.meter.now().load()
    }

    /// Arms a fault. Dropping the handle does not disarm it.
    pub fn inject(&self, fault: Fault) -> FaultHandle {
        let handle = FaultHandle::new(fault);
        lock(&self.shared.faults).push(handle.clone());
        handle
    }

    /// Disarms all faults and releases all stalls.
    pub fn clear_faults(&self) {
        lock(&self.shared.faults).drain(..).for_each(|fault| fault.release());
    }

    /// Calls `hook` with the batch's text after each SELECT that read a user table, before the client learns that it
    /// has ended. It replaces any earlier hook.
    pub fn after_scan(&self, hook: impl FnMut(&Database, &str) + Send + 'static) {
        *lock(&self.shared.after_scan) = Some(Box::new(hook));
    }
}

impl Drop for TdsServer {
    fn drop(&mut self) {
        self.shared.stopping.store(true, SeqCst);
        // Only a connection wakes a thread that is blocked in accept.
        if let (Ok(_), Some(listener)) = (TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)), self.listener.take()) {
            listener.join().ok();
        }
        for socket in lock(&self.shared.sockets).values() {
            socket.shutdown(Shutdown::Both).ok();
        }
    }
}

fn self_signed_tls() -> Result<(rustls::ServerConfig, String), Box<dyn std::error::Error>> {
    let mut parameters = rcgen::CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
    parameters.distinguished_name.push(rcgen::DnType::CommonName, "localhost");
    let key = rcgen::KeyPair::generate()?;
    let certificate = parameters.self_signed(&key)?;
    #[allow(deprecated, reason = "it lacks only post-quantum key exchange, which TLS 1.2 cannot use")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    // TDS 7.4 carries the handshake in its own packets, and TLS 1.3 does not end where that needs it to.
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS12])?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok((config, certificate.pem()))
}

/// Counts a connection as open, and closes it even if its thread panics.
struct OpenConnection {
    shared: Arc<Shared>,
    id: usize,
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        lock(&self.shared.sockets).remove(&self.id);
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for (id, socket) in listener.incoming().flatten().enumerate() {
        if shared.stopping.load(SeqCst) {
            return;
        }
        let Ok(handle) = socket.try_clone() else { continue };
        let mut sockets = lock(&shared.sockets);
        sockets.insert(id, handle);
        shared.peak_connections.fetch_max(sockets.len(), SeqCst);
        drop(sockets);
        let open = OpenConnection { shared: shared.clone(), id };
        let serve = move || {
            // As SQL Server does, it hangs up on a client that breaks the protocol.
            if let Err(error) = connection::serve(socket, &open.shared)
                && error.kind() == std::io::ErrorKind::InvalidData
            {
                eprintln!("TDS server: {error}");
            }
            drop(open);
        };
        thread::Builder::new().stack_size(CONNECTION_STACK).spawn(serve).expect("a thread can start");
    }
}
