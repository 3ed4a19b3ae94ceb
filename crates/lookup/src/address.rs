//! Where a PostgreSQL or MySQL server is, and how to log in.

use std::fmt;

use redferry_core::{Error, Result};
use url::{Url, form_urlencoded};

use crate::dialect::Dialect;

/// Printing an address, in any way, leaves the password and the options out.
#[derive(Clone)]
pub struct Address {
    pub(crate) dialect: Dialect,
    pub(crate) url: Url,
}

impl Address {
    /// Returns `None` for text that is meant as something else.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let scheme = text.trim().split_once("://")?.0.to_lowercase();
        let (dialect, password_variable) = match scheme.as_str() {
            "postgres" | "postgresql" => (Dialect::Postgres, "PGPASSWORD"),
            "mysql" => (Dialect::MySql, "MYSQL_PWD"),
            _ => return None,
        };
        // An unescaped sign in a password makes the rest of it look like a path, an option or a fragment.
        let is_whole =
            |url: &Url| url.has_host() && url.fragment().is_none() && !url[url::Position::BeforePath..].contains('@');
        let Some(mut url) = Url::parse(text.trim()).ok().filter(is_whole) else {
            return Some(Err(Error::usage(format!("the {scheme}:// address cannot be read")).with_hint(format!(
                "Write it as {scheme}://user:password@host:port/database, with %XX for each / ? # or @ in the password"
            ))));
        };
        if let Ok(password) = std::env::var(password_variable)
            && passwords(&url).is_empty()
        {
            let _ = url.set_password(Some(&password.replace('%', "%25")));
        }
        Some(Ok(Self { dialect, url }))
    }

    /// What the server or the driver said, which may quote the address.
    pub(crate) fn fault(&self, cause: impl fmt::Display) -> Error {
        let hide = |cause: String, password: &String| cause.replace(&format!(":{password}@"), ":***@");
        let cause = passwords(&self.url).iter().fold(cause.to_string().replace(self.url.as_str(), "the address"), hide);
        Error::source(cause).within(self)
    }
}

fn passwords(url: &Url) -> Vec<String> {
    let options = form_urlencoded::parse(url.query().unwrap_or_default().as_bytes());
    let in_options = options.filter(|(name, _)| name == "password").map(|(_, value)| value.into_owned());
    url.password().map(String::from).into_iter().chain(in_options).collect()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut url = self.url.clone();
        let _ = url.set_password(None);
        url.set_query(None);
        url.fmt(f)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_an_address_shows_its_password() {
        let shown = |text| format!("{:?}", Address::parse(text).unwrap());
        assert_eq!(shown("postgres://ann:s3cret@crm:5/ids?password=s3cret"), "Ok(postgres://ann@crm:5/ids)");
        for text in ["mysql://ann:s3cret/x@crm/ids", "mysql://ann:12/s3cret@crm/ids", "postgres://ann:1#s3cret@crm"] {
            assert!(shown(text).starts_with("Err") && !shown(text).contains("s3cret"), "{}", shown(text));
        }
        assert!(Address::parse("mssql://host/db").is_none());
    }
}
