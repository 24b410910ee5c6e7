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

use self::canvas::{Align, Canvas, SUBPIXELS};
use self::font::Font;
use super::chart::{Chart, Plot};
use super::format::one_line;
use super::output::{PNG_ENDING, SVG_ENDING};

const WIDTH: f64 = 880.0;
const LEFT: f64 = 28.0;
const RIGHT: f64 = WIDTH - LEFT;
/// Sharp on a dense screen or a slide.
const PNG_ZOOM: f32 = 2.0;

impl Chart {
    /// An SVG document 880 pixels wide, fit to stand alone or inline. Its text stays text.
    pub fn svg(&self) -> String {
        let mut drawn = String::new();
        let height = self.draw(&mut Canvas::new(SVGBackend::with_string(&mut drawn, (0, 0)))).ceil();
        // The height is known only now, so the opening tag is written afresh.
        let body = drawn.split_once('\n').map_or("", |(_, body)| body).trim_end().trim_end_matches("</svg>");
        let (across, down) = (WIDTH * SUBPIXELS, height * SUBPIXELS);
        let label = maud::html! { (one_line(&self.title)) }.into_string();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {across} {down}\" role=\"img\" aria-label=\"{label}\" stroke-linejoin=\"round\">\n\
             <rect width=\"{across}\" height=\"{down}\" fill=\"#FFFFFF\"/>\n{body}{SVG_ENDING}"
        )
    }

    /// A PNG image 1,760 pixels wide. A character that DejaVu Sans lacks shows as a box.
    pub fn png(&self) -> Vec<u8> {
        let resolvers = usvg::Resolvers { font: &font::Embedded, ..Default::default() };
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
        let paragraph = |canvas: &mut Canvas, text: &str, font: Font, top: f64, most_lines: usize| {
            let lines = font.wrap(&text.replace('`', ""), RIGHT - LEFT, most_lines);
            let height = font.line_height() * lines.len() as f64;
            canvas.lines(&lines, (LEFT, top + height / 2.0), font, Align::Left);
            top + height
        };
        let mut y = paragraph(canvas, &self.title, Font::TITLE, 22.0, 2);
        y = paragraph(canvas, &self.subtitle, Font::SUBTITLE, y + 2.0, 3) + 12.0;
        y = match &self.plot {
            Plot::Lines(plot) => lines::draw(canvas, plot, y),
            Plot::Bars(plot) => bars::draw(canvas, plot, y),
            Plot::Heat(plot) => heat::draw(canvas, plot, y),
        };
        paragraph(canvas, &self.footnote, Font::FOOTNOTE, y + 14.0, 5) + 18.0
    }
}
