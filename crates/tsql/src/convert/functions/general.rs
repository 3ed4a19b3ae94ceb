//! Functions that choose among values, test them, or ask about the session.

use redferry_core::SqlType;

use super::{Function, MANY};
use crate::convert::types::{Family, common, varying};
use crate::convert::value::list;
use crate::convert::{Result, Translator, Value};
use crate::syntax::ast::{Call, Comparison, Span};

pub(super) const FUNCTIONS: &[Function] = &[
    ("choose", 2..=MANY, choose),
    ("coalesce", 1..=usize::MAX, |t, a, span| t.coalesce(a.to_vec(), common(a), span)),
    ("current_user", 0..=0, user),
    ("db_name", 0..=0, database),
    ("greatest", 1..=MANY, |t, a, span| t.extreme("GREATEST", a.to_vec(), span)),
    ("iif", 3..=3, |t, a, span| t.choose(vec![(a[0].clone(), a[1].clone())], Some(a[2].clone()), span)),
    ("isdate", 1..=1, isdate),
    ("isnull", 2..=2, isnull),
    ("isnumeric", 1..=1, isnumeric),
    ("least", 1..=MANY, |t, a, span| t.extreme("LEAST", a.to_vec(), span)),
    ("newid", 0..=0, newid),
    ("newsequentialid", 0..=0, newid),
    ("nullif", 2..=2, nullif),
    ("original_login", 0..=0, user),
    ("session_user", 0..=0, user),
    ("suser_name", 0..=0, user),
    ("suser_sname", 0..=0, user),
    ("system_user", 0..=0, user),
    ("user", 0..=0, user),
    ("user_name", 0..=1, |t, a, span| match a {
        [] => user(t, a, span),
        _ => Err(t.manual(span, "users have other numbers in Redshift; store their names, or join SVV_USER_INFO")),
    }),
];

/// What to do in place of the functions whose names hold one of these words.
const ADVICE: [(&str, &str); 6] = [
    ("contains freetext", "Redshift has no full-text search; use LIKE or a regular expression"),
    ("checksum", "its values are SQL Server's own; use FNV_HASH, and compute any stored ones again"),
    ("compress crypt", "do this in the client, or in a Lambda function"),
    ("member permission perms context host_ app_", "use Redshift's roles, or CURRENT_SETTING with a session variable"),
    ("ident", "Redshift does not tell identity values; read the row back by its key"),
    ("object property schema_ col_ type_ db_ index", "read Redshift's SVV_ views in its place"),
];
pub(super) const RANDOM_HEX: &str = "MD5(CAST(RANDOM() AS VARCHAR(30)) || CAST(RANDOM() AS VARCHAR(30)))";

impl Translator<'_> {
    /// A function that is in no table.
    pub(super) fn unlisted(&mut self, name: &str, call: &Call, span: Span) -> Result<Value> {
        if let "json_object" | "json_array" = name {
            return self.json_constructor(name == "json_object", call, span);
        }
        let advice = ADVICE.iter().find(|(words, _)| words.split(' ').any(|word| name.contains(word)));
        let advice = advice.map_or("rewrite it with Redshift's functions", |(_, advice)| advice);
        Err(self.manual(span, format!("the function {} is not converted; {advice}", name.to_uppercase())))
    }

    pub fn system_variable(&mut self, name: &str, span: Span) -> Result<Value> {
        match name.to_ascii_lowercase().as_str() {
            "@@datefirst" => Ok(Value::integer(7)),
            "@@language" => Ok(Value::string("us_english", true)),
            "@@spid" => {
                self.is_repeatable = false;
                Ok(Value::new("PG_BACKEND_PID()", SqlType::Int).not_null())
            }
            _ => {
                Err(self
                    .manual(span, format!("{name} describes SQL Server or its session; pass the value in, or drop it")))
            }
        }
    }

    /// GREATEST or LEAST, which skip NULL in both engines.
    pub fn extreme(&mut self, function: &str, mut values: Vec<Value>, span: Span) -> Result<Value> {
        let to = common(&values);
        let result = self.unify(&mut values, to, span)?;
        // Nothing is folded here, so even known words may sort elsewhere.
        self.doubt_order(&Value { text: result.text.changed(), ..result.clone() }, function, span);
        let nullable = values.iter().all(|value| value.nullable);
        Ok(Value { sql: format!("{function}({})", list(&values, ", ")), nullable, ..result })
    }
}

/// It has the type and the length of its first argument.
fn isnull(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    t.coalesce(a.to_vec(), a[usize::from(a[0].is_bare_null())].sql_type, span)
}

fn nullif(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let [first, second] = t.comparable_pair(a[0].clone(), a[1].clone(), false, span)?;
    // The target's NULLIF may take the type of its second argument.
    let is_alike = a[0].sql_type.digits().is_none() || common(a) == a[0].sql_type || a[1].as_integer().is_some();
    if first.sql == a[0].sql && is_alike {
        let mut value = a[0].written(format!("NULLIF({first}, {second})")).or_null();
        value.text.stored = first.text.stored.max(second.text.stored);
        return Ok(value);
    }
    let is_equal = t.compare(a[0].clone(), Comparison::Equal, a[1].clone(), span)?;
    t.choose(vec![(is_equal, Value::null())], Some(a[0].clone()), span)
}

fn choose(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    let index = t.implicit(a[0].clone(), SqlType::Int, span)?;
    let branch = |(number, value): (i128, &Value)| {
        Ok((t.compare(index.clone(), Comparison::Equal, Value::integer(number), span)?, value.clone()))
    };
    let branches = (1..).zip(&a[1..]).map(branch).collect::<Result<_>>()?;
    t.choose(branches, None, span)
}

fn flag(condition: &str) -> Value {
    Value::new(format!("CASE WHEN {condition} THEN 1 ELSE 0 END"), SqlType::Int).not_null()
}

fn isnumeric(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    if a[0].sql_type.is_number() {
        return Ok(flag(&format!("{} IS NOT NULL", a[0].operand())));
    }
    t.review(
        span,
        "ISNUMERIC also accepts odd texts such as a tab or other currency signs; here only numbers, $ and commas pass",
    );
    let text = t.unpadded(a[0].clone(), span)?.sensitive();
    let forms = "'^(([-+]?[$]?|[$][-+])[0-9,]*[.]?[0-9,]*|[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eEdD][-+]?[0-9]{1,2})$'";
    Ok(flag(&format!("TRIM({text}) <> '' AND TRIM({text}) ~ {forms}")))
}

fn isdate(t: &mut Translator, a: &[Value], span: Span) -> Result<Value> {
    t.review(span, "ISDATE becomes a TRY_CAST, which knows other forms of dates than SQL Server does");
    let text = t.unpadded(a[0].clone(), span)?.sensitive().typed();
    Ok(flag(&format!("TRY_CAST({text} AS TIMESTAMP) >= CAST('1753-01-01' AS TIMESTAMP)")))
}

fn newid(t: &mut Translator, _: &[Value], _: Span) -> Result<Value> {
    t.is_repeatable = false;
    let sql = format!(
        "UPPER(REGEXP_REPLACE({RANDOM_HEX}, '(.{{8}})(.{{4}})(.{{4}})(.{{4}})(.{{12}})', '\\\\1-\\\\2-\\\\3-\\\\4-\\\\5'))"
    );
    // Its order is as random in both engines.
    Ok(Value::new(sql, SqlType::Guid).not_null().caseless())
}

fn user(t: &mut Translator, _: &[Value], span: Span) -> Result<Value> {
    t.is_repeatable = false;
    t.review(span, "this is the name of the Redshift user, which may not be that of the login or user in SQL Server");
    Ok(Value::new("CAST(CURRENT_USER AS VARCHAR(384))", varying(true, Some(128))).not_null())
}

fn database(t: &mut Translator, _: &[Value], span: Span) -> Result<Value> {
    t.is_repeatable = false;
    t.review(span, "this is the name of the Redshift database, which may not be the source's");
    Ok(Value::new("CAST(CURRENT_DATABASE() AS VARCHAR(384))", varying(true, Some(128))).not_null())
}
