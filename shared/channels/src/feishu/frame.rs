//! The long connection's frames, and payloads that come in several.

use std::collections::VecDeque;

use prost::Message as _;

use crate::socket::{MAX_MESSAGE_BYTES, Message};

const CONTROL: i32 = 0;
const MAX_PARTS: usize = 256;
/// With the size of each, it bounds what is held. The oldest is dropped, and Feishu sends it again.
const MAX_UNFINISHED: usize = 8;

/// It is proto2, so a required field is written even when it is zero.
#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Frame {
    #[prost(uint64, required, tag = "1")]
    seq_id: u64,
    #[prost(uint64, required, tag = "2")]
    log_id: u64,
    #[prost(int32, required, tag = "3")]
    service: i32,
    #[prost(int32, required, tag = "4")]
    method: i32,
    #[prost(message, repeated, tag = "5")]
    headers: Vec<Header>,
    #[prost(string, optional, tag = "6")]
    payload_encoding: Option<String>,
    #[prost(string, optional, tag = "7")]
    payload_type: Option<String>,
    #[prost(bytes = "vec", optional, tag = "8")]
    payload: Option<Vec<u8>>,
    #[prost(string, optional, tag = "9")]
    log_id_new: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Header {
    #[prost(string, required, tag = "1")]
    key: String,
    #[prost(string, required, tag = "2")]
    value: String,
}

impl Frame {
    pub(super) fn read(message: Message) -> Option<Self> {
        Self::decode(message.into_data()).ok()
    }

    pub(super) fn ping(service: i32) -> Message {
        let headers = vec![Header { key: "type".into(), value: "ping".into() }];
        Message::binary(
            Self { service, method: CONTROL, headers, ..Self::default() }.encode_to_vec(),
        )
    }

    pub(super) fn is_control(&self) -> bool {
        self.method == CONTROL
    }

    /// An answer is the same frame, with another payload and the time that it took.
    pub(super) fn answer(mut self, payload: String, milliseconds: u128) -> Message {
        self.headers.push(Header { key: "biz_rt".into(), value: milliseconds.to_string() });
        self.payload = Some(payload.into());
        Message::binary(self.encode_to_vec())
    }

    fn header(&self, key: &str) -> Option<&str> {
        Some(&self.headers.iter().find(|header| header.key == key)?.value)
    }
}

/// One connection's payloads that still lack a part, oldest first.
#[derive(Default)]
pub(super) struct Parts(VecDeque<Unfinished>);

struct Unfinished {
    id: String,
    parts: Vec<Option<Vec<u8>>>,
}

impl Parts {
    /// The whole payload, once this frame completes it. Parts come in any order, and may repeat.
    pub(super) fn add(&mut self, frame: &Frame) -> Result<Option<Vec<u8>>, &'static str> {
        let number = |key| frame.header(key).and_then(|number| number.parse::<usize>().ok());
        let count = match number("sum") {
            None | Some(0 | 1) => return Ok(Some(frame.payload().to_vec())),
            Some(count) if count > MAX_PARTS => return Err("it has over 256 parts"),
            Some(count) => count,
        };
        let id = frame.header("message_id").ok_or("a part has no id")?;
        let known = self.0.iter().position(|it| it.id == id && it.parts.len() == count);
        let mut unfinished = (known.and_then(|at| self.0.remove(at)))
            .unwrap_or_else(|| Unfinished { id: id.to_owned(), parts: vec![None; count] });
        let slot = number("seq").and_then(|index| unfinished.parts.get_mut(index));
        *slot.ok_or("a part is out of range")? = Some(frame.payload().to_vec());
        if unfinished.parts.iter().flatten().map(Vec::len).sum::<usize>() > MAX_MESSAGE_BYTES {
            return Err("it is over 1 MiB");
        }
        if unfinished.parts.iter().all(Option::is_some) {
            return Ok(Some(unfinished.parts.into_iter().flatten().flatten().collect()));
        }
        if self.0.len() >= MAX_UNFINISHED {
            self.0.pop_front();
        }
        self.0.push_back(unfinished);
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(id: usize, count: usize, index: usize, payload: &[u8]) -> Frame {
        let headers = [("message_id", id), ("sum", count), ("seq", index)]
            .map(|(key, value)| Header { key: key.into(), value: value.to_string() });
        Frame { headers: headers.into(), payload: Some(payload.into()), ..Frame::default() }
    }

    /// The bytes are what Feishu's Python SDK writes for the same ping.
    #[test]
    fn a_ping_has_every_required_field() {
        assert_eq!(
            hex::encode(Frame::ping(33_554_678).into_data()),
            "0800100018f681801020002a0c0a0474797065120470696e67"
        );
    }

    #[test]
    fn interleaved_parts_in_any_order_make_their_payloads() {
        for seed in 0..200 {
            let (mut random, mut parts) = (fastrand::Rng::with_seed(seed), Parts::default());
            let mut payloads: Vec<Vec<u8>> = (0..random.usize(1..=MAX_UNFINISHED))
                .map(|_| (0..random.usize(1..200)).map(|_| random.u8(..)).collect())
                .collect();
            let mut frames = Vec::new();
            for (id, payload) in payloads.iter().enumerate() {
                let chunks = payload.chunks(random.usize(1..50));
                let count = chunks.len();
                frames.extend(chunks.enumerate().map(|(at, chunk)| part(id, count, at, chunk)));
            }
            random.shuffle(&mut frames);
            let mut whole: Vec<_> = frames.iter().flat_map(|it| parts.add(it).unwrap()).collect();
            whole.sort();
            payloads.sort();
            assert_eq!((whole, parts.0.len()), (payloads, 0), "seed {seed}");
        }
    }

    #[test]
    fn what_is_held_is_bounded() {
        let mut parts = Parts::default();
        assert!(parts.add(&part(1, usize::MAX, 0, b"a")).is_err());
        assert!(parts.add(&part(1, 2, 2, b"a")).is_err());
        assert_eq!(parts.add(&part(1, 3, 0, &vec![0; MAX_MESSAGE_BYTES])), Ok(None));
        assert!(parts.add(&part(1, 3, 1, b"a")).is_err());
        assert_eq!(parts.0.len(), 0);
        for id in 0..100 {
            assert_eq!(parts.add(&part(id, 2, 0, b"a")), Ok(None));
        }
        assert_eq!(parts.0.len(), MAX_UNFINISHED);
        assert_eq!(parts.add(&part(99, 2, 1, b"b")), Ok(Some(b"ab".into())));
    }
}
