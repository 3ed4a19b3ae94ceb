//! An RDS double, a folder that stands for S3, and a database to take backups of.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_rds::config::{Credentials, SharedCredentialsProvider};
use redferry_backup::{NamedFile, ReadAt};
use redferry_core::{Error, Result, short_hash};
use redferry_rds::{BackupFile, Object, Objects, Record, Restore, Restorer, Site};
use redferry_testkit::{BackupKind, BakOptions, Database, PagesOptions, RDS_ROLE, RdsServer};
use tempfile::TempDir;
use tokio::sync::Notify;

pub const PASSWORD: &str = "it's 100% +secret&";

pub struct World {
    pub rds: RdsServer,
    pub database: Database,
    pub aws: SdkConfig,
    pub record: Mutex<Option<String>>,
    pub notices: Mutex<Vec<String>>,
    /// The parts of each open upload.
    pub uploads: Mutex<HashMap<String, BTreeMap<usize, Vec<u8>>>>,
    pub parts_sent: AtomicUsize,
    /// After so many more notices, stores and changes to S3, [`Self::killed`] stops its work.
    fuse: AtomicUsize,
    blown: Notify,
    moment: AtomicU32,
    folder: TempDir,
}

struct Bytes(Vec<u8>);

impl ReadAt for Bytes {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

pub fn request(full: &[String]) -> Restore {
    let mut request = Restore::default();
    (request.full, request.role, request.trust_server_certificate) = (full.into(), RDS_ROLE.into(), true);
    request
}

pub fn changed(request: &Restore, change: impl FnOnce(&mut Restore)) -> Restore {
    let mut request = request.clone();
    change(&mut request);
    request
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(parts.iter().all(|part| message.contains(part)) && !message.contains(PASSWORD), "{message}");
}

impl World {
    pub fn new() -> Self {
        let (folder, database) = (TempDir::new().unwrap(), Database::new("shop"));
        database.run("CREATE TABLE orders (id int)");
        let rds = RdsServer::start(folder.path());
        let aws = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"))
            .endpoint_url(rds.endpoint())
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
                "dummy", "dummy", None, None, "test",
            )))
            .build();
        let (record, notices, uploads, parts_sent, fuse, blown, moment) = Default::default();
        Self { rds, database, aws, record, notices, uploads, parts_sent, fuse, blown, moment, folder }
    }

    /// Of a name such as `s3://bucket/key` or `local/file`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name.trim_start_matches("s3://"))
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        name.into()
    }

    /// Adds a row, then takes a backup into the files of these names, each filled up to `least` bytes.
    pub fn padded_backup(&self, kind: BackupKind, names: &[&str], least: usize) -> Vec<String> {
        let moment = self.moment.fetch_add(1, SeqCst);
        self.database.run(&format!("INSERT orders VALUES ({moment})"));
        let options = BakOptions { kind, stripes: names.len(), moment, ..BakOptions::default() };
        let mut stripes = self.database.pages(&PagesOptions::default()).backup(&options);
        for stripe in &mut stripes {
            stripe.extend(b"0123456".repeat(least.saturating_sub(stripe.len()) / 7));
        }
        self.rds.note_backup(&self.database, kind, &stripes);
        names.iter().zip(&stripes).map(|(name, bytes)| self.write(name, bytes)).collect()
    }

    pub fn backup(&self, kind: BackupKind, names: &[&str]) -> Vec<String> {
        self.padded_backup(kind, names, 0)
    }

    pub fn full(&self) -> Restore {
        request(&self.backup(BackupKind::Full, &["s3://backups/shop.bak"]))
    }

    pub fn restorer(&self) -> Restorer<'_> {
        Restorer {
            aws: &self.aws,
            site: self,
            objects: self,
            stage: Some(Object { bucket: "stage".into(), key: "run".into() }),
            password: Some(PASSWORD.into()),
            uploads: 1,
            retries: 2,
            dry_run: false,
        }
    }

    pub async fn restore(&self, request: &Restore) -> Result<Vec<String>> {
        self.restorer().restore(request, None).await
    }

    /// Drops `work` at its first wait after so many events. Returns false if it ended first.
    pub async fn killed(&self, events: usize, work: impl Future<Output = Result<Vec<String>>>) -> bool {
        self.fuse.store(events, SeqCst);
        let was_killed = tokio::select! {
            biased;
            () = self.blown.notified() => true,
            ended = work => ended.map(|_| false).unwrap(),
        };
        self.fuse.store(0, SeqCst);
        was_killed
    }

    fn event(&self) {
        if self.fuse.load(SeqCst) > 0 && self.fuse.fetch_sub(1, SeqCst) == 1 {
            self.blown.notify_waiters();
        }
    }

    /// A change to S3 whose reply may never be seen.
    async fn sent<T>(&self, reply: T) -> Result<T> {
        self.event();
        tokio::task::yield_now().await;
        Ok(reply)
    }

    /// How many backups' rows the restored database has.
    pub fn rows(&self, database: &str) -> usize {
        self.rds.database(database).unwrap().query("SELECT id FROM orders").unwrap().len()
    }

    pub fn instance(&self) -> String {
        self.rds.resources().remove(0)
    }

    /// The objects in the stage.
    pub fn staged(&self) -> usize {
        let (mut found, mut folders) = (0, vec![self.path("stage")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
                if path.is_dir() { folders.push(path) } else { found += 1 }
            }
        }
        found
    }
}

#[async_trait]
impl Site for World {
    async fn open(&self, name: &str) -> Result<BackupFile> {
        let bytes = fs::read(self.path(name)).map_err(Error::source)?;
        let object = name.strip_prefix("s3://").and_then(|rest| rest.split_once('/'));
        Ok(BackupFile {
            content: NamedFile { name: name.into(), file: Arc::new(Bytes(bytes)) },
            object: object.map(|(bucket, key)| Object { bucket: bucket.into(), key: key.into() }),
            modified: format!("{:?}", fs::metadata(self.path(name)).unwrap().modified()),
        })
    }

    fn load(&self) -> Result<Option<Record>> {
        Ok(self.record.lock().unwrap().as_ref().map(|text| serde_json::from_str(text).unwrap()))
    }

    fn store(&self, record: Option<&Record>) -> Result<()> {
        *self.record.lock().unwrap() = record.map(|record| serde_json::to_string(record).unwrap());
        self.event();
        Ok(())
    }

    fn notice(&self, line: &str) {
        self.notices.lock().unwrap().push(line.into());
        self.event();
    }
}

#[async_trait]
impl Objects for World {
    async fn size(&self, object: &Object) -> Result<u64> {
        fs::metadata(self.path(&object.to_string())).map(|file| file.len()).map_err(Error::damaged)
    }

    async fn names(&self, folder: &Object) -> Result<Vec<String>> {
        let entries = fs::read_dir(self.path(&folder.to_string())).unwrap();
        Ok(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect())
    }

    async fn begin(&self, object: &Object) -> Result<String> {
        let id = format!("{object} {:?}", std::time::Instant::now());
        self.uploads.lock().unwrap().insert(id.clone(), BTreeMap::new());
        self.sent(id).await
    }

    async fn put_part(&self, _: &Object, upload: &str, position: usize, bytes: Vec<u8>) -> Result<String> {
        self.uploads.lock().unwrap().get_mut(upload).ok_or(Error::damaged("NoSuchUpload"))?.insert(position, bytes);
        self.parts_sent.fetch_add(1, SeqCst);
        self.sent(short_hash(&format!("{upload} {position}"))).await
    }

    async fn complete(&self, object: &Object, upload: &str, tags: &[String]) -> Result<()> {
        let parts = self.uploads.lock().unwrap().remove(upload).ok_or(Error::damaged("NoSuchUpload"))?;
        assert_eq!(tags, parts.keys().map(|position| short_hash(&format!("{upload} {position}"))).collect::<Vec<_>>());
        assert!(
            parts.values().rev().skip(1).all(|part| part.len() >= 5 << 20),
            "each part but the last has at least 5 MiB"
        );
        self.write(&object.to_string(), &parts.into_values().collect::<Vec<_>>().concat());
        self.sent(()).await
    }

    async fn abort(&self, _: &Object, upload: &str) -> Result<()> {
        self.uploads.lock().unwrap().remove(upload).ok_or(Error::damaged("NoSuchUpload"))?;
        self.sent(()).await
    }

    async fn remove(&self, object: &Object) -> Result<()> {
        fs::remove_file(self.path(&object.to_string())).unwrap();
        self.sent(()).await
    }
}
