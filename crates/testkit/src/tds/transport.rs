//! Packets and TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection};

use super::reader::malformed;

pub(super) const SQL_BATCH: u8 = 0x01;
pub(super) const RPC: u8 = 0x03;
const REPLY: u8 = 0x04;
pub(super) const ATTENTION: u8 = 0x06;
pub(super) const TRANSACTION_MANAGER: u8 = 0x0E;
pub(super) const LOGIN: u8 = 0x10;
pub(super) const PRELOGIN: u8 = 0x12;

pub(super) const DEFAULT_PACKET_SIZE: usize = 4096;
const HEADER: usize = 8;
const END_OF_MESSAGE: u8 = 0x01;
const RESET_CONNECTION: u8 = 0x08;
const SESSION_ID: u8 = 51;

pub(super) struct Message {
    pub kind: u8,
    pub resets_connection: bool,
    pub body: Vec<u8>,
}

pub(super) struct Transport {
    socket: TcpStream,
    tls: Option<ServerConnection>,
    /// Unset until the login has agreed on one.
    pub packet_size: Option<usize>,
    /// The part of the reply that does not yet fill a packet.
    pub outgoing: Vec<u8>,
    sequence: u8,
}

impl Transport {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self { socket, tls: None, packet_size: None, outgoing: Vec::new(), sequence: 0 })
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.socket).read_exact(buffer),
            None => self.socket.read_exact(buffer),
        }
    }

    pub fn receive(&mut self) -> io::Result<Message> {
        let mut message = Message { kind: 0, resets_connection: false, body: Vec::new() };
        loop {
            let mut header = [0; HEADER];
            self.read_exact(&mut header)?;
            let [kind, status, high, low, ..] = header;
            let (length, start) = (usize::from(u16::from_be_bytes([high, low])), message.body.len());
            if length < HEADER || self.packet_size.is_some_and(|agreed| length > agreed) {
                return Err(malformed(format!("a packet of {length} bytes")));
            }
            message.body.resize(start + length - HEADER, 0);
            self.read_exact(&mut message.body[start..])?;
            message.kind = kind;
            message.resets_connection |= status & RESET_CONNECTION != 0;
            if status & END_OF_MESSAGE != 0 {
                return Ok(message);
            }
        }
    }

    pub fn expect(&mut self, kind: u8) -> io::Result<Vec<u8>> {
        match self.receive()? {
            message if message.kind == kind => Ok(message.body),
            message => Err(malformed(format!("a message of type {} in place of {kind}", message.kind))),
        }
    }

    /// Whether the client has sent something, or hung up, while it should be reading.
    pub fn has_input(&mut self) -> io::Result<bool> {
        if let Some(tls) = &mut self.tls
            && tls.process_new_packets().map_err(io::Error::other)?.plaintext_bytes_to_read() > 0
        {
            return Ok(true);
        }
        self.socket.set_nonblocking(true)?;
        let peeked = self.socket.peek(&mut [0]);
        self.socket.set_nonblocking(false)?;
        Ok(!peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock))
    }

    fn send_packet(&mut self, kind: u8, status: u8, length: usize) -> io::Result<()> {
        self.sequence = self.sequence.wrapping_add(1);
        let [high, low] = ((HEADER + length) as u16).to_be_bytes();
        let packet = [&[kind, status, high, low, 0, SESSION_ID, self.sequence, 0], &self.outgoing[..length]].concat();
        self.outgoing.drain(..length);
        if status == END_OF_MESSAGE {
            self.sequence = 0;
        }
        match &mut self.tls {
            Some(tls) => {
                let mut stream = rustls::Stream::new(tls, &mut self.socket);
                stream.write_all(&packet).and_then(|()| stream.flush())
            }
            None => self.socket.write_all(&packet),
        }
    }

    fn send_full_packets_of(&mut self, kind: u8) -> io::Result<bool> {
        let capacity = self.packet_size.unwrap_or(DEFAULT_PACKET_SIZE) - HEADER;
        let any = self.outgoing.len() > capacity;
        while self.outgoing.len() > capacity {
            self.send_packet(kind, 0, capacity)?;
        }
        Ok(any)
    }

    /// Sends as many full packets as there are, wherever that splits a value. Tells whether there were any.
    pub fn send_full_packets(&mut self) -> io::Result<bool> {
        self.send_full_packets_of(REPLY)
    }

    /// Sends everything so far, but leaves the message open.
    pub fn flush(&mut self) -> io::Result<()> {
        self.send_full_packets()?;
        if self.outgoing.is_empty() { Ok(()) } else { self.send_packet(REPLY, 0, self.outgoing.len()) }
    }

    pub fn end_reply(&mut self) -> io::Result<()> {
        self.end_message(REPLY)
    }

    fn end_message(&mut self, kind: u8) -> io::Result<()> {
        self.send_full_packets_of(kind)?;
        self.send_packet(kind, END_OF_MESSAGE, self.outgoing.len())
    }

    pub fn hang_up(&self) -> io::Result<()> {
        self.socket.shutdown(Shutdown::Both)
    }

    /// Shakes hands inside PRELOGIN packets. From then on, packets travel inside TLS.
    pub fn start_tls(&mut self, config: Arc<ServerConfig>) -> io::Result<()> {
        let mut tls = ServerConnection::new(config).map_err(io::Error::other)?;
        while tls.is_handshaking() {
            let records = self.expect(PRELOGIN)?;
            let mut unread = &records[..];
            while !unread.is_empty() {
                tls.read_tls(&mut unread)?;
                tls.process_new_packets().map_err(io::Error::other)?;
            }
            while tls.wants_write() {
                tls.write_tls(&mut self.outgoing)?;
            }
            if !self.outgoing.is_empty() {
                self.end_message(PRELOGIN)?;
            }
        }
        self.tls = Some(tls);
        Ok(())
    }

    pub fn stop_tls(&mut self) {
        self.tls = None;
    }
}
