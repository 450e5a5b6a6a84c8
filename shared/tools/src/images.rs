//! Fits a picture to what every model takes, at a size that is cheap to send on every call.

use std::io::Cursor;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_core::ports::{Image, ImageFitter, ImageFormat};
use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Limits, Rgb, RgbImage, Rgba};

const MAX_BYTES: usize = 600_000;
/// Admits the 50 megapixels of a phone's full resolution. Decoders may use three times as much.
const MAX_DECODED_BYTES: u64 = 160 << 20;
const MAX_SOURCE_SIDE: u32 = 32_768;
/// Side and JPEG quality, tried in turn. Even noise fits at the last.
const ATTEMPTS: [(u32, u8); 4] = [(u32::MAX, 85), (u32::MAX, 65), (1_100, 65), (768, 50)];
const JPEG_END: [u8; 2] = [0xff, 0xd9];

/// Passes a small, upright PNG or JPEG through, and makes a JPEG of any other picture.
pub struct ImageShrinker;

#[async_trait]
impl ImageFitter for ImageShrinker {
    async fn fit_within(&self, bytes: Bytes, side: u32) -> Result<Image, String> {
        let permit = dormouse_child::heavy_work().await;
        let fitted = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            fit(bytes, side)
        });
        // A decoder that panics has met a damaged file too.
        fitted.await.unwrap_or(Err(Unfit::Damaged)).map_err(|unfit| unfit.words().to_owned())
    }
}

/// Text may start as a GIF does, but every image has a zero byte in its header.
pub(crate) fn is_image(bytes: &[u8]) -> bool {
    image::guess_format(bytes).is_ok_and(|format| format.reading_enabled()) && bytes.contains(&0)
}

enum Unfit {
    Format,
    TooLarge,
    Damaged,
}

impl Unfit {
    fn words(&self) -> &'static str {
        match self {
            Self::Format => "it is not a JPEG, PNG, GIF or WebP image",
            Self::TooLarge => "it has too many pixels",
            Self::Damaged => "the image is damaged",
        }
    }
}

impl From<ImageError> for Unfit {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Limits(_) => Self::TooLarge,
            _ => Self::Damaged,
        }
    }
}

fn fit(bytes: Bytes, max_side: u32) -> Result<Image, Unfit> {
    let format = image::guess_format(&bytes).ok().filter(image::ImageFormat::reading_enabled);
    let format = format.ok_or(Unfit::Format)?;
    let (picture, orientation) = decode(&bytes, format)?;

    // Not every model takes WebP, an animation, or a JPEG whose end is missing.
    let portable = match format {
        image::ImageFormat::Png => Some(ImageFormat::Png),
        image::ImageFormat::Jpeg if bytes.ends_with(&JPEG_END) => Some(ImageFormat::Jpeg),
        _ => None,
    };
    if let Some(format) = portable
        && bytes.len() <= MAX_BYTES
        && longest_side(&picture) <= max_side
        && orientation == Orientation::NoTransforms
    {
        return Ok(Image { format, bytes });
    }

    let mut picture = on_white(shrink(picture, max_side));
    picture.apply_orientation(orientation);
    for (side, quality) in ATTEMPTS {
        picture = shrink(picture, side);
        let mut jpeg = Vec::new();
        picture.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, quality))?;
        if jpeg.len() <= MAX_BYTES {
            return Ok(Image { format: ImageFormat::Jpeg, bytes: jpeg.into() });
        }
    }
    Err(Unfit::TooLarge)
}

/// Judges the size by the header, before any pixel is decoded.
fn decode(bytes: &[u8], format: image::ImageFormat) -> Result<(DynamicImage, Orientation), Unfit> {
    let mut limits = Limits::default();
    limits.max_image_width = Some(MAX_SOURCE_SIDE);
    limits.max_image_height = Some(MAX_SOURCE_SIDE);
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    if decoder.total_bytes() > MAX_DECODED_BYTES {
        return Err(Unfit::TooLarge);
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((DynamicImage::from_decoder(decoder)?, orientation))
}

fn longest_side(picture: &DynamicImage) -> u32 {
    picture.width().max(picture.height())
}

fn shrink(picture: DynamicImage, side: u32) -> DynamicImage {
    match longest_side(&picture) {
        longest if longest <= side => picture,
        // Averaging needs no working memory, but blurs text unless it has pixels to spare.
        longest if longest >= 2 * side => picture.thumbnail(side, side),
        _ => picture.resize(side, side, FilterType::CatmullRom),
    }
}

/// JPEG has no transparency, and what lies under it is usually black.
fn on_white(picture: DynamicImage) -> DynamicImage {
    if !picture.has_alpha() {
        return picture.into_rgb8().into();
    }
    let picture = picture.into_rgba8();
    let flat = RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let Rgba([red, green, blue, alpha]) = *picture.get_pixel(x, y);
        let ink = |value: u8| (u16::from(255 - value) * u16::from(alpha) / 255) as u8;
        Rgb([red, green, blue].map(|value| 255 - ink(value)))
    });
    flat.into()
}
