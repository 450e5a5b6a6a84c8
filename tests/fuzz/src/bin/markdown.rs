//! A model's reply, parsed, rendered for a platform and split. Each piece must fit as it is.

#![no_main]

use dormouse_fuzz::{PLATFORMS, pick};

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &str)| {
    let (platform, times, text) = input;
    let channel = dormouse_channels::channel("fuzz", &pick(&PLATFORMS, platform).1);
    // Now and then past the platforms' limits.
    let text = text.repeat(if times < 250 { 1 } else { 5000 / text.len().max(1) + 1 });
    for piece in channel.split(&text) {
        assert!(channel.split(&piece).len() <= 1, "this piece does not fit: {piece:?}");
    }
});
