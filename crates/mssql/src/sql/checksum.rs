//! The `ck1` checksum as T-SQL. `docs/verification.md` defines the recipe.

use redferry_core::{
    BINARY_PIECE, COLUMNS_PER_GROUP, Column, HashEncoding, LONGEST_PLAIN_TEXT, Method, SqlType, TargetType,
};

use super::select::as_text;
use super::{Rows, Select, column_name};

/// Each piece is a term of the query. Past this many, the client hashes the shard.
const MAX_PIECES: usize = 64;

/// How the server gets the bytes that it hashes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Ascii,
    Utf8,
    Bridged,
}

impl Mode {
    /// The mode that hashes these columns in `encoding` with the least that it asks of the server.
    pub(crate) fn of(columns: &[Column], encoding: HashEncoding) -> Self {
        match encoding {
            HashEncoding::Utf16 => Self::Bridged,
            HashEncoding::Utf8 if hashed(columns).any(|column| as_text(column, true).is_some()) => Self::Utf8,
            HashEncoding::Utf8 => Self::Ascii,
        }
    }

    pub(crate) fn method(self) -> Method {
        match self {
            Self::Ascii => Method::Ascii,
            Self::Utf8 => Method::Utf8,
            Self::Bridged => Method::Bridged,
        }
    }

    /// MD5 of nvarchar `text`, whose UTF-8 form fits `varchar(width)`.
    fn digest(self, text: &str, width: &str) -> String {
        match self {
            Self::Ascii => format!("HASHBYTES('MD5', CONVERT(varchar({width}), {text}))"),
            Self::Utf8 => {
                format!("HASHBYTES('MD5', CONVERT(varchar({width}), {text} COLLATE Latin1_General_100_BIN2_UTF8))")
            }
            Self::Bridged => format!("HASHBYTES('MD5', {text})"),
        }
    }

    /// The hex digest of varchar `text` that is all ASCII.
    fn hex_digest_of_ascii(self, text: &str) -> String {
        match self {
            Self::Ascii | Self::Utf8 => in_hex(&format!("HASHBYTES('MD5', {text})")),
            Self::Bridged => in_hex(&format!("HASHBYTES('MD5', CONVERT(nvarchar(max), {text}))")),
        }
    }
}

fn in_hex(digest: &str) -> String {
    format!("LOWER(CONVERT(char(32), {digest}, 2))")
}

fn hashed(columns: &[Column]) -> impl Iterator<Item = &Column> {
    columns.iter().filter(|column| column.is_hashed())
}

fn as_binary(column: &Column) -> Option<String> {
    let name = column_name(column);
    match column.sql_type {
        SqlType::Geography | SqlType::Geometry => Some(format!("{name}.AsBinaryZM()")),
        SqlType::Binary(_) | SqlType::Clr => Some(format!("CONVERT(varbinary(max), {name})")),
        _ => None,
    }
}

fn may_need_pieces(column: &Column) -> bool {
    matches!(TargetType::of(column.sql_type), TargetType::Varbyte(limit) if limit as usize > BINARY_PIECE)
}

/// The length of the longest value of each binary column that can be long, or `None` if there is no such column.
pub(crate) fn longest_binary_query(rows: &Rows, columns: &[Column]) -> Option<Select> {
    let long_columns = hashed(columns).filter(|column| may_need_pieces(column)).filter_map(as_binary);
    let lengths: Vec<_> = long_columns.map(|bytes| format!("MAX(DATALENGTH({bytes}))")).collect();
    (!lengths.is_empty()).then(|| Select::texts(&lengths, &rows.clauses("")))
}

/// The query for the row count and the sum, or `None` if `longest_binary` bytes are too many for one.
pub(crate) fn checksum_query(
    rows: &Rows,
    columns: &[Column],
    mode: Mode,
    longest_binary: usize,
    exact_floats: bool,
) -> Option<Select> {
    let hash = row_hash(columns, mode, longest_binary, exact_floats)?;
    // As bigint, the sum could overflow at 129 rows.
    let sum = format!("SUM(CONVERT(decimal(38,0), {}))", hash.value);
    Some(Select::texts(&["COUNT_BIG(*)", &sum], &rows.clauses(&hash.applies)))
}

/// Expressions, with the CROSS APPLY clauses that name their parts.
pub(crate) struct Applied<T> {
    pub(super) value: T,
    pub(super) applies: String,
}

/// The row's hash as a bigint, or `None` if `longest_binary` bytes are too many for one query.
pub(crate) fn row_hash(
    columns: &[Column],
    mode: Mode,
    longest_binary: usize,
    exact_floats: bool,
) -> Option<Applied<String>> {
    let pieces = longest_binary.div_ceil(BINARY_PIECE);
    if pieces > MAX_PIECES {
        return None;
    }
    let mut query = Query { mode, pieces, exact_floats, applies: Default::default() };
    let tokens: Vec<_> = hashed(columns).map(|column| query.token(column)).collect();
    let join = |tokens: &[String]| format!("CONCAT({}, N'|')", tokens.join(", N'|', "));
    let row = match tokens.len() {
        0 => "N''".into(),
        1..=COLUMNS_PER_GROUP => join(&tokens),
        _ => {
            let digest = |group| in_hex(&mode.digest(&query.name(Layer::Group, join(group)), "8000"));
            format!("CONCAT(N'', {})", tokens.chunks(COLUMNS_PER_GROUP).map(digest).collect::<Vec<_>>().join(", "))
        }
    };
    let digest = mode.digest(&query.name(Layer::Row, row), "8000");
    Some(Applied { value: format!("CONVERT(bigint, SUBSTRING({digest}, 1, 7))"), applies: query.applies() })
}

/// The number by which a profile measures each column's value.
pub(super) fn measures(columns: &[Column], exact_floats: bool) -> Applied<Vec<String>> {
    let mut query = Query { mode: Mode::Ascii, pieces: 0, exact_floats, applies: Default::default() };
    let measure = |column: &Column| match (as_text(column, exact_floats), as_binary(column)) {
        (Some(text), _) => query.text_and_length(text, column.sql_type).1,
        (_, Some(bytes)) => format!("DATALENGTH({bytes})"),
        _ if column.sql_type == SqlType::Guid => format!("LEN(CONVERT(char(36), {}))", column_name(column)),
        _ => query.number(column),
    };
    Applied { value: columns.iter().map(measure).collect(), applies: query.applies() }
}

/// The expressions of each layer may use those of the layers before it.
#[derive(Clone, Copy)]
enum Layer {
    Trimmed,
    Value,
    Length,
    Group,
    Row,
}

struct Query {
    mode: Mode,
    pieces: usize,
    exact_floats: bool,
    /// The named expressions of each [`Layer`].
    applies: [Vec<String>; 5],
}

impl Query {
    fn name(&mut self, layer: Layer, expression: String) -> String {
        let layer = layer as usize;
        self.applies[layer].push(expression);
        format!("a{layer}.v{}", self.applies[layer].len())
    }

    fn applies(&self) -> String {
        let apply = |(layer, expressions): (usize, &Vec<String>)| {
            let names: Vec<_> = (1..=expressions.len()).map(|number| format!("v{number}")).collect();
            format!(" CROSS APPLY (VALUES ({})) AS a{layer} ({})", expressions.join(", "), names.join(", "))
        };
        self.applies.iter().enumerate().filter(|(_, expressions)| !expressions.is_empty()).map(apply).collect()
    }

    /// The column's token, which is NULL for NULL; CONCAT reads that as the empty token.
    fn token(&mut self, column: &Column) -> String {
        if let Some(text) = as_text(column, self.exact_floats) {
            return self.text_token(text, column.sql_type);
        }
        if let Some(bytes) = as_binary(column) {
            return self.binary_token(bytes, may_need_pieces(column));
        }
        match column.sql_type {
            SqlType::Guid => format!("'36:' + CONVERT(char(36), {})", column_name(column)),
            _ => format!("CONVERT(varchar(41), {})", self.number(column)),
        }
    }

    fn number(&mut self, column: &Column) -> String {
        let name = column_name(column);
        match column.sql_type {
            SqlType::RowVersion => format!("CONVERT(bigint, {name})"),
            SqlType::Money | SqlType::SmallMoney => format!("CONVERT(decimal(19,4), {name})"),
            SqlType::Real | SqlType::Float => {
                format!("CONVERT(bigint, CONVERT(binary(8), ABS(CONVERT(float, {name})))) * CONVERT(int, SIGN({name}))")
            }
            SqlType::Date => days(&name),
            SqlType::Time { .. } => micros_of_day(&name),
            SqlType::DateTime2 { .. } => micros(&name),
            SqlType::DateTime | SqlType::SmallDateTime => {
                micros(&self.name(Layer::Value, format!("CONVERT(datetime2(3), {name})")))
            }
            SqlType::DateTimeOffset { .. } => {
                micros(&self.name(Layer::Value, format!("CONVERT(datetime2(7), SWITCHOFFSET({name}, 0))")))
            }
            _ => name,
        }
    }

    fn text_and_length(&mut self, text: String, sql_type: SqlType) -> (String, String) {
        // An expression that has one COLLATE clause may not take another, but a column that holds it may.
        let text = if sql_type.is_blank_padded() {
            self.name(Layer::Trimmed, format!("RTRIM({text} COLLATE Latin1_General_100_BIN2)"))
        } else {
            text
        };
        // Under this collation LEN counts code points. The x keeps trailing blanks in the count.
        let text = self.name(Layer::Value, format!("({text}) COLLATE Latin1_General_100_CS_AS_SC"));
        let length = self.name(Layer::Length, format!("LEN({text} + N'x') - 1"));
        (text, length)
    }

    fn text_token(&mut self, text: String, sql_type: SqlType) -> String {
        let (text, length) = self.text_and_length(text, sql_type);
        let is_short = matches!(sql_type, SqlType::Char(length) | SqlType::NChar(length)
            if length.limit().is_some_and(|limit| limit as usize <= LONGEST_PLAIN_TEXT));
        if is_short {
            return format!("CONVERT(nvarchar(20), {length}) + N':' + {text}");
        }
        let digest = in_hex(&self.mode.digest(&text, "max"));
        format!(
            "CONVERT(nvarchar(20), {length}) + N':' + \
             CASE WHEN {length} <= {LONGEST_PLAIN_TEXT} THEN CONVERT(nvarchar(120), {text}) ELSE {digest} END"
        )
    }

    fn binary_token(&mut self, bytes: String, may_need_pieces: bool) -> String {
        let bytes = self.name(Layer::Value, bytes);
        let length = self.name(Layer::Length, format!("DATALENGTH({bytes})"));
        let hex = |bytes: &str| format!("LOWER(CONVERT(varchar(max), {bytes}, 2))");
        let mut branches =
            format!("WHEN {length} <= {} THEN CONVERT(varchar(60), {})", LONGEST_PLAIN_TEXT / 2, hex(&bytes));
        if may_need_pieces && self.pieces > 1 {
            let piece = |start: usize| {
                let digest =
                    self.mode.hex_digest_of_ascii(&hex(&format!("SUBSTRING({bytes}, {}, {BINARY_PIECE})", start + 1)));
                format!("CASE WHEN {length} > {start} THEN {digest} END")
            };
            let pieces: Vec<_> = (0..self.pieces).map(|number| piece(number * BINARY_PIECE)).collect();
            let digest = self.mode.hex_digest_of_ascii(&format!("CONCAT({})", pieces.join(", ")));
            branches += &format!(" WHEN {length} > {BINARY_PIECE} THEN {digest}");
        }
        let whole = self.mode.hex_digest_of_ascii(&hex(&bytes));
        format!("CONVERT(varchar(20), {length} * 2) + ':' + CASE {branches} ELSE {whole} END")
    }
}

fn days(moment: &str) -> String {
    format!("DATEDIFF(day, CONVERT(date, '19700101'), CONVERT(date, {moment}))")
}

/// DATEPART cuts the seventh digit, where a conversion would round it.
fn micros_of_day(moment: &str) -> String {
    format!(
        "(DATEPART(hour, {moment}) * 3600 + DATEPART(minute, {moment}) * 60 + DATEPART(second, {moment})) \
         * CONVERT(bigint, 1000000) + DATEPART(microsecond, {moment})"
    )
}

fn micros(moment: &str) -> String {
    format!("{} * CONVERT(bigint, 86400000000) + {}", days(moment), micros_of_day(moment))
}
