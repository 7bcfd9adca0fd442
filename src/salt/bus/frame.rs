//! Frames on the event sockets: the msgpack map `{"head": {}, "body": <bin>}`, with or without a length.

use bytes::{Buf, BufMut, BytesMut};
use rmp::Marker;
use rmpv::Value;
use tokio_util::codec;

/// An envelope has five values. The limit bounds the work spent on bytes that are not one.
const MAX_ENVELOPE_VALUES: usize = 64;

/// How frames are delimited. It differs between Salt's point releases, and between the two directions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Bare,
    /// A 4-byte big-endian length comes first.
    Prefixed,
}

impl Framing {
    pub fn other(self) -> Self {
        match self {
            Self::Bare => Self::Prefixed,
            Self::Prefixed => Self::Bare,
        }
    }

    pub fn wrap(self, body: &[u8]) -> Vec<u8> {
        const HEAD: &[u8] = b"\x82\xa4head\x80\xa4body\xc6";
        let mut frame = Vec::with_capacity(body.len() + HEAD.len() + 8);
        if self == Self::Prefixed {
            frame.put_u32((HEAD.len() + 4 + body.len()) as u32);
        }
        frame.put_slice(HEAD);
        frame.put_u32(body.len() as u32);
        frame.put_slice(body);
        frame
    }
}

/// After any of these the stream cannot be followed, and only a new connection helps.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the socket carries bytes that are not event frames")]
    Junk,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Frame {
    Body(Vec<u8>),
    /// Too large, or without a body. The frames after it are unaffected.
    Refused,
}

/// Splits a stream in either framing, which it learns from the first byte. It buffers one frame at most.
pub struct Decoder {
    framing: Option<Framing>,
    max_frame: usize,
    discard: usize,
}

impl Decoder {
    pub fn new(max_frame: usize) -> Self {
        Self { framing: None, max_frame, discard: 0 }
    }
}

impl codec::Decoder for Decoder {
    type Item = Frame;
    type Error = Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Frame>, Error> {
        let discarded = self.discard.min(buffer.len());
        buffer.advance(discarded);
        self.discard -= discarded;

        let Some(&first) = buffer.first() else { return Ok(None) };
        // As the top byte of a length, a map's marker would announce a frame of 2 GiB.
        let is_map = matches!(Marker::from_u8(first), Marker::FixMap(_));
        let framing = *self.framing.get_or_insert(if is_map { Framing::Bare } else { Framing::Prefixed });
        let (start, end) = match framing {
            Framing::Bare if is_map => (0, envelope_end(buffer, self.max_frame)?),
            Framing::Prefixed if first < 0x40 => (4, number(buffer, 0, 4).map(|length| length + 4)),
            _ => return Err(Error::Junk),
        };
        let Some(end) = end else { return Ok(None) };
        if end - start > self.max_frame {
            self.discard = end;
            return Ok(Some(Frame::Refused));
        }
        if buffer.len() < end {
            return Ok(None);
        }
        let frame = buffer.split_to(end);
        Ok(Some(body(&frame[start..]).map_or(Frame::Refused, Frame::Body)))
    }
}

fn body(mut envelope: &[u8]) -> Option<Vec<u8>> {
    fn bytes(value: Value) -> Option<Vec<u8>> {
        match value {
            Value::Binary(bytes) => Some(bytes),
            Value::String(text) => Some(text.into_bytes()),
            _ => None,
        }
    }
    envelope_end(envelope, envelope.len()).ok()??;
    let Value::Map(entries) = rmpv::decode::read_value(&mut envelope).ok()? else { return None };
    entries.into_iter().find_map(|(key, value)| (bytes(key)? == b"body").then(|| bytes(value))?)
}

/// Where the msgpack value at the start of `buffer` ends, as soon as its last header has arrived.
fn envelope_end(buffer: &[u8], max_frame: usize) -> Result<Option<usize>, Error> {
    let (mut at, mut seen, mut expected) = (0, 0, 1);
    while seen < expected {
        if expected > MAX_ENVELOPE_VALUES || at > max_frame {
            return Err(Error::Junk);
        }
        let Some(&marker) = buffer.get(at) else { return Ok(None) };
        let sized =
            |width: usize, extra: usize| number(buffer, at + 1, width).map(|n| (width + extra + n, 0));
        let nested = |width: usize, each: usize| number(buffer, at + 1, width).map(|n| (width, n * each));
        let header = match Marker::from_u8(marker) {
            Marker::FixPos(_) | Marker::FixNeg(_) | Marker::Null | Marker::True | Marker::False => {
                Some((0, 0))
            }
            Marker::U8 | Marker::I8 => Some((1, 0)),
            Marker::U16 | Marker::I16 | Marker::FixExt1 => Some((2, 0)),
            Marker::FixExt2 => Some((3, 0)),
            Marker::U32 | Marker::I32 | Marker::F32 => Some((4, 0)),
            Marker::FixExt4 => Some((5, 0)),
            Marker::U64 | Marker::I64 | Marker::F64 => Some((8, 0)),
            Marker::FixExt8 => Some((9, 0)),
            Marker::FixExt16 => Some((17, 0)),
            Marker::FixStr(length) => Some((length.into(), 0)),
            Marker::Str8 | Marker::Bin8 => sized(1, 0),
            Marker::Str16 | Marker::Bin16 => sized(2, 0),
            Marker::Str32 | Marker::Bin32 => sized(4, 0),
            Marker::Ext8 => sized(1, 1),
            Marker::Ext16 => sized(2, 1),
            Marker::Ext32 => sized(4, 1),
            Marker::FixArray(count) => Some((0, count.into())),
            Marker::Array16 => nested(2, 1),
            Marker::Array32 => nested(4, 1),
            Marker::FixMap(count) => Some((0, usize::from(count) * 2)),
            Marker::Map16 => nested(2, 2),
            Marker::Map32 => nested(4, 2),
            Marker::Reserved => return Err(Error::Junk),
        };
        let Some((length, children)) = header else { return Ok(None) };
        at += 1 + length;
        seen += 1;
        expected += children;
    }
    Ok(Some(at))
}

fn number(buffer: &[u8], at: usize, width: usize) -> Option<usize> {
    buffer.get(at..at + width).map(|mut bytes| bytes.get_uint(width) as usize)
}
