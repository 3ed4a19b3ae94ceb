//! A bucket, a warehouse, and short ways to stage and publish.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use aws_sdk_redshiftdata::config::{Credentials, Region, SharedCredentialsProvider};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use redferry_columns::{ParquetEncoder, checksum_of, stage_schema};
use redferry_core::{
    Checksum, Column, Compression, HashEncoding, Length, Mapping, Policy, Publication, Result, SqlType, Table,
    TableName,
};
use redferry_redshift::{Address, Options, Redshift, SdkConfig, Swap};
use redferry_redshift_double::{Config, Double, Hold};
use redferry_testkit::S3Server;
use serde_json::json;
use tempfile::TempDir;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    Cluster,
    Serverless,
    Wire,
}

pub const BOTH: [Route; 2] = [Route::Cluster, Route::Wire];

pub struct World {
    pub double: Double,
    pub notices: Arc<Mutex<Vec<String>>>,
    route: Route,
    _s3: S3Server,
    folder: TempDir,
}

/// One shard's file.
pub struct Staged {
    pub manifest: String,
    pub checksum: Checksum,
}

impl World {
    pub fn new(route: Route) -> Self {
        Self::with(route, |_| {})
    }

    pub fn with(route: Route, configure: impl FnOnce(&mut Config)) -> Self {
        let folder = TempDir::new().unwrap();
        let s3 = S3Server::start(folder.path());
        s3.create_bucket("stage");
        let mut config = Config::new(s3.env());
        configure(&mut config);
        Self { double: Double::start(config), notices: Arc::default(), route, _s3: s3, folder }
    }

    pub fn aws(&self) -> SdkConfig {
        let env = self.double.env();
        let variable = |name: &str| env.iter().find(|(key, _)| key == name).unwrap().1.clone();
        let credentials =
            Credentials::new(variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), None, None, "test");
        SdkConfig::builder()
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .region(Region::new(variable("AWS_REGION")))
            .endpoint_url(variable("AWS_ENDPOINT_URL_REDSHIFT_DATA"))
            .http_client(
                aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https(),
            )
            .build()
    }

    pub fn url(&self, user: &str) -> String {
        match self.route {
            Route::Cluster => format!("{}?db_user={user}", self.double.cluster_url()),
            Route::Serverless => self.double.serverless_url(),
            Route::Wire => {
                let (password, port) = (Double::PASSWORD, self.double.wire_port());
                format!(
                    "redshift://{user}:{password}@127.0.0.1:{port}/{}?trust_server_certificate=true",
                    Double::DATABASE
                )
            }
        }
    }

    pub async fn connect_to(&self, url: &str, configure: impl FnOnce(&mut Options)) -> Result<Redshift> {
        let notices = self.notices.clone();
        let notice = Arc::new(move |line: &str| notices.lock().unwrap().push(line.to_owned()));
        let mut options = Options { notice, retries: 4, ..Options::default() };
        configure(&mut options);
        Redshift::connect(&Address::parse(url)?.unwrap(), &self.aws(), options).await
    }

    pub async fn connect(&self) -> Redshift {
        self.connect_to(&self.url(Double::USER), |_| {}).await.unwrap()
    }

    pub async fn connect_as_superuser(&self, configure: impl FnOnce(&mut Options)) -> Redshift {
        self.connect_to(&self.url(Double::SUPERUSER), configure).await.unwrap()
    }

    fn put(&self, extension: &str, bytes: &[u8]) -> String {
        let key = PathBuf::from("stage").join(format!("{}.{extension}", uuid::Uuid::new_v4()));
        std::fs::write(self.folder.path().join(&key), bytes).unwrap();
        format!("s3://{}", key.display())
    }

    pub fn stage(&self, mapping: &Mapping, batch: &RecordBatch) -> Staged {
        let mut encoder = ParquetEncoder::new(batch.schema(), Compression::Snappy);
        let bytes = [encoder.write(batch).unwrap(), encoder.finish().unwrap()].concat().concat();
        let entry =
            json!({"url": self.put("parquet", &bytes), "mandatory": true, "meta": {"content_length": bytes.len()}});
        Staged {
            manifest: self.put("manifest", json!({"entries": [entry]}).to_string().as_bytes()),
            checksum: checksum_of(batch, &mapping.source_columns(), HashEncoding::Utf8).unwrap(),
        }
    }

    /// `rows` rows of a table from [`orders`].
    pub fn stage_orders(&self, mapping: &Mapping, rows: i32) -> Staged {
        let names = StringArray::from_iter_values((0..rows).map(|row| format!("n{row}")));
        self.stage(mapping, &batch(mapping, vec![Arc::new(Int32Array::from_iter_values(0..rows)), Arc::new(names)]))
    }

    /// Loads a generation of `rows` rows, and gives the swap that would publish it after `history`.
    pub async fn shadow(&self, redshift: &Redshift, mapping: &Mapping, history: &[Publication], rows: i32) -> Swap {
        let (generation, staged) = (format!("g{rows}"), self.stage_orders(mapping, rows));
        redshift.open_shadow(mapping, &generation).await.unwrap();
        redshift.load(mapping, &generation, &staged.manifest, &[(0, staged.checksum)]).await.unwrap();
        swap(mapping, history, &generation, staged.checksum)
    }

    pub async fn publish(
        &self,
        redshift: &Redshift,
        mapping: &Mapping,
        history: &[Publication],
        rows: i32,
    ) -> Vec<Publication> {
        let swap = self.shadow(redshift, mapping, history, rows).await;
        redshift.publish(std::slice::from_ref(&swap)).await.unwrap();
        swap.publications
    }

    /// The rows of a query, each with its values joined by blanks, sorted.
    pub fn lines(&self, query: &str) -> Vec<String> {
        let line =
            |row: Vec<Option<String>>| row.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join(" ");
        let mut lines: Vec<_> = self.double.sql(query).into_iter().map(line).collect();
        lines.sort();
        lines
    }

    pub fn count(&self, from: &str) -> usize {
        self.lines(&format!("SELECT COUNT(*) FROM {from}"))[0].parse().unwrap()
    }

    /// Each recorded copy's generation and state, having checked that the records and the catalog agree.
    pub fn copies(&self) -> Vec<String> {
        let parked = self.count("pg_class WHERE SUBSTRING(relname, 1, 10) = '_redferry_'");
        assert_eq!(parked, self.count("redferry.copies WHERE state <> 'live'"));
        self.lines("SELECT generation, state FROM redferry.copies")
    }

    pub fn objects(&self) -> Vec<String> {
        self.lines(
            "SELECT nspname, relname FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid \
             WHERE SUBSTRING(nspname, 1, 3) <> 'pg_' AND nspname <> 'information_schema'",
        )
    }

    pub fn has_noticed(&self, part: &str) -> bool {
        self.notices.lock().unwrap().iter().any(|line| line.contains(part))
    }
}

pub fn mapping(name: &str, columns: Vec<Column>) -> Mapping {
    let table = Table { name: TableName::new("Dbo", name.to_uppercase()), columns, ..Table::default() };
    Mapping::new(&table, TableName::new("dbo", name), Policy::Fail).unwrap()
}

pub fn orders(name: &str) -> Mapping {
    mapping(
        name,
        vec![Column::new("id", SqlType::Int, false), Column::new("name", SqlType::NChar(Length::UpTo(10)), true)],
    )
}

pub fn batch(mapping: &Mapping, columns: Vec<ArrayRef>) -> RecordBatch {
    RecordBatch::try_new(stage_schema(mapping), columns).unwrap()
}

pub fn swap(mapping: &Mapping, history: &[Publication], generation: &str, checksum: Checksum) -> Swap {
    let round = history.len() as u32 + 1;
    let next = Publication {
        generation: generation.into(),
        checksum,
        round,
        wave: Some("it's \\ one".into()),
        snapshot: None,
    };
    Swap { mapping: Arc::new(mapping.clone()), replaces: history.to_vec(), publications: [history, &[next]].concat() }
}

pub fn step_back(mapping: &Mapping, history: &[Publication]) -> Swap {
    Swap {
        mapping: Arc::new(mapping.clone()),
        replaces: history.to_vec(),
        publications: history[..history.len() - 1].to_vec(),
    }
}

pub async fn until(is_so: impl Fn() -> bool) {
    let waiting = async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), waiting).await.expect("it happens");
}

pub async fn reached(hold: &Hold) {
    until(|| hold.is_reached()).await;
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, parts: &[&str]) {
    let message = outcome.expect_err("it fails").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
}
