//! Names: quoted for each dialect, made legal and distinct for Redshift, and made safe for paths.

use std::collections::{HashMap, HashSet};

use md5::{Digest, Md5};

use crate::TableName;

const MAX_NAME_BYTES: usize = 127;
const SYSTEM_COLUMNS: [&str; 7] = ["oid", "tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"];

pub fn quote_tsql(name: &str) -> String {
    format!("[{}]", name.replace(']', "]]"))
}

pub fn quote_redshift(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Redshift reads a backslash as an escape in every literal.
pub fn quote_literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// Eight hex digits that depend on `text` alone. Stored names and paths hold them, so they must never change.
pub fn short_hash(text: &str) -> String {
    hex::encode(&Md5::digest(text)[..4])
}

/// A target name as one folder name: itself where that is safe, and otherwise escaped with `%XX`.
pub fn path_segment(name: &str) -> String {
    let mut segment = String::new();
    for (at, character) in name.char_indices() {
        if character.is_ascii_control() || matches!(character, '/' | '\\' | '%') || (at == 0 && character == '.') {
            segment += &format!("%{:02X}", character as u8);
        } else {
            segment.push(character);
        }
    }
    // Escapes can push a name past the 255 bytes that file systems allow.
    if segment.len() > 200 { with_suffix(&segment, name) } else { segment }
}

fn with_suffix(name: &str, identity: &str) -> String {
    let suffix = short_hash(identity);
    format!("{}_{suffix}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - 1 - suffix.len())])
}

/// Lower-cases names that share a namespace. One that is too long, `forbidden` or equal to another gets a suffix
/// made from its `identity`, so the result does not depend on the order of the names.
fn assign(names: &[(&str, String)], forbidden: impl Fn(&str) -> bool) -> Vec<String> {
    let lowered: Vec<String> = names.iter().map(|(name, _)| name.to_lowercase()).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for name in &lowered {
        *uses.entry(name).or_default() += 1;
    }
    let mut suffixed = HashSet::new();
    let assign_one = |(name, (_, identity)): (&String, &(&str, String))| {
        if uses[name.as_str()] == 1 && name.len() <= MAX_NAME_BYTES && !name.is_empty() && !forbidden(name) {
            return name.clone();
        }
        let mut candidate = with_suffix(name, identity);
        if forbidden(&candidate) {
            candidate = with_suffix(&format!("_{name}"), identity);
        }
        while uses.contains_key(candidate.as_str()) || !suffixed.insert(candidate.clone()) {
            candidate = with_suffix(&candidate, &candidate);
        }
        candidate
    };
    lowered.iter().zip(names).map(assign_one).collect()
}

/// The target names of one table's columns.
pub fn target_columns<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let names: Vec<_> = names.map(|name| (name, name.to_owned())).collect();
    assign(&names, |name| SYSTEM_COLUMNS.contains(&name))
}

/// The target name of every table of a source. It takes them all, so that a name never depends on which were chosen.
#[derive(Debug)]
pub struct TargetNames(HashMap<TableName, TableName>);

impl TargetNames {
    pub fn new<'a>(tables: impl IntoIterator<Item = &'a TableName>) -> Self {
        let mut by_schema: HashMap<String, Vec<&TableName>> = HashMap::new();
        for table in tables {
            by_schema.entry(table.schema.to_lowercase()).or_default().push(table);
        }
        let (schemas, members): (Vec<_>, Vec<_>) = by_schema.into_iter().unzip();
        let named: Vec<_> = schemas.iter().map(|schema| (schema.as_str(), schema.clone())).collect();
        let schemas = assign(&named, |name| name.starts_with("pg_") || name == "information_schema");
        let mut targets = HashMap::new();
        for (schema, tables) in schemas.iter().zip(members) {
            let named: Vec<_> = tables.iter().map(|table| (table.name.as_str(), table.to_string())).collect();
            // A leading # would make the table temporary.
            for (table, name) in tables.iter().zip(assign(&named, |name| name.starts_with('#'))) {
                targets.insert((*table).clone(), TableName::new(schema, name));
            }
        }
        Self(targets)
    }

    pub(crate) fn set(&mut self, source: &TableName, target: &TableName) {
        self.0.insert(source.clone(), target.clone());
    }

    pub fn get(&self, source: &TableName) -> Option<&TableName> {
        self.0.get(source)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn columns(names: &[&str]) -> Vec<String> {
        target_columns(names.iter().copied())
    }

    #[test]
    fn awkward_names_are_only_lowered_and_quoted_once() {
        assert_eq!(columns(&["Unit Cost", "user", "a]b", "c\"d"]), ["unit cost", "user", "a]b", "c\"d"]);
        assert_eq!(quote_tsql("a]b"), "[a]]b]");
        assert_eq!(quote_redshift("c\"d"), "\"c\"\"d\"");
    }

    #[test]
    fn names_that_differ_only_in_case_get_suffixes_whatever_their_order() {
        let names = columns(&["Rate", "RATE", "fee%", "fee#"]);
        assert_eq!(
            names,
            [
                format!("rate_{}", short_hash("Rate")),
                format!("rate_{}", short_hash("RATE")),
                "fee%".into(),
                "fee#".into()
            ]
        );
        assert_eq!(columns(&["RATE", "Rate"]), [names[1].as_str(), &names[0]]);
        assert_eq!(short_hash(""), "d41d8cd9");
    }

    #[test]
    fn names_that_redshift_forbids_are_changed() {
        assert!(columns(&["XMIN"])[0].starts_with("xmin_"));
        let source = TableName::new("pg_data", "#t");
        let names = TargetNames::new([&source]);
        let target = names.get(&source).unwrap();
        assert!(target.schema.starts_with("_pg_data_") && target.name.starts_with("_#t_"), "{target}");
    }

    #[test]
    fn a_path_segment_cannot_leave_its_folder() {
        assert_eq!(path_segment("order details"), "order details");
        assert_eq!(path_segment("../x"), "%2E.%2Fx");
        assert!(path_segment(&"/".repeat(127)).len() <= 127);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn target_names_are_distinct_and_fit(names in prop::collection::hash_set("(x{124}|药{41})?[aAbB药]{1,4}", 1..30)) {
            let targets = target_columns(names.iter().map(String::as_str));
            prop_assert_eq!(targets.iter().collect::<HashSet<_>>().len(), names.len());
            prop_assert!(targets.iter().all(|name| name.len() <= 127 && *name == name.to_lowercase()));
        }
    }
}
