//! Pictures, which platforms take in another way than other files.

use dormouse_core::ports::ImageFormat;

/// By its first bytes, since a file's name may say anything.
pub(crate) fn format(bytes: &[u8]) -> Option<ImageFormat> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some(ImageFormat::Png),
        [0xff, 0xd8, 0xff, ..] => Some(ImageFormat::Jpeg),
        [b'G', b'I', b'F', b'8', ..] => Some(ImageFormat::Gif),
        _ => None,
    }
}

/// The media type of a PNG or a JPEG.
pub(crate) fn still_type(bytes: &[u8]) -> Option<&'static str> {
    format(bytes).filter(|it| *it != ImageFormat::Gif).map(ImageFormat::media_type)
}
