//! A recording's format and length. Services charge by the sound that they decode, so the length is
//! added up packet by packet, and no header that states it is believed.

use std::io::{Cursor, ErrorKind};

use serde::{Deserialize, Serialize};
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::{
    CODEC_ID_AAC, CODEC_ID_FLAC, CODEC_ID_OPUS, CODEC_ID_VORBIS,
};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::well_known::{
    FORMAT_ID_FLAC, FORMAT_ID_ISOMP4, FORMAT_ID_MKV, FORMAT_ID_MP3, FORMAT_ID_OGG, FORMAT_ID_WAVE,
};
use symphonia::core::formats::{FormatId, Track};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;
use symphonia_common::mpeg::audio::AudioSpecificConfig;

use crate::Error;

const ENDINGS: [(FormatId, &str); 6] = [
    (FORMAT_ID_OGG, "ogg"),
    (FORMAT_ID_ISOMP4, "m4a"),
    (FORMAT_ID_MKV, "webm"),
    (FORMAT_ID_MP3, "mp3"),
    (FORMAT_ID_WAVE, "wav"),
    (FORMAT_ID_FLAC, "flac"),
];
const AAC_SAMPLES: f64 = 1024.0;
const LONGEST_OPUS_PACKET: f64 = 0.12;
/// Narrow and wide band: how a file starts, and the bytes in a frame of each type (RFC 4867).
const AMR_BANDS: [(&[u8], &[usize]); 2] = [
    (b"#!AMR\n", &[13, 14, 16, 18, 20, 21, 27, 32, 6]),
    (b"#!AMR-WB\n", &[18, 24, 33, 37, 41, 47, 51, 59, 61, 6]),
];
const AMR_FRAMES_A_SECOND: u32 = 50;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sound {
    /// The usual file ending of its format.
    pub ending: String,
    /// Rounded up.
    pub seconds: u32,
}

/// How long a packet plays.
enum Pace {
    Opus,
    /// In seconds.
    Each(f64),
    /// The reader works it out from the packet's content.
    AsRead,
}

pub(crate) fn measure(bytes: &[u8]) -> Result<Sound, Error> {
    let amr =
        AMR_BANDS.iter().find_map(|(start, sizes)| Some((bytes.strip_prefix(*start)?, sizes)));
    if let Some((frames, sizes)) = amr {
        return measure_amr(frames, sizes);
    }
    let source = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let probe = symphonia::default::get_probe();
    let mut reader = probe.probe(&Hint::new(), source, Default::default(), Default::default())?;
    let format = reader.format_info().format;
    let ending = ENDINGS.iter().find(|(known, _)| *known == format).ok_or_else(unsupported)?.1;
    let (track, codec) = only_sound(reader.tracks())?;
    let (id, pace) = (track.id, pace(format, codec)?);
    let base = track.time_base.ok_or_else(unsupported)?;
    let tick = f64::from(base.numer.get()) / f64::from(base.denom.get());

    let (mut played, mut first, mut spanned) = (0.0, None, 0.0_f64);
    loop {
        let packet = match reader.next_packet() {
            Ok(Some(packet)) if packet.track_id == id => packet,
            Ok(Some(_)) => continue,
            Ok(None) => break,
            // Some recorders just stop. An MP4 file, though, may have more at an earlier offset.
            Err(Fault::IoError(error))
                if error.kind() == ErrorKind::UnexpectedEof && format != FORMAT_ID_ISOMP4 =>
            {
                break;
            }
            Err(fault) => return Err(fault.into()),
        };
        played += match pace {
            Pace::Opus => opus_seconds(&packet.data),
            Pace::Each(seconds) => seconds,
            Pace::AsRead => untrimmed(&packet) * tick,
        };
        // A service may fill the gaps between packets with silence.
        let at = packet.pts.get() as f64 * tick;
        spanned = spanned.max(at - *first.get_or_insert(at));
    }
    if first.is_none() {
        return Err(Error::damaged("it holds no sound"));
    }
    // To the millisecond first, so that a sum's rounding error adds no second.
    let seconds = ((spanned.max(played) * 1000.0).round() / 1000.0).ceil() as u32;
    Ok(Sound { ending: ending.to_owned(), seconds })
}

/// Symphonia has no reader for AMR. A frame of any other type is one byte, played as silence.
fn measure_amr(mut frames: &[u8], sizes: &[usize]) -> Result<Sound, Error> {
    let size = |header: &u8| sizes.get(usize::from((header >> 3) % 16)).copied().unwrap_or(1);
    let mut count = 0_u32;
    while let Some(rest) = frames.first().and_then(|header| frames.get(size(header)..)) {
        (frames, count) = (rest, count.saturating_add(1));
    }
    if count == 0 {
        return Err(Error::damaged("it holds no sound"));
    }
    Ok(Sound { ending: "amr".to_owned(), seconds: count.div_ceil(AMR_FRAMES_A_SECOND) })
}

/// With a second sound or a film beside it, there is no telling what a service would charge for.
fn only_sound(tracks: &[Track]) -> Result<(&Track, &AudioCodecParameters), Error> {
    let codecs = tracks.iter().filter_map(|track| Some((track, track.codec_params.as_ref()?)));
    let mut playing = codecs.filter(|(_, codec)| !codec.is_subtitle());
    match (playing.next(), playing.next()) {
        (Some((track, codec)), None) => Ok((track, codec.audio().ok_or_else(unsupported)?)),
        _ => Err(unsupported()),
    }
}

fn pace(format: FormatId, codec: &AudioCodecParameters) -> Result<Pace, Error> {
    match (format, codec.codec) {
        (_, CODEC_ID_OPUS) => Ok(Pace::Opus),
        (_, CODEC_ID_AAC) => {
            // A decoder goes by this rate, and not by the container's.
            let config =
                AudioSpecificConfig::read(codec.extra_data.as_deref().unwrap_or_default())?;
            Ok(Pace::Each(AAC_SAMPLES / f64::from(config.sample_rate)))
        }
        (FORMAT_ID_OGG, CODEC_ID_VORBIS | CODEC_ID_FLAC)
        | (FORMAT_ID_MP3 | FORMAT_ID_WAVE | FORMAT_ID_FLAC, _) => Ok(Pace::AsRead),
        _ => Err(unsupported()),
    }
}

/// What is trimmed is a header's say.
fn untrimmed(packet: &Packet) -> f64 {
    [packet.dur, packet.trim_start, packet.trim_end].iter().map(|part| part.get() as f64).sum()
}

/// By the first byte, as section 3.1 of RFC 6716 lays it out.
fn opus_seconds(packet: &[u8]) -> f64 {
    let Some(toc) = packet.first() else { return LONGEST_OPUS_PACKET };
    let millis = match (toc >> 3, (toc >> 3) % 4) {
        (0..12, 3) => 60.0,
        (0..12, size) => 10.0 * f64::from(1_u8 << size),
        (12..16, size) => 10.0 * f64::from(1_u8 << (size % 2)),
        (_, size) => 2.5 * f64::from(1_u8 << size),
    };
    let frames = match toc % 4 {
        0 => 1,
        1 | 2 => 2,
        _ => packet.get(1).map_or(1, |count| count % 64),
    };
    millis * f64::from(frames) / 1000.0
}

fn unsupported() -> Error {
    Error::Unsupported("it is not one sound, in a format that services take".into())
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unsupported(_) | Fault::ResetRequired => unsupported(),
            other => Self::damaged(other),
        }
    }
}
