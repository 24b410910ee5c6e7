//! The charts' typeface, and how much room a text takes in it.

use std::sync::{Arc, LazyLock};

use resvg::usvg::{self, FontData, FontKey, FontResolver, FontdbResolver, fontdb};

use crate::report::chart::Colour;
use crate::report::format::{TIE, one_line, tie_units};

/// The fallbacks are about as wide, so a viewer without DejaVu keeps the layout.
pub(super) const FAMILY: &str = "DejaVu Sans Condensed,Helvetica,Arial,sans-serif";

/// The advance of each printable ASCII character in DejaVu Sans Condensed, in hundredths of an em.
const REGULAR: [u8; 95] = [
    29, 37, 42, 76, 58, 86, 71, 25, 36, 36, 45, 76, 29, 33, 29, 31, 58, 58, 58, 58, 58, 58, 58, 58, 58, 58,
    31, 31, 76, 76, 76, 48, 90, 62, 62, 63, 70, 57, 52, 70, 68, 27, 27, 59, 51, 78, 68, 71, 55, 71, 63, 58,
    55, 66, 62, 89, 62, 55, 62, 36, 31, 36, 76, 45, 45, 56, 58, 50, 58, 56, 32, 58, 58, 25, 25, 53, 25, 88,
    58, 56, 58, 58, 37, 47, 36, 58, 54, 74, 54, 54, 48, 58, 31, 58, 76,
];
const BOLD: [u8; 95] = [
    32, 42, 47, 76, 63, 91, 79, 28, 42, 42, 48, 76, 35, 38, 35, 33, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63,
    36, 36, 76, 76, 76, 53, 90, 70, 69, 67, 75, 62, 62, 74, 76, 34, 34, 70, 58, 90, 76, 77, 66, 77, 70, 65,
    62, 74, 70, 100, 70, 66, 66, 42, 33, 42, 76, 45, 45, 61, 65, 54, 65, 62, 40, 65, 65, 31, 31, 60, 31, 94,
    65, 62, 65, 65, 45, 54, 44, 65, 59, 84, 59, 59, 53, 65, 33, 65, 76,
];

const MUTED: Colour = Colour(0x5b, 0x67, 0x73);

#[derive(Clone, Copy)]
pub(super) struct Font {
    pub size: f64,
    pub bold: bool,
    pub colour: Colour,
}

impl Font {
    pub(super) const TITLE: Self = Self { size: 20.0, bold: true, colour: Colour::INK };
    pub(super) const SUBTITLE: Self = Self { size: 14.0, bold: false, colour: MUTED };
    pub(super) const HEADING: Self = Self { size: 13.5, bold: true, colour: Colour::INK };
    pub(super) const LABEL: Self = Self { size: 13.0, bold: false, colour: Colour::INK };
    pub(super) const TICK: Self = Self { size: 12.5, bold: false, colour: MUTED };
    pub(super) const FOOTNOTE: Self = Self { size: 12.0, bold: false, colour: MUTED };

    pub(super) fn line_height(self) -> f64 {
        self.size * 1.32
    }

    /// Beyond ASCII a character is given a whole em, which is right for Korean and ample for most.
    pub(super) fn width(self, text: &str) -> f64 {
        let advances = if self.bold { &BOLD } else { &REGULAR };
        let advance = |c: char| match c {
            ' '..='~' => advances[c as usize - 32],
            '–' | '·' => 50,
            _ => 100,
        };
        text.chars().map(|c| f64::from(advance(c))).sum::<f64>() * self.size / 100.0
    }

    pub(super) fn widest<S: AsRef<str>>(self, texts: impl IntoIterator<Item = S>) -> f64 {
        texts.into_iter().map(|text| self.width(text.as_ref())).fold(0.0, f64::max)
    }

    /// Cuts the middle, since long names tend to differ at their ends.
    pub(super) fn shorten(self, text: &str, width: f64) -> String {
        if self.width(text) <= width {
            return text.to_owned();
        }
        let head: String = self.fitting(text.chars(), (width - self.size) * 0.6).collect();
        let tail: Vec<char> =
            self.fitting(text.chars().rev(), width - self.size - self.width(&head)).collect();
        head.chars().chain(['…']).chain(tail.into_iter().rev()).collect()
    }

    fn fitting(self, chars: impl Iterator<Item = char>, mut room: f64) -> impl Iterator<Item = char> {
        chars.take_while(move |c| {
            room -= self.width(c.encode_utf8(&mut [0; 4]));
            room >= 0.0
        })
    }

    /// Breaks between words, and shortens what still does not fit.
    pub(super) fn wrap(self, text: &str, width: f64, most_lines: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in tie_units(&one_line(text)).split(' ').filter(|word| !word.is_empty()) {
            let word = &*word.replace(TIE, " ");
            let is_last = lines.len() >= most_lines;
            match lines.last_mut() {
                Some(line) if is_last || self.width(&format!("{line} {word}")) <= width => {
                    line.extend([" ", word])
                }
                _ => lines.push(word.to_owned()),
            }
        }
        lines.iter().map(|line| self.shorten(line, width)).collect()
    }
}

/// The embedded faces, so that a PNG is the same on every system, and then the system's fonts for the
/// characters that they lack. Those are only looked for when such a character turns up.
pub(super) struct Fonts;

/// The embedded regular and bold faces are the first two, with the keys 0 and 1.
static WITH_SYSTEM: LazyLock<FontdbResolver> = LazyLock::new(|| {
    FontdbResolver::new(|| {
        let mut fonts = fontdb::Database::new();
        for face in embedded() {
            fonts.load_font_source(fontdb::Source::Binary(Arc::new(face)));
        }
        fonts.load_system_fonts();
        fonts
    })
});

fn embedded() -> [&'static [u8]; 2] {
    [dejavu::sans_condensed::regular(), dejavu::sans_condensed::bold()]
}

impl FontResolver for Fonts {
    fn select_font(&self, font: &usvg::Font) -> Option<FontKey> {
        Some(FontKey(u64::from(font.weight() > 500)))
    }

    fn select_fallback(&self, c: char, font: &usvg::Font, used: &[FontKey]) -> Option<FontKey> {
        WITH_SYSTEM.select_fallback(c, font, used)
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        embedded().get(key.0 as usize).map(|&face| FontData::new(face, 0)).or_else(|| WITH_SYSTEM.load(key))
    }
}
