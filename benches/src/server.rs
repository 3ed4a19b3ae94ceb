//! The benchmark's tables, served by a child process so that the server's CPU time is not counted.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use redferry_benches::Result;
use redferry_testkit::{Database, TdsServer};

/// Makes this program the server.
pub const FLAG: &str = "--serve";
/// The same, for the tables of a T-SQL script.
pub const SCRIPT_FLAG: &str = "--serve-script";

/// Prints the server's URL, and serves until standard input closes.
pub fn serve(database: &Database) -> Result<()> {
    let server = TdsServer::start(database);
    println!("{}", server.url());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

pub struct Server {
    child: Child,
    url: String,
}

impl Server {
    pub fn start(rows: usize) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let child = command.args([FLAG, &rows.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut server = Self { child, url: String::new() };
        let first_line = server.child.stdout.take().and_then(|output| BufReader::new(output).lines().next());
        server.url = first_line.ok_or("the TDS server did not start")??;
        Ok(server)
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        self.child.wait().ok();
    }
}
