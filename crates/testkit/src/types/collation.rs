//! Collations: their names, code pages and orders.
//!
//! The linguistic order is a model of Windows' and not a copy. It has the traits that break a client which sorts for
//! itself: punctuation before digits before letters, accents and case as tie-breaks, hyphens and NUL passed over, and
//! Han characters in the order of the national code page.

use std::fmt;

use super::code_page::CodePage;
use super::trim_blanks;

#[derive(Debug, PartialEq, Eq)]
struct Language {
    name: &'static str,
    locale: u32,
    code_page: u16,
}

const fn language(name: &'static str, locale: u32, code_page: u16) -> Language {
    Language { name, locale, code_page }
}

const LANGUAGES: &[Language] = &[
    language("SQL_Latin1_General_CP1", 0x409, 1252),
    language("Latin1_General", 0x409, 1252),
    language("SQL_Latin1_General_CP437", 0x409, 437),
    language("SQL_Latin1_General_CP850", 0x409, 850),
    language("Chinese_PRC", 0x804, 936),
    language("Japanese", 0x411, 932),
    language("Korean_Wansung", 0x412, 949),
    language("Chinese_Taiwan_Stroke", 0x404, 950),
    language("Cyrillic_General", 0x419, 1251),
    language("Greek", 0x408, 1253),
    language("Hebrew", 0x40D, 1255),
    language("Arabic", 0x401, 1256),
    language("Thai", 0x41E, 874),
    language("Turkish", 0x41F, 1254),
    language("Polish", 0x415, 1250),
    language("Vietnamese", 0x42A, 1258),
    language("Lithuanian", 0x427, 1257),
];

/// Accented letters, by the letter that they sort with.
const ACCENTED: [(char, &str); 13] = [
    ('a', "áàâäãåăą"),
    ('c', "çćč"),
    ('d', "ďđ"),
    ('e', "éèêëėęě"),
    ('g', "ğ"),
    ('i', "íìîïį"),
    ('l', "ł"),
    ('n', "ñńň"),
    ('o', "óòôöõøő"),
    ('s', "śšş"),
    ('u', "úùûüůūų"),
    ('y', "ýÿ"),
    ('z', "źżž"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Order {
    IgnoreCase,
    MatchCase,
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Collation {
    language: &'static Language,
    order: Order,
    version_100: bool,
    supplementary: bool,
    utf8: bool,
}

impl Collation {
    /// SQL_Latin1_General_CP1_CI_AS.
    pub const SERVER: Self = Self::plain(&LANGUAGES[0], Order::IgnoreCase);
    /// The catalog's codes and descriptions keep one collation, whatever the database's.
    pub const RESOURCE: Self = Self::plain(&LANGUAGES[1], Order::IgnoreCase);
    /// Latin1_General_100_BIN2_UTF8.
    pub const UTF8: Self = Self { version_100: true, utf8: true, ..Self::plain(&LANGUAGES[1], Order::Binary) };

    const fn plain(language: &'static Language, order: Order) -> Self {
        Self { language, order, version_100: false, supplementary: false, utf8: false }
    }

    fn all() -> impl Iterator<Item = Self> {
        let latin = |order| Self::plain(&LANGUAGES[1], order);
        let latin_100 = move |order| Self { version_100: true, ..latin(order) };
        let supplementary = [Order::IgnoreCase, Order::MatchCase]
            .into_iter()
            .flat_map(move |order| [false, true].map(|utf8| Self { supplementary: true, utf8, ..latin_100(order) }));
        LANGUAGES
            .iter()
            .map(|language| Self::plain(language, Order::IgnoreCase))
            .chain([Self::plain(&LANGUAGES[0], Order::MatchCase), latin(Order::MatchCase), latin(Order::Binary)])
            .chain([Order::IgnoreCase, Order::MatchCase, Order::Binary].map(latin_100))
            .chain(supplementary)
            .chain([Self::UTF8])
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|collation| collation.to_string().eq_ignore_ascii_case(name))
    }

    pub fn from_wire(bytes: &[u8]) -> Option<Self> {
        Self::all().find(|collation| collation.wire() == bytes)
    }

    pub fn code_page(self) -> CodePage {
        if self.utf8 { CodePage::UTF8 } else { CodePage(self.language.code_page) }
    }

    pub fn locale(self) -> u32 {
        self.language.locale
    }

    pub fn is_utf8(self) -> bool {
        self.utf8
    }

    pub fn ignores_case(self) -> bool {
        self.order == Order::IgnoreCase
    }

    /// Whether string functions take a surrogate pair for one character.
    pub fn joins_surrogates(self) -> bool {
        self.supplementary || self.utf8
    }

    /// Whether varchar and nvarchar sort by different rules, as they do in the `SQL_` collations.
    pub fn is_legacy(self) -> bool {
        self.sort_id() != 0
    }

    fn sort_id(self) -> u8 {
        match self.language.name {
            "SQL_Latin1_General_CP1" => 51 + u8::from(self.ignores_case()),
            "SQL_Latin1_General_CP437" => 32,
            "SQL_Latin1_General_CP850" => 42,
            _ => 0,
        }
    }

    /// Its five bytes in TDS.
    pub fn wire(self) -> [u8; 5] {
        let flags = match self.order {
            Order::IgnoreCase => 0x0D,
            Order::MatchCase => 0x0C,
            Order::Binary => 0x20,
        };
        let version = if self.version_100 { 2 } else { 0 };
        let [a, b, c, d] = (self.locale() | flags << 20 | u32::from(self.utf8) << 26 | version << 28).to_le_bytes();
        [a, b, c, d, self.sort_id()]
    }

    /// The form in which two identifiers are equal exactly when this collation says so.
    pub fn fold_name(self, name: &str) -> String {
        let name = name.trim_end_matches(' ');
        if self.ignores_case() { name.to_lowercase() } else { name.to_owned() }
    }

    pub fn same_name(self, one: &str, other: &str) -> bool {
        // Binding a wide query compares millions of names, most of which differ at once.
        match (one.as_bytes(), other.as_bytes()) {
            ([a @ 0..128, ..], [b @ 0..128, ..]) | ([.., a @ 33..128], [.., b @ 33..128])
                if !a.eq_ignore_ascii_case(b) =>
            {
                false
            }
            _ => one == other || self.fold_name(one) == self.fold_name(other),
        }
    }

    /// The form in which REPLACE and LIKE compare a character.
    pub fn fold(self, unit: u16) -> u16 {
        if self.ignores_case() { lower(unit) } else { unit }
    }

    /// Whether the character has no weight at all, so that no search finds it.
    pub fn passes_over(self, unit: u16, wide: bool) -> bool {
        let weightless = unit == 0 || (matches!(unit, 0xD800..=0xDFFF) && !self.version_100);
        weightless && self.order != Order::Binary && (wide || !self.is_legacy())
    }

    pub fn narrow_sort_key(self, bytes: &[u8]) -> Vec<u8> {
        match self.order {
            Order::Binary => trim_blanks(bytes).to_vec(),
            _ => self.sort_key(&self.code_page().decode(bytes), false),
        }
    }

    /// Bytes that compare as the text does. Trailing blanks never count.
    pub fn sort_key(self, units: &[u16], wide: bool) -> Vec<u8> {
        let units = trim_blanks(units);
        if self.order == Order::Binary {
            return units.iter().flat_map(|unit| unit.to_be_bytes()).collect();
        }
        let sorts_words = wide || !self.is_legacy();
        let mut key = Vec::with_capacity(units.len() * 5 + 3);
        let (mut accents, mut cases, mut hyphens) = (Vec::new(), Vec::new(), Vec::new());
        for &unit in units {
            if self.passes_over(unit, wide) {
                continue;
            }
            if sorts_words && matches!(unit, 0x27 | 0x2D) {
                hyphens.extend_from_slice(&[(accents.len() >> 8) as u8, accents.len() as u8, unit as u8]);
                continue;
            }
            let small = lower(unit);
            let (class, weight, accent) = self.weigh(small);
            key.extend_from_slice(&[class, (weight >> 8) as u8, weight as u8]);
            accents.push(accent);
            if self.order == Order::MatchCase {
                cases.push(u8::from(small != unit));
            }
        }
        key.push(0);
        key.extend_from_slice(&accents);
        key.extend_from_slice(&cases);
        key.extend_from_slice(&hyphens);
        key
    }

    /// A lower-case character's class, its weight in that class, and its accent.
    fn weigh(self, unit: u16) -> (u8, u16, u8) {
        match unit {
            0x30..=0x39 => (2, unit, 0),
            0x61..=0x7A => (3, unit, 0),
            ..0xC0 => (1, unit, 0),
            0xC0..0x180 => ACCENTED
                .iter()
                .find_map(|(base, forms)| {
                    let accent = forms.encode_utf16().position(|form| form == unit)?;
                    Some((3, *base as u16, accent as u8 + 1))
                })
                .unwrap_or((3, unit, 0)),
            _ if self.code_page().is_double_byte() => match self.code_page().encode(&[unit])[..] {
                [lead, trail] => (4, u16::from_be_bytes([lead, trail]), 0),
                _ => (5, unit, 0),
            },
            _ => (5, unit, 0),
        }
    }
}

pub(crate) fn lower(unit: u16) -> u16 {
    match unit {
        0x41..=0x5A => unit + 32,
        ..0x80 => unit,
        _ => recase(unit, char::to_lowercase),
    }
}

pub(crate) fn upper(unit: u16) -> u16 {
    recase(unit, char::to_uppercase)
}

/// SQL Server changes case one unit for one, so `ß` stays as it is.
fn recase<I: ExactSizeIterator<Item = char>>(unit: u16, change: fn(char) -> I) -> u16 {
    let changed = char::from_u32(unit.into()).map(change).filter(|letters| letters.len() == 1);
    changed.and_then(|mut letters| u16::try_from(letters.next()?).ok()).unwrap_or(unit)
}

impl fmt::Display for Collation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = match self.order {
            Order::IgnoreCase => "_CI_AS",
            Order::MatchCase => "_CS_AS",
            Order::Binary => "_BIN2",
        };
        let suffix = |present, text| if present { text } else { "" };
        let (version, supplementary, utf8) =
            (suffix(self.version_100, "_100"), suffix(self.supplementary, "_SC"), suffix(self.utf8, "_UTF8"));
        write!(f, "{}{version}{order}{supplementary}{utf8}", self.language.name)
    }
}
