//! Finds each column of the source among the target's.

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use redferry_columns::{loaded_schema, stage_schema};
use redferry_core::{Error, MappedColumn, Mapping, Result};

use crate::target::HeldColumn;

/// The target's columns, as they are.
pub(super) enum Held {
    InRedshift(Vec<HeldColumn>),
    InFiles(Vec<Field>),
}

/// One of them.
pub(super) struct Described {
    pub(super) name: String,
    pub(super) type_name: String,
    pub(super) nullable: bool,
    pub(super) is_comparable: bool,
}

impl Held {
    pub(super) fn in_files(schema: &Schema) -> Self {
        Self::InFiles(schema.fields().iter().map(|field| field.as_ref().clone()).collect())
    }

    pub(super) fn described(&self) -> Vec<Described> {
        let of_table = |column: &HeldColumn| Described {
            name: column.name.clone(),
            type_name: column.type_name.clone(),
            nullable: column.nullable,
            is_comparable: column.target_type.is_some(),
        };
        let of_file = |field: &Field| Described {
            name: field.name().clone(),
            type_name: field.data_type().to_string(),
            nullable: field.is_nullable(),
            is_comparable: !field.data_type().is_nested(),
        };
        match self {
            Self::InRedshift(columns) => columns.iter().map(of_table).collect(),
            Self::InFiles(fields) => fields.iter().map(of_file).collect(),
        }
    }

    /// For each of the mapping's columns, the names of the types that redferry would give it here.
    pub(super) fn expected_types(&self, mapping: &Mapping) -> Vec<Vec<String>> {
        let (staged, loaded) = (stage_schema(mapping), loaded_schema(mapping));
        let names = |(at, column): (usize, &MappedColumn)| match self {
            Self::InRedshift(_) => vec![column.target_type.to_string()],
            Self::InFiles(_) => [&staged, &loaded].map(|of| DataType::to_string(of.field(at).data_type())).into(),
        };
        mapping.columns.iter().enumerate().map(names).collect()
    }
}

/// The position of a column that a user names, by its name in the source or in the target.
pub(super) fn position(columns: &[MappedColumn], name: &str) -> Result<usize> {
    let exact = columns.iter().position(|column| column.source.name == name);
    let lowered = name.to_lowercase();
    let is_named = |column: &MappedColumn| column.name == lowered || column.source.name.to_lowercase() == lowered;
    exact.or_else(|| columns.iter().position(is_named)).ok_or_else(|| {
        let names: Vec<_> = columns.iter().map(|column| column.source.name.as_str()).collect();
        Error::usage(format!("there is no column {name} to compare"))
            .with_hint(format!("There are {}", names.join(", ")))
    })
}

/// For each of the mapping's columns, its position in the target. Names match in any letter case or, where that
/// leaves one candidate, by their letters and digits alone, as `OrderDate` and `order_date` do.
pub(super) fn matched(
    mapping: &Mapping,
    held: &[Described],
    renames: &[(String, String)],
) -> Result<Vec<Option<usize>>> {
    let mut found = vec![None; mapping.columns.len()];
    for (source, target) in renames {
        let Some(at) = held.iter().position(|column| column.name.to_lowercase() == target.to_lowercase()) else {
            let names: Vec<_> = held.iter().map(|column| column.name.as_str()).collect();
            return Err(Error::usage(format!("{} has no column {target}", mapping.target))
                .with_hint(format!("It has {}", names.join(", "))));
        };
        found[position(&mapping.columns, source)?] = Some(at);
    }
    let bare = |name: &str| name.to_lowercase().replace(|sign: char| !sign.is_alphanumeric(), "");
    let spellings: [&dyn Fn(&str) -> String; 3] = [&|name| name.to_owned(), &|name| name.to_lowercase(), &bare];
    for spelling in spellings {
        let held: Vec<_> = held.iter().map(|column| spelling(&column.name)).collect();
        for (at, column) in mapping.columns.iter().enumerate() {
            if found[at].is_some() {
                continue;
            }
            let names = [spelling(&column.name), spelling(&column.source.name)];
            let is_free = |position: &usize| names.contains(&held[*position]) && !found.contains(&Some(*position));
            if let [only] = (0..held.len()).filter(is_free).collect::<Vec<_>>()[..] {
                found[at] = Some(only);
            }
        }
    }
    Ok(found)
}
