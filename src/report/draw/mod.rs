//! Draws a [`Chart`]. Every text is measured before it is placed, so that none overlaps another.

mod bars;
mod canvas;
mod font;
mod heat;
mod labels;
mod legend;
mod lines;
mod scale;

use plotters::prelude::SVGBackend;
use resvg::{tiny_skia, usvg};

use self::canvas::{Align, Canvas, Frame, SUBPIXELS};
use self::font::Font;
use super::chart::{Chart, Plot};
use super::format::one_line;
use super::output::{PNG_ENDING, SVG_ENDING};

/// Sharp on a dense screen or a slide.
const PNG_ZOOM: f32 = 2.0;

impl Chart {
    /// An SVG document 880 pixels wide, fit to stand alone or inline. Its text stays text.
    pub fn svg(&self) -> String {
        self.svg_in(Frame::WIDE)
    }

    /// The same chart laid out 380 pixels wide, so that its text can be read on a phone.
    pub fn narrow_svg(&self) -> String {
        self.svg_in(Frame::NARROW)
    }

    fn svg_in(&self, frame: Frame) -> String {
        let width = frame.width;
        let mut drawn = String::new();
        let height = self.draw(&mut Canvas::new(SVGBackend::with_string(&mut drawn, (0, 0)), frame)).ceil();
        // The height is known only now, so the opening tag is written afresh.
        let body = drawn.split_once('\n').map_or("", |(_, body)| body).trim_end().trim_end_matches("</svg>");
        let (across, down) = (width * SUBPIXELS, height * SUBPIXELS);
        let label = maud::html! { (one_line(&self.title)) }.into_string();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {across} {down}\" role=\"img\" aria-label=\"{label}\" stroke-linejoin=\"round\">\n\
             <rect width=\"{across}\" height=\"{down}\" fill=\"#FFFFFF\"/>\n{body}{SVG_ENDING}"
        )
    }

    /// A PNG image 1,760 pixels wide. A character that DejaVu Sans lacks is set in a system font, if one has it.
    pub fn png(&self) -> Vec<u8> {
        let resolvers = usvg::Resolvers { font: &font::Fonts, ..Default::default() };
        let tree = usvg::Tree::from_str(&self.svg(), &usvg::Options::default(), &resolvers)
            .expect("a chart is valid SVG");
        let pixels = |length: f32| (length * PNG_ZOOM) as u32;
        let mut image = tiny_skia::Pixmap::new(pixels(tree.size().width()), pixels(tree.size().height()))
            .expect("a chart is not empty");
        resvg::render(&tree, tiny_skia::Transform::from_scale(PNG_ZOOM, PNG_ZOOM), &mut image.as_mut());
        let png = image.encode_png().expect("an image that is not empty can be encoded");
        let closing_chunk = 12;
        [&png[..png.len() - closing_chunk], PNG_ENDING].concat()
    }

    /// Returns the height used.
    fn draw(&self, canvas: &mut Canvas) -> f64 {
        let frame = canvas.frame;
        let paragraph = |canvas: &mut Canvas, text: &str, font: Font, top: f64, most_lines: usize| {
            let most_lines = if frame.is_narrow() { most_lines * 5 / 2 } else { most_lines };
            let lines = font.wrap(&text.replace('`', ""), frame.room(), most_lines);
            let height = font.line_height() * lines.len() as f64;
            canvas.lines(&lines, (frame.left, top + height / 2.0), font, Align::Left);
            top + height
        };
        let title = if frame.is_narrow() { Font { size: 17.0, ..Font::TITLE } } else { Font::TITLE };
        let mut y = paragraph(canvas, &self.title, title, frame.left * 0.8, 2);
        y = paragraph(canvas, &self.subtitle, Font::SUBTITLE, y + 2.0, 3) + 12.0;
        y = match &self.plot {
            Plot::Lines(plot) => lines::draw(canvas, plot, y),
            Plot::Bars(plot) => bars::draw(canvas, plot, y),
            Plot::Heat(plot) => heat::draw(canvas, plot, y),
        };
        let arrows =
            if canvas.has_open_end { "An arrow marks an interval that goes on past the axis." } else { "" };
        paragraph(canvas, &format!("{arrows} {}", self.footnote), Font::FOOTNOTE, y + 14.0, 6) + 18.0
    }
}
