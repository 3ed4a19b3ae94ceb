//! PRELOGIN and LOGIN7.

use std::io;
use std::sync::Arc;

use super::reader::{Reader, malformed};
use super::server::{SA_PASSWORD, Shared};
use super::token::{self, Done, Environment, short_bytes, short_text};
use super::transport::{DEFAULT_PACKET_SIZE, LOGIN, PRELOGIN, Transport};
use crate::Database;
use crate::error::SqlError;
use crate::store::State;
use crate::types::utf16_units;
use crate::version::{self, SQL_2019, SQL_2025};

const ENCRYPT_LOGIN_ONLY: u8 = 0;
const ENCRYPT_ON: u8 = 1;
const ENCRYPT_UNSUPPORTED: u8 = 2;
const ENCRYPT_REQUIRED: u8 = 3;
const END_OF_LIST: u8 = 0xFF;

pub(super) const UTF8_FEATURE: u8 = 0x0A;
pub(super) const JSON_FEATURE: u8 = 0x0D;
pub(super) const VECTOR_FEATURE: u8 = 0x0E;

pub(super) struct Client {
    /// Absent for `sa`.
    pub user: Option<String>,
    pub database: Database,
    pub program: Arc<str>,
    /// The features that both sides have.
    pub features: Vec<u8>,
}

struct LoginRequest {
    packet_size: usize,
    user: String,
    password: String,
    program: String,
    database: String,
    features: Vec<u8>,
}

/// Takes a connection through its login. Gives nothing if the client was turned away.
pub(super) fn negotiate(transport: &mut Transport, shared: &Shared) -> io::Result<Option<Client>> {
    let (options, rds) = (&shared.options, shared.instance.rds.as_deref());
    let wanted = requested_encryption(&transport.expect(PRELOGIN)?)?;
    let encryption = match wanted {
        _ if !options.tls => ENCRYPT_UNSUPPORTED,
        ENCRYPT_ON | ENCRYPT_REQUIRED => ENCRYPT_ON,
        _ if options.force_encryption => ENCRYPT_REQUIRED,
        _ => wanted,
    };
    transport.outgoing = prelogin_reply(options.major_version, encryption);
    transport.end_reply()?;
    match (wanted, encryption) {
        (ENCRYPT_UNSUPPORTED, ENCRYPT_REQUIRED) | (ENCRYPT_ON | ENCRYPT_REQUIRED, ENCRYPT_UNSUPPORTED) => {
            return Ok(None);
        }
        (_, ENCRYPT_UNSUPPORTED) => {}
        _ => transport.start_tls(shared.tls.clone())?,
    }
    let mut request = LoginRequest::parse(&transport.expect(LOGIN)?)?;
    if encryption == ENCRYPT_LOGIN_ONLY {
        transport.stop_tls();
    }

    let database = rds.and_then(|host| host.online(&request.database)).unwrap_or_else(|| shared.database.clone());
    let state = database.state();
    let (administrator, password) = rds.map_or(("sa", SA_PASSWORD), |host| (&host.master_user, &host.password));
    let is_administrator = request.user.eq_ignore_ascii_case(administrator);
    let errors = request.refusals(&state, is_administrator.then_some(password));
    if !errors.is_empty() {
        transport
            .outgoing
            .extend(errors.iter().flat_map(token::error).chain(Done::with_status(token::FAILED).encode(token::DONE)));
        return transport.end_reply().map(|()| None);
    }
    let largest = if matches!(encryption, ENCRYPT_ON | ENCRYPT_REQUIRED) { 16_383 } else { 32_767 };
    let packet_size =
        if request.packet_size == 0 { DEFAULT_PACKET_SIZE } else { request.packet_size.clamp(512, largest) };
    let asked_for_features = !request.features.is_empty();
    request.features.retain(|feature| match *feature {
        UTF8_FEATURE => options.major_version >= SQL_2019,
        JSON_FEATURE | VECTOR_FEATURE => options.major_version >= SQL_2025,
        _ => false,
    });
    let size_text = |size: usize| short_text(&size.to_string());
    transport.outgoing = [
        token::environment_change(Environment::Database, &short_text(&state.name), &short_text("master")),
        token::environment_change(Environment::Collation, &short_bytes(&state.collation.wire()), &[0]),
        token::login_acknowledgement(options.major_version),
        token::environment_change(Environment::PacketSize, &size_text(packet_size), &size_text(DEFAULT_PACKET_SIZE)),
        if asked_for_features { token::feature_acknowledgement(&request.features) } else { Vec::new() },
        Done::default().encode(token::DONE),
    ]
    .concat();
    transport.end_reply()?;
    transport.packet_size = Some(packet_size);
    let user = (!is_administrator).then_some(request.user);
    Ok(Some(Client { user, database, program: request.program.into(), features: request.features }))
}

fn requested_encryption(prelogin: &[u8]) -> io::Result<u8> {
    let mut entries = Reader(prelogin);
    loop {
        match entries.take(5)? {
            [1, high, low, ..] => return Reader::at(prelogin, u16::from_be_bytes([*high, *low]).into())?.byte(),
            [END_OF_LIST, ..] => return Err(malformed("a PRELOGIN without the encryption option")),
            _ => {}
        }
    }
}

fn prelogin_reply(major_version: u8, encryption: u8) -> Vec<u8> {
    let [high, low] = version::BUILD.to_be_bytes();
    // By id: version, encryption, instance accepted, thread, and no MARS.
    let options: [&[u8]; 5] = [&[major_version, 0, high, low, 0, 0], &[encryption], &[0], &[], &[0]];
    let (mut reply, mut offset) = (Vec::new(), options.len() * 5 + 1);
    for (id, option) in options.iter().enumerate() {
        reply.extend([id as u8, 0, offset as u8, 0, option.len() as u8]);
        offset += option.len();
    }
    [reply, vec![END_OF_LIST], options.concat()].concat()
}

impl LoginRequest {
    fn parse(login: &[u8]) -> io::Result<Self> {
        const HAS_EXTENSION: u8 = 0x10;
        let number = |offset, width| Reader::at(login, offset)?.number(width);
        let field = |pair| Reader::at(login, number(pair, 2)?)?.take(2 * number(pair + 2, 2)?);
        let text = |bytes: &[u8]| String::from_utf16_lossy(&utf16_units(bytes));
        let mut features = Vec::new();
        if Reader::at(login, 27)?.byte()? & HAS_EXTENSION != 0 {
            let mut list = Reader::at(login, number(number(56, 2)?, 4)?)?;
            while let feature = list.byte()?
                && feature != END_OF_LIST
            {
                let length = list.number(4)?;
                list.take(length)?;
                features.push(feature);
            }
        }
        Ok(Self {
            packet_size: number(8, 4)?,
            user: text(field(40)?),
            password: text(&field(44)?.iter().map(|byte| (byte ^ 0xA5).rotate_left(4)).collect::<Vec<_>>()),
            program: text(field(48)?),
            database: text(field(68)?),
            features,
        })
    }

    /// `server_password` is that of a login that is no user of the database.
    fn refusals(&self, state: &State, server_password: Option<&str>) -> Vec<SqlError> {
        let password = server_password.or(state.user(&self.user).and_then(|user| user.password.as_deref()));
        let failed = SqlError::new(18456, format!("Login failed for user '{}'.", self.user));
        if password != Some(&self.password) {
            vec![failed]
        } else if !self.database.is_empty() && !self.database.eq_ignore_ascii_case(&state.name) {
            let message =
                format!("Cannot open database \"{}\" requested by the login. The login failed.", self.database);
            vec![SqlError::new(4060, message), failed]
        } else {
            Vec::new()
        }
    }
}
